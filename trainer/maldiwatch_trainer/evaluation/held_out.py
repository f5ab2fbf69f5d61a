"""Calls each cross-validated isolate by a decision rule that was fitted without it."""

from collections.abc import Sequence

import numpy as np

from maldiwatch.models.calls import Decision
from maldiwatch.models.card import Card
from maldiwatch.models.file.mixtures import MIXED
from maldiwatch.models.recipe import Calls
from maldiwatch_trainer.calibration.decision_rule import fit_decision_rule
from maldiwatch_trainer.calibration.isolate_calls import rows_of_each
from maldiwatch_trainer.datasets.grouping import numbered
from maldiwatch_trainer.datasets.splits import fold_numbers
from maldiwatch_trainer.evaluation.predictions import Predictions
from maldiwatch_trainer.fitting.cross_validation import CrossValidation, LearnerScores

BLOCKS = 5


def held_out(scores: LearnerScores, card: Card, calls: Calls) -> Predictions:
    """Each isolate is called by a rule fitted on others, or the band would flatter itself.

    It is scored by the learner that its own fold chose, so the figures include that choice.
    """
    dataset, cv = scores.dataset, scores.cv
    tested = dataset.subset(cv.rows)
    blocks = fold_numbers(tested.labels, tested.groups, BLOCKS, scores.seed)
    learners = numbered([scores.learner(pipeline) for pipeline in cv.pipelines])[cv.split_of]
    rule_of = numbered(list(zip(blocks.tolist(), learners.tolist(), strict=True)))
    probabilities, cards = np.empty_like(cv.probabilities), []
    refusals: dict[int, Decision | None] = {}
    for rows in rows_of_each(rule_of):
        own = scores.like(cv.pipelines[cv.split_of[rows[0]]])
        others = np.flatnonzero(blocks != blocks[rows[0]])
        rule = fit_decision_rule(dataset, own, card, calls, others)
        probabilities[rows], found = rule.apply(cv, rows)
        refusals.update(zip(rows, found, strict=True))
        cards.append(rule.card)
    in_order = with_mixtures([refusals[row] for row in range(len(tested))], cv, card)
    # Only between two classes is ridge about as sure as the trees are before calibration.
    ranks = probabilities if learners.any() and len(card.classes) > 2 else cv.probabilities
    return Predictions(tested, ranks, probabilities, in_order, cards, rule_of)


def with_mixtures(
    refusals: Sequence[Decision | None], cv: CrossValidation, card: Card
) -> list[Decision | None]:
    pairs = zip(cv.mixed & card.detects_mixtures, refusals, strict=True)
    return [MIXED if mixed else refusal for mixed, refusal in pairs]
