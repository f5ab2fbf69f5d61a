"""Which spectra are of an isolate's species, where no model or label says so.

It parts what alignment parts: species as close as Klebsiella's stay together.
"""

import numpy as np
from numpy.typing import NDArray

from maldiwatch.similarity.columns import Columns
from maldiwatch.similarity.metric import Spots, unit_rows
from maldiwatch.spectra.alignment.kinds import find_kinds
from maldiwatch.spectra.alignment.landmarks import MIN_LIKENESS, Landmarks
from maldiwatch.spectra.spectrum import Floats

MIN_OVERLAP = MIN_LIKENESS
MIN_ROW_OVERLAP = 0.4
"""Lower, as rows are compared by all their peaks, and the faint ones differ within a species."""
NEAR = 0.35
"""Unrelated species overlap by about 0.1. The spectra above this show what the index's share."""
SAMPLE = 200


def same_species(index: Spots, others: Spots) -> NDArray[np.bool_]:
    """For each of the other spectra, whether it shares enough strong peaks with the index."""
    return measure_overlap(index, others) >= overlap_needed(index, others)


def overlap_needed(index: Spots, others: Spots) -> float:
    return MIN_ROW_OVERLAP if _are_rows(index, others) else MIN_OVERLAP


def measure_overlap(index: Spots, others: Spots) -> Floats:
    """From 0 to 1: with a spot of the index or, if that is more, with what those near it share.

    Two poor spectra of a species may have little in common, while each has enough of the species.
    """
    if _are_rows(index, others):
        return _overlap_of_rows(index, others)
    own, patterns = [peaks.pattern() for peaks in index], [peaks.pattern() for peaks in others]
    landmarks = Landmarks(own)
    direct = np.array([landmarks.match(pattern).likeness for pattern in patterns])
    near = np.flatnonzero(direct >= NEAR)
    sample = [patterns[at] for at in near[:: len(near) // SAMPLE + 1]]
    kinds = find_kinds([*own, *sample], Landmarks(), min_spectra=1)
    # A neighbouring species may have made a kind too. The index's is the commonest that it matches.
    matching = [k for k in kinds.kinds if any(Landmarks([k]).match(p).matched for p in own)]
    shared = Landmarks(matching[:1])
    for at in np.flatnonzero(direct < MIN_OVERLAP):
        direct[at] = max(direct[at], shared.match(patterns[at]).likeness)
    return direct


def _are_rows(index: Spots, others: Spots) -> bool:
    return all(peaks.binned for peaks in (*index, *others))


def _overlap_of_rows(index: Spots, others: Spots) -> Floats:
    every = [*index, *others]
    columns = Columns.fit(every)
    rows = unit_rows(columns.tabulate(every), np.ones(len(columns)))
    direct = (rows @ rows[: len(index)].toarray().T).max(axis=1)
    shared = (direct >= NEAR) @ rows
    overlaps: Floats = np.maximum(direct, rows @ shared / np.linalg.norm(shared))
    return overlaps[len(index) :].clip(max=1)
