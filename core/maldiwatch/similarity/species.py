"""Which spectra are of an isolate's species, where no model or label says so.

It parts what alignment parts: species as close as Klebsiella's stay together.
"""

import numpy as np
from numpy.typing import NDArray

from maldiwatch.similarity.columns import Columns
from maldiwatch.similarity.metric import Spots, unit_rows
from maldiwatch.spectra.alignment.landmarks import Landmarks
from maldiwatch.spectra.spectrum import Floats

MIN_OVERLAP = 0.4


def same_species(index: Spots, others: Spots) -> NDArray[np.bool_]:
    """For each of the other spectra, whether it shares enough strong peaks with the index."""
    return measure_overlap(index, others) >= MIN_OVERLAP


def measure_overlap(index: Spots, others: Spots) -> Floats:
    """From 0 to 1, with the nearest of the index's spots. What a species shares counts in full."""
    every = [*index, *others]
    if all(peaks.binned for peaks in every):
        columns = Columns.fit(every)
        rows = unit_rows(columns.tabulate(every), np.ones(len(columns)))
        overlaps: Floats = (rows[len(index) :] @ rows[: len(index)].toarray().T).max(axis=1)
        return overlaps
    landmarks = Landmarks([peaks.pattern() for peaks in index])
    return np.array([landmarks.match(peaks.pattern()).likeness for peaks in others])
