"""Each instrument's control charts: where they stand, their past, and how far the hub has read."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Integer,
    Table,
    Text,
    bindparam,
    delete,
    func,
    select,
)

from maldiwatch.senders import Sender
from maldiwatch.store.columns import Json, Timestamp, Words
from maldiwatch.store.database import metadata, upsert
from maldiwatch.store.models.registry import models, promotions
from maldiwatch.store.spectra.instruments import instruments
from maldiwatch.store.spectra.records import results

KEPT_POINTS = 2000


class Measure(StrEnum):
    MASS_SHIFT = "mass_shift"
    RESOLUTION = "resolution"
    SIGNAL = "signal"
    SNR = "snr"
    FAILED = "failed"
    UNMATCHED = "unmatched"
    NO_CALL = "no_call"
    SCORE = "score"
    CONFIDENCE = "confidence"
    VERY_MAJOR = "very_major"
    MAJOR = "major"
    WRONG = "wrong"


ERRORS = (Measure.VERY_MAJOR, Measure.MAJOR, Measure.WRONG)
"""These count a model's answers against the laboratory's results."""

TITLES = {
    Measure.MASS_SHIFT: ("Mass shift", "ppm"),
    Measure.RESOLUTION: ("Resolution", "times the usual"),
    Measure.SIGNAL: ("Signal height", "times the usual"),
    Measure.SNR: ("Signal to noise", "times the usual"),
    Measure.FAILED: ("Flat or poor spectra", "share"),
    Measure.UNMATCHED: ("Spectra unlike the reference", "share"),
    Measure.NO_CALL: ("No-calls", "share"),
    Measure.SCORE: ("Mean score", "probability"),
    Measure.CONFIDENCE: ("Mean confidence", "probability"),
    Measure.VERY_MAJOR: ("Very major errors", "share"),
    Measure.MAJOR: ("Major errors", "share"),
    Measure.WRONG: ("Wrong calls", "share"),
}
"""Each measure's name and unit, for a person."""


@dataclass(frozen=True, kw_only=True)
class Point:
    at: datetime
    readings: int
    """How many spectra or labelled isolates the chart has taken in."""
    value: float
    centre: float | None
    """What the baseline leads one to expect."""
    low: float | None
    high: float | None
    """This and `low` are the control limits. None stands for no limit on that side."""
    signal: bool


@dataclass(frozen=True, kw_only=True)
class Chart(Point):
    """A chart, at its latest point."""

    site: str
    instrument: str
    model_hash: str
    """Empty for a chart of the instrument itself."""
    model: str | None
    version: str | None
    serving: bool
    """Whether its model serves at the site."""
    measure: Measure
    signal_since: datetime | None


def _chart_columns() -> list[Column[Any]]:
    return [
        Column("site", Text, primary_key=True),
        Column("instrument", Text, primary_key=True),
        Column("model_hash", Words, primary_key=True),
        Column("measure", Text, primary_key=True),
        Column("at", Timestamp, nullable=False),
        Column("readings", BigInteger, nullable=False),
        Column("value", Double, nullable=False),
        Column("centre", Double),
        Column("low", Double),
        Column("high", Double),
        Column("signal", Boolean, nullable=False),
    ]


drift_charts = Table(
    "drift_charts",
    metadata,
    *_chart_columns(),
    Column("signal_since", Timestamp),
    Column("points", BigInteger, nullable=False),  # The number of its latest stored point.
)

drift_points = Table(
    "drift_points",
    metadata,
    *_chart_columns(),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    sqlite_with_rowid=False,
)

drift_states = Table(
    "drift_states",
    metadata,
    Column("site", Text, primary_key=True),
    Column("instrument", Text, primary_key=True),
    Column("state", Json, nullable=False),  # The baselines and running means.
)

drift_cursor = Table(
    "drift_cursor",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),  # There is one row.
    Column("result_id", BigInteger, nullable=False),
)

Key = tuple[str, Measure]
"""Names one of an instrument's charts, by a model's hash (or "") and a measure."""

_POINT = tuple(field.name for field in fields(Point))


