"""The scan statistic. Each branch of a dendrogram of the latest isolates is a candidate.

If nothing is spreading, a branch's patients could have come anywhere in the order of arrival. Its
score is the chance of their coming as close together as they did, weighted by how loose the branch
is, how little it stands apart, how often it was seen before, and how few patients it has. It rests
on ranks, so neither the site's workload nor the scale of similarity matters.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from scipy.special import bdtrc

from maldiwatch.clusters import artefacts
from maldiwatch.clusters.cases import Case, first_of_each_patient
from maldiwatch.similarity.population import Population

MIN_PATIENTS = 4
MIN_EARLIER = 40
"""Patients with the species, without whom no pattern can be called rare."""
RAREST = 0.03
"""The largest share of them that can have had a rare pattern."""
WINDOW = timedelta(weeks=17)
"""The longest that a cluster can take to reach its signal."""
FRESH = timedelta(weeks=4)
"""A branch with no new patient for this long is history, and raises no signal."""
IN_TREE = 1000
LIMIT = 7e-5
"""Of the score. It sets the rate of false signals: see benchmarks/clusters.py."""


class Signal(NamedTuple):
    score: float
    members: list[int]
    """Places among the cases, with each patient's repeats."""
    earlier: int
    """How many patients had the pattern before it began."""
    among: int
    """How many had the species, each counted once a month."""


class Branch(NamedTuple):
    places: list[int]
    height: float
    parent_height: float
    apartness: float
    """The share of branches that stand as far from their parents."""


def reach(within: float, outside: float) -> float:
    """How far from a group an isolate can be and belong to it: halfway out, at most twice."""
    return min((within + outside) / 2, 2 * within)


class Scan:
    """The cases are in the order of time, and the population has the same order."""

    def __init__(self, cases: Sequence[Case], population: Population) -> None:
        self._cases, self._population = cases, population
        self._start = max(len(cases) - IN_TREE, 0)
        self._square = population.pairwise(population.isolates[self._start :])
        self._distances = squareform(1 - self._square, checks=False)
        monthly = {(c.patient, c.at.year, c.at.month): at for at, c in _latest_first(cases)}
        self._arrivals = np.sort(list(monthly.values()))

    def signals(self, now: datetime) -> list[Signal]:
        """The best first. No two share an isolate."""
        found = [signal for branch in self._branches(now) if (signal := self._test(branch, now))]
        kept: list[Signal] = []
        for signal in sorted(found):
            if all(set(signal.members).isdisjoint(other.members) for other in kept):
                kept.append(signal)
        return kept

    def _branches(self, now: datetime) -> Iterator[Branch]:
        tree = linkage(self._distances, "average")
        leaves, heights = len(tree) + 1, tree[:, 2].clip(1e-6)
        children = tree[:, :2].astype(np.intp)
        parents = np.full(2 * leaves - 1, heights[-1])
        parents[children] = heights[:, None]
        gaps = parents[leaves:] / heights
        rivals = np.sort(gaps[tree[:, 3] >= 3])
        apartness = 1 - rivals.searchsorted(gaps) / len(rivals)
        places = [[at] for at in range(self._start, len(self._cases))]
        for node, (left, right) in enumerate(children.tolist()):
            places.append(its := sorted(places[left] + places[right]))
            if len(its) >= MIN_PATIENTS and now - self._cases[its[-1]].at <= FRESH:
                yield Branch(its, heights[node], parents[leaves + node], apartness[node])

    def _test(self, branch: Branch, now: datetime) -> Signal | None:
        """The cheap tests come first. Each later one can only worsen the score."""
        cases, firsts = self._cases, first_of_each_patient(self._cases, branch.places)
        if now - cases[firsts[-1]].at > FRESH or not (burst := self._best_burst(firsts)):
            return None
        # How many neighbours the usual isolate has at this distance, itself included.
        crowding = 1 + 2 * (self._distances <= branch.height).sum() / (len(cases) - self._start)
        limit = LIMIT / (crowding * branch.apartness)
        if burst.score > limit or not artefacts.is_spread([cases[at] for at in burst.members]):
            return None
        keys = [cases[at].isolate for at in burst.members]
        similarities = self._population.similarities_to(keys)
        near = 1 - similarities[: self._start] <= reach(branch.height, branch.parent_height)
        firsts = first_of_each_patient(cases, [*np.flatnonzero(near).tolist(), *branch.places])
        bystanders = artefacts.find_bystanders(cases, burst.members)
        share = self._comparable_share(burst.members, bystanders)
        burst = self._burst(firsts, sum(at < burst.members[0] for at in firsts), share)
        if not burst or burst.score > limit:
            return None
        if artefacts.is_shared(self._population, similarities, burst.members, bystanders):
            return None
        if not artefacts.is_uniform(self._population, burst.members):
            return None
        members = [at for at in branch.places if at >= burst.members[0]]
        return burst._replace(score=burst.score / limit, members=members)

    def _comparable_share(self, group: Sequence[int], bystanders: Sequence[int]) -> float:
        """How much of the time before a group can show that its pattern was rare."""
        rows = self._square[np.array(bystanders, np.intp) - self._start]
        patients = np.array([hash(case.patient) for case in self._cases])
        rows[patients[bystanders, None] == patients[self._start :]] = -1
        recent = np.arange(self._start, len(self._cases)) >= group[0]
        return min(
            artefacts.share_by_neighbours(rows, recent),
            artefacts.share_by_instrument(self._cases, group),
        )

    def _best_burst(self, firsts: Sequence[int]) -> Signal | None:
        tries = range(min(len(firsts), int(RAREST * len(self._arrivals)) + 1))
        return min(filter(None, (self._burst(firsts, earlier) for earlier in tries)), default=None)

    def _burst(self, firsts: Sequence[int], earlier: int, share: float = 1.0) -> Signal | None:
        """A pattern's patients after the first few, against this share of all earlier patients."""
        burst = list(firsts[earlier:])
        if len(burst) < MIN_PATIENTS:
            return None
        if self._cases[burst[-1]].at - self._cases[burst[0]].at > WINDOW:
            return None
        before, until = self._arrivals.searchsorted([burst[0], burst[-1]]).tolist()
        among, during = round(share * before), max(until - before, len(burst) - 1)
        if among < MIN_EARLIER or earlier > RAREST * among:
            return None
        surplus = artefacts.count_surplus([self._cases[at] for at in burst])
        counted, during = len(burst) - surplus, during - surplus
        # The last patient ends the window by definition, and so is no evidence.
        chance = bdtrc(counted - 2, counted + earlier - 1, during / (among + during))
        return Signal(float(chance) * (1 + earlier) ** 3 / counted, burst, earlier, among)


def _latest_first(cases: Sequence[Case]) -> Iterator[tuple[int, Case]]:
    return reversed(list(enumerate(cases)))
