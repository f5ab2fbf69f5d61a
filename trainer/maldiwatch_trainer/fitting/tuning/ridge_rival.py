"""Puts ridge regression in the learner's place, if it does better on inner folds.

Trees find a few markers among thousands of bins. Where the difference is spread over many peaks,
as between close species, or where isolates are few, a linear model does better.
"""

import numpy as np
from pydantic import Field

from maldiwatch.models.recipe import Recipe
from maldiwatch_trainer.datasets.examples import Indices
from maldiwatch_trainer.datasets.splits import fold_numbers
from maldiwatch_trainer.fitting.fold import Fold
from maldiwatch_trainer.fitting.inner_folds import InnerFolds, InnerPredictions
from maldiwatch_trainer.fitting.interfaces import Learner, Tuner, Tuning
from maldiwatch_trainer.fitting.learners.ridge import Ridge
from maldiwatch_trainer.fitting.pipeline import fit

SQUARE_ROOTS = 1, 3
"""The eighth root suits peak tables, in which a peak's presence says more than its height."""
FEW_GROUPS = 300
SLOPE = 3
"""Between two classes ridge is then about as sure as the trees, so the folds' scores rank alike."""
FEWEST_GROUPS = 20
"""Of each class, that a sample of the rows keeps."""


class RidgeRival(Tuner):
    against: str
    """A recipe whose learner was swapped for another keeps that one."""
    folds: int = Field(3, ge=2)
    rows: int = Field(900, ge=10)
    """The choice is made on a sample of about so many."""

    def tune(self, recipe: Recipe, fold: Fold) -> Tuning:
        if recipe.learner.name != self.against:
            return Tuning(recipe)
        sample = fold.subset(self._sample(fold), recipe.features)
        inner = InnerFolds.on(sample.dataset, self.folds, fold.seed)
        examples = sample.examples(recipe.features)
        ridges = {n: inner.predict(Ridge(square_roots=n), examples) for n in SQUARE_ROOTS}
        roots = max(ridges, key=lambda n: _merit(ridges[n]))
        ridge, own = _merit(ridges[roots]), _merit(_predict(recipe, sample, inner))
        merits = {"merits": {self.against: own, "ridge": ridge}}
        # A difference within the standard error goes to ridge among few isolates. Among many it
        # goes to the trees, which gain more from the rows that the inner folds lack.
        doubt = (own * (1 - own) / len(np.unique(sample.dataset.groups))) ** 0.5
        few = len(np.unique(fold.dataset.groups)) < FEW_GROUPS
        if ridge <= (own - doubt if few else own + doubt):
            return Tuning(recipe, {"learner": self.against, **merits})
        learner = {"name": "ridge", "square_roots": roots, "slope": SLOPE}
        changes = {"learner": learner, "selection": [], "augmentation": []}
        return Tuning(recipe.changed(changes), {"learner": "ridge", **merits})

    def _sample(self, fold: Fold) -> Indices:
        labels, groups = fold.dataset.labels, fold.dataset.groups
        parts = max(round(len(labels) / self.rows), 1)
        kept = fold_numbers(labels, groups, parts, fold.seed) == 0
        for label in np.unique(labels):
            kept |= np.isin(groups, np.unique(groups[labels == label])[:FEWEST_GROUPS])
        return np.flatnonzero(kept)


def _predict(recipe: Recipe, fold: Fold, inner: InnerFolds) -> InnerPredictions:
    """With the recipe's own selection and augmentation, and its learner's cheaper twin."""
    twin = Learner.named(recipe.learner).for_search().model_dump()
    recipe = recipe.changed({"tuning": [], "learner": {"name": recipe.learner.name, **twin}})
    examples = fold.examples(recipe.features)
    predictions = [
        fit(recipe, fold.subset(train, recipe.features)).probabilities(examples.matrix[test])
        for train, test in inner.splits
    ]
    return InnerPredictions(examples.labels[inner.tested], np.concatenate(predictions))


def _merit(predictions: InnerPredictions) -> float:
    return predictions.auc if predictions.probabilities.shape[1] == 2 else predictions.accuracy