def list_charts(
    connection: Connection,
    sites: Collection[str] | None = None,
    instrument: str | None = None,
    *where: ColumnElement[bool],
) -> list[Chart]:
    """By instrument, its own charts first. Retired models and instruments are left out."""
    its = drift_charts.c
    listed = (instruments.c.site == its.site) & (instruments.c.instrument == its.instrument)
    promoted = select(promotions).filter_by(
        site=its.site, organism=models.c.organism, target=models.c.target, ended_at=None
    )
    serving = promoted.filter_by(model_hash=its.model_hash).exists().label("serving")
    query = (
        select(*(column for column in its if column.name != "points"))
        .add_columns(models.c.name.label("model"), models.c.version, serving)
        .join_from(drift_charts, instruments, listed)
        .outerjoin(models, models.c.hash == its.model_hash)
        .where(models.c.retired_at.is_(None), *where)
    )
    if sites is not None:
        query = query.where(its.site.in_(sites))
    if instrument is not None:
        query = query.where(its.instrument == instrument)
    rows = connection.execute(query)
    order = list(Measure).index
    return sorted(
        (replace(Chart(**row._asdict()), measure=Measure(row.measure)) for row in rows),
        key=lambda c: (c.site, c.instrument, c.model or "", c.model_hash, order(c.measure)),
    )


NOTABLE = drift_charts.c.signal | (drift_charts.c.model_hash == "")
"""The charts that tell an instrument's condition: its own, and any that signals."""


def signals(connection: Connection, sites: Collection[str] | None = None) -> list[Chart]:
    return list_charts(connection, sites, None, drift_charts.c.signal)


def points_of(connection: Connection, chart: Chart, limit: int = 300) -> list[Point]:
    """The chart's latest points, oldest first. The last is where it stands now."""
    key = {column.name: getattr(chart, column.name) for column in drift_charts.primary_key}
    query = select(*drift_points.c[_POINT]).filter_by(**key)
    rows = connection.execute(query.order_by(drift_points.c.number.desc()).limit(limit)).all()
    points = [Point(**row._asdict()) for row in reversed(rows)]
    latest = Point(**{name: getattr(chart, name) for name in _POINT})
    return points if points[-1:] == [latest] else [*points, latest][-limit:]


class Move(NamedTuple):
    kept: Sequence[Point]
    """The points to add to a chart's past."""
    latest: Point


def extend_charts(
    connection: Connection, sender: Sender, moves: Mapping[Key, Move]
) -> list[tuple[Key, Point]]:
    """Returns the points at which a signal starts or ends."""
    whose = asdict(sender)
    query = select(*drift_charts.c["model_hash", "measure", "signal_since", "points"])
    before = {row[:2]: row[2:] for row in connection.execute(query.filter_by(**whose))}
    turns, points, outdated, standing = [], [], [], []
    for key, (kept, latest) in moves.items():
        names = {**whose, "model_hash": key[0], "measure": key[1]}
        since, last = before.get(key, (None, 0))
        for point in (*kept, latest):
            if point.signal != (since is not None):
                since = point.at if point.signal else None
                turns.append((key, point))
        points += [{**names, **vars(point), "number": n} for n, point in enumerate(kept, last + 1)]
        last += len(kept)
        if kept and last > KEPT_POINTS:
            outdated.append({**names, "last": last - KEPT_POINTS})
        standing.append({**names, **vars(latest), "signal_since": since, "points": last})
    if points:
        connection.execute(drift_points.insert(), points)
    if outdated:
        its = [drift_points.c[key.name] == bindparam(key.name) for key in drift_charts.primary_key]
        old = delete(drift_points).where(*its, drift_points.c.number <= bindparam("last"))
        connection.execute(old, outdated)
    upsert(connection, drift_charts, standing)
    return turns


def clear_charts(
    connection: Connection,
    sender: Sender,
    measures: Collection[Measure],
    model_hash: str | None = None,
) -> None:
    names = asdict(sender) | ({} if model_hash is None else {"model_hash": model_hash})
    for table in (drift_charts, drift_points):
        its = delete(table).filter_by(**names)
        connection.execute(its.where(table.c.measure.in_(measures)))


def load_state(connection: Connection, sender: Sender) -> Any:
    return connection.scalar(select(drift_states.c.state).filter_by(**asdict(sender)))


def save_state(connection: Connection, sender: Sender, state: Mapping[str, Any]) -> None:
    upsert(connection, drift_states, [{**asdict(sender), "state": state}])


def cursor(connection: Connection) -> int:
    """The id of the last result that the charts have taken in."""
    return connection.scalar(select(drift_cursor.c.result_id)) or 0


def move_cursor(connection: Connection, result_id: int) -> None:
    upsert(connection, drift_cursor, [{"id": 1, "result_id": result_id}])


def unread_results(connection: Connection) -> int:
    """At most this many results have yet to reach the charts."""
    newest = connection.scalar(select(func.max(results.c.id))) or 0
    return max(newest - cursor(connection), 0)
