"""Watched clones: the isolates that people have named as one, and those that match them."""

from collections.abc import Collection, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    ForeignKey,
    Integer,
    Row,
    Table,
    Text,
    delete,
    exists,
    select,
    update,
)

from maldiwatch.errors import UsageError
from maldiwatch.store.columns import Serial, Timestamp, Words
from maldiwatch.store.database import metadata, partial_index
from maldiwatch.store.spectra.collection import latest_change_at
from maldiwatch.store.spectra.isolates import isolates

TARGET = "watched clone "
"""With the clone's number, the target of its labels. Its name is free text, so it stays out."""
POSITIVE, NEGATIVE = "match", "other"

NO_SPECTRUM, NO_THRESHOLD = "no_spectrum", "no_threshold"
PROBLEMS = {
    NO_SPECTRUM: "none of its members has a spot that counts: they were retracted, held or given "
    "another sample id",
    NO_THRESHOLD: "this site's replicates do not yet show what is indistinguishable in its "
    "species: shoot three or more isolates of it on two spots each",
}

Clone = Row[Any]


class Standing(StrEnum):
    MEMBER = "member"
    """A person named it, and other isolates are compared with it."""
    UNDECIDED = "undecided"
    """It is indistinguishable from a member."""
    CONFIRMED = "confirmed"
    REJECTED = "rejected"


LABELS = {Standing.MEMBER: POSITIVE, Standing.CONFIRMED: POSITIVE, Standing.REJECTED: NEGATIVE}

clones = Table(
    "clones",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("site", Text, nullable=False, index=True),
    Column("name", Words, nullable=False),
    Column("species", Words),
    Column("started_at", Timestamp, nullable=False),
    Column("newest_isolate", BigInteger, nullable=False),  # The highest id, at its start.
    Column("ended_at", Timestamp),
    Column("changes", Integer, nullable=False, default=0),  # Tells a stale act.
    Column("checked", BigInteger, nullable=False, default=0),  # Up to this `change`, at its site.
    Column("problem", Text),  # Why nothing can match it.
    partial_index("clones_watched", "id", where="ended_at IS NULL"),
    sqlite_autoincrement=True,
)

cases = Table(
    "clone_cases",  # Each isolate that has a standing with a clone.
    metadata,
    Column("clone_id", BigInteger, ForeignKey(clones.c.id, ondelete="CASCADE"), primary_key=True),
    Column(
        "isolate_id",
        BigInteger,
        ForeignKey(isolates.c.id, ondelete="CASCADE"),
        primary_key=True,
        index=True,
    ),
    Column("standing", Text, nullable=False),
    Column("decided_at", Timestamp),
    Column("later", Boolean, nullable=False, default=False),  # It came live, during the watch.
    Column("member_id", BigInteger),  # This and the rest are null unless it has matched.
    Column("similarity", Double),
    Column("basis", Text),  # A digest of its peaks and that member's.
)

WATCHED = clones.c.ended_at.is_(None)
MEMBER = cases.c.standing == Standing.MEMBER
UNDECIDED = cases.c.standing == Standing.UNDECIDED
WATCHED_MEMBERS = select(cases.c.isolate_id).join_from(cases, clones).where(WATCHED, MEMBER)
UNCHECKED = WATCHED & (clones.c.checked < latest_change_at(clones.c.site))


def get_clone(connection: Connection, clone_id: int) -> Clone:
    clone = connection.execute(select(clones).where(clones.c.id == clone_id)).first()
    if clone is None:
        raise UsageError(f"there is no watched clone {clone_id}")
    return clone


def change(connection: Connection, clone_id: int, **values: object) -> None:
    changed = update(clones).filter_by(id=clone_id).values(changes=clones.c.changes + 1)
    connection.execute(changed.values(values))


def member_ids(connection: Connection, clone_id: int) -> Sequence[int]:
    query = select(cases.c.isolate_id).where(cases.c.clone_id == clone_id, MEMBER)
    return connection.scalars(query.order_by(cases.c.isolate_id)).all()


def cases_of(connection: Connection, isolate_ids: Collection[int]) -> Sequence[Row[Any]]:
    """With each one's clone's `name`, `species` and `ended_at`."""
    query = select(cases, *clones.c["name", "species", "ended_at"]).join_from(cases, clones)
    theirs = query.where(cases.c.isolate_id.in_(isolate_ids))
    return connection.execute(theirs.order_by(cases.c.clone_id)).all()


def forget(connection: Connection, before: datetime) -> None:
    """Delete the watches that ended before then, once their isolates have been pruned."""
    empty = ~exists().where(cases.c.clone_id == clones.c.id)
    connection.execute(delete(clones).where(clones.c.ended_at < before, empty))
