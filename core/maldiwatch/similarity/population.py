"""The isolates of one species, ready to be searched and compared."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from maldiwatch.similarity.metric import (
    Difference,
    Metric,
    Spots,
    averaging,
    list_differences,
    unit_rows,
)
from maldiwatch.similarity.replicates import Indices
from maldiwatch.spectra.spectrum import Floats

FITTED_ON = 1000
"""Isolates. Of those with replicates, as many again are added."""
MOST_SPOTS = 12
CHUNK = 4096


@dataclass(frozen=True, eq=False)
class Population:
    """Each array that a method returns is in the order of `isolates`."""

    metric: Metric
    isolates: tuple[Hashable, ...]
    rows: csr_array
    """Each isolate, as the metric embeds it: about 1 kB."""

    def __len__(self) -> int:
        return len(self.isolates)

    @classmethod
    def fit(
        cls,
        peak_lists: Spots,
        isolates: Iterable[Hashable] | None = None,
        batches: Iterable[Hashable] | None = None,
    ) -> Self:
        """Learn from one species' spectra what tells its isolates apart. No labels are needed.

        Args:
            peak_lists: One for each usable spot, and at least one. See `same_species`.
            isolates: Each spot's isolate, by any key. By default each is its own: 0, 1, 2...
            batches: Each spot's plate, day or instrument. Replicates that span batches show
                best how much one strain varies, so they set the threshold if there are enough.
        """
        keys = list(range(len(peak_lists)) if isolates is None else isolates)
        return cls.of(fit_metric(peak_lists, keys, batches), peak_lists, keys)

    @classmethod
    def of(cls, metric: Metric, peak_lists: Spots, isolates: Sequence[Hashable]) -> Self:
        """Under a metric that is fitted already."""
        starts = range(0, len(peak_lists) or 1, CHUNK)
        spots = vstack([metric.embed(peak_lists[at : at + CHUNK]) for at in starts], format="csr")
        return cls(metric, tuple(dict.fromkeys(isolates)), averaging(_number(isolates)) @ spots)

    def updated(self, isolates: Sequence[Hashable], fresh: Self) -> Self:
        """Just these isolates, each from `fresh` if it is there. That has the same metric."""
        place = self._place | {key: len(self) + at for at, key in enumerate(fresh.isolates)}
        rows = vstack([self.rows, fresh.rows], format="csr")[[place[key] for key in isolates]]
        return replace(self, isolates=tuple(isolates), rows=rows)

    def search(self, index: Spots) -> Floats:
        """Each isolate's similarity to the index, which need not be one of them."""
        return self.metric.compare(self.rows, index)

    def pairwise(self, isolates: Sequence[Hashable] | None = None) -> NDArray[np.float32]:
        """The square of similarities among these isolates, in their order, or among all."""
        rows = self.rows if isolates is None else self.rows[self._places(isolates)]
        vectors = self.metric.expand(rows)
        square: NDArray[np.float32] = (vectors @ vectors.T).clip(-1, 1)
        np.fill_diagonal(square, 1)
        return square

    def similarities_to(self, group: Collection[Hashable]) -> Floats:
        """Each isolate's mean similarity to those of the group, itself left out."""
        places = self._places(group)
        vectors = self.metric.expand(self.rows[places])
        sums, sizes = self.metric.project(self.rows, vectors.sum(axis=0)), np.zeros(len(self))
        sums[places] -= (vectors**2).sum(axis=1)
        sizes[places] = 1
        return sums / np.maximum(len(places) - sizes, 1)

    def plain_pairwise(self, isolates: Sequence[Hashable]) -> Floats:
        """Cosines with no weights and no mean removed, which a change to all of them leaves be."""
        table = self.rows[self._places(isolates)][:, :-1]
        vectors = unit_rows(table, 1 / self.metric.weights).toarray()
        return np.asarray(vectors @ vectors.T, np.float64)

    def distinguishing_peaks(self, group: Collection[Hashable]) -> list[Difference]:
        """The peaks that tell these isolates (`first`) from the rest (`second`), clearest first."""
        outside = np.ones(len(self), np.intp)
        outside[self._places(group)] = 0
        if outside.all() or not outside.any():
            return []
        mean_of, table = averaging(outside), self.rows[:, :-1]
        first, second = (mean_of @ table.sign()).toarray()
        strengths = (mean_of @ table).toarray().max(axis=0) / self.metric.weights
        fewest = int(np.bincount(outside).min())
        return list_differences(self.metric.mz, first, second, strengths / strengths.max(), fewest)

    @cached_property
    def _place(self) -> dict[Hashable, int]:
        return {isolate: place for place, isolate in enumerate(self.isolates)}

    def _places(self, isolates: Iterable[Hashable]) -> Indices:
        return np.array([self._place[isolate] for isolate in isolates], np.intp)


def fit_metric(
    peak_lists: Spots, isolates: Iterable[Hashable], batches: Iterable[Hashable] | None = None
) -> Metric:
    """As `Population.fit`, for the metric alone. It reads a sample of at most 2,000 isolates."""
    numbers = _number(isolates)
    batch = np.zeros_like(numbers) if batches is None else _number(batches)
    sample = _sample(numbers)
    spots = [peak_lists[at] for at in sample]
    return Metric.fit(spots, _number(numbers[sample].tolist()), batch[sample])


def _number(keys: Iterable[Hashable]) -> Indices:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def _sample(isolates: Indices) -> Indices:
    """The spots of isolates taken evenly from first to last."""
    sizes = np.bincount(isolates)
    pools = np.arange(len(sizes)), np.flatnonzero(sizes > 1)
    chosen = np.concatenate([pool[:: len(pool) // FITTED_ON + 1] for pool in pools])
    order = isolates.argsort(kind="stable")
    within = np.arange(len(order)) - (sizes.cumsum() - sizes)[isolates[order]]
    spaced = within % -(-sizes // MOST_SPOTS)[isolates[order]] == 0
    return order.compress(spaced & np.isin(isolates[order], chosen))
