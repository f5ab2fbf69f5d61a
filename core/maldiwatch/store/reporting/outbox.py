"""The messages for each site's LIS. One is committed here before it is sent, and kept after."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Row,
    Select,
    Table,
    Text,
    bindparam,
    exists,
    func,
    insert,
    or_,
    select,
    update,
)

from maldiwatch.errors import UsageError
from maldiwatch.isolates.reports import UNDELIVERED, Delivery, Reached, Report, Told
from maldiwatch.store.columns import Json, Serial, Timestamp, Words, now
from maldiwatch.store.database import Rows, metadata, serialise
from maldiwatch.store.spectra.isolates import isolates

Outgoing = Row[Any]
"""A row of `outbox`."""


outbox = Table(
    "outbox",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("site", Text, nullable=False),
    Column("isolate_id", BigInteger, ForeignKey(isolates.c.id), nullable=False, index=True),
    Column("control_id", Words, nullable=False, unique=True),  # MSH-10
    Column("report_id", Words, nullable=False, index=True),  # OBR-3
    Column("kind", Text, nullable=False),  # "report", "correction" or "retraction"
    Column("state", Text, nullable=False, default=Delivery.PENDING),
    Column("created_at", Timestamp, nullable=False),
    Column("written_at", Double),  # When the file of its latest spot was written.
    Column("attempts", Integer, nullable=False, default=0),
    Column("refusals", Integer, nullable=False, default=0),
    Column("retry_at", Timestamp),
    Column("answered_at", Timestamp),
    Column("ack_code", Words),
    Column("reason", Words),  # The LIS's own words, which can name a patient.
    Column("content", Json, nullable=False),  # What it says, and the spots that it rests on.
    Column("body", LargeBinary, nullable=False),
    Column("reached", Text, nullable=False, server_default=Reached.MAYBE),
    Column("rejection", Words),  # The reason for its latest rejection, whatever came after.
    Index(None, "state", "site", "attempts", "id"),
    Index(None, "state", "site", "id"),
    sqlite_autoincrement=True,
)

pauses = Table(
    "outbox_pauses",
    metadata,
    Column("site", Text, primary_key=True),
    Column("paused_at", Timestamp, nullable=False),
    Column("reason", Words, nullable=False),
)


RESTORED = "the database was restored from a backup"
_PAUSED_FOR = select(pauses.c.reason).where(pauses.c.site == bindparam("site"))

# News about an isolate may put its message out of date, so that waits until it has been weighed.
_UNREVIEWED = exists().where(
    isolates.c.id == outbox.c.isolate_id,
    isolates.c.due_at.is_not(None) | (isolates.c.reason_code == "error"),
)
# Each message passes through these, and building one costs as much as running it.
_BY_CONTROL_ID = select(outbox).where(outbox.c.control_id == bindparam("control_id"))
_CHANGE = update(outbox).where(outbox.c.id == bindparam("message"))
_CLAIM = _CHANGE.where(outbox.c.state == Delivery.PENDING, ~_UNREVIEWED)
_NEXT_SITE = select(func.min(outbox.c.site)).where(
    outbox.c.state == Delivery.PENDING, outbox.c.site > bindparam("after")
)


def enqueue(connection: Connection, messages: Rows) -> None:
    reached = {
        site: Reached.MAYBE if is_catching_up(connection, site) else Reached.NO
        for site in {message["site"] for message in messages}
    }
    # A drop folder's files are named by these times, so no two may be equal.
    moment = now()
    times = [moment + timedelta(microseconds=n) for n in range(len(messages))]
    if rows := [
        {**message, "created_at": at, "reached": reached[message["site"]]}
        for message, at in zip(messages, times, strict=True)
    ]:
        connection.execute(insert(outbox), rows)


def is_catching_up(connection: Connection, site: str) -> bool:
    """After a restore, until the outbox is resumed. The LIS may have had what is written now."""
    return bool(connection.scalar(_PAUSED_FOR, {"site": site}) == RESTORED)


def messages_of(connection: Connection, isolate_id: int) -> Sequence[Outgoing]:
    return messages_by_isolate(connection, [isolate_id])[isolate_id]


def messages_by_isolate(
    connection: Connection, isolate_ids: Collection[int]
) -> Mapping[int, list[Outgoing]]:
    query = select(outbox).where(outbox.c.isolate_id.in_(isolate_ids)).order_by(outbox.c.id)
    found = defaultdict(list)
    for message in connection.execute(query):
        found[message.isolate_id].append(message)
    return found


def series_of(message: Outgoing) -> int:
    return int(message.content.get("series", 0))


def later_than(connection: Connection, message: Outgoing) -> list[Outgoing]:
    """The later messages about its isolate to its patient, less any that never left nor will."""
    return [
        other
        for other in messages_of(connection, message.isolate_id)
        if other.id > message.id and series_of(other) == series_of(message)
        if (other.state, other.reached) != (Delivery.SUPERSEDED, Reached.NO)
    ]


def told_about(connection: Connection, isolate_id: int, test_lis: bool | None) -> list[Told]:
    told = map(to_told, messages_of(connection, isolate_id))
    return [message for message in told if message.report.is_for(test_lis)]


def latest_of(messages: Sequence[Outgoing], test_lis: bool | None) -> Outgoing | None:
    """The last of an isolate's messages that still counts with this LIS."""
    for message in reversed(messages):
        if (told := to_told(message)).counts and told.report.is_for(test_lis):
            return message
    return None


