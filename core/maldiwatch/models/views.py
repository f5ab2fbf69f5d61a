"""How a model sees a spectrum. Training and scoring both look through a `View`."""

import functools
import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from maldiwatch.models.file import novelty
from maldiwatch.spectra.alignment.landmarks import Landmarks, Pattern
from maldiwatch.spectra.alignment.warps import Warp
from maldiwatch.spectra.features import Features, extract
from maldiwatch.spectra.processing import Processed, Processing, process
from maldiwatch.spectra.spectrum import Spectrum

Vector = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class View:
    processing: Processing
    features: Features
    landmarks: Landmarks

    def fingerprint(self, pattern: Pattern, warp: Warp) -> novelty.Fingerprint:
        return novelty.of_spectrum(pattern, warp, self.processing.mass_range)

    def vector(self, processed: Processed, warp: Warp) -> Vector:
        """A wrapped model has landmarks for its novelty test even if its features are unaligned."""
        return extract(processed, warp if self.processing.align else Warp(), self.features)

    def cells(self, values: Vector) -> Vector:
        """A table's values as the model takes them."""
        return (values > 0).astype(np.float32) if self.features.kind == "presence" else values

    @functools.cached_property
    def keys(self) -> tuple[str, str, str]:
        """Equal for views that give the same processed spectrum, warp and vector."""
        processed = processing_key(self.processing)
        aligned = _digest(processed, self.landmarks.to_dict())
        return processed, aligned, _digest(aligned, self.features, self.processing.align)


@functools.lru_cache(maxsize=64)
def processing_key(processing: Processing) -> str:
    return _digest(processing.model_dump(exclude={"align"}))


class Sight:
    """One spectrum, with the work on it that several views can share."""

    def __init__(self, spectrum: Spectrum) -> None:
        self.spectrum = spectrum
        self._processed: dict[str, tuple[Processed, Pattern]] = {}
        self._aligned: dict[str, tuple[Warp, novelty.Fingerprint]] = {}
        self._vectors: dict[str, Vector] = {}

    def processed(self, processing: Processing, key: str = "") -> tuple[Processed, Pattern]:
        key = key or processing_key(processing)
        if key not in self._processed:
            processed = process(self.spectrum, processing)
            self._processed[key] = processed, Pattern.of(processed.peaks)
        return self._processed[key]

    def aligned(self, view: View) -> tuple[Warp, novelty.Fingerprint]:
        processed, key, _ = view.keys
        if key not in self._aligned:
            _, pattern = self.processed(view.processing, processed)
            warp = view.landmarks.match(pattern)
            self._aligned[key] = warp, view.fingerprint(pattern, warp)
        return self._aligned[key]

    def vector(self, view: View) -> Vector:
        processed, _, key = view.keys
        if key not in self._vectors:
            warp, _ = self.aligned(view)
            self._vectors[key] = view.vector(self._processed[processed][0], warp)
        return self._vectors[key]


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
