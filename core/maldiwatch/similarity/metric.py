"""The similarity of two isolates of one species, from -1 to 1.

It is a cosine, with peaks weighted by how well they tell the species' isolates apart, and with
most of the species' mean taken away. Two isolates' similarity is the mean over their pairs of
spots, so one threshold serves however many spots they have.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from maldiwatch.similarity.columns import Columns
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.similarity.replicates import (
    Indices,
    measure_recurrence,
    pair_neighbours,
    pair_replicates,
    set_threshold,
)
from maldiwatch.spectra.spectrum import Floats

Spots = Sequence[PeakList]

RAREST = 1.2
"""A peak's weight is this, less the share of isolates that have it."""
CENTRING = 0.7
"""Without the whole mean, little but noise would be left of a clone that fills the population."""
UNSEEN = 2
"""So many unlike isolates are imagined too: what a handful share may be just their strain's."""
CLONE_REACH = 1.5
"""Isolates share a vote within so many times the usual distance to the nearest other one."""
CLEAR_DIFFERENCE = 0.6
FAINTEST = 0.5
"""The strength of the 60th peak. Weaker ones come and go between replicates."""


@dataclass(frozen=True)
class Difference:
    """A peak that one side has and the other lacks, with the share of each that has it."""

    mz: float
    first: float
    second: float


@dataclass(frozen=True, eq=False)
class Metric:
    columns: Columns
    mz: Floats
    """Of each column."""
    weights: Floats
    centre: Floats
    threshold: float | None = None
    """From here up, isolates are indistinguishable. None if there were too few replicates."""
    replicated: int = 0
    """How many isolates' replicates there were to set it by."""

    @classmethod
    def fit(cls, peak_lists: Spots, isolates: Indices, batches: Indices) -> Self:
        """`Population.fit` chooses the sample, and numbers each spot's isolate and batch from 0."""
        columns = Columns.fit(peak_lists)
        table, mean_of = columns.tabulate(peak_lists), averaging(isolates)
        votes = _share_votes(mean_of @ table) @ mean_of
        rarity = RAREST - votes @ table.sign()
        rows = unit_rows(table, rarity)
        replicates = pair_replicates(rows, isolates, batches)
        neighbours = pair_neighbours(rows, np.setdiff1d(np.arange(len(isolates)), replicates))
        weights = rarity * measure_recurrence(rows, np.hstack([replicates, neighbours]))
        centre = CENTRING * (votes @ unit_rows(table, weights))
        metric = cls(columns, _fill(columns.locate(peak_lists), columns), weights, centre)
        replicated = len(set(isolates[replicates[0]]))
        threshold = set_threshold(metric._compare_pairs(table, replicates), replicated)
        return replace(metric, threshold=threshold, replicated=replicated)

    def similarities(self, index: Spots, others: Sequence[Spots]) -> Floats:
        """Of one isolate to each of some others. None of them need be in the population."""
        isolates = np.repeat(np.arange(len(others)), [len(spots) for spots in others])
        spots = self.embed([peaks for spots in others for peaks in spots])
        return self.compare(averaging(isolates) @ spots, index)

    def indistinguishable(self, similarities: Floats) -> NDArray[np.bool_]:
        return similarities >= (np.inf if self.threshold is None else self.threshold)

    def differences(self, first: Spots, second: Spots) -> list[Difference]:
        """The peaks that differ between two isolates, or two groups' spots, clearest first."""
        tables = self.columns.tabulate(first), self.columns.tabulate(second)
        mz = self.columns.locate([*first, *second])
        shares = [table.sign().mean(axis=0) for table in tables]
        strengths = np.maximum(*(table.mean(axis=0) for table in tables))
        return list_differences(mz, shares[0], shares[1], strengths, min(len(first), len(second)))

    def embed(self, peak_lists: Spots) -> csr_array:
        """A row for each spot. To keep it sparse, a last column says how much centre to subtract.

        The mean of some rows stands for those spots together.
        """
        return self._centred(self.columns.tabulate(peak_lists))

    def expand(self, rows: csr_array) -> NDArray[np.float32]:
        """Embedded rows as plain vectors, whose products are their similarities."""
        dense: NDArray[np.float32] = rows.toarray()
        return dense[:, :-1] - dense[:, -1:] * self.centre.astype(np.float32)

    def compare(self, rows: csr_array, index: Spots) -> Floats:
        """The similarity of each embedded row to an isolate."""
        return self.project(rows, self.expand(self.embed(index)).mean(axis=0)).clip(-1, 1)

    def project(self, rows: csr_array, vector: NDArray[np.float32]) -> Floats:
        """The product of each embedded row with an expanded one."""
        products = rows @ np.append(vector, -vector @ self.centre).astype(np.float32)
        return np.asarray(products, np.float64)

    def to_dict(self) -> dict[str, Any]:
        """As JSON takes it, for a model to keep."""
        arrays = {name: getattr(self, name).tolist() for name in ("mz", "weights", "centre")}
        limits = {"threshold": self.threshold, "replicated": self.replicated}
        return self.columns.to_dict() | arrays | limits

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        mz, weights, centre = (np.array(fields[name]) for name in ("mz", "weights", "centre"))
        columns = Columns.from_dict(fields)
        return cls(columns, mz, weights, centre, fields["threshold"], fields["replicated"])

    def _centred(self, table: csr_array) -> csr_array:
        rows = unit_rows(table, self.weights)
        lengths = np.sqrt(1 - 2 * (rows @ self.centre) + self.centre @ self.centre)
        rows = hstack([rows, csr_array(np.ones((len(lengths), 1)))], format="csr")
        centred: csr_array = _divide_rows(rows, lengths).astype(np.float32)
        return centred

    def _compare_pairs(self, table: csr_array, pairs: Indices) -> Floats:
        rows, similarities = self._centred(table), [np.empty(0)]
        for at in range(0, pairs.shape[1], 1000):
            first, second = (self.expand(rows[spots]) for spots in pairs[:, at : at + 1000])
            similarities.append((first * second).sum(axis=1))
        return np.concatenate(similarities)


