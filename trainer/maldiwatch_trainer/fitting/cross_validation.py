"""Cross-validation: every row is predicted by a fit that never saw its group."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from maldiwatch.models.file.mixtures import MixtureTest
from maldiwatch.models.recipe import Recipe, Validation
from maldiwatch.spectra.spectrum import Floats
from maldiwatch_trainer.datasets.columns import find_column
from maldiwatch_trainer.datasets.dataset import Dataset
from maldiwatch_trainer.datasets.examples import Indices
from maldiwatch_trainer.datasets.grouping import is_kept_whole, numbered, strain_clues
from maldiwatch_trainer.datasets.splits import Split, k_fold, leave_one_out, leave_values_out
from maldiwatch_trainer.fitting.clones import find_contrasts
from maldiwatch_trainer.fitting.fold import Fold
from maldiwatch_trainer.fitting.pipeline import Pipeline, fit
from maldiwatch_trainer.fitting.prototypes import find_prototypes
from maldiwatch_trainer.progress import Progress, silently

MOST_LEFT_OUT = 500
"""With more groups, leaving out one at a time says the same as folds do, hours later."""


@dataclass(frozen=True, eq=False)
class CrossValidation:
    scheme: str
    splits: Sequence[Split]
    pipelines: Sequence[Pipeline]
    rows: Indices
    """The data set's row of each prediction, split by split."""
    probabilities: Floats
    """Before calibration."""
    likeness: Floats
    mixed: NDArray[np.bool_]
    """Whether each shows two of the classes at once, which counts if those are species."""
    clone_likeness: Floats
    """To each class of a clone model. Any other model's has no columns."""

    @property
    def split_of(self) -> Indices:
        """The number of each prediction's split."""
        return np.repeat(np.arange(len(self.splits)), [len(split.test) for split in self.splits])


@dataclass(frozen=True, eq=False)
class LearnerScores:
    """Out-of-fold scores by one learner at a time, where the folds chose several.

    Two learners' scores are on two scales, and a calibration of their mixture suits neither.
    """

    dataset: Dataset
    recipe: Recipe
    cv: CrossValidation
    seed: int
    apart: bool = True
    """If not, the mixture is taken as it is. That saves fits where no model will be made."""
    _found: dict[str, CrossValidation] = field(default_factory=dict)

    def learner(self, pipeline: Pipeline) -> str:
        """Equal for fits that differ only in the settings of the recipe's own learner."""
        chosen = pipeline.recipe.learner
        rival = self.apart and chosen.name != self.recipe.learner.name
        return chosen.model_dump_json() if rival else ""

    def like(self, pipeline: Pipeline) -> CrossValidation:
        """The cross-validation, with this fit's learner in every fold."""
        if (learner := self.learner(pipeline)) not in self._found:
            folds = zip(self.cv.pipelines, self.cv.splits, strict=True)
            scores = self.cv.probabilities.copy()
            for number, (chosen, split) in enumerate(folds):
                if self.learner(chosen) != learner:
                    scores[self.cv.split_of == number] = self._predict(pipeline.recipe, split)
            self._found[learner] = replace(self.cv, probabilities=scores)
        return self._found[learner]

    def _predict(self, tuned: Recipe, split: Split) -> Floats:
        fold = Fold(self.dataset.subset(split.train), self.seed, tuned.processing.align)
        fitted = fit(tuned.model_copy(update={"tuning": ()}), fold)
        return fitted.probabilities(fitted.matrix(self.dataset.subset(split.test)))


def cross_validate(
    dataset: Dataset,
    recipe: Recipe,
    seed: int,
    progress: Progress = silently,
    columns: Indices | None = None,
) -> CrossValidation:
    """With `columns`, the recipe and these are taken as already tuned and selected."""
    scheme, splits = plan(dataset, recipe.validation, seed)
    steps = progress(splits, "Cross-validating", len(splits))
    return predict_splits(dataset, recipe, scheme, steps, seed, columns)


def predict_splits(
    dataset: Dataset,
    recipe: Recipe,
    scheme: str,
    steps: Iterable[Split],
    seed: int,
    columns: Indices | None = None,
) -> CrossValidation:
    splits, pipelines, probabilities, likeness, mixed = [], [], [], [], []
    clones = []
    for train, test in steps:
        splits.append(Split(train, test))
        fold = Fold(dataset.subset(train), seed, recipe.processing.align)
        pipeline = fit(recipe, fold, columns)
        view = pipeline.view
        held_out = dataset.subset(test).aligned(view.landmarks)
        pipelines.append(pipeline)
        probabilities.append(pipeline.probabilities(held_out.matrix(view)))
        prototypes, fingerprints = find_prototypes(fold, view), held_out.fingerprints(view)
        likeness.append(prototypes.likeness(fingerprints))
        mixtures = MixtureTest(prototypes.matrix[:, prototypes.starts], dataset.source.takes)
        mixed += [mixtures.is_mixed(fingerprint) for fingerprint in fingerprints]
        if dataset.task.kind == "clone":
            clones.append(find_contrasts(fold, view).likeness(fingerprints))
    rows = np.concatenate([split.test for split in splits])
    by_row = np.concatenate(probabilities), np.concatenate(likeness), np.array(mixed)
    clone_likeness = np.concatenate(clones or [np.empty((len(rows), 0))])
    return CrossValidation(scheme, splits, pipelines, rows, *by_row, clone_likeness)


def plan(dataset: Dataset, validation: Validation, seed: int) -> tuple[str, list[Split]]:
    """The splits, and their description. Folds stand in for a scheme that the data cannot bear."""
    labels, groups, wanted, why = dataset.labels, dataset.groups, validation.leave_out, ""
    if wanted == "group":
        if len(np.unique(groups)) <= MOST_LEFT_OUT:
            return "one isolate left out at a time", leave_one_out(labels, groups)
        why = f" (over {MOST_LEFT_OUT} isolates are too many to leave out one at a time)"
    elif wanted is not None:
        if column := find_column(wanted, dataset.columns):
            values = numbered(dataset.columns[column])
            splits = leave_values_out(labels, groups, values, validation.folds, seed)
            tested = [row for split in splits for row in split.test]
            if len(np.unique(labels[tested])) == len(dataset.classes):
                return f"one {column} left out at a time", splits
            why = f" (the data do not have every class under more than one {wanted})"
        else:
            why = f" (the data name no {wanted} to leave out)"
    splits = k_fold(labels, groups, validation.folds, seed)
    return f"{len(splits)} folds of whole {_kept_whole(dataset)}{why}", splits


def _kept_whole(dataset: Dataset) -> str:
    strains = strain_clues(dataset.columns, dataset.labels, dataset.task)
    if named := [clue.name for clue in strains if is_kept_whole(clue, dataset.groups)]:
        return f"isolates, and of whole strains by {' and '.join(named)}"
    return "isolates"
