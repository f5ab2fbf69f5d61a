"""Whether an isolate's spots get the same call: on one day, on two days, and on two instruments."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, select

from maldiwatch.broker.results import Prediction
from maldiwatch.isolates.band_setting import score_of
from maldiwatch.isolates.error_rates import Rate
from maldiwatch.isolates.species import agree
from maldiwatch.models.calls import decide
from maldiwatch.models.card import Card
from maldiwatch.store.reporting.answers import answers
from maldiwatch.store.spectra.predictions import predictions_of
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.validation.band_history import BandHistory
from maldiwatch_hub.validation.cases import Case, Cases
from maldiwatch_hub.validation.scope import Scope
from maldiwatch_hub.validation.tally import Call, Tally

ACROSS = "spots", "days", "instruments"
SAME, ONE_SILENT, OPPOSITE = range(3)

_Pair = tuple[int, int, str]
"""Two spots, and which of `ACROSS` lies between them."""


class Repeats(NamedTuple):
    """Of the isolates with such a pair of spots, at least one of which got a call."""

    same: Rate
    opposite: Rate


class Reproducibility:
    """An isolate counts once in each, by its worst pair. Two no-calls are no agreement."""

    def __init__(self, scope: Scope, tallies: Mapping[str, Tally], bands: BandHistory) -> None:
        self._scope, self._tallies, self._bands = scope, tallies, bands
        self._counts: Counter[tuple[str, str, int]] = Counter()
        self._banded = cache(self._apply_band)

    def of(self, key: str) -> dict[str, Repeats]:
        found = {}
        for across in ACROSS:
            same, silent, opposite = (self._counts[key, across, grade] for grade in range(3))
            total = same + silent + opposite
            found[across] = Repeats(Rate(same, total), Rate(opposite, total))
        return found

    def add(self, connection: Connection, cases: Cases) -> None:
        pairs = {key: its for key, case in cases.items() if (its := self._pairs(case))}
        for (isolate_id, key), calls in self._spot_calls(connection, list(pairs)).items():
            tally, case = self._tallies[key], cases[isolate_id]
            if tally.has_seen(case) or not tally.is_judged(
                case.species, case.answers[key].reason_code
            ):
                continue
            worst: dict[str, int] = {}
            for one, other, across in pairs[isolate_id]:
                if one in calls and other in calls and (calls[one] or calls[other]):
                    grade = _compare(tally.card, calls[one], calls[other])
                    worst[across] = max(grade, worst.get(across, SAME))
            for across, grade in worst.items():
                self._counts[key, across, grade] += 1

    def _pairs(self, case: Case) -> list[_Pair]:
        counted = [spot for spot in case.spots if spot.set_aside is None]
        return [(a.id, b.id, self._between(a, b)) for a, b in combinations(counted, 2)]

    def _between(self, one: Row[Any], other: Row[Any]) -> str:
        if one.instrument != other.instrument:
            return "instruments"
        days = {self._scope.local(spot.acquired_at).date() for spot in (one, other)}
        return "days" if len(days) > 1 else "spots"

    def _spot_calls(
        self, connection: Connection, isolate_ids: Sequence[int]
    ) -> Mapping[tuple[int, str], dict[int, Call]]:
        """By isolate and model, each scored spot's call under the band of the isolate's answer."""
        query = select(*answers.c["isolate_id", "model_hash", "band"])
        query = query.where(answers.c.isolate_id.in_(isolate_ids), answers.c.spots > 0)
        if len(self._tallies) == 1:
            query = query.where(answers.c.model_hash.in_(self._tallies))
        bands: dict[int, dict[str, int | None]] = defaultdict(dict)
        for isolate_id, key, band in connection.execute(query):
            if key in self._tallies:
                bands[isolate_id][key] = band
        spots = defaultdict(list)
        theirs = select(*results.c["id", "isolate_id", "serial"])
        for spot in connection.execute(theirs.where(results.c.isolate_id.in_(bands))):
            spots[frozenset(bands[spot.isolate_id])].append(spot)
        found: dict[tuple[int, str], dict[int, Call]] = defaultdict(dict)
        for keys, alike in spots.items():
            predicted = predictions_of(connection, [spot.id for spot in alike], keys)
            for spot in alike:
                for made in (p for p in predicted[spot.id] if p.probabilities):
                    band = bands[spot.isolate_id][made.model_hash]
                    card = self._banded(made.model_hash, band, spot.serial)
                    found[spot.isolate_id, made.model_hash][spot.id] = _call(card, made)
        return found

    def _apply_band(self, key: str, version: int | None, serial: str | None) -> Card:
        card = self._tallies[key].card
        return self._bands.version(key, version).on(card, [serial]).applied_to(card)


def _call(card: Card, made: Prediction) -> Call:
    if card.thresholds.band and score_of(card, made.reason_code, made.probabilities) is not None:
        return decide(card, made.probabilities).label
    return made.label


def _compare(card: Card, one: Call, other: Call) -> int:
    if one is None or other is None:
        return ONE_SILENT
    return SAME if one == other or (card.kind == "species" and agree(one, other)) else OPPOSITE
