"""Tests at another site or instrument, and later in time, which random folds say nothing about."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from maldiwatch.models.card import Card
from maldiwatch.models.recipe import Recipe
from maldiwatch.tables.columns import column_key
from maldiwatch_trainer.calibration.decision_rule import fit_decision_rule
from maldiwatch_trainer.datasets.columns import find_column, site_column
from maldiwatch_trainer.datasets.dataset import Dataset
from maldiwatch_trainer.datasets.examples import Indices
from maldiwatch_trainer.datasets.grouping import Texts, groups_per_class
from maldiwatch_trainer.datasets.reading.circumstances import days
from maldiwatch_trainer.datasets.splits import Split, fold_numbers
from maldiwatch_trainer.evaluation.held_out import with_mixtures
from maldiwatch_trainer.evaluation.predictions import Predictions
from maldiwatch_trainer.fitting.cross_validation import LearnerScores, predict_splits
from maldiwatch_trainer.progress import Progress

LATEST_SHARE = 0.25

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Scheme:
    key: str
    """The field of `train --json` that holds its figures."""
    description: str
    splits: list[Split]
    """Empty if the data cannot bear the test."""


def plan_transfers(dataset: Dataset, recipe: Recipe, seed: int) -> Iterator[Scheme]:
    if not recipe.validation.transfer:
        return
    column = place_column(dataset)
    if column and column != find_column(recipe.validation.leave_out or "-", dataset.columns):
        key = "across_sites" if column == site_column(dataset.columns) else "across_instruments"
        splits = _testable(dataset, _across(dataset, column, recipe.validation.folds, seed))
        yield Scheme(key, f"each {column} tested by a model fitted on the others", splits)
    dated = days(dataset.columns, dataset.origins)
    if len(starts := np.unique(dated[dated > 0])[1:]):
        ordered = np.sort(dated[dated > 0])
        later = 1 - ordered.searchsorted(starts) / len(ordered)
        start = starts[abs(later - LATEST_SHARE).argmin()]
        earlier = (dated > 0) & (dated < start)
        new = (dated >= start) & ~np.isin(dataset.groups, dataset.groups[earlier])
        description = "the latest isolates tested by a model fitted on the earlier ones"
        yield Scheme("forward", description, _testable(dataset, [(earlier, new)]))


def place_column(dataset: Dataset) -> str | None:
    """The sites if there are several, or else the instruments if there are several."""
    names = site_column(dataset.columns), find_column("instrument", dataset.columns)
    return next((n for n in names if n and len(set(_places(dataset, n)) - {""}) > 1), None)


def _places(dataset: Dataset, column: str) -> Texts:
    """A model fitted on "NORTH" is not tested elsewhere on "North"."""
    return np.array([column_key(cell) for cell in dataset.columns[column]], object)


def run_transfer(
    scores: LearnerScores, scheme: Scheme, card: Card, progress: Progress
) -> Predictions:
    """Each split's thresholds are set on its training isolates, as they would have been."""
    dataset, recipe = scores.dataset, scores.recipe
    steps = progress(scheme.splits, f"Testing {scheme.key.replace('_', ' ')}", len(scheme.splits))
    found = predict_splits(dataset, recipe, scheme.description, steps, scores.seed)
    split_of = found.split_of
    probabilities, refusals, cards = [], [], []
    for number, split in enumerate(scheme.splits):
        cv = scores.like(found.pipelines[number])
        among = np.flatnonzero(np.isin(cv.rows, split.train))
        rule = fit_decision_rule(dataset, cv, card, recipe.calls, among)
        calibrated, refused = rule.apply(found, np.flatnonzero(split_of == number))
        probabilities.append(calibrated)
        refusals += refused
        cards.append(rule.card)
    tested, refusals = dataset.subset(found.rows), with_mixtures(refusals, found, card)
    return Predictions(
        tested, found.probabilities, np.concatenate(probabilities), refusals, cards, split_of
    )


def _across(dataset: Dataset, column: str, folds: int, seed: int) -> list[tuple[Mask, Mask]]:
    """With more places than folds, several are left out together."""
    cells, groups = _places(dataset, column), dataset.groups
    places: Indices = np.unique(cells, return_inverse=True)[1] % folds
    halves, sides = fold_numbers(dataset.labels, groups, 2, seed), []
    for place in np.unique(places):
        inside = (places == place) & (cells != "")
        outside = (places != place) & (cells != "")
        # Where the same isolates were measured in both, half of them must stay to learn from.
        shared = np.isin(groups[outside], groups[inside]).sum() > outside.sum() / 2
        for test in [inside & (halves == half) for half in (0, 1)] if shared else [inside]:
            sides.append((outside & ~np.isin(groups, groups[test]), test))
    return sides


def _testable(dataset: Dataset, sides: list[tuple[Mask, Mask]]) -> list[Split]:
    """The splits that can be fitted, if together they test enough isolates of two classes."""
    labels, groups, fewest = dataset.labels, dataset.groups, dataset.task.fewest_isolates

    def enough(rows: Mask | Indices) -> Mask:
        return groups_per_class(labels[rows], groups[rows], len(dataset.classes)) >= fewest

    splits = []
    for train, test in sides:
        if dataset.task.positive is None:
            # One rare species should not cost the others their test. It is learnt, and not tested.
            rare = np.isin(groups, groups[~enough(train)[labels]])
            train, test = train | rare, test & ~rare
        if test.any() and enough(train).all():
            splits.append(Split(np.flatnonzero(train), np.flatnonzero(test)))
    tested = np.array([row for split in splits for row in split.test], np.intp)
    return splits if len(tested) and enough(tested).sum() >= 2 else []
