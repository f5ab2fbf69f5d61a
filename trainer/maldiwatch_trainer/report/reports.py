"""Which sections a training report and an evaluation have."""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from maldiwatch.models.calls import UNLIKE_CLONE
from maldiwatch.models.card import Card
from maldiwatch_trainer.datasets.grouping import groups_per_class
from maldiwatch_trainer.evaluation.model_test import Evaluated
from maldiwatch_trainer.evaluation.training_run import TrainingRun
from maldiwatch_trainer.report import plots, sections
from maldiwatch_trainer.report.findings import Findings, Table
from maldiwatch_trainer.report.page import render
from maldiwatch_trainer.report.sections import Blocks, Figures, Sets
from maldiwatch_trainer.report.summary import MEASURES, baseline_table

MARKED_PEAKS, CLOSE_UPS = 12, 5


def training_report(run: TrainingRun, figures: Figures, findings: Sequence[Findings]) -> str:
    sets = {"cv": run.held_out} | ({"test": run.test} if run.test else {})
    return _page(
        run.card,
        figures,
        [
            *_performance(run.card, figures, sets),
            Findings("baselines", "Baselines", lambda: _baselines(figures)),
            Findings("optimistic", "The paper's own protocol", lambda: _optimistic(figures)),
            Findings("peaks", "Most important features", lambda: _peaks(run, figures)),
            *findings,
            Findings("method", "Data and method", lambda: _method(run, figures)),
        ],
    )


def evaluation_report(evaluated: Evaluated) -> str:
    card, figures, sets = evaluated.card, evaluated.figures, evaluated.predictions
    return _page(card, figures, _performance(card, figures, sets))


def _page(card: Card, figures: Figures, parts: Sequence[Findings]) -> str:
    subtitle = f"Version {card.version}, recipe {card.preset}, maldiwatch {card.software}"
    return render(f"Model {card.name}", subtitle, figures["warnings"], parts)


def _performance(card: Card, figures: Figures, sets: Sets) -> list[Findings]:
    return [
        Findings("results", "Results", lambda: sections.results(card, figures)),
        Findings("scope", "What it applies to", lambda: sections.scope(card)),
        Findings("calls", "Calls and errors against call rate", lambda: sections.calls(card, sets)),
        Findings("ranking", "ROC and precision-recall curves", lambda: sections.ranking(sets)),
        Findings("calibration", "Calibration", lambda: sections.calibration(sets, figures)),
        Findings("confusion", "Confusion matrix", lambda: sections.confusion(card, figures)),
        Findings("by", "By site, instrument and time", lambda: sections.breakdown(card, figures)),
    ]


def _baselines(figures: Figures) -> Blocks:
    return [
        baseline_table(figures),
        "Both baselines are untuned, and see the model's features before any selection: a logistic "
        "regression on standardised columns, and a forest of 100 trees of up to 2,000 rows each.",
    ]


def _optimistic(figures: Figures) -> Blocks:
    if "optimistic" not in figures:
        return []
    protocols = {"Inside each fold": figures["cv"], "Once, on all the data": figures["optimistic"]}
    rows = [[name, *(found[key] for key in MEASURES)] for name, found in protocols.items()]
    return [
        "Choosing features or settings on all the data lets the held-out isolates take part in "
        "the choice. The second row is optimistic for that reason; the first is the one to quote.",
        Table(["Tuning and selection", *MEASURES.values()], rows),
    ]


def _peaks(run: TrainingRun, figures: Figures) -> Blocks:
    importance, peaks, classes = run.final.importance, figures["important_peaks"], run.card.classes
    if not peaks:
        return ["The model uses no feature: it found nothing that tells the classes apart."]
    rows = [
        [peak["name"] or f"{peak['mz']:,.1f}", f"{peak['importance']:.1%}", peak["highest_in"]]
        for peak in peaks
    ]
    blocks: Blocks = [Table(["Feature or m/z", "Importance", "Highest in"], rows)]
    if (placed := ~np.isnan(importance.mz)).sum() > 1:
        marked = [peak["mz"] for peak in peaks[:MARKED_PEAKS] if peak["mz"] is not None]
        names = [run.dataset.task.spoken(name) for name in classes]
        spectra = importance.mz[placed], importance.means[:, placed], names
        blocks[:0] = [plots.class_means(*spectra, marked)]
        blocks[1:1] = [plots.close_ups(*spectra, marked[:CLOSE_UPS])] if marked else []
        if len(classes) > plots.MOST_CURVES:
            blocks.insert(0, f"The plots show the first {plots.MOST_CURVES} classes.")
    return blocks


def _method(run: TrainingRun, figures: Figures) -> Blocks:
    dataset, recipe = run.dataset, run.final.recipe
    counts = np.bincount(dataset.labels), groups_per_class(dataset.labels, dataset.isolates)
    grouped = " and ".join(dataset.grouped_by)
    settings = recipe.model_dump(mode="json", exclude={"name", "description"}, exclude_none=True)
    if run.card.takes == "table":
        del settings["processing"]
    return [
        recipe.description,
        Table(
            ["Class", "Spectra or rows", "Isolates"], [*zip(dataset.classes, *counts, strict=True)]
        ),
        f"Replicates were kept together by {grouped}."
        if grouped
        else "No replicates were found, so each row counts as an isolate of its own.",
        f"Validation: {figures['validation']}, with seed {run.seed}. Tuning, the choice of "
        "learner and feature selection were done inside each fold. "
        "Each isolate was called with a calibration and "
        "thresholds fitted on other isolates. The final model was fitted on all the data, and "
        f"sees {figures['selected_features']:,} of {figures['features']:,} features.",
        *_learners(figures["folds_chose"], recipe.learner.name),
        *_clone_test(figures),
        f"The novelty test refuses whatever has a likeness under {figures['novelty_limit']:.2f}, "
        "where a usual member of a class has 1. A close relative of a known class can pass it.",
        "On every training row, onnxruntime's probabilities lie within "
        f"{figures['export_difference']:.1g} of the learner's.",
        Table(["Recipe", "Settings"], [[key, json.dumps(v)] for key, v in settings.items() if v]),
    ]


def _learners(folds: Mapping[str, int], final: str) -> Blocks:
    if folds.keys() == {final}:
        return []
    chosen = " and ".join(f"{name} in {count}" for name, count in folds.items())
    return [
        f"The figures are those of each fold's own choice of learner: {chosen}. The final model "
        f"is {final}, and its calibration and thresholds rest on that learner in every fold."
    ]


def _clone_test(figures: Figures) -> Blocks:
    if not (unlike := figures["cv"].get(UNLIKE_CLONE)):
        return []
    return [
        "A call of a clone also needs likeness to the clone's own isolates. In cross-validation, "
        f"{unlike['count']} of {unlike['total']} spectra or rows got no call for lack of it."
    ]
