"""Whether an isolate's spots get the same call: on one day, on two days, and on two instruments."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from maldiwatch.isolates.band_setting import score_of
from maldiwatch.isolates.bands import SiteBand
from maldiwatch.isolates.error_rates import Rate
from maldiwatch.isolates.species import agree
from maldiwatch.models.calls import decide
from maldiwatch.models.card import Card
from maldiwatch.results import Prediction
from maldiwatch.store.spectra.predictions import predictions_of
from maldiwatch_hub.validation.cases import Case, Cases
from maldiwatch_hub.validation.counts import Call
from maldiwatch_hub.validation.scope import Scope
from maldiwatch_hub.validation.tally import Tally

ACROSS = "spots", "days", "instruments"
SAME, ONE_SILENT, OPPOSITE = range(3)


class Repeats(NamedTuple):
    """Of the isolates with such a pair of spots, at least one of which got a call."""

    same: Rate
    opposite: Rate


class Reproducibility:
    """An isolate counts once in each, by its worst pair. Two no-calls are no agreement."""

    def __init__(self, scope: Scope, tallies: Mapping[str, Tally]) -> None:
        self._scope, self._tallies = scope, tallies
        self._counts: Counter[tuple[str, str, int]] = Counter()
        self._banded: dict[tuple[str, SiteBand], Card] = {}

    def of(self, key: str) -> dict[str, Repeats]:
        found = {}
        for across in ACROSS:
            same, silent, opposite = (self._counts[key, across, grade] for grade in range(3))
            total = same + silent + opposite
            found[across] = Repeats(Rate(same, total), Rate(opposite, total))
        return found

    def add(self, connection: Connection, cases: Cases) -> None:
        # Predictions are read together for the isolates that concern the same models.
        alike = defaultdict(list)
        for case in cases.values():
            if len(case.counted_spots) > 1:
                alike[self._models_for(case)].append(case)
        for keys, theirs in alike.items():
            if keys:
                spot_ids = [spot.id for case in theirs for spot in case.counted_spots]
                predicted = predictions_of(connection, spot_ids, keys)
                for case in theirs:
                    self._add(case, predicted)

    def _models_for(self, case: Case) -> frozenset[str]:
        return frozenset(
            key
            for key, said in case.answers.items()
            if self._tallies[key].is_tested_by(case, said.reason_code)
        )

    def _add(self, case: Case, predicted: Mapping[int, Sequence[Prediction]]) -> None:
        spots = case.counted_spots
        pairs = [(a.id, b.id, self._between(a, b)) for a, b in combinations(spots, 2)]
        by_model: dict[str, dict[int, Call]] = defaultdict(dict)
        for spot in spots:
            for made in predicted[spot.id]:
                if made.probabilities:
                    by_model[made.model_hash][spot.id] = self._call(case, made)
        for key, calls in by_model.items():
            worst: dict[str, int] = {}
            for one, other, across in pairs:
                if one in calls and other in calls and (calls[one] or calls[other]):
                    grade = _compare(self._tallies[key].card, calls[one], calls[other])
                    worst[across] = max(grade, worst.get(across, SAME))
            for across, grade in worst.items():
                self._counts[key, across, grade] += 1

    def _between(self, one: Row[Any], other: Row[Any]) -> str:
        if one.instrument != other.instrument:
            return "instruments"
        days = {self._scope.local(spot.acquired_at).date() for spot in (one, other)}
        return "days" if len(days) > 1 else "spots"

    def _call(self, case: Case, made: Prediction) -> Call:
        """One spot's, under the band of its isolate's answer."""
        key = made.model_hash
        card, band = self._tallies[key].card, case.answers[key].band
        if not card.thresholds.band or score_of(card, made.reason_code, made.probabilities) is None:
            return made.label
        if (key, band) not in self._banded:
            self._banded[key, band] = band.applied_to(card)
        return decide(self._banded[key, band], made.probabilities).label


def _compare(card: Card, one: Call, other: Call) -> int:
    if one is None or other is None:
        return ONE_SILENT
    return SAME if one == other or (card.kind == "species" and agree(one, other)) else OPPOSITE
