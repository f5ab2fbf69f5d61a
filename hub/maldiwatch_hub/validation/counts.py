"""One model's counted isolates, and the rates and verdicts that follow from them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from maldiwatch.isolates.error_rates import ErrorRates, Rate, error_rates
from maldiwatch.isolates.truth import label_call
from maldiwatch.models.card import Card
from maldiwatch_hub.validation.criteria import Criterion, Verdict, criteria_for, has_sides, worst

SIDED_ERRORS = "very_major", "major"
"""These are out of all the isolates of a class, and not only of those that were called."""

Call = str | None
Pairs = Counter[tuple[str, Call]]
"""Isolates by the laboratory's result, as it gave it, and the call."""


@dataclass
class Counts:
    """Of what the LIS was told, or of the model's answers. An isolate is counted, or left out."""

    card: Card
    isolates: int = 0
    called: int = 0
    """Those that have had a call, with a result or not."""
    other_species: int = 0
    trained_on: int = 0
    no_result: int = 0
    not_judged: int = 0
    """Such as an I, for a model that leaves those out."""
    counted: Pairs = field(default_factory=Counter)
    firsts: Pairs = field(default_factory=Counter)
    """The first counted isolate of each patient."""
    at_risk: Pairs = field(default_factory=Counter)
    """Those that the band allowed to be called wrongly. The rest would only dilute the errors."""
    standing: Pairs = field(default_factory=Counter)
    """By the call that is left after corrections and retractions."""
    taken_back: int = 0
    """Counted errors that were later corrected or withdrawn."""
    without_patient: int = 0
    patients: set[object] = field(default_factory=set)

    @cached_property
    def rates(self) -> ErrorRates:
        return self._rates(self.counted)

    @cached_property
    def first_rates(self) -> ErrorRates:
        return self._rates(self.firsts)

    @cached_property
    def at_risk_rates(self) -> ErrorRates:
        return self._rates(self.at_risk)

    @cached_property
    def standing_rates(self) -> ErrorRates:
        return self._rates(self.standing)

    @property
    def agreement(self) -> Rate:
        return Rate(self.rates.wrong.total - self.rates.wrong.count, self.rates.wrong.total)

    @property
    def found(self) -> Rate:
        """The positive isolates that were called so."""
        return Rate(self.rates.positive_predictive.count, self.rates.very_major.total)

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return {
            each.measure: each.judge([self.rates, self.first_rates, self._undiluted(each)])
            for each in criteria_for(self.card)
        }

    @property
    def verdict(self) -> Verdict:
        return worst(list(self.verdicts.values()))

    @property
    def exceeds_a_limit(self) -> bool:
        """On errors, by the figures themselves."""
        return any(self.misses(each) for each in criteria_for(self.card) if each.at_most)

    @property
    def by_result(self) -> dict[str, Rate]:
        return self._right_by(0)

    @property
    def by_call(self) -> dict[str, Rate]:
        return self._right_by(1)

    def misses(self, criterion: Criterion) -> bool:
        return criterion.is_missed(getattr(self._undiluted(criterion), criterion.measure))

    def is_diluted(self, criterion: Criterion) -> bool:
        name = criterion.measure
        return bool(getattr(self._undiluted(criterion), name) != getattr(self.rates, name))

    def to_dict(self) -> dict[str, Any]:
        left_out = "other_species", "trained_on", "no_result", "not_judged"
        plain = "isolates", "called", *left_out, "taken_back", "verdict", "verdicts"
        return {name: getattr(self, name) for name in plain} | {
            "errors": self.rates.to_dict(),
            "first_of_each_patient": self.first_rates.to_dict(),
            "while_open": {
                name: getattr(self.at_risk_rates, name).to_dict() for name in SIDED_ERRORS
            },
            "standing": self.standing_rates.to_dict(),
        }

    def _undiluted(self, criterion: Criterion) -> ErrorRates:
        return self.at_risk_rates if criterion.measure in SIDED_ERRORS else self.rates

    def _right_by(self, part: int) -> dict[str, Rate]:
        groups: dict[str, Pairs] = {}
        for pair, count in self.counted.items():
            if name := pair[part]:
                groups.setdefault(name, Counter())[pair] = count
        calls = {name: self._rates(pairs).wrong for name, pairs in groups.items()}
        return {name: Rate(c.total - c.count, groups[name].total()) for name, c in calls.items()}

    def _rates(self, pairs: Pairs) -> ErrorRates:
        outcomes: Counter[tuple[str, Call]] = Counter()
        for pair, count in pairs.items():
            if outcome := label_call(self.card, *pair):
                outcomes[outcome] += count
        return error_rates(outcomes, self.card.positive if has_sides(self.card) else None)
