"""Tells a clone from a plate, a day, an instrument or a recalibration.

Those change every isolate that they touch. So most tests are on the bystanders: other patients'
isolates that were shot beside the group's. A group is given as places among the cases.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from maldiwatch.clusters.cases import Case
from maldiwatch.similarity.population import Population
from maldiwatch.spectra.spectrum import Floats

MOST_OF_A_BATCH = 3
NEIGHBOURS = 3
RELATIVES = 5
MAX_SHARED = 0.25
"""How much of what is new in a group its bystanders may have too."""
COMPARED_WITH = 200


def is_spread(group: Sequence[Case]) -> bool:
    """Whether a third of them are off any one plate, and off any one day."""
    return all(3 * max(sizes) <= 2 * len(group) for sizes in _batch_sizes(group))


def count_surplus(group: Sequence[Case]) -> int:
    """Those beyond the first few of a plate or a day, which one contamination could explain."""
    return max(sum(max(n - MOST_OF_A_BATCH, 0) for n in sizes) for sizes in _batch_sizes(group))


def _batch_sizes(group: Sequence[Case]) -> list[list[int]]:
    plates, days = Counter(c.plate for c in group), Counter(c.at.date() for c in group)
    return [list(plates.values()), list(days.values())]


def find_bystanders(cases: Sequence[Case], group: Sequence[int]) -> list[int]:
    """On the group's instruments, from its first isolate to the end of its last one's day."""
    patients = {cases[at].patient for at in group}
    instruments, last_day = {cases[at].instrument for at in group}, cases[group[-1]].at.date()
    return [
        at
        for at, case in enumerate(cases[group[0] :], group[0])
        if case.instrument in instruments
        and case.patient not in patients
        and case.at.date() <= last_day
    ]


def share_by_instrument(cases: Sequence[Case], group: Sequence[int]) -> float:
    """A new instrument has little history, however much the site has."""
    instruments = {cases[at].instrument for at in group}
    theirs = np.array([case.instrument in instruments for case in cases[: group[-1] + 1]])
    return min(float(theirs[: group[0]].mean() / theirs[group[0] :].mean()), 1.0)


def share_by_neighbours(similarities: NDArray[np.float32], recent: NDArray[np.bool_]) -> float:
    """If the bystanders' nearest isolates are too often recent, older ones were measured otherwise.

    Each row has a bystander's similarities.
    """
    if not len(similarities) or recent.all():
        return 1.0
    nearest = similarities.argsort(axis=1)[:, -NEIGHBOURS:]
    expected = recent.mean()
    found = recent[nearest].mean() - np.sqrt(expected * (1 - expected) / len(similarities))
    if found <= expected:
        return 1.0
    return float(expected * (1 - found) / (found * (1 - expected)))


def is_shared(
    population: Population, similarities: Floats, group: Sequence[int], bystanders: Sequence[int]
) -> bool:
    """Whether the bystanders have what parts the group from its nearest earlier relatives."""
    if not bystanders:
        return False
    relatives = similarities[: group[0]].argsort()[-RELATIVES:]
    novelty = similarities - population.similarities_to([population.isolates[r] for r in relatives])
    shared = np.median(novelty[bystanders]) - np.median(novelty[: group[0]])
    return bool(shared > MAX_SHARED * (novelty[group].mean() - novelty[relatives].mean()))


def is_uniform(population: Population, group: Sequence[int]) -> bool:
    """A run of unrelated isolates still differs as the species does, whatever changed them all."""
    earlier = population.isolates[: group[0]][-COMPARED_WITH:]
    usual = population.plain_pairwise(earlier)
    np.fill_diagonal(usual, 0)
    nearest, unrelated = np.median(usual.max(axis=1)), np.quantile(usual, 0.25)
    within = population.plain_pairwise([population.isolates[at] for at in group])
    return bool(within[np.triu_indices(len(group), 1)].mean() >= (4 * nearest + unrelated) / 5)
