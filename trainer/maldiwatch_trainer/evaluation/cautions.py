"""What a careful reviewer would say about a model and its figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from maldiwatch.isolates.error_rates import Rate
from maldiwatch.models.card import Card
from maldiwatch.models.recipe import Calls
from maldiwatch_trainer.calibration.thresholds import NO_CALLS, isolates_needed
from maldiwatch_trainer.datasets.dataset import Dataset
from maldiwatch_trainer.datasets.grouping import Texts, is_kept_whole, strain_clues
from maldiwatch_trainer.datasets.organisms import organisms
from maldiwatch_trainer.datasets.splits import Split
from maldiwatch_trainer.datasets.tasks import NEGATIVE
from maldiwatch_trainer.evaluation.confounding import confounders

MORE_FALSE_ALARMS = "Strains that the model never saw may give more false alarms than it shows."


def about_data(dataset: Dataset, splits: Sequence[Split] = ()) -> list[str]:
    cautions = list(dataset.warnings)
    if dataset.left_out:
        cautions.append(f"Unreadable, flat or poor spectra left out: {len(dataset.left_out)}.")
    if names := [n for n in confounders(dataset) if not _left_out(dataset.columns[n], splits)]:
        cautions.append(
            f"The label is confounded with {' and '.join(names)}: the model may have learnt that "
            f"instead of {dataset.task.target}, and these figures cannot tell."
        )
    return cautions


def _left_out(values: Texts, splits: Sequence[Split]) -> bool:
    """Whether no fit was tested on a value that it knew, so that knowing them was no help."""
    return bool(splits) and all(set(values[s.train]).isdisjoint(values[s.test]) for s in splits)


def about_model(card: Card, dataset: Dataset, auc_interval: list[float] | None) -> list[str]:
    cautions = []
    if card.simulated:
        cautions.append("Trained on simulated spectra: it says nothing about real isolates.")
    if auc_interval and auc_interval[0] <= 0.5:
        cautions.append("The AUC's interval reaches 0.5: the model may be no better than chance.")
    if card.kind == "resistance" and card.takes == "spectra" and card.organism is None:
        cause = "the labels name several" if len(organisms(dataset)) > 1 else "give --organism"
        cautions.append(f"The model names no organism ({cause}), so no LIS will get its calls.")
    if len(card.classes) == 2 and card.positive is None and card.kind != "species":
        cautions.append("Neither class is known to be the one to find: give --positive for a band.")
    return cautions


def about_strains(dataset: Dataset) -> list[str]:
    """A clone model's false alarms are on the strains that it never saw."""
    if dataset.task.kind != "clone" or dataset.task.positive is None:
        return []
    others, known = dataset.labels == NEGATIVE, np.zeros(len(dataset), bool)
    for clue in strain_clues(dataset.columns, dataset.labels, dataset.task):
        typed = clue.values != ""
        if typed.any() and not is_kept_whole(clue, dataset.groups):
            return [
                f"Too few other strains in {clue.name} to leave whole ones out, which takes "
                f"{dataset.task.fewest_isolates}. {MORE_FALSE_ALARMS}"
            ]
        known |= typed
    unknown, total = (len(set(dataset.isolates[rows])) for rows in (others & ~known, others))
    if not unknown:
        return []
    return [
        f"No strain is known for {unknown} of the {total} isolates that are not the clone, so the "
        f"folds could not leave their strains out: give a column such as ST. {MORE_FALSE_ALARMS}"
    ]


def about_band(card: Card, calls: Calls) -> list[str]:
    band = card.thresholds.band
    if band is None:
        return []
    if band == NO_CALLS:
        return [
            "The model ranks these isolates little or no better than chance, so it makes no calls."
        ]
    errors = [
        ("very major", card.positive, calls.very_major, band.very_major_bound),
        ("major", card.negative, calls.major, band.major_bound),
    ]
    return [
        f"Too few isolates labelled {label} to bound {name} errors under {wanted * 100:g}%, "
        f"which takes {isolates_needed(wanted)}. The bound reached is {reached:.1%}."
        for name, label, wanted, reached in errors
        if reached is not None and reached > wanted
    ]


def about_errors(figures: Mapping[str, Any], calls: Calls, where: str) -> list[str]:
    """A band set elsewhere, or a limit set for a sensitivity, need not keep to the rates."""
    cautions = []
    for key, wanted in (("very_major", calls.very_major), ("major", calls.major)):
        found = Rate(figures["errors"][key]["count"], figures["errors"][key]["total"])
        if found.count > wanted * found.total:
            name = key.replace("_", " ").capitalize()
            cautions.append(f"{name} errors {where} are over {wanted * 100:g}%: {found}.")
    return cautions
