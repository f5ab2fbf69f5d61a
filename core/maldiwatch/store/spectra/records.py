"""What arrived: each acquisition's original files, and each scan's result."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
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
    UniqueConstraint,
    and_,
    delete,
    exists,
    literal,
    select,
    update,
)

from maldiwatch.errors import UsageError
from maldiwatch.laboratory.samples import fold
from maldiwatch.results import Prediction, Result
from maldiwatch.senders import Sender
from maldiwatch.store.columns import Json, Serial, Timestamp, Words
from maldiwatch.store.database import metadata, partial_index
from maldiwatch.store.spectra.instruments import instruments
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch.store.spectra.plates import plates
from maldiwatch.store.spectra.predictions import predictions_of
from maldiwatch.store.spectra.serials import instruments_of

PAGE = 500
LATEST = 20_000
_BY_INSTRUMENT = ("site", "instrument", "acquired_at")

Record = Row[Any]
"""A row of `results`."""


class Role(StrEnum):
    SAMPLE = "sample"
    CONTROL = "control"
    """A calibrant or a control strain, which must give a good spectrum."""
    BLANK = "blank"
    """Matrix alone, which must not."""


originals = Table(
    "originals",
    metadata,
    Column("acquisition", Words, primary_key=True),
    Column("site", Text, nullable=False),
    Column("instrument", Text, nullable=False),
    Column("received_at", Timestamp, nullable=False, index=True),
    Column("envelope", LargeBinary, nullable=False),
)

results = Table(
    "results",
    metadata,
    Column("id", Serial, primary_key=True),  # Rises in the order of commits.
    Column("acquisition", Words, nullable=False),
    Column("scan", Integer, nullable=False),
    Column("site", Text, nullable=False),
    Column("instrument", Text, nullable=False),
    Column("plate_id", BigInteger, ForeignKey(plates.c.id), nullable=False, index=True),
    Column("isolate_id", BigInteger, ForeignKey(isolates.c.id), index=True),
    Column("role", Text, nullable=False),
    Column("hold", Text),  # Why a live sample has no isolate. It is then on the holding list.
    Column("assigned_id", Words),  # The sample id that a person gave it.
    Column("search_key", Words, index=True),  # The assigned or else the stated id, folded.
    Column("acquired_at", Timestamp, nullable=False),  # Else when written, else when received.
    Column("received_at", Timestamp, nullable=False, index=True),
    Column("stated_time", Words),  # The message's `acquired_at`. The rest keep their names.
    Column("path", Words, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("reason", Words),
    Column("reason_code", Words),
    Column("sample_id", Words),
    Column("sample_type", Words),
    Column("run", Words),
    Column("spot", Words),
    Column("serial", Words),
    Column("fid_sha1", Words, index=True),
    Column("reference", Words),
    Column("quality", Json, nullable=False),
    Column("backfill", Boolean, nullable=False),
    Column("written_at", Double),
    Column("sent_at", Double),
    Column("namings", Json, nullable=False, server_default="[]"),  # Of every copy so far.
    Column("scored_at", Double),
    Column("software", Words, nullable=False),
    Column("set_aside", Text),  # Why its isolate's answer does not rest on it.
    Column("released_at", Timestamp),  # When a person accepted it despite its age or plate.
    Column("retracted_at", Timestamp),  # It stays retracted under any sample id, until released.
    Column("calibrated_at", Words),
    Column("calibration_accepted", Boolean),
    Column("calibration_ppm", Double),
    Column("calibrant_ppm", Double),
    Column("control", Json),  # The check of a control or blank: outcome, subject and finding.
    Column("holds_later", Boolean),  # For a failed daily control, whether the failure stands.
    UniqueConstraint("acquisition", "scan"),
    Index(None, "site", "instrument", "id"),
    Index(None, "site", "search_key"),
    partial_index("results_held", "id", where="hold IS NOT NULL"),
    partial_index("results_held_by_site", "site", "id", where="hold IS NOT NULL"),
    partial_index("results_controls", *_BY_INSTRUMENT, where="role = 'control'"),
    partial_index("results_daily_failures", *_BY_INSTRUMENT, where="holds_later IS NOT NULL"),
    sqlite_autoincrement=True,
)

# A partial index serves this only if the planner can see the value.
CONTROL = results.c.role == literal(Role.CONTROL.value, literal_execute=True)
DAILY_FAILURE = results.c.holds_later.is_not(None)
STANDING_FAILURE = DAILY_FAILURE & results.c.holds_later
ARCHIVED = exists().where(originals.c.acquisition == results.c.acquisition)

_SAME_NAMES = tuple(
    field.name
    for field in fields(Result)
    if field.name in results.c and field.name not in ("id", "acquired_at")
)


def message_columns(result: Result) -> dict[str, Any]:
    """The columns of `results` that the message fills."""
    columns = {name: getattr(result, name) for name in _SAME_NAMES}
    return {**columns, "acquisition": result.id, "stated_time": result.acquired_at}


def to_result(record: Record, answers: Sequence[Prediction] = ()) -> Result:
    columns = record._mapping
    return Result(
        id=record.acquisition,
        acquired_at=record.stated_time,
        predictions=tuple(answers),
        **{name: columns[name] for name in _SAME_NAMES},
    )


def read_results(
    connection: Connection, *conditions: ColumnElement[bool], after: int = 0
) -> Iterator[tuple[Record, Result]]:
    """Results with ids past `after`, in the order of their commits, read a page at a time."""
    query = select(results).where(*conditions).order_by(results.c.id).limit(PAGE)
    while page := connection.execute(query.where(results.c.id > after)).all():
        answers = predictions_of(connection, [record.id for record in page])
        for record in page:
            yield record, to_result(record, answers[record.id])
        after = page[-1].id


def standing_daily_failures(site: str, instrument: str) -> Select[Any]:
    """The failed controls that hold an instrument's later plates."""
    its = select(results).filter_by(site=site, instrument=instrument)
    return its.where(STANDING_FAILURE).order_by(results.c.acquired_at)


