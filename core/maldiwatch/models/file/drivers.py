"""Names the peaks behind one answer, at the cost of a few multiplications.

This is a linear summary of the model, not an exact attribution: a column counts by its importance
to the model, times how far its value lies on the answered class's side of the classes' midpoint.
A peak can therefore drive an answer by its absence.
"""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt, model_validator

from maldiwatch.models.card import Record

MOST_NAMED = 5


class Drivers(Record):
    """For one class."""

    columns: tuple[NonNegativeInt, ...] = ()
    mz: tuple[float, ...] = ()
    midpoints: tuple[float, ...] = ()
    weights: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if not len(self.columns) == len(self.mz) == len(self.midpoints) == len(self.weights):
            raise ValueError("the lists differ in length")
        return self

    @cached_property
    def _columns(self) -> NDArray[np.intp]:
        return np.array(self.columns, np.intp)

    @cached_property
    def by_absence(self) -> frozenset[float]:
        """The peaks that are lower in this class than in the others."""
        return frozenset(mz for mz, weight in zip(self.mz, self.weights, strict=True) if weight < 0)

    def peaks(self, vector: NDArray[np.float32]) -> tuple[float, ...]:
        """Their m/z, strongest first."""
        values = vector[self._columns].tolist()
        pushes = [
            ((value - midpoint) * weight, mz)
            for value, midpoint, weight, mz in zip(
                values, self.midpoints, self.weights, self.mz, strict=True
            )
        ]
        return tuple([mz for push, mz in sorted(pushes, reverse=True)[:MOST_NAMED] if push > 0])
