"""Fits the novelty test: typical fingerprints of each class, and how near a known one comes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import convolve1d

from maldiwatch.models.file.arrays import Sparse
from maldiwatch.models.file.novelty import BLUR, Fingerprint, Novelty
from maldiwatch.models.recipe import Calls
from maldiwatch.models.views import View
from maldiwatch.spectra.spectrum import Floats
from maldiwatch_trainer.datasets.examples import Indices, Matrix
from maldiwatch_trainer.fitting.fold import Fold

PROTOTYPES, FEWEST_PER_CLASS = 32, 6
SAMPLE, ROUNDS = 400, 3


@dataclass(frozen=True, eq=False)
class Prototypes:
    matrix: Matrix
    """A column for each, class by class."""
    starts: Indices

    def likeness(self, fingerprints: Sequence[Fingerprint]) -> Floats:
        """The cosine of each with the nearest prototype of each class."""
        cosines = np.array([weights @ self.matrix[cells] for cells, weights in fingerprints])
        return np.maximum.reduceat(cosines, self.starts, axis=1)

    def test(self, usual: Floats, limit: float) -> Novelty:
        counts = np.diff(self.starts, append=self.matrix.shape[1])
        scaled = Sparse.of(self.matrix / usual.repeat(counts))
        return Novelty(prototypes=scaled, limit=limit, starts=tuple(self.starts.tolist()))


def find_prototypes(fold: Fold, view: View) -> Prototypes:
    fingerprints, rng = fold.aligned.fingerprints(view), np.random.default_rng(fold.seed)
    dataset, source = fold.dataset, fold.dataset.source
    each = max(PROTOTYPES // len(dataset.classes), FEWEST_PER_CLASS)
    found = []
    for label in range(len(dataset.classes)):
        rows = np.flatnonzero(dataset.labels == label)
        groups = rng.permutation(np.unique(dataset.groups[rows]))[:SAMPLE]
        isolates = np.zeros((len(groups), source.fingerprint_cells), np.float32)
        for isolate, group in zip(isolates, groups, strict=True):
            for row in rows[dataset.groups[rows] == group]:
                np.add.at(isolate, *fingerprints[row])
        found.append(_centres(isolates, each, blurred=source.mass_range is not None))
    starts = np.cumsum([0, *map(len, found[:-1])])
    return Prototypes(np.ascontiguousarray(np.concatenate(found).T), starts)


def set_limit(likeness: Floats, labels: Indices, calls: Calls) -> tuple[Floats, float]:
    """From out-of-fold likeness: each class's usual one, and the limit as a share of that."""
    own = likeness[np.arange(len(labels)), labels]
    usual = np.array(
        [np.median(own[labels == c] if c in labels else own) for c in range(likeness.shape[1])]
    ).clip(0.05)
    return usual, min(
        float(np.quantile((likeness / usual).max(axis=1), calls.refused)), calls.likeness
    )


def _centres(isolates: Matrix, count: int, *, blurred: bool) -> Matrix:
    """The mean, and the centres of lineages by spherical k-means from far-apart seeds."""
    isolates = isolates / np.linalg.norm(isolates, axis=1, keepdims=True).clip(1e-9)
    mean = centres = unit_blurred(isolates.sum(axis=0, keepdims=True), blurred)
    for _ in range(min(count - 1, len(isolates))):
        farthest = (isolates @ centres.T).max(axis=1).argmin()
        centres = np.concatenate([centres, unit_blurred(isolates[[farthest]], blurred)])
    for _ in range(ROUNDS):
        nearest = (isolates @ centres.T).argmax(axis=1)
        members = (nearest == np.unique(nearest)[:, None]).astype(np.float32)
        centres = unit_blurred(members @ isolates, blurred)
    return np.concatenate([mean, centres])


def unit_blurred(sums: Matrix, blurred: bool) -> Matrix:
    smooth = convolve1d(sums, BLUR, mode="constant") if blurred else sums
    lengths = np.sqrt((smooth * sums).sum(axis=1, keepdims=True).clip(1e-18))
    return np.asarray(smooth / lengths, np.float32)
