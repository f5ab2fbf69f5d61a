"""Who did what, when and why. The database itself refuses to change or delete an entry."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    ForeignKey,
    Index,
    Row,
    Table,
    Text,
    insert,
    select,
    union,
)

from maldiwatch.store.columns import Json, Serial, Timestamp, Words, now
from maldiwatch.store.database import metadata, partial_index

SYSTEM = "maldiwatch"
"""The actor of what no person did."""

audit = Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("at", Timestamp, nullable=False),
    Column("actor", Words, nullable=False),
    Column("action", Text, nullable=False),
    Column("site", Text),  # Null where it concerns every site.
    Column("subject", Words, nullable=False),  # Such as "isolate 12" or "model <hash>".
    Column("reason", Words),
    Column("details", Json, nullable=False),
    Index(None, "site", "id"),
    Index(None, "site", "at", "id"),
    Index(None, "subject", "id"),
    partial_index("audit_by_people", "site", "id", where=f"actor != '{SYSTEM}'"),
)

links = Table(
    "audit_links",  # The further subjects of an entry, such as both isolates of a spot that moved.
    metadata,
    Column("subject", Words, primary_key=True),
    Column("entry_id", BigInteger, ForeignKey(audit.c.id), primary_key=True),
)

_INSERT = insert(audit).inline()


def note(
    connection: Connection,
    actor: str,
    action: str,
    subject: str,
    *,
    site: str | None = None,
    reason: str | None = None,
    also: Collection[str] = (),
    **details: object,
) -> None:
    entry = {"actor": actor, "action": action, "subject": subject, "site": site, "reason": reason}
    numbered = insert(audit).returning(audit.c.id)
    entry_id = connection.scalar(numbered, {**entry, "at": now(), "details": details})
    if others := sorted(set(also) - {subject}):
        connection.execute(insert(links), [{"subject": s, "entry_id": entry_id} for s in others])


class Event(NamedTuple):
    """Something that no person did."""

    action: str
    subject: str
    site: str
    details: Mapping[str, object]


def note_events(connection: Connection, events: Sequence[Event]) -> None:
    if rows := [{"actor": SYSTEM, "at": now(), **event._asdict()} for event in events]:
        connection.execute(_INSERT, rows)


def about(subjects: Collection[str]) -> ColumnElement[bool]:
    direct = select(audit.c.id).where(audit.c.subject.in_(subjects)).correlate(None)
    linked = select(links.c.entry_id).where(links.c.subject.in_(subjects))
    return audit.c.id.in_(union(direct, linked))


def history(connection: Connection, subject: str) -> Sequence[Row[Any]]:
    query = select(audit).where(about([subject])).order_by(audit.c.id)
    return connection.execute(query).all()
