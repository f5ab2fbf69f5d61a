"""Isolates: the spots that share a site, an accession and an isolate number within some weeks."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Index,
    Integer,
    Row,
    Table,
    Text,
    bindparam,
    case,
    func,
    literal,
    or_,
    select,
    update,
)

from maldiwatch.errors import UsageError
from maldiwatch.isolates import lifecycle
from maldiwatch.isolates.lifecycle import AWAITING_MODEL, State
from maldiwatch.laboratory.samples import Name, SampleSettings, fold, split_sample_id
from maldiwatch.store.columns import Serial, Timestamp, Words, now
from maldiwatch.store.database import metadata, partial_index

PATIENCE = 4
"""After this many settling times, a new spot no longer puts off the report."""

Isolate = Row[Any]


isolates = Table(
    "isolates",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("site", Text, nullable=False),
    Column("accession", Words, nullable=False),  # Folded.
    Column("number", Words, nullable=False),  # Empty where the sample id states none.
    Column("typed_accession", Words, nullable=False),
    Column("first_at", Timestamp, nullable=False),  # When its first recorded spot was acquired.
    Column("state", Text, nullable=False, default=State.NEW),
    Column("reason_code", Text),  # Why it, or its latest spot, has not gone to the LIS.
    Column("held", Boolean, nullable=False, default=False),  # It is on the holding list.
    Column("due_at", Timestamp),  # When reporting is to look at it.
    Column("opened_at", Timestamp),  # The first live spot or release since the last look.
    Column("urgent", Boolean, nullable=False, default=False),  # It has had a live spot.
    Column("released_at", Timestamp),
    Column("recount_at", Timestamp),  # Since when its answers, but not its report, are out of date.
    Column("changes", Integer, nullable=False, server_default="0"),  # Tells a stale act.
    Column("model_list", BigInteger),  # The hashes of the models that served at the last opening.
    Index(None, "accession", "site", "first_at"),
    partial_index(None, "urgent", "due_at", where="due_at IS NOT NULL"),
    partial_index("isolates_to_recount", "id", where="recount_at IS NOT NULL"),
    partial_index("isolates_awaiting", "id", where=f"reason_code = '{AWAITING_MODEL}'"),
    Index(None, "held", "site", "id"),
    sqlite_autoincrement=True,
)


UNDECIDED = isolates.c.state.in_(lifecycle.UNDECIDED)
# A partial index serves this only if the planner can see the value.
AWAITING = isolates.c.reason_code == literal(AWAITING_MODEL, literal_execute=True)
_CHANGED = {"changes": isolates.c.changes + 1}


def sample_id_of(isolate: Isolate) -> str:
    return "-".join(filter(None, (isolate.typed_accession, isolate.number)))


def called(sample_id: str, sites: Iterable[SampleSettings]) -> ColumnElement[bool]:
    """The isolates of this accession, or with this id as it is shown or as a site types it."""
    text = fold(sample_id)
    accession, _, number = text.rpartition("-")
    names = {Name(accession, number), *(split_sample_id(site, sample_id) for site in sites)}
    return or_(
        isolates.c.accession.in_({text, text.removesuffix("-")}),
        *(
            (isolates.c.accession == name.accession) & (isolates.c.number == name.number)
            for name in names
            if name and name.number
        ),
    )


def get_isolate(connection: Connection, isolate_id: int) -> Isolate:
    isolate = connection.execute(select(isolates).where(isolates.c.id == isolate_id)).first()
    if isolate is None:
        raise UsageError(f"there is no isolate {isolate_id}")
    return isolate


def reconsider(connection: Connection, *conditions: ColumnElement[bool]) -> None:
    """Have isolates looked at again for news other than a spot, which reopens none."""
    wake(connection, *conditions, UNDECIDED)
    mark_for_recount(connection, *conditions, ~UNDECIDED)


def mark_for_recount(connection: Connection, *conditions: ColumnElement[bool]) -> None:
    connection.execute(update(isolates).where(*conditions).values(recount_at=now()))


def mark_recounted(connection: Connection, ids: Collection[int]) -> None:
    connection.execute(update(isolates).where(isolates.c.id.in_(ids)).values(recount_at=None))


def wake(connection: Connection, *conditions: ColumnElement[bool]) -> None:
    """Make isolates due now. One that is settling keeps its time."""
    due_at = func.coalesce(isolates.c.due_at, literal(now(), Timestamp))
    connection.execute(update(isolates).where(*conditions).values(due_at=due_at, **_CHANGED))


def reopen(connection: Connection, ids: Collection[int], settle: timedelta = timedelta()) -> None:
    """Have these reported afresh, by today's models, once no spot has come for a while."""
    moment = now()
    patient = or_(
        isolates.c.opened_at.is_(None), isolates.c.opened_at >= moment - PATIENCE * settle
    )
    due_at = literal(moment + settle, Timestamp)
    connection.execute(
        update(isolates)
        .where(isolates.c.id.in_(ids))
        .values(
            due_at=case((patient, due_at), else_=func.coalesce(isolates.c.due_at, due_at))
            if settle
            else due_at,
            opened_at=func.coalesce(isolates.c.opened_at, literal(moment, Timestamp)),
            urgent=True,
            **_CHANGED,
        )
    )


def due_isolates(connection: Connection, limit: int) -> Sequence[Isolate]:
    """Those that have waited longest. Backfill gets its turn when no live isolate is due."""
    query = select(isolates).where(isolates.c.due_at <= now()).order_by(isolates.c.due_at)
    live, backfill = (query.where(isolates.c.urgent == u).limit(limit) for u in (True, False))
    return connection.execute(live).all() or connection.execute(backfill).all()


def isolates_to_recount(connection: Connection, limit: int) -> Sequence[Isolate]:
    """Newest first, since those are the ones that people look at."""
    query = select(isolates).where(isolates.c.recount_at.is_not(None))
    return connection.execute(query.order_by(isolates.c.id.desc()).limit(limit)).all()


def change(connection: Connection, isolate_id: int, **values: object) -> None:
    change_each(connection, {isolate_id: values})


def change_each(connection: Connection, values: Mapping[int, Mapping[str, object]]) -> None:
    """By id. All must name the same columns."""
    if rows := [{"isolate": key, **its} for key, its in values.items()]:
        connection.execute(
            update(isolates).filter_by(id=bindparam("isolate")).values(_CHANGED), rows
        )
