"""The test that stops a model from answering on something unlike all that it was trained on."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt

from maldiwatch.models.calls import Decision, not_applicable
from maldiwatch.models.card import Record
from maldiwatch.models.file.arrays import PackedSparse
from maldiwatch.spectra.alignment.landmarks import Pattern
from maldiwatch.spectra.alignment.warps import Warp
from maldiwatch.spectra.spectrum import Floats

CELL = 400e-6
"""The width of a fingerprint's cells, as a share of their m/z."""
BLUR = np.exp(-0.5 * (np.arange(-4, 5) / 1.5) ** 2)
"""Over a spectrum's cells, so that a peak a few hundred ppm off still counts."""


class Fingerprint(NamedTuple):
    """A sparse vector of unit length."""

    cells: NDArray[np.intp]
    weights: Floats


def cell_count(mass_range: tuple[float, float]) -> int:
    return math.ceil(math.log(mass_range[1] / mass_range[0]) / CELL)


def of_spectrum(pattern: Pattern, warp: Warp, mass_range: tuple[float, float]) -> Fingerprint:
    """Its strongest peaks, aligned. Every recipe has those, whatever its features."""
    places = np.log(warp.correct(pattern.mz) / mass_range[0]) / CELL
    start, stop = places.searchsorted((0, cell_count(mass_range)))
    return Fingerprint(places[start:stop].astype(np.intp), pattern.weights[start:stop])


def of_row(values: NDArray[np.float32]) -> Fingerprint:
    """The fourth root keeps a few tall peaks from deciding alone."""
    cells = np.flatnonzero(values)
    weights = np.copysign(abs(values[cells]) ** 0.25, values[cells], dtype=float)
    return Fingerprint(cells, weights / (np.linalg.norm(weights) or 1))


class Novelty(Record):
    prototypes: PackedSparse
    """A column for each typical fingerprint, scaled so that a usual member of its class gives 1."""
    limit: float
    """The least likeness that a model answers on."""
    starts: tuple[NonNegativeInt, ...] = ()
    """Each class's first column, which is its mean. The first release did not record them."""

    def class_means(self) -> NDArray[np.float32]:
        matrix = self.prototypes.matrix
        return matrix[:, list(self.starts or _find_means(matrix)) or [0]]

    def likeness(self, fingerprint: Fingerprint) -> float:
        each: list[float] = fingerprint.weights.dot(
            self.prototypes.take(fingerprint.cells)
        ).tolist()
        return max(each)

    def objection(self, fingerprint: Fingerprint) -> Decision | None:
        return refuse_if_novel(self.likeness(fingerprint), self.limit)


def _find_means(prototypes: NDArray[np.float32]) -> Iterator[int]:
    """A class's mean is an exact weighted sum of its lineages' columns, which follow it."""
    start = 0
    for stop in range(2, prototypes.shape[1] + 1):
        mean, lineages = prototypes[:, start], prototypes[:, start + 1 : stop].astype(float)
        rest = mean - lineages @ np.linalg.lstsq(lineages, mean)[0]
        if np.linalg.norm(rest) <= 1e-5 * np.linalg.norm(mean):
            yield start
            start = stop


def refuse_if_novel(likeness: float, limit: float) -> Decision | None:
    if likeness >= limit:
        return None
    return not_applicable(
        "novel",
        f"unlike what the model was trained on: likeness {likeness:.2f}, and it needs {limit:.2f}",
    )
