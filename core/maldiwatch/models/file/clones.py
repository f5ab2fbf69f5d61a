"""The test that a call of a clone must pass: likeness to the clone's own isolates.

A classifier learns only what parts the clone from the strains that it was shown, and a new strain
may share just that.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt

from maldiwatch.models.calls import UNLIKE_CLONE, Decision, leaning_class, no_call
from maldiwatch.models.card import Card, Record
from maldiwatch.models.file.arrays import Packed
from maldiwatch.models.file.novelty import Fingerprint, of_row
from maldiwatch.spectra.spectrum import Floats

NO_LIMIT = -1e9
LEAST_REMAINDER = 0.01
"""Of a fingerprint's squared length. Blurring can leave less than nothing."""


class CloneTest(Record):
    backgrounds: Packed
    """A column for each class: the mean fingerprint of all the others."""
    contrasts: Packed
    """And what is left of the class's own mean without that."""
    limits: tuple[float, ...]
    columns: tuple[NonNegativeInt, ...] = ()
    """Once a table's model is wrapped: the features that make up a row of its table."""

    def fits(self, cells: int, features: int, classes: int) -> bool:
        shapes = self.backgrounds.matrix.shape, self.contrasts.matrix.shape
        return (
            set(shapes) == {(len(self.columns) or cells, classes)}
            and len(self.limits) == classes
            and all(column < features for column in self.columns)
        )

    def objection(
        self,
        card: Card,
        vector: NDArray[np.float32],
        fingerprint: Fingerprint | None,
        probabilities: Sequence[float],
    ) -> Decision | None:
        """A table's row is its own fingerprint."""
        if self.columns or fingerprint is None:
            fingerprint = of_row(vector.take(self.columns) if self.columns else vector)
        likeness = clone_likeness(fingerprint, self.backgrounds.matrix, self.contrasts.matrix)
        return refuse_if_unlike(card, probabilities, likeness, self.limits)


def clone_likeness(
    fingerprint: Fingerprint, backgrounds: NDArray[np.float32], contrasts: NDArray[np.float32]
) -> Floats:
    """The cosine with each class, once what the other isolates share is taken out of both."""
    cells, weights = fingerprint
    remainder = 1 - np.square(weights @ backgrounds[cells])
    return np.asarray(weights @ contrasts[cells] / np.sqrt(remainder.clip(LEAST_REMAINDER)))


def refuse_if_unlike(
    card: Card, probabilities: Sequence[float], likeness: Floats, limits: Sequence[float]
) -> Decision | None:
    """A spot that only leans to the clone is refused too, since a site's band might call it."""
    leaning = leaning_class(card, probabilities)
    if likeness[leaning] >= limits[leaning]:
        return None
    return no_call(
        UNLIKE_CLONE,
        "the model leans to the clone, but this is unlike the clone's own isolates: "
        f"likeness {likeness[leaning]:.2f}, and it needs {limits[leaning]:.2f}",
    )
