"""Compares one isolate with the others of its site and species."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from maldiwatch.errors import Refusal
from maldiwatch.similarity.metric import Metric, Spots
from maldiwatch.spectra.spectrum import Floats
from maldiwatch.store.spectra.collection import collection, why_not_collected
from maldiwatch.store.spectra.isolates import Isolate, isolates, sample_id_of
from maldiwatch_hub.collection.census import Cell, Census
from maldiwatch_hub.collection.populations import Populations
from maldiwatch_hub.collection.reading import PAGE, Collected, read_by_id


@dataclass(frozen=True, eq=False)
class Search:
    population: str
    metric: Metric
    ids: NDArray[np.int64]
    """Of the other isolates."""
    similarities: Floats

    @property
    def common(self) -> tuple[int, int] | None:
        """So many of so many are indistinguishable. None without a threshold."""
        if self.metric.threshold is None:
            return None
        return int(self.metric.indistinguishable(self.similarities).sum()), len(self.ids)


def search(
    connection: Connection,
    populations: Populations,
    census: Census,
    spots: Spots,
    cell: Cell,
    isolate_id: int | None,
) -> Search:
    """`cell` is the index's group and species. `isolate_id` is left out of the answer."""
    name = census.home(*cell)
    metric, embedded = populations.load(connection, census, name)
    unlike = select(collection.c.isolate_id).where(census.members(name), census.rivals(cell))
    ids = embedded.keys[:, 0]
    others = ~np.isin(ids, [isolate_id or 0, *connection.scalars(unlike)])
    return Search(name, metric, ids[others], metric.compare(embedded.rows, spots)[others])


def search_from(
    connection: Connection, populations: Populations, census: Census, index: Collected
) -> Search:
    return search(connection, populations, census, index.peak_lists(), index.cell, index.isolate_id)


def read_index(connection: Connection, isolate: Isolate) -> Collected:
    """Raises Refusal, with the reason, for an isolate that cannot be compared."""
    why = why_not_collected(connection, isolate)
    if why or not (index := read_by_id(connection, [isolate.id]).get(isolate.id)):
        reason = f"{sample_id_of(isolate)} cannot be compared: {why or 'it has just changed'}"
        raise Refusal("not_collected", reason)
    return index


def list_nearest(
    connection: Connection, found: Search, index: Collected, count: int
) -> Iterator[dict[str, Any]]:
    """Nearest first, as the page and the command show them."""
    order = np.lexsort((-found.ids, -found.similarities))[:count]
    for start in range(0, len(order), PAGE):
        places = order[start : start + PAGE]
        ids, called = found.ids[places].tolist(), found.metric.indistinguishable(found.similarities)
        others = read_by_id(connection, ids)
        rows = connection.execute(select(isolates).where(isolates.c.id.in_(ids)))
        names = {row.id: sample_id_of(row) for row in rows}
        for place, key in zip(places, ids, strict=True):
            if (other := others.get(key)) and key in names:
                yield {
                    "isolate_id": key,
                    "sample_id": names[key],
                    "similarity": round(float(found.similarities[place]), 4),
                    "indistinguishable": bool(called[place]),
                    "same_patient": other.patient == index.patient,
                    "same_plate": not set(other.plate_ids).isdisjoint(index.plate_ids),
                    "species": other.species,
                    "acquired_at": other.acquired_at,
                    "instrument": other.instrument,
                }
