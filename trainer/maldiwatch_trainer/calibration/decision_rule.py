"""What is fitted on out-of-fold predictions: calibration, the novelty limit and thresholds."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from maldiwatch.models.calls import Decision
from maldiwatch.models.card import Card
from maldiwatch.models.file.clones import refuse_if_unlike
from maldiwatch.models.file.novelty import refuse_if_novel
from maldiwatch.models.recipe import Calls
from maldiwatch.spectra.spectrum import Floats
from maldiwatch_trainer.calibration.thresholds import set_thresholds
from maldiwatch_trainer.datasets.dataset import Dataset
from maldiwatch_trainer.datasets.examples import Indices
from maldiwatch_trainer.fitting.calibration import Calibration, calibrate
from maldiwatch_trainer.fitting.clones import set_clone_limits
from maldiwatch_trainer.fitting.cross_validation import CrossValidation
from maldiwatch_trainer.fitting.prototypes import set_limit
from maldiwatch_trainer.metrics import Scorer, means_by

FEWEST, MOST_CONFUSED = 5, 0.03
"""To be told apart, a species needs this many isolates, and confusions within this share."""


@dataclass(frozen=True, eq=False)
class DecisionRule:
    calibration: Calibration
    usual_likeness: Floats
    novelty_limit: float
    clone_limits: tuple[float, ...]
    card: Card

    def refusals(self, likeness: Floats) -> list[Decision | None]:
        """From each row's likeness to each class."""
        nearest = (likeness / self.usual_likeness).max(axis=1).tolist()
        return [refuse_if_novel(value, self.novelty_limit) for value in nearest]

    def apply(self, cv: CrossValidation, rows: Indices) -> tuple[Floats, list[Decision | None]]:
        """The calibrated probabilities of these predictions, and why each would be refused."""
        probabilities = self.calibration(cv.probabilities[rows])
        refusals = self.refusals(cv.likeness[rows])
        if self.clone_limits:
            each = zip(refusals, probabilities.tolist(), cv.clone_likeness[rows], strict=True)
            refusals = [
                novel or refuse_if_unlike(self.card, row, likeness, self.clone_limits)
                for novel, row, likeness in each
            ]
        return probabilities, refusals


def fit_decision_rule(
    dataset: Dataset, cv: CrossValidation, card: Card, calls: Calls, among: Indices | None = None
) -> DecisionRule:
    """From all the predictions, or from those `among` them."""
    among = np.arange(len(cv.rows)) if among is None else among
    rows, scores = cv.rows[among], cv.probabilities[among]
    labels, isolates = dataset.labels[rows], dataset.isolates[rows]
    calibration = calibrate(scores, labels, isolates)
    probabilities, likeness = calibration(scores), cv.clone_likeness[among]
    clone_limits: tuple[float, ...] = ()
    if card.kind == "clone":
        clone_limits = set_clone_limits(card, likeness, probabilities, labels, isolates)
    thresholds = set_thresholds(probabilities, labels, isolates, dataset.task, calls)
    usual, limit = set_limit(cv.likeness[among], labels, calls)
    told_apart = _told_apart(card, scores, labels, isolates) if card.names_species else ()
    card = card.model_copy(update={"thresholds": thresholds, "told_apart": told_apart})
    return DecisionRule(calibration, usual, limit, clone_limits, card)


def _told_apart(card: Card, scores: Floats, labels: Indices, isolates: Indices) -> tuple[str, ...]:
    """The classes whose isolates are hardly ever taken for another's, nor another's for theirs."""
    truths = labels[np.unique(isolates, return_index=True)[1]]
    confusion = Scorer(truths, means_by(isolates, scores)).confusion()
    counts = confusion.sum(axis=1)
    confused = counts + confusion.sum(axis=0) - 2 * confusion.diagonal()
    return tuple(compress(card.classes, (counts >= FEWEST) & (confused <= MOST_CONFUSED * counts)))
