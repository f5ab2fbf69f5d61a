"""Where the hub leaves a reply that it has recorded, for the `results rescore` that waits."""

from collections.abc import Collection, Mapping
from datetime import timedelta

from sqlalchemy import Column, Connection, LargeBinary, Table, bindparam, delete, select, update

from maldiwatch.store.columns import Timestamp, Words, now
from maldiwatch.store.database import insert_new, metadata

ABANDONED = timedelta(days=7)
UNCOLLECTED = timedelta(minutes=10)
"""A reply names its file, and so its sample. A command that is running takes it at once."""

tickets = Table(
    "rescoring_tickets",
    metadata,
    Column("ticket", Words, primary_key=True),
    Column("opened_at", Timestamp, nullable=False),
    Column("reply", LargeBinary),
)


def open_tickets(connection: Connection, keys: Collection[str]) -> None:
    insert_new(connection, tickets, [{"ticket": key, "opened_at": now()} for key in keys])


def leave_replies(connection: Connection, replies: Mapping[str, bytes]) -> None:
    """One whose ticket is closed is not kept."""
    rows = [{"key": key, "reply": reply} for key, reply in replies.items()]
    connection.execute(update(tickets).filter_by(ticket=bindparam("key")), rows)


def replies_to(connection: Connection, keys: Collection[str]) -> dict[str, bytes]:
    answered = tickets.c.ticket.in_(keys), tickets.c.reply.is_not(None)
    return dict(connection.execute(select(*tickets.c["ticket", "reply"]).where(*answered)).all())


def close_tickets(connection: Connection, keys: Collection[str]) -> None:
    connection.execute(delete(tickets).where(tickets.c.ticket.in_(keys)))


def forget_abandoned(connection: Connection) -> None:
    """Those of a command that was killed, whatever the age of their results."""
    uncollected = tickets.c.reply.is_not(None) & (tickets.c.opened_at < now() - UNCOLLECTED)
    unanswered = tickets.c.opened_at < now() - ABANDONED
    connection.execute(delete(tickets).where(uncollected | unanswered))
