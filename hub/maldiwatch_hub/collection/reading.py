"""Reads a site's isolates with their peaks, once or again and again."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from maldiwatch.isolates.patients import patient_or_specimen
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.store.spectra.collection import (
    COLLECTED,
    collection,
    count_collected,
    latest_change,
)
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch.store.spectra.peak_lists import peak_lists
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.collection.census import Cell, Census

PAGE = 2000


class Collected(NamedTuple):
    """An isolate by its spots that count: none is a control, poor, mixed, held or retracted."""

    isolate_id: int
    change: int
    """Rises whenever anything here changes."""
    species: str | None
    """The laboratory's name for it, else a model's."""
    group_id: int
    """Shared by the site's isolates whose spectra look like one species'."""
    patient_id: str | None
    acquired_at: datetime
    """When it was first shot."""
    plate_id: int
    """This and the next two are of its first spot that counts."""
    instrument: str
    backfill: bool
    accession: str
    stored_peaks: tuple[bytes, ...]
    plate_ids: tuple[int, ...]
    """Of each spot."""

    @property
    def patient(self) -> str:
        return patient_or_specimen(self.patient_id, self.accession)

    @property
    def cell(self) -> Cell:
        return self.group_id, self.species

    def peak_lists(self) -> list[PeakList]:
        return [PeakList.from_bytes(stored) for stored in self.stored_peaks]


def read_isolates(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[Collected]:
    """Those that meet conditions on `collection`, by rising id."""
    facts = *collection.c[Collected._fields[:-3]], isolates.c.accession
    query = (
        select(*facts, peak_lists.c.peaks, results.c.plate_id)
        .join_from(collection, isolates)
        .join(peak_lists, peak_lists.c.counts_for == collection.c.isolate_id)
        .join(results, results.c.id == peak_lists.c.result_id)
        .where(COLLECTED, *conditions)
        .order_by(collection.c.isolate_id, results.c.id)
    )
    for isolate, spots in groupby(connection.execute(query), key=lambda row: row[:-2]):
        yield Collected._make((*isolate, *zip(*(spot[-2:] for spot in spots), strict=True)))


def read_by_id(connection: Connection, ids: Sequence[int]) -> dict[int, Collected]:
    """Those of them that have a spot that counts."""
    pages = (collection.c.isolate_id.in_(ids[at : at + PAGE]) for at in range(0, len(ids), PAGE))
    return {each.isolate_id: each for page in pages for each in read_isolates(connection, page)}


class SiteCollection:
    """A site's isolates in memory, at about 2 kB each, for a job that follows them."""

    def __init__(self, site: str) -> None:
        self.site, self._change = site, 0
        self.isolates: dict[int, Collected] = {}

    def refresh(self, connection: Connection) -> set[int]:
        """Read only what is new, and return the ids of the isolates that came, changed or went."""
        here, latest = collection.c.site == self.site, latest_change(connection, self.site)
        news = here, collection.c.change > self._change
        ids = select(collection.c.isolate_id)
        changed = set(connection.scalars(ids.where(*news)))
        for key in changed:
            self.isolates.pop(key, None)
        fresh = {isolate.isolate_id: isolate for isolate in read_isolates(connection, *news)}
        self.isolates |= fresh
        self._change = latest
        if len(self.isolates) > count_collected(connection, self.site):
            pruned = self.isolates.keys() - set(connection.scalars(ids.where(here, COLLECTED)))
            for key in pruned:
                del self.isolates[key]
            changed |= pruned
        return changed | fresh.keys()

    def by_species(self) -> dict[str, list[Collected]]:
        """Each isolate once, under the name of its population. See `Census.home`."""
        census = Census(self.site, Counter(isolate.cell for isolate in self.isolates.values()))
        populations = defaultdict(list)
        for isolate in self.isolates.values():
            populations[census.home(*isolate.cell)].append(isolate)
        return populations
