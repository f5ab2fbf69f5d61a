"""Follows one species at one site: raises new clusters, and lets the known ones grow."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from maldiwatch.clusters.cases import Case
from maldiwatch.clusters.scan import FRESH, MIN_EARLIER, MIN_PATIENTS, WINDOW, Scan, Signal, reach
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.similarity.population import FITTED_ON, Population

HISTORY, MAX_CASES = timedelta(days=730), 5000
"""How far back a pattern must have been rare."""
CLOCK_ERROR = timedelta(days=1)


class Review(NamedTuple):
    joining: dict[int, set[int]]
    """By known cluster, the isolates that it gains."""
    new: list[tuple[set[int], Signal]]
    """Each new cluster's isolates, and its evidence."""


class Surveillance:
    """It keeps each isolate's embedded peaks from one `update` to the next."""

    population: Population

    def __init__(self) -> None:
        self.cases: list[Case] = []
        self._until_refit = 0

    def update(self, cases: Iterable[Case], now: datetime) -> bool:
        """Take the species' isolates as they stand, and say whether they are worth a review."""
        timely = (case for case in cases if now - HISTORY <= case.at <= now + CLOCK_ERROR)
        latest = sorted(timely, key=lambda case: (case.at, case.isolate))[-MAX_CASES:]
        if len(latest) < MIN_EARLIER + MIN_PATIENTS or now - latest[-1].at > FRESH:
            return False
        embedded = {case.isolate: case.version for case in self.cases}
        unseen = [
            c for c in latest if c.isolate not in embedded or embedded[c.isolate] != c.version
        ]
        self._until_refit -= sum(case.isolate not in embedded for case in unseen)
        if self._until_refit <= 0:
            self.population = Population.fit(*_spots(latest))
            self._until_refit = len(latest) // 2 if len(latest) < FITTED_ON else MAX_CASES
        else:
            peak_lists, isolates, _ = _spots(unseen)
            fresh = Population.of(self.population.metric, peak_lists, isolates)
            self.population = self.population.updated([case.isolate for case in latest], fresh)
        self.cases = latest
        return True

    def review(self, known: Mapping[int, Collection[int]], now: datetime) -> Review:
        """`known` gives each cluster's isolates. An isolate is in one cluster at most."""
        place = {case.isolate: at for at, case in enumerate(self.cases)}
        owners = {place[key]: n for n, keys in known.items() for key in keys if key in place}
        joining: dict[int, int] = {}
        new: list[Signal] = []
        for signal in Scan(self.cases, self.population).signals(now):
            overlap = [owners[at] for at in signal.members if at in owners]
            if overlap:
                largest = max(sorted(overlap), key=overlap.count)
                joining |= dict.fromkeys(signal.members, largest)
            else:
                new.append(signal)
        for number in known:
            members = sorted(at for at, owner in owners.items() if owner == number)
            joining = dict.fromkeys(self._followers(members), number) | joining
        taken = owners.keys() | {at for signal in new for at in signal.members}
        gains = {
            number: {
                self.cases[at].isolate for at in joining.keys() - taken if joining[at] == number
            }
            for number in known
        }
        return Review(gains, [({self.cases[at].isolate for at in s.members}, s) for s in new])

    def _followers(self, members: Sequence[int]) -> list[int]:
        """A pattern soon stops being rare, so later isolates join by their similarity alone."""
        if len(members) < 2 or not members[0]:
            return []
        distances = 1 - self.population.similarities_to([self.cases[at].isolate for at in members])
        within = float(np.median(distances[members]))
        # The nearest earlier isolate or two may have been of the same strain.
        outside = max(np.sort(distances[: members[0]])[:3].max(), within)
        near = np.flatnonzero(distances <= reach(within, outside)).tolist()
        ends = self.cases[members[-1]].at + WINDOW
        return [at for at in near if at > members[0] and self.cases[at].at <= ends]


def _spots(cases: Sequence[Case]) -> tuple[list[PeakList], list[int], list[Hashable]]:
    spots = [(peaks, case) for case in cases for peaks in case.spots()]
    return [p for p, _ in spots], [c.isolate for _, c in spots], [c.plate for _, c in spots]
