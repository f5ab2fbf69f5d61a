"""Decides which peaks of different spectra are the same peak, by giving each a column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csr_array

from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.spectra.alignment.kinds import find_kinds
from maldiwatch.spectra.alignment.landmarks import Landmarks
from maldiwatch.spectra.alignment.warps import PPM
from maldiwatch.spectra.spectrum import Floats

ALIGNED_BY = 200
"""How many spectra the landmarks are taken from."""
STEP, SCATTER, WIDEST = 50, 250, 1500
"""In ppm: the steps of an edge, how far one peak strays once aligned, and an empty column."""


@dataclass(frozen=True, eq=False)
class Columns:
    landmarks: Landmarks
    """The population's own, which take out whatever drift the instruments' references left."""
    edges: Floats
    """The m/z between each two columns. The outer columns are open."""

    def __len__(self) -> int:
        return len(self.edges) + 1

    @classmethod
    def fit(cls, peak_lists: Sequence[PeakList]) -> Self:
        if all(peaks.binned for peaks in peak_lists):
            return cls(Landmarks(), _around(np.unique(_pooled(peak_lists))))
        patterns = [peaks.pattern() for peaks in peak_lists[:: -(-len(peak_lists) // ALIGNED_BY)]]
        frame = cls(find_kinds(patterns, Landmarks(), min_spectra=1), np.empty(0))
        return replace(frame, edges=_valleys(_pooled([frame.align(p) for p in peak_lists])))

    def align(self, peaks: PeakList) -> PeakList:
        """The peaks on the population's mass axis, as a plot of two isolates needs them."""
        if not self.landmarks:
            return peaks
        return replace(peaks, mz=self.landmarks.match(peaks.pattern()).correct(peaks.mz))

    def tabulate(self, peak_lists: Sequence[PeakList]) -> csr_array:
        """A row for each list, with the strength of its peak in each column."""
        columns = self.edges.searchsorted(_pooled([self.align(peaks) for peaks in peak_lists]))
        strengths = np.concatenate([np.empty(0), *(peaks.strengths() for peaks in peak_lists)])
        starts = np.cumsum([0, *map(len, peak_lists)], dtype=np.int32)
        table = csr_array(
            (strengths.astype(np.float32), columns.astype(np.int32), starts),
            shape=(len(peak_lists), len(self)),
        )
        table.sum_duplicates()
        return table

    def locate(self, peak_lists: Sequence[PeakList]) -> Floats:
        """Each column's m/z: the mean of these lists' peaks in it, or NaN."""
        mz = _pooled([self.align(peaks) for peaks in peak_lists])
        columns = self.edges.searchsorted(mz)
        counts = np.bincount(columns, minlength=len(self))
        return np.bincount(columns, mz, len(self)) / np.where(counts, counts, np.nan)

    def to_dict(self) -> dict[str, Any]:
        return {"landmarks": self.landmarks.to_dict(), "edges": self.edges.tolist()}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        return cls(Landmarks.from_dict(fields["landmarks"]), np.array(fields["edges"], np.float64))


def _pooled(peak_lists: Sequence[PeakList]) -> Floats:
    return np.concatenate([np.empty(0), *(peaks.mz for peaks in peak_lists)])


def _around(mz: Floats) -> Floats:
    """A column for each of a table's, and one for whatever may turn up between two of them."""
    between = np.r_[0, (mz[:-1] + mz[1:]) / 2, np.inf]
    reach = SCATTER * PPM * mz
    return np.unique([np.maximum(mz - reach, between[:-1]), np.minimum(mz + reach, between[1:])])


def _valleys(mz: Floats) -> Floats:
    """Edges where the pooled peaks are sparsest, so that no edge parts one peak's scatter."""
    steps = np.rint(np.log(mz) / (STEP * PPM)).astype(np.intp)
    margin = WIDEST // STEP
    first = steps.min() - margin
    counts = np.bincount(steps - first, minlength=steps.max() - first + margin)
    density = gaussian_filter1d(counts.astype(np.float64), SCATTER / STEP, truncate=3)
    before, here, after = density[:-2], density[1:-1], density[2:]
    lowest = (here <= before) & (here <= after) & ((here < before) | (here < after))
    empty = (here == 0) & (np.arange(len(here)) % margin == 0)
    edges: Floats = np.exp((first + 1 + np.flatnonzero(lowest | empty)) * STEP * PPM)
    return edges.round(2)
