"""What replicates show: which peaks come and go, and how similar one culture is to itself."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from maldiwatch.spectra.spectrum import Floats

Indices = NDArray[np.intp]

MIN_REPLICATED = 3
"""Isolates with two spots or more, without which no threshold is set."""
SPREADS = 1.5
"""How far the threshold is below the usual replicates, in standard deviations."""
LOWEST_THRESHOLD = 0.3
"""Unrelated isolates reach this. Replicates that fall short of it can vouch for nothing."""
USUAL_RECURRENCE, PRIOR_SPOTS = 0.6, 3
"""What is assumed of a peak, and with the weight of how many spots."""
COPY = 1 - 1e-5
"""Spectra as similar as this are one measurement, saved twice."""


def pair_replicates(rows: csr_array, isolates: Indices, batches: Indices) -> Indices:
    """Two rows of spots' numbers: the pairs of one isolate, across batches if enough span them."""
    members: dict[int, list[int]] = {}
    for spot, isolate in enumerate(isolates.tolist()):
        members.setdefault(isolate, []).append(spot)
    found = [pair for spots in members.values() for pair in combinations(spots, 2)]
    pairs = np.array(found, np.intp).reshape(-1, 2).T
    pairs = pairs[:, rows[pairs[0]].multiply(rows[pairs[1]]).sum(axis=1) < COPY]
    across = pairs[:, batches[pairs[0]] != batches[pairs[1]]]
    return across if len(set(isolates[across[0]])) >= MIN_REPLICATED else pairs


def pair_neighbours(rows: csr_array, spots: Indices) -> Indices:
    """Each of these spots with the nearest other one, the best stand-in for a replicate."""
    products = rows @ rows[spots].toarray().T
    products[products >= COPY] = -1
    return np.array([spots, products.argmax(axis=0)])


def measure_recurrence(rows: csr_array, pairs: Indices) -> Floats:
    """For each column, the chance that a peak in one spot of a pair is in the other too."""
    first, second = rows[pairs[0]].sign(), rows[pairs[1]].sign()
    # Twelve spots of one isolate make 66 pairs, and are still only twelve spots.
    counts = np.bincount(pairs.ravel())
    worth = 2 / np.maximum(counts[pairs].min(axis=0), 2)
    both, either = worth @ first.multiply(second), worth @ (first + second) / 2
    return np.asarray((both + PRIOR_SPOTS * USUAL_RECURRENCE) / (either + PRIOR_SPOTS))


def set_threshold(similarities: Floats, replicated: int) -> float | None:
    """By medians, so that a mixed culture or a wrong sample id among the replicates has no say."""
    if replicated < MIN_REPLICATED:
        return None
    distances = np.log(1 - similarities.clip(max=COPY))
    usual = np.median(distances)
    deviation = 1.4826 * np.median(abs(distances - usual))
    threshold = float(1 - np.exp(usual + SPREADS * deviation))
    return threshold if threshold >= LOWEST_THRESHOLD else None