def averaging(groups: Indices) -> csr_array:
    """The matrix that turns rows into the mean of each group's rows."""
    sizes = np.bincount(groups)
    entries = (1 / sizes[groups]).astype(np.float32), (groups, np.arange(len(groups)))
    return csr_array(entries, shape=(len(sizes), len(groups)))


def unit_rows(table: csr_array, weights: Floats) -> csr_array:
    rows = _with_values(table, table.data * weights[table.indices])
    lengths = np.sqrt(_with_values(rows, rows.data**2) @ np.ones(len(weights)))
    return _divide_rows(rows, np.where(lengths, lengths, 1))


def _divide_rows(rows: csr_array, divisors: Floats) -> csr_array:
    return _with_values(rows, rows.data / divisors.repeat(np.diff(rows.indptr)))


def _with_values(rows: csr_array, values: Floats) -> csr_array:
    """Quicker than a product with a diagonal matrix, above all for the few rows of an index."""
    return csr_array((values, rows.indices.copy(), rows.indptr), shape=rows.shape)


def list_differences(
    mz: Floats, first: Floats, second: Floats, strengths: Floats, fewest: int
) -> list[Difference]:
    """`fewest` is the size of the smaller side. The more it has, the fainter a peak may be."""
    gaps = abs(first - second)
    clear = np.flatnonzero((gaps >= CLEAR_DIFFERENCE) & (strengths >= FAINTEST / fewest**0.5))
    clear = clear[np.lexsort((-strengths[clear], -gaps[clear].round(3)))]
    return [Difference(float(mz[at]), float(first[at]), float(second[at])) for at in clear]


def _share_votes(isolates: csr_array) -> Floats:
    """Each isolate's say in what the species is like. Those of a clone share about one vote.

    Otherwise an outbreak's own peaks would count for less with each new case.
    """
    rows = unit_rows(isolates, np.ones(isolates.shape[1])).astype(np.float32).toarray()
    distances = 1 - rows @ rows.T
    np.fill_diagonal(distances, 1)
    reach = CLONE_REACH * np.median(distances.min(axis=1))
    np.fill_diagonal(distances, 0)
    votes = 1 / (distances <= max(reach, 1e-4)).sum(axis=1)
    return np.asarray(votes / votes.sum() * len(votes) / (len(votes) + UNSEEN))


def _fill(mz: Floats, columns: Columns) -> Floats:
    """A column that held no peak stands at its middle."""
    edges = np.r_[columns.edges[0], columns.edges, columns.edges[-1]]
    return np.where(np.isnan(mz), (edges[:-1] + edges[1:]) / 2, mz)
