"""Fits a clone model's test of likeness to the clone itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from maldiwatch.models.card import Card
from maldiwatch.models.file.arrays import Packed
from maldiwatch.models.file.clones import NO_LIMIT, CloneTest, clone_likeness
from maldiwatch.models.file.novelty import Fingerprint
from maldiwatch.models.views import View
from maldiwatch.spectra.spectrum import Floats
from maldiwatch_trainer.datasets.examples import Indices, Matrix
from maldiwatch_trainer.fitting.fold import Fold
from maldiwatch_trainer.fitting.prototypes import unit_blurred

KEPT = 0.95
"""The least share of a clone's future spectra that are to be like it enough for a call."""


@dataclass(frozen=True, eq=False)
class Contrasts:
    backgrounds: Matrix
    contrasts: Matrix

    def likeness(self, fingerprints: Sequence[Fingerprint]) -> Floats:
        return np.array([clone_likeness(f, self.backgrounds, self.contrasts) for f in fingerprints])

    def test(self, limits: tuple[float, ...]) -> CloneTest:
        backgrounds, contrasts = Packed.of(self.backgrounds), Packed.of(self.contrasts)
        return CloneTest(backgrounds=backgrounds, contrasts=contrasts, limits=limits)


def find_contrasts(fold: Fold, view: View) -> Contrasts:
    dataset, source = fold.dataset, fold.dataset.source
    sums = np.zeros((len(dataset.classes), source.fingerprint_cells), np.float32)
    for label, fingerprint in zip(dataset.labels, fold.aligned.fingerprints(view), strict=True):
        np.add.at(sums[label], *fingerprint)
    others, blurred = sums.sum(axis=0) - sums, source.mass_range is not None
    backgrounds = unit_blurred(others, blurred)
    shares = (sums * backgrounds).sum(axis=1) / (others * backgrounds).sum(axis=1).clip(1e-9)
    contrasts = unit_blurred(sums - shares[:, None] * others, blurred)
    return Contrasts(backgrounds.T.copy(), contrasts.T.copy())


def set_clone_limits(
    card: Card, likeness: Floats, probabilities: Floats, labels: Indices, isolates: Indices
) -> tuple[float, ...]:
    """From out-of-fold predictions. Without a positive class, every class is a clone."""
    limits = []
    for label, name in enumerate(card.classes):
        own = labels == label
        # The few that the learner itself disowns may be mislabelled, and set no limit.
        owned = own & (probabilities.argmax(axis=1) == label)
        members = owned if 2 * owned.sum() > own.sum() else own
        count = len(np.unique(isolates[members]))
        if card.positive in (None, name) and count > 1 and not own.all():
            limits.append(_limit(likeness[members, label], count, likeness[~own, label]))
        else:
            limits.append(NO_LIMIT)
    return tuple(limits)


def _limit(own: Floats, isolates: int, others: Floats) -> float:
    """Student's prediction limit, or lower if that would refuse one of the clone's own.

    A clone that stands further apart gets halfway to the nearest others, as room for drift.
    """
    margin = stdtrit(isolates - 1, KEPT) * own.std(ddof=1) * (1 + 1 / isolates) ** 0.5
    halfway = (own.mean() + np.quantile(others, 0.95)) / 2
    return float(min(own.mean() - margin, own.min() - 1e-6, halfway))
