"""Holds a model's counted errors against the limits that were approved with it."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from maldiwatch.isolates.band_setting import WRONG_CALLS
from maldiwatch.isolates.error_rates import ErrorRates, Rate
from maldiwatch.models.card import Card


class Verdict(StrEnum):
    """Worst first."""

    FAIL = "fail"
    TOO_FEW = "too few to say"
    PASS = "pass"


class Criterion(NamedTuple):
    measure: str
    """A field of `ErrorRates`."""
    limit: float
    at_most: bool = True

    def judge(self, counts: Iterable[ErrorRates]) -> Verdict:
        """It passes only if it does so by every way of counting."""
        return worst([self._judge(getattr(rates, self.measure)) for rates in counts])

    def is_missed(self, rate: Rate) -> bool:
        """By the figure itself, whatever its interval."""
        return rate.rate is not None and not self._allows(rate.rate)

    def _judge(self, rate: Rate) -> Verdict:
        allowed = {self._allows(end) for end in rate.interval}
        if len(allowed) > 1 or not rate.total:
            return Verdict.TOO_FEW
        return Verdict.PASS if True in allowed else Verdict.FAIL

    def _allows(self, value: float) -> bool:
        return value <= self.limit if self.at_most else value >= self.limit


def has_sides(card: Card) -> bool:
    """Whether a wrong call is either a miss or a false alarm."""
    return card.positive is not None and card.kind != "species"


def criteria_for(card: Card) -> list[Criterion]:
    """A model that calls nothing makes no errors, so its calls must be shown right too."""
    if not has_sides(card):
        return [Criterion("wrong", card.limits.major)]
    major = Criterion("major", card.limits.major)
    positive = Criterion("positive_predictive", 1 - WRONG_CALLS, at_most=False)
    if card.marker:
        # It makes no negative call, and would pass a limit on those for nothing.
        return [major, positive]
    negative = positive._replace(measure="negative_predictive")
    return [Criterion("very_major", card.limits.very_major), major, positive, negative]


def worst(verdicts: Sequence[Verdict]) -> Verdict:
    return next(verdict for verdict in Verdict if verdict in verdicts)
