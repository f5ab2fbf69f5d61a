"""One isolate against spectra of any species: what `maldiwatch similar` does with files."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from maldiwatch.errors import UsageError
from maldiwatch.similarity.metric import Metric, Spots
from maldiwatch.similarity.population import Population, fit_metric
from maldiwatch.similarity.replicates import COPY
from maldiwatch.similarity.species import measure_overlap, overlap_needed
from maldiwatch.spectra.spectrum import Floats

_INDEX = object()


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each array has a value for each spectrum that the index was compared with."""

    similarity: Floats
    """From -1 to 1 within the index's species, and below -1 for another."""
    indistinguishable: NDArray[np.bool_]
    same_species: NDArray[np.bool_]
    is_index: NDArray[np.bool_]
    """Whether it is one of the index's own spectra."""
    metric: Metric
    common: tuple[int, int] | None
    """Of the species' other isolates, how many are indistinguishable, and how many there are."""


def rank_by_similarity(
    index: Spots,
    among: Spots,
    isolates: Sequence[Hashable] | None = None,
    batches: Sequence[Hashable] | None = None,
) -> Ranking:
    """Say how similar each of some spectra is to one isolate. No labels are needed.

    Args:
        index: The peaks of each of the isolate's spots. They may also be in `among`.
        among: The peaks of the spectra to rank. They also show what the species shares.
        isolates: Which isolate each of `among` is a spot of. Without replicates there is no
            threshold, and only the index's own spectra are indistinguishable from it.
        batches: Each one's day, plate or instrument. Replicates that span batches set the
            threshold, if there are enough.

    Example:
        >>> peaks = [PeakList.of(process(each)) for each in spectra]
        >>> ranking = rank_by_similarity(peaks[:1], peaks, [each.origin.spot for each in spectra])
        >>> nearest_first = (-ranking.similarity).argsort()
        >>> int(nearest_first[0]), bool(ranking.indistinguishable[0])
        (0, True)
    """
    if not len(index) or not all(map(len, index)):
        raise UsageError("the index needs a spectrum, and peaks in each")
    keys = range(len(among)) if isolates is None else isolates
    days = [None] * len(among) if batches is None else batches
    own = {peaks.content for peaks in index}
    is_index = np.array([peaks.content in own for peaks in among], bool)
    overlap = measure_overlap(index, among)
    same = (overlap >= overlap_needed(index, among)) | is_index
    places = np.flatnonzero(same).tolist()
    spots, names = [among[at] for at in places], [keys[at] for at in places]

    outside = [] if is_index.any() else list(index)
    metric = fit_metric(
        [*outside, *spots],
        [*(_INDEX for _ in outside), *names],
        [*(None for _ in outside), *(days[at] for at in places)],
    )
    similarity = overlap - 2
    similarity[places] = metric.compare(Population.of(metric, spots, range(len(spots))).rows, index)
    is_index |= similarity >= COPY  # as saved again, with fewer digits or in another format
    called = metric.indistinguishable(similarity) | is_index
    itself = {keys[at] for at in np.flatnonzero(is_index).tolist()}
    common = _count_isolates(metric, similarity[places], names, itself)
    return Ranking(similarity, called, same, is_index, metric, common)


def _count_isolates(
    metric: Metric, similarity: Floats, isolates: Sequence[Hashable], itself: set[Hashable]
) -> tuple[int, int] | None:
    if metric.threshold is None:
        return None
    spots: dict[Hashable, list[float]] = {}
    for isolate, value in zip(isolates, similarity.tolist(), strict=True):
        spots.setdefault(isolate, []).append(value)
    means = np.array([sum(each) / len(each) for key, each in spots.items() if key not in itself])
    return int(metric.indistinguishable(means).sum()), len(means)
