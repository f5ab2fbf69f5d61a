"""What waits for a person: spots with no usable id, and held isolates."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, exists, or_, select, true

from maldiwatch.isolates.lifecycle import REASONS, TWO_SAMPLE_IDS
from maldiwatch.store.spectra.isolates import isolates, sample_id_of
from maldiwatch.store.spectra.records import results


class Held(NamedTuple):
    kind: str
    """A "spot" is assigned or dismissed, and an "isolate" is released or retracted."""
    id: int
    site: str
    sample_id: str | None
    acquired_at: datetime
    reason_code: str
    reason: str
    path: str | None = None


def holding_list(
    connection: Connection, sites: Collection[str] | None = None, limit: int | None = None
) -> list[Held]:
    """The latest `limit` spots and as many isolates, newest first."""
    held = [*_spots(connection, sites, limit), *_isolates(connection, sites, limit)]
    return sorted(held, key=lambda entry: entry.acquired_at, reverse=True)


def count_held(connection: Connection, sites: Collection[str] | None, most: int) -> dict[str, int]:
    """How many of each kind are on the list, counted up to `most`."""
    kinds = {
        "spot": select(results.c.id).where(_held_spot(sites)),
        "isolate": select(isolates.c.id).where(_held_isolate(sites)),
    }
    return {kind: len(connection.execute(its.limit(most)).all()) for kind, its in kinds.items()}


def _held_spot(sites: Collection[str] | None) -> ColumnElement[bool]:
    twin = results.alias("twin")
    # An export needs no id if the fid that it was made from has one. Flat spots are all alike.
    has_twin = exists().where(
        twin.c.fid_sha1 == results.c.fid_sha1,
        # `concat` keeps the planner off the indexes by site, which hold every result.
        twin.c.site.concat("") == results.c.site,
        twin.c.hold.is_(None),
        ~twin.c.backfill,
    )
    return and_(
        results.c.hold.is_not(None),
        _at(results.c.site, sites),
        or_(results.c.outcome != "read", results.c.hold == TWO_SAMPLE_IDS, ~has_twin),
    )


def _held_isolate(sites: Collection[str] | None) -> ColumnElement[bool]:
    return and_(isolates.c.held == true(), _at(isolates.c.site, sites))


def _spots(connection: Connection, sites: Collection[str] | None, limit: int | None) -> list[Held]:
    query = select(*results.c["id", "site", "sample_id", "acquired_at", "hold", "path"])
    newest = query.where(_held_spot(sites)).order_by(results.c.id.desc())
    rows = connection.execute(newest.limit(limit))
    return [
        Held("spot", id, site, sample_id, at, hold, REASONS[hold], path)
        for id, site, sample_id, at, hold, path in rows
    ]


def _isolates(
    connection: Connection, sites: Collection[str] | None, limit: int | None
) -> list[Held]:
    query = select(isolates).where(_held_isolate(sites))
    return [
        Held(
            "isolate",
            isolate.id,
            isolate.site,
            sample_id_of(isolate),
            isolate.first_at,
            isolate.reason_code,
            REASONS[isolate.reason_code],
        )
        for isolate in connection.execute(query.order_by(isolates.c.id.desc()).limit(limit))
    ]


def _at(site: ColumnElement[str], sites: Collection[str] | None) -> ColumnElement[bool]:
    return true() if sites is None else site.in_(sites)