def get_record(connection: Connection, result_id: int) -> Record:
    record = connection.execute(select(results).where(results.c.id == result_id)).first()
    if record is None:
        raise UsageError(f"there is no result {result_id}")
    return record


def change(connection: Connection, result_id: int, **values: object) -> None:
    connection.execute(update(results).where(results.c.id == result_id), values)


def change_all(connection: Connection, *conditions: ColumnElement[bool], **values: object) -> None:
    connection.execute(update(results).where(*conditions), values)


def delete_empty_plates(connection: Connection, *conditions: ColumnElement[bool]) -> None:
    empty = ~exists().where(results.c.plate_id == plates.c.id)
    connection.execute(delete(plates).where(*conditions, empty))


def sample_starts_with(prefix: str) -> ColumnElement[bool]:
    """A condition on `results` that ignores case and that an index serves."""
    return and_(
        results.c.search_key >= fold(prefix), results.c.search_key < f"{fold(prefix)}\U0010ffff"
    )


def live_written_times(connection: Connection, sender: Sender) -> frozenset[float]:
    """When the files of a sender's latest live results were written."""
    live = select(results.c.written_at).filter_by(backfill=False).order_by(results.c.id.desc())
    return frozenset(
        written_at
        for instrument in instruments_of(connection, [sender])
        for written_at in connection.scalars(live.filter_by(**asdict(instrument)).limit(LATEST))
    )


def latest_serials(connection: Connection, site: str) -> dict[str, str | None]:
    """By instrument, the serial number in its latest spectrum."""
    its = select(results.c.id).filter_by(site=site, instrument=instruments.c.instrument)
    latest = its.filter_by(outcome="read").order_by(results.c.id.desc()).limit(1)
    each = select(latest.correlate(instruments).scalar_subquery()).where(instruments.c.site == site)
    query = select(*results.c["instrument", "serial"]).where(results.c.id.in_(each))
    return dict(connection.execute(query.order_by(results.c.instrument)).all())


def load_envelope(connection: Connection, acquisition: str) -> bytes | None:
    """The original as it came, unless it has yet to arrive or retention has removed it."""
    query = select(originals.c.envelope).where(originals.c.acquisition == acquisition)
    envelope: bytes | None = connection.scalar(query)
    return envelope
