"""What is known of each instrument: its agent's last heartbeat, and when it last gave a result."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Column, Connection, Integer, Table, Text, delete, select

from maldiwatch.broker.heartbeat import INTERVAL, Heartbeat
from maldiwatch.senders import Sender
from maldiwatch.store.columns import Json, Timestamp, now
from maldiwatch.store.database import metadata, upsert
from maldiwatch.store.spectra.serials import instruments_of

SILENCE = timedelta(seconds=6 * INTERVAL)

instruments = Table(
    "instruments",
    metadata,
    Column("site", Text, primary_key=True),
    Column("instrument", Text, primary_key=True),
    Column("heard_at", Timestamp),
    Column("heartbeat", Json),
    Column("last_result_at", Timestamp),
    Column("calibration", Json),
    Column("unrecognised", Integer),
)


@dataclass(frozen=True)
class Calibration:
    at: str
    """ISO 8601, by the clock of the instrument's PC."""
    error_ppm: float | None
    good: bool


class Activity(NamedTuple):
    """What an instrument's live results have shown so far."""

    last_result_at: datetime
    calibration: Calibration | None
    unrecognised: int


@dataclass(frozen=True)
class Instrument:
    site: str
    instrument: str
    heard_at: datetime | None
    """When the last heartbeat came, by the hub's clock."""
    heartbeat: Heartbeat | None
    last_result_at: datetime | None
    """When its last live result was recorded."""
    calibration: Calibration | None = None
    """The newest that its files record."""
    unrecognised: int = 0
    """How many good spectra in a row, up to the latest, were not recognised."""

    @property
    def silent(self) -> bool:
        """Whether its agent has stopped sending heartbeats."""
        return self.heard_at is not None and now() - self.heard_at > SILENCE

    @property
    def clock_offset(self) -> float | None:
        """The seconds by which its PC's clock is ahead, less the heartbeat's time in transit."""
        if self.heartbeat is None or self.heard_at is None:
            return None
        return self.heartbeat.sent_at - self.heard_at.timestamp()


def list_instruments(
    connection: Connection, sites: Collection[str] | None = None
) -> list[Instrument]:
    query = select(instruments).order_by(*instruments.primary_key)
    if sites is not None:
        query = query.where(instruments.c.site.in_(sites))
    return [
        Instrument(
            row.site,
            row.instrument,
            row.heard_at,
            row.heartbeat and Heartbeat(**row.heartbeat),
            row.last_result_at,
            row.calibration and Calibration(**row.calibration),
            row.unrecognised or 0,
        )
        for row in connection.execute(query)
    ]


def note_heartbeats(connection: Connection, heartbeats: Mapping[Sender, Heartbeat]) -> None:
    heard = {who: {"heard_at": now(), "heartbeat": asdict(its)} for who, its in heartbeats.items()}
    _note(connection, heard)


def note_results(connection: Connection, activity: Mapping[Sender, Activity]) -> None:
    changes = {
        sender: its._asdict() | {"calibration": its.calibration and asdict(its.calibration)}
        for sender, its in activity.items()
    }
    _note(connection, changes)


def forget_instrument(connection: Connection, sender: Sender) -> None:
    """Take a sender's instruments off the page and the metrics, until it is heard from again."""
    for each in instruments_of(connection, [sender]):
        unlist_instrument(connection, each)


def unlist_instrument(connection: Connection, instrument: Sender) -> None:
    connection.execute(delete(instruments).filter_by(**asdict(instrument)))


def _note(connection: Connection, changes: Mapping[Sender, Mapping[str, object]]) -> None:
    # In one order, so that two writers cannot deadlock.
    senders = sorted(changes, key=lambda sender: sender.account)
    upsert(connection, instruments, [{**asdict(sender), **changes[sender]} for sender in senders])
