"""What is kept of a spectrum to compare it with others, and the bytes that it is stored as."""

import struct
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maldiwatch.errors import Refusal
from maldiwatch.spectra.alignment.landmarks import Pattern
from maldiwatch.spectra.alignment.warps import Warp
from maldiwatch.spectra.peaks import Peaks
from maldiwatch.spectra.processing import Processed
from maldiwatch.spectra.spectrum import Floats
from maldiwatch.spectra.steps import SquareRoot

MAX_PEAKS = 140
"""Of a spectrum. They are stored in 569 bytes."""
PROFILE_BINS = 1500
"""A row with more values than this is a profile in bins, whose peaks have yet to be picked."""
HALF_RANK = 60
"""The peak of this rank counts half as much as the tallest."""
FADING = 0.2
"""This share of a list's peaks, the faintest, fade out: chance decides which are picked."""

FORMAT = 1
_HEADER = struct.Struct("<Bff")
"""The format, and the first and last m/z."""
_PEAK = np.dtype([("place", "<u2"), ("height", "<f2")])
"""The place runs from the first m/z to the last on a log scale: steps of 35 ppm for proteins."""
_LAST_PLACE = 65535


@dataclass(frozen=True, slots=True, eq=False)
class PeakList:
    mz: Floats
    """Rising. For a table whose headings are no m/z values, the columns' numbers from 1."""
    height: Floats
    """On the detector's scale, with no root taken. The tallest is 1."""
    binned: bool = False
    """True for a table's row, whose peaks have been matched with the other rows' already."""

    def __len__(self) -> int:
        return len(self.mz)

    @property
    def content(self) -> bytes:
        """Equal for copies of one spectrum or row."""
        return self.mz.tobytes() + self.height.tobytes()

    def pattern(self) -> Pattern:
        """For alignment, whose ranking expects heights whose root has been taken."""
        return Pattern.of(Peaks(self.mz, np.sqrt(self.height), np.full(len(self), np.inf)))

    def strengths(self) -> Floats:
        """What each peak counts for. Ranks are the same under any root, gain or export."""
        order, ranks = self.height.argsort(), np.empty(len(self))
        rising = self.height[order]  # Searching for them in order is much the quicker.
        ties = rising.searchsorted(rising), rising.searchsorted(rising, "right")
        ranks[order] = len(self) - (ties[0] + ties[1] - 1) / 2
        fading: Floats = np.minimum((len(self) + 1 - ranks) / (FADING * len(self)), 1)
        return fading * HALF_RANK / (HALF_RANK + ranks)

    @classmethod
    def of(cls, processed: Processed, warp: Warp | None = None) -> Self:
        """The tallest peaks, moved by the warp onto the instrument's reference if there is one."""
        peaks = processed.peaks[processed.peaks.intensity > 0]
        peaks = peaks[_tallest(peaks.intensity)]
        rooted = any(isinstance(step, SquareRoot) for step in processed.processing.steps)
        height = peaks.intensity**2 if rooted else peaks.intensity
        return cls(warp.correct(peaks.mz) if warp else peaks.mz, _relative(height))

    @classmethod
    def of_row(cls, values: ArrayLike, mz: Floats | None = None) -> Self:
        """A table's row. `mz` has each column's m/z; where any is NaN, the columns are numbered."""
        height = np.asarray(values, np.float64)
        if mz is None or np.isnan(mz).any():
            mz = np.arange(1.0, len(height) + 1)
        elif np.count_nonzero(height > 0) > PROFILE_BINS:
            order = mz.argsort()
            return cls(*_tops(mz[order], height[order].clip(0)))
        present = np.flatnonzero(height > 0)
        present = present[mz[present].argsort(kind="stable")]
        return cls(mz[present], _relative(height[present]), binned=True)

    def to_bytes(self) -> bytes:
        """Four bytes a peak. A table's row is not stored: its columns would not come back exact."""
        if self.binned:
            raise ValueError("only a spectrum's peaks can be stored")
        first, last = self.mz[[0, -1]] if len(self) else (1.0, 1.0)
        peaks = np.empty(len(self), _PEAK)
        span = np.log(last / first) or 1.0
        peaks["place"] = np.rint(np.log(self.mz / first) / span * _LAST_PLACE)
        peaks["height"] = self.height
        return _HEADER.pack(FORMAT, first, last) + peaks.tobytes()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        version, first, last = _HEADER.unpack_from(stored)
        if version > FORMAT:
            raise Refusal("newer_format", "the peaks were stored by a newer maldiwatch: upgrade")
        peaks = np.frombuffer(stored, _PEAK, offset=_HEADER.size)
        mz = first * (last / first) ** (peaks["place"] / _LAST_PLACE)
        return cls(mz, peaks["height"].astype(np.float64))


def _tallest(height: Floats) -> NDArray[np.intp]:
    return np.sort((-height).argsort(kind="stable")[:MAX_PEAKS])


def _tops(mz: Floats, height: Floats) -> tuple[Floats, Floats]:
    """The bins that stand out most, each moved to the centre of mass of it and its neighbours."""
    from scipy.signal import find_peaks  # slow to import, and of no use to a worker

    tops, shape = find_peaks(height, prominence=0, wlen=15)
    kept = _tallest(shape["prominences"])
    around = np.add.outer(tops[kept], np.arange(-1, 2))
    centres = np.average(mz[around], axis=1, weights=height[around])
    return centres, _relative(shape["prominences"][kept])


def _relative(height: Floats) -> Floats:
    return height / height.max() if len(height) else height
