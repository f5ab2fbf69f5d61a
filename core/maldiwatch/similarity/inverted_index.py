"""Embedded rows kept by column, so that a search reads only the peaks that its index has."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from maldiwatch.spectra.compiled import compiled

Singles = NDArray[np.float32]

COMMON = 0.2
"""A column that so many rows have is kept whole: its zeros cost less than row numbers would."""
LEVELS = np.iinfo(np.uint16).max


@dataclass(frozen=True, eq=False)
class InvertedIndex:
    common: NDArray[np.intp]
    """The numbers of the columns that are kept whole."""
    levels: NDArray[np.uint16]
    """A row for each of those, in multiples of its step."""
    steps: Singles
    rare: csc_array
    """The other columns."""

    @classmethod
    def of(cls, rows: csr_array) -> Self:
        """No value may be negative."""
        columns = rows.tocsc()
        is_common = np.diff(columns.indptr) > COMMON * rows.shape[0]
        whole = columns[:, is_common].T.toarray()
        steps = whole.max(axis=1, initial=0) / LEVELS
        levels = np.rint(whole / steps[:, None]).astype(np.uint16, order="C")
        columns.data[is_common.repeat(np.diff(columns.indptr))] = 0
        columns.eliminate_zeros()
        return cls(np.flatnonzero(is_common), levels, steps, columns.copy())

    def multiply(self, vector: Singles) -> Singles:
        """The product of each row with a vector that is mostly zeros."""
        present = np.flatnonzero(vector)
        products: Singles = self.rare[:, present] @ vector[present]
        factors = self.steps * vector[self.common]
        _add_columns(self.levels, factors, np.flatnonzero(factors), products)
        return products


@compiled
def _add_columns(
    levels: NDArray[np.uint16], factors: Singles, wanted: NDArray[np.intp], sums: Singles
) -> None:
    """Four at a time while there are enough, since writing the sums costs more than reading."""
    in_fours = len(wanted) // 4 * 4
    for at in range(0, in_fours, 4):
        a, b, c, d = wanted[at], wanted[at + 1], wanted[at + 2], wanted[at + 3]
        fa, fb, fc, fd = factors[a], factors[b], factors[c], factors[d]
        for row in range(len(sums)):
            first = fa * levels[a, row] + fb * levels[b, row]
            sums[row] += first + (fc * levels[c, row] + fd * levels[d, row])
    for column in wanted[in_fours:]:
        factor = factors[column]
        for row in range(len(sums)):
            sums[row] += factor * levels[column, row]