def to_told(message: Outgoing) -> Told:
    return Told(Report.from_dict(message.content), message.state, message.reached)


def find_message(connection: Connection, control_id: str) -> Outgoing | None:
    return connection.execute(_BY_CONTROL_ID, {"control_id": control_id}).first()


def get_message(connection: Connection, control_id: str) -> Outgoing:
    message = find_message(connection, control_id)
    if message is None:
        raise UsageError(f"no message has the control id {control_id!r}")
    return message


def sites_with_pending(connection: Connection) -> Iterator[str]:
    """It steps through the index from site to site, however many messages wait."""
    site = ""
    while site := connection.scalar(_NEXT_SITE, {"after": site}) or "":
        yield site


def next_to_send(connection: Connection, site: str) -> Outgoing | None:
    """The least tried first, so that a message which the LIS never answers blocks no others."""
    return connection.execute(_next(), {"site": site, "now": now()}).first()


@functools.cache
def _next() -> Select[Any]:
    site = bindparam("site", type_=Text)
    earlier = outbox.alias("earlier")
    # Written so that the planner looks among the isolate's messages, not among all that wait.
    waits = func.coalesce(earlier.c.state, "") == Delivery.PENDING
    held_back = exists().where(
        earlier.c.isolate_id == outbox.c.isolate_id, earlier.c.id < outbox.c.id, waits
    )
    query = select(outbox).where(
        ~exists().where(pauses.c.site == site),
        outbox.c.state == Delivery.PENDING,
        outbox.c.site == site,
        or_(outbox.c.retry_at.is_(None), outbox.c.retry_at <= bindparam("now")),
        ~held_back,
        ~_UNREVIEWED,
    )
    return query.order_by(outbox.c.attempts, outbox.c.id).limit(1)


def claim(connection: Connection, message: Outgoing) -> bool:
    """Record that a message is about to leave, unless it has just gone out of date."""
    serialise(connection)
    reached = Reached.YES if message.reached == Reached.YES else Reached.MAYBE
    return bool(connection.execute(_CLAIM, {"message": message.id, "reached": reached}).rowcount)


def change(connection: Connection, message_id: int, **values: object) -> None:
    connection.execute(_CHANGE, {"message": message_id, **values})


def supersede(connection: Connection, message_ids: Collection[int]) -> None:
    """One that was given up and never left goes too, or it would pass for what the LIS holds."""
    unsent = outbox.c.state.in_(UNDELIVERED) | (outbox.c.reached == Reached.NO)
    stale = update(outbox).where(outbox.c.id.in_(message_ids), unsent)
    connection.execute(stale.values(state=Delivery.SUPERSEDED))
