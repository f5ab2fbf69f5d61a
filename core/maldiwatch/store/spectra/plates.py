"""Target plates: the spots that one instrument shot in one run."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Index,
    Row,
    Table,
    Text,
    bindparam,
    case,
    select,
    update,
)

from maldiwatch.errors import UsageError
from maldiwatch.store.columns import Serial, Timestamp, Words
from maldiwatch.store.database import metadata, partial_index

WINDOW = timedelta(hours=24)
"""Spots this far from a run's first are another plate, under a name that was used again."""

plates = Table(
    "plates",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("site", Text, nullable=False),
    Column("instrument", Text, nullable=False),
    Column("run", Words, nullable=False),  # Empty where the files name none.
    Column("first_at", Timestamp, nullable=False),  # When its first recorded spot was acquired.
    Column("last_at", Timestamp, nullable=False),  # When its latest spot was recorded.
    Column("backfill", Boolean, nullable=False),
    Column("held", Boolean, nullable=False, default=False),  # A control has failed.
    Column("held_at", Timestamp),
    Column("released_at", Timestamp),
    Column("first_shot_at", Timestamp),  # The earliest and latest acquisition of its spots.
    Column("last_shot_at", Timestamp),
    Index(None, "run", "site", "instrument", "first_at"),
    Index(None, "last_at"),
    Index(None, "site", "last_at"),
    Index(None, "site", "instrument", "last_at"),
    Index(None, "site", "last_shot_at"),
    Index(None, "site", "instrument", "last_shot_at"),
    partial_index("plates_held", "id", where="held_at IS NOT NULL"),
    sqlite_autoincrement=True,
)

HELD = plates.c.held & plates.c.held_at.is_not(None)
"""In the form that an index serves."""

_FIRST, _LAST = bindparam("first", type_=Timestamp), bindparam("last", type_=Timestamp)
_WIDEN = (
    update(plates)
    .where(plates.c.id == bindparam("plate"))
    .values(
        first_shot_at=case((plates.c.first_shot_at < _FIRST, plates.c.first_shot_at), else_=_FIRST),
        last_shot_at=case((plates.c.last_shot_at > _LAST, plates.c.last_shot_at), else_=_LAST),
    )
)


def get_plate(connection: Connection, plate_id: int) -> Row[Any]:
    plate = connection.execute(select(plates).where(plates.c.id == plate_id)).first()
    if plate is None:
        raise UsageError(f"there is no plate {plate_id}")
    return plate


def note_shots(connection: Connection, times: Mapping[int, Collection[datetime]]) -> None:
    """Date plates, given by id the times at which their new spots were acquired."""
    spans = [{"plate": key, "first": min(its), "last": max(its)} for key, its in times.items()]
    connection.execute(_WIDEN, spans)


def change(connection: Connection, ids: Collection[int], **values: object) -> None:
    if ids:
        connection.execute(update(plates).where(plates.c.id.in_(ids)), values)
