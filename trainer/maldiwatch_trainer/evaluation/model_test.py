"""Tests a model file on labelled data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maldiwatch.models.card import Card
from maldiwatch.models.markers.finding import find_marker
from maldiwatch.models.model import Model
from maldiwatch.models.recipe import Calls
from maldiwatch.models.scoring.scope import out_of_scope
from maldiwatch.vocabulary.missing import is_missing
from maldiwatch_trainer.calibration.thresholds import NO_CALLS
from maldiwatch_trainer.datasets.columns import find_column, names_isolates
from maldiwatch_trainer.datasets.dataset import Dataset, Request
from maldiwatch_trainer.datasets.grouping import SAMPLE_ID, Texts, strain_columns
from maldiwatch_trainer.datasets.organisms import of_organism
from maldiwatch_trainer.datasets.tasks import Task
from maldiwatch_trainer.evaluation import cautions
from maldiwatch_trainer.evaluation.local_band import reset_band
from maldiwatch_trainer.evaluation.predictions import Predictions
from maldiwatch_trainer.evaluation.replay import replay
from maldiwatch_trainer.export.cards import card_figures


@dataclass(frozen=True, eq=False)
class Evaluated:
    card: Card
    figures: dict[str, Any]
    """What `evaluate --json` prints."""
    predictions: dict[str, Predictions]
    model: bytes | None = None
    """The model with its band set again, if that was asked for."""


def evaluate(
    model: Model,
    dataset: Dataset,
    seed: int = 0,
    reset: tuple[bytes, Calls] | None = None,
    *,
    replayed: bool = False,
) -> Evaluated:
    """To set the band again as well, give the model's file and the rates to keep under."""
    dataset = unseen(of_organism(dataset, model.card.organism), model.card)
    card, data, predictions = model.card, None, {"test": apply(model, dataset)}
    warnings = cautions.about_data(dataset)
    if reset is not None:
        data, card, predictions["local"] = reset_band(
            reset[0], model, predictions["test"], reset[1], seed
        )
        warnings += cautions.about_band(card, reset[1])
    figures = {key: found.figures(seed) for key, found in predictions.items()}
    if replayed:
        isolates = ((truth, spots) for truth, _, spots in predictions["test"].isolates())
        figures["replay"] = replay(card, isolates).figures(card)
    wanted = model.manifest.recipe.calls
    warnings += cautions.about_errors(figures["test"], wanted, "with the model's own thresholds")
    if card.wrapped and card.thresholds.band == NO_CALLS and not replayed:
        warnings.append("It has no band of its own, so it calls nothing here: give --replay.")
    notes = {"grouped_by": list(dataset.grouped_by), "warnings": warnings}
    return Evaluated(card, card_figures(card) | figures | notes, predictions, data)


def request_for(model: Model, request: Request) -> Request:
    """The request, for data to test this model on."""
    return replace(request, task=Task.of(model.card), features=model.manifest.columns)


def unseen(test: Dataset, card: Card, trained: Dataset | None = None) -> Dataset:
    """Without the groups that were trained on, known by their files or by an isolate's name."""
    seen = np.array([bool(digest) and card.has_seen(digest) for digest in test.digests])
    if trained is not None:
        theirs = _isolate_names(test)
        for name, cells in _isolate_names(trained).items():
            # Numbers that never repeat may only count each table's own rows.
            telling = name in trained.grouped_by or not all(cell.isdecimal() for cell in cells)
            if telling and (column := find_column(name, theirs)):
                names = {cell for cell in cells if not is_missing(cell)}
                seen |= [cell in names for cell in theirs[column]]
        if SAMPLE_ID in trained.grouped_by:
            samples = {origin.sample_id for origin in trained.origins} - {None}
            seen |= [origin.sample_id in samples for origin in test.origins]
    kept = np.flatnonzero(~np.isin(test.groups, test.groups[seen]))
    if not len(kept):
        return test.warned("The model was trained on all these isolates: this is no test of it.")
    if not (overlap := len(test) - len(kept)):
        return test
    return test.subset(kept).warned(
        f"{overlap} of {len(test)} test rows were left out: they or their isolates were trained on."
    )


def _isolate_names(dataset: Dataset) -> dict[str, Texts]:
    """A new isolate of a strain that was trained on is new all the same."""
    strains = strain_columns(dataset.columns, dataset.labels, dataset.task)
    return {
        name: cells
        for name, cells in dataset.columns.items()
        if (name in dataset.grouped_by or names_isolates(name)) and name not in strains
    }


def apply(model: Model, dataset: Dataset) -> Predictions:
    """The answers that `score` would give, but with probabilities for every row."""
    card, view = model.card, model.view
    if card.marker and card.takes == "spectra":
        findings = [find_marker(card, s.peaks) for s in dataset.source.spectra(dataset.places)]
        matrix = np.array([[finding.found] for finding in findings], np.float32)
        objections = [finding.objection for finding in findings]
    else:
        aligned = dataset.aligned(view.landmarks)
        matrix = aligned.matrix(view)
        fingerprints = aligned.fingerprints(view)
        objections = [model.objection(fingerprint) for fingerprint in fingerprints]
    probabilities = model.runtime.probabilities(matrix).astype(float)
    if clones := model.manifest.clones:
        rows = zip(objections, matrix, fingerprints, probabilities.tolist(), strict=True)
        objections = [
            novel or clones.objection(card, vector, fingerprint, chances)
            for novel, vector, fingerprint, chances in rows
        ]
    refusals = [
        out_of_scope(card, origin, {name: cells[row] for name, cells in dataset.columns.items()})
        or objection
        for row, (origin, objection) in enumerate(zip(dataset.origins, objections, strict=True))
    ]
    same = np.zeros(len(dataset), np.intp)
    return Predictions(dataset, probabilities, probabilities, refusals, [card], same)
