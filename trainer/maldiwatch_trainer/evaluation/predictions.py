"""A model's answers on labelled data that it was not fitted on, and the figures that they give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from maldiwatch.isolates.combination import Answer, combine
from maldiwatch.isolates.error_rates import Rate, error_rates
from maldiwatch.models.calls import UNLIKE_CLONE, Decision
from maldiwatch.models.card import Card
from maldiwatch.models.file.mixtures import MIXED
from maldiwatch.results import Prediction
from maldiwatch.spectra.spectrum import Floats
from maldiwatch.tables.columns import column_words
from maldiwatch_trainer.calibration.isolate_calls import predict_spots, rows_of_each, truth_for
from maldiwatch_trainer.datasets.columns import names_isolates
from maldiwatch_trainer.datasets.dataset import Dataset
from maldiwatch_trainer.datasets.examples import Indices
from maldiwatch_trainer.evaluation.confounding import CIRCUMSTANCES
from maldiwatch_trainer.metrics import Scorer, summary

MOST_VALUES = 24
"""A column with more values than this gets no table of results."""


@dataclass(frozen=True, eq=False)
class Predictions:
    dataset: Dataset
    scores: Floats
    """What ranks the rows. Calibrating each fold apart would shift them against one another."""
    probabilities: Floats
    refusals: Sequence[Decision | None]
    """Why the model would refuse each row before it came to the thresholds, if it would."""
    cards: Sequence[Card]
    card_of: Indices
    """Whose thresholds decide each row."""

    def subset(self, rows: Indices) -> Self:
        return replace(
            self,
            dataset=self.dataset.subset(rows),
            scores=self.scores[rows],
            probabilities=self.probabilities[rows],
            refusals=[self.refusals[row] for row in rows],
            card_of=self.card_of[rows],
        )

    def of_known_classes(self) -> Self:
        return self.subset(np.flatnonzero(self.dataset.labels < len(self.dataset.classes)))

    def answers(self) -> Iterator[tuple[str, Answer]]:
        """Each isolate's true class, and what the service would say of it."""
        return ((truth, combine(card, spots)) for truth, card, spots in self.isolates())

    def isolates(self) -> Iterator[tuple[str, Card, list[Prediction]]]:
        """Each one's true class, the card that decides it and its spots, in the order given."""
        for rows in sorted(rows_of_each(self.dataset.isolates), key=lambda rows: rows[0]):
            card, refusals = self.cards[self.card_of[rows[0]]], [self.refusals[r] for r in rows]
            spots = predict_spots(card, self.probabilities[rows], refusals)
            yield self.dataset.texts[rows[0]], card, spots

    def calls(self) -> list[tuple[str, str | None]]:
        """Each isolate's truth and call."""
        card = self.cards[0]
        return [(truth_for(card, truth, said.label), said.label) for truth, said in self.answers()]

    def brief(self) -> dict[str, Any]:
        """Ranking and accuracy over all spectra, and calls over isolates."""
        dataset, calls = self.dataset, self.calls()
        # To leave another organism uncalled is the right answer, not a no-call.
        calls = [call for call in calls if call != (dataset.task.other, None)]
        rates = error_rates(calls, dataset.task.positive)
        return {
            **summary(dataset.labels, self.scores, self.probabilities.argmax(axis=1)),
            "isolates": int(dataset.isolates.max(initial=-1)) + 1,
            "call_rate": Rate(rates.wrong.total, len(calls)).rate,
            "errors": rates.to_dict(),
        }

    def figures(self, seed: int) -> dict[str, Any]:
        known = self.of_known_classes()
        dataset, strangers = known.dataset, self.dataset.labels == len(self.dataset.classes)
        scorer = Scorer(dataset.labels, known.scores, known.probabilities.argmax(axis=1))
        misses = known.probabilities - np.eye(len(dataset.classes))[dataset.labels]
        codes = [why.reason_code for why in known.refusals if why]
        unlike = codes.count(UNLIKE_CLONE)
        figures = {
            **known.brief(),
            "intervals": scorer.intervals(dataset.groups, seed) if len(dataset) else {},
            "brier": float((misses**2).sum() / 2 / len(dataset)) if len(dataset) else None,
            "confusion": scorer.confusion().astype(int).tolist(),
            "known_refused": Rate(len(codes) - unlike, len(dataset)).to_dict(),
            "by": known.by_column(),
        }
        if self.cards[0].detects_mixtures:
            figures["called_mixed"] = Rate(known.refusals.count(MIXED), len(dataset)).to_dict()
        if self.cards[0].kind == "clone":
            figures[UNLIKE_CLONE] = Rate(unlike, len(dataset)).to_dict()
        if strangers.any():
            rates = error_rates(self.subset(np.flatnonzero(strangers)).calls(), None)
            figures["strangers_named"] = Rate(rates.wrong.total, rates.no_call.total).to_dict()
            figures["strangers_misnamed"] = Rate(rates.wrong.count, rates.no_call.total).to_dict()
        return figures

    def by_column(self) -> dict[str, dict[str, dict[str, Any]]]:
        return {
            name: {
                value: self.subset(np.flatnonzero(values == value)).brief()
                for value in sorted(set(values) - {""})
            }
            for name, values in self.dataset.columns.items()
            if _worth_a_table(name, self.dataset)
        }


def _worth_a_table(name: str, dataset: Dataset) -> bool:
    """A few values, which neither name isolates nor restate the label."""
    values = dataset.columns[name]
    distinct, pairs = set(values) - {""}, set(zip(values, dataset.texts, strict=True))
    cases = (
        len(set(dataset.isolates)) if CIRCUMSTANCES.isdisjoint(column_words(name)) else len(values)
    )
    return (
        2 <= len(distinct) <= min(MOST_VALUES, cases / 2)
        and not len(pairs) == len(distinct) == len(dataset.classes)
        and not names_isolates(name)
        and name.casefold() not in ("path", "spot", "replicate", "scan")
    )
