"""What can be said of one good spectrum at once, with no model."""

from sqlalchemy import Connection, select

from maldiwatch.results import Result
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.store.spectra import clones
from maldiwatch.store.spectra.collection import collection
from maldiwatch.store.spectra.isolates import get_isolate, sample_id_of
from maldiwatch.store.spectra.peak_lists import peaks_in
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.collection.census import Census
from maldiwatch_hub.collection.grouping import Groups, is_comparable
from maldiwatch_hub.collection.populations import Populations
from maldiwatch_hub.collection.searching import Search, search


def compare_result(connection: Connection, populations: Populations, result: Result) -> str | None:
    """How a recorded spot stands to its site's other isolates. None if it cannot be compared."""
    query = select(*results.c["site", "isolate_id"]).filter_by(
        acquisition=result.id, scan=result.scan
    )
    record, stored = connection.execute(query).first(), peaks_in(result)
    if not (record and stored and is_comparable(stored)):
        return None
    group, _ = Groups(connection, record.site).find(stored)
    census = Census.take(connection, record.site)
    if not (group and census.size(census.home(group, None))):
        # Its neighbours on the plate may be just like it, and not have settled yet.
        return "nothing to compare it with yet"
    spots, cell = [PeakList.from_bytes(stored)], (group, None)
    found = search(connection, populations, census, spots, cell, record.isolate_id)
    if found.common and found.common[0]:
        return _describe_matches(connection, record.site, found, *found.common)
    own = select(collection.c.group_id).where(collection.c.isolate_id == record.isolate_id)
    return census.describe(cell, counted=connection.scalar(own) == group)


def _describe_matches(connection: Connection, site: str, found: Search, alike: int, of: int) -> str:
    nearest = get_isolate(connection, int(found.ids[found.similarities.argmax()]))
    words = f"indistinguishable by MALDI-TOF from {alike:,} of {of:,} isolates"
    words += f" (nearest: {sample_id_of(nearest)})"
    matching = set(found.ids[found.metric.indistinguishable(found.similarities)].tolist())
    members = clones.WATCHED_MEMBERS.add_columns(clones.clones.c.name).where(
        clones.clones.c.site == site
    )
    watched = sorted({name for key, name in connection.execute(members) if key in matching})
    return f"{words}, and from the WATCHED CLONE {', '.join(watched)}" if watched else words
