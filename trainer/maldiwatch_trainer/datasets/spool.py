"""Keeps processed spectra in a temporary file: 20,000 of them would take 7 GB of memory."""

import hashlib
import os
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from maldiwatch.errors import Refusal
from maldiwatch.models.card import Takes
from maldiwatch.models.file.novelty import Fingerprint, cell_count
from maldiwatch.models.recipe import Recipe
from maldiwatch.models.views import Vector, View
from maldiwatch.spectra.alignment.kinds import find_kinds
from maldiwatch.spectra.alignment.landmarks import Landmarks, Pattern
from maldiwatch.spectra.alignment.warps import Warp
from maldiwatch.spectra.features import Features, extract
from maldiwatch.spectra.peaks import Peaks
from maldiwatch.spectra.processing import Processed, Processing
from maldiwatch.spectra.spectrum import Floats, Origin, Spectrum
from maldiwatch_trainer.datasets.examples import Indices
from maldiwatch_trainer.datasets.near_copies import sketch
from maldiwatch_trainer.datasets.sources import Source

SKETCHED_BINS = 3000


class Packet(NamedTuple):
    """A spectrum on its way from the process that prepared it."""

    digest: str
    origin: Origin
    pattern: Pattern
    sketch: Vector
    arrays: Sequence[bytes]


def pack(digest: str, processed: Processed, pattern: Pattern, raw: Spectrum | None) -> Packet:
    """Processing works in float32, so nothing is lost."""
    clean, peaks = processed.spectrum, processed.peaks
    arrays: list[np.ndarray] = [clean.mz, clean.intensity.astype(np.float32)]
    arrays.append(np.stack([peaks.mz, peaks.intensity, peaks.snr], dtype=float))
    arrays += [] if raw is None else [raw.mz, raw.intensity]
    low, high = processed.processing.mass_range
    bins = extract(processed, Warp(), Features(width=(high - low) / SKETCHED_BINS))
    return Packet(
        digest, clean.origin, pattern, sketch(bins), [array.tobytes() for array in arrays]
    )


class Spool(Source):
    takes: Takes = "spectra"

    def __init__(self, processing: Processing) -> None:
        self.processing, self.mass_range = processing, processing.mass_range
        self.fingerprint_cells = cell_count(processing.mass_range)
        self.digests: list[str] = []
        self.origins: list[Origin] = []
        self.patterns: list[Pattern] = []
        self._sketches: list[Vector] = []
        self._spans: list[list[tuple[int, int]]] = []
        self._axes: dict[bytes, tuple[int, int]] = {}
        self._file = tempfile.TemporaryFile(prefix="maldiwatch-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, packet: Packet) -> None:
        """The spots of a run share one m/z axis, which is kept once."""
        axis, *others = packet.arrays
        key = hashlib.sha1(axis).digest()
        if key not in self._axes:
            self._axes[key] = self._write(axis)
        self._spans.append([self._axes[key], *map(self._write, others)])
        self.origins.append(packet.origin)
        self.patterns.append(packet.pattern)
        self._sketches.append(packet.sketch)
        self.digests.append(packet.digest)

    def as_processed(self, recipe: Recipe) -> Recipe:
        processing = self.processing.model_copy(update={"align": recipe.processing.align})
        return recipe.model_copy(update={"processing": processing})

    def column_mz(self, features: Features) -> Floats:
        return features.mz(self.processing)

    def bin_width(self, features: Features) -> float:
        return 0 if features.kind in ("ions", "grid") else features.width

    def landmarks(self, places: Indices) -> Landmarks:
        return find_kinds([self.patterns[place] for place in places], Landmarks(), min_spectra=1)

    def warp(self, place: int, landmarks: Landmarks) -> Warp:
        return landmarks.match(self.patterns[place])

    def vector(self, place: int, warp: Warp, view: View) -> Vector:
        return view.vector(self.processed(place), warp)

    def fingerprint(self, place: int, warp: Warp, view: View) -> Fingerprint:
        return view.fingerprint(self.patterns[place], warp)

    def spectra(self, places: Indices) -> Iterator[Processed]:
        return map(self.processed, places)

    def sketch(self, place: int) -> Vector:
        return self._sketches[place]

    def processed(self, place: int) -> Processed:
        """Its `raw` is not kept, and stands for the clean spectrum."""
        mz, intensity, peaks = map(self._read, self._spans[place][:3])
        clean = self._spectrum(place, mz, np.frombuffer(intensity, np.float32).astype(float))
        return Processed(self.processing, clean, clean, Peaks(*np.frombuffer(peaks).reshape(3, -1)))

    def raw(self, place: int) -> Spectrum:
        """The spectrum as it was read. It is kept only for a recipe with a study that reads it."""
        mz, intensity = map(self._read, self._spans[place][3:])
        return self._spectrum(place, mz, np.frombuffer(intensity).copy())

    def _spectrum(self, place: int, mz: bytes, intensity: Floats) -> Spectrum:
        return Spectrum(
            np.frombuffer(mz), intensity, self.processing.peak_lists, self.origins[place]
        )

    def _write(self, data: bytes) -> tuple[int, int]:
        try:
            start = self._file.seek(0, 2)
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise Refusal(
                "disk",
                f"cannot keep the spectra in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a disk with 250 kB for each",
            ) from None
        return start, len(data)

    def _read(self, span: tuple[int, int]) -> bytes:
        start, size = span
        if sys.platform == "linux":  # Forked processes share the file's position.
            return os.pread(self._file.fileno(), size, start)
        self._file.seek(start)
        return self._file.read(size)
