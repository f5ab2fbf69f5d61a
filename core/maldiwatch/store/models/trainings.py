"""Each attempt of the trainer at a model or a reference, and how it ended."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Index,
    Row,
    Table,
    Text,
    func,
    insert,
    select,
    update,
)

from maldiwatch.store.columns import Json, Serial, Timestamp, Words, now
from maldiwatch.store.database import metadata

Attempt = Row[Any]
"""A row of `trainings`."""


class Ending(StrEnum):
    RUNNING = "running"
    REGISTERED = "registered"
    UNCHANGED = "unchanged"
    WORSE = "worse"
    REFUSED = "refused"
    """The data would not do. Like the three above, it waits for more."""
    FAILED = "failed"
    """A fault or a crash. It is tried again after a pause."""
    STOPPED = "stopped"


CONCLUDED = (Ending.REGISTERED, Ending.UNCHANGED, Ending.WORSE, Ending.REFUSED)

trainings = Table(
    "trainings",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("job", Words, nullable=False),  # Such as "model NAME" or "reference SITE.INSTRUMENT".
    Column("plan", Text, nullable=False),  # A digest of the settings that shape its product.
    Column("last_result", BigInteger, nullable=False),  # The archive's newest when it started.
    Column("started_at", Timestamp, nullable=False),
    Column("ended_at", Timestamp),
    Column("outcome", Text, nullable=False),
    Column("product", Words),  # A model's hash or a reference's id.
    Column("reason", Words),
    Column("figures", Json),
    Index(None, "job", "id"),
)


def begin_attempt(connection: Connection, job: str, plan: str, last_result: int) -> int:
    row = {"job": job, "plan": plan, "last_result": last_result, "started_at": now()}
    begun = insert(trainings).values(outcome=Ending.RUNNING, **row).returning(trainings.c.id)
    attempt_id: int = connection.execute(begun).scalar_one()
    return attempt_id


def end_attempt(
    connection: Connection, attempt_id: int, outcome: Ending, **details: object
) -> Attempt:
    ended = update(trainings).where(trainings.c.id == attempt_id)
    ended = ended.values(outcome=outcome, ended_at=now(), **details)
    return connection.execute(ended.returning(trainings)).one()


def since_conclusion(connection: Connection, job: str, plan: str) -> Sequence[Attempt]:
    """The last attempt that was concluded, if any was, and then those that came to nothing."""
    query = select(trainings).filter_by(job=job, plan=plan).order_by(trainings.c.id)
    concluded = query.where(trainings.c.outcome.in_(CONCLUDED)).order_by(None)
    last = connection.execute(concluded.order_by(trainings.c.id.desc()).limit(1)).first()
    return connection.execute(query.where(trainings.c.id >= (last.id if last else 0))).all()


def count_refusals(connection: Connection, job: str) -> int:
    """Under any plan: another recipe is another look at the same labels."""
    query = select(func.count()).select_from(trainings).filter_by(job=job, outcome=Ending.REFUSED)
    return connection.execute(query).scalar_one()


def products_of(connection: Connection, job: str) -> list[str]:
    """What the job has registered, oldest first."""
    query = select(trainings.c.product).filter_by(job=job, outcome=Ending.REGISTERED)
    return list(connection.scalars(query.order_by(trainings.c.id)))


def latest_attempts(connection: Connection, limit: int) -> Sequence[Attempt]:
    """Oldest first."""
    query = select(trainings).order_by(trainings.c.id.desc()).limit(limit)
    return connection.execute(query).all()[::-1]
