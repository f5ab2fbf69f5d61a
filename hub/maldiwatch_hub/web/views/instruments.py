"""Instruments: whether their agents are at work, and whether their spectra have drifted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated

from fastapi import Query

from maldiwatch.broker.heartbeat import Heartbeat
from maldiwatch.isolates.controls import Check, once_calibrated
from maldiwatch.models.card import model_identifier
from maldiwatch.store.admin.users import UserRole
from maldiwatch.store.spectra import drift
from maldiwatch.store.spectra.drift import TITLES, Measure
from maldiwatch.store.spectra.instruments import Calibration, list_instruments
from maldiwatch.store.spectra.instruments import Instrument as Known
from maldiwatch.store.spectra.plates import plates
from maldiwatch.store.spectra.records import STANDING_FAILURE, Record, results
from maldiwatch.store.spectra.references import references
from maldiwatch_hub.web.access import NameInPath, Visit, Visitor
from maldiwatch_hub.web.formats import duration
from maldiwatch_hub.web.views import Shown, sentence
from maldiwatch_hub.web.views.answers import Model, Panel

LONG_WAIT_SECONDS = WRONG_CLOCK_SECONDS = 300
MOST_POINTS = 200
MOST_MODELS_DRAWN = 6
MANY_UNRECOGNISED = 10
MOSTLY_UNMATCHED = 0.75


class Point(Shown):
    at: datetime
    value: float
    centre: float | None
    """What the baseline leads one to expect."""
    low: float | None
    high: float | None
    """This and `low` are the control limits. Null where there is none."""
    signal: bool


class Reading(Point):
    """Where a chart stands now."""

    instrument: str
    measure: Measure
    title: str
    unit: str
    model: str | None
    model_hash: str
    """Empty for a chart of the instrument itself."""
    identifier: str | None
    """Its model's name and version."""
    serving: bool
    """Whether its model serves at the site."""
    against_labels: bool
    """Whether it counts a model's errors against the laboratory's results."""
    readings: int
    signal_since: datetime | None


class Chart(Shown):
    now: Reading
    points: list[Point]
    """The latest 200, oldest first."""


class Control(Shown):
    id: int
    plate_id: int
    sample_id: str | None
    acquired_at: datetime
    outcome: str
    subject: str
    """What passed or failed: `signal`, `masses` or an organism."""
    finding: str


class Instrument(Shown):
    site: str
    instrument: str
    heard_at: datetime | None
    """Its agent's last heartbeat."""
    heartbeat: Heartbeat | None
    silent: bool
    last_result_at: datetime | None
    troubles: list[str]
    """What keeps its spectra from arriving as they should."""
    charted: bool
    """Whether its mass shift is being followed, which needs a reference."""
    unmeasured: str | None
    """Why the lack of a signal does not show that there is no drift."""
    calibration: Calibration | None
    """The newest that its files record."""
    failed_controls: list[Control]
    """Those that hold its later plates."""
    signals: list[Reading]
    """The charts that are outside their limits."""


class Instruments(Shown):
    instruments: list[Instrument]


class InstrumentPage(Shown):
    instrument: Instrument
    reference_built_at: datetime | None
    charts: list[Chart]
    """Its own, and those of the `model` asked for. Else those of up to six, or that signal."""
    models: dict[str, Model]
    """Those that have charts here, by hash."""


def instrument_list(visit: Visitor) -> Instruments:
    """Each instrument's last contact, backlog and drift signals."""
    known = list_instruments(visit.connection, visit.limited_to)
    return Instruments(instruments=describe_instruments(visit, known))


def instrument(
    visit: Visitor,
    site: NameInPath,
    instrument: NameInPath,
    model: Annotated[str | None, Query(description="The hash of a model to chart.")] = None,
) -> InstrumentPage:
    """One instrument, with its control charts and those of its models."""
    described, models = condition(visit, site, instrument), Panel(visit, site).models
    charts = drift.list_charts(visit.connection, [site], instrument)
    charted = {chart.model_hash: models[chart.model_hash] for chart in charts if chart.model_hash}
    drawn = [model] if model else list(charted)
    if len(drawn) > MOST_MODELS_DRAWN:
        signals = sorted(described.signals, key=lambda signal: not signal.serving)
        drawn = list(dict.fromkeys(s.model_hash for s in signals if s.model))[:MOST_MODELS_DRAWN]
    its = visit.select(references).filter_by(site=site, instrument=instrument)
    newest = its.with_only_columns(references.c.built_at).order_by(references.c.number.desc())
    return InstrumentPage(
        instrument=described,
        reference_built_at=visit.connection.scalar(newest.limit(1)),
        charts=[_with_points(visit, chart) for chart in charts if chart.model_hash in ("", *drawn)],
        models=charted,
    )


def condition(visit: Visit, site: str, instrument: str) -> Instrument:
    return describe_instruments(visit, [_look_up(visit, site, instrument)])[0]


def describe_instruments(visit: Visit, known: Sequence[Known]) -> list[Instrument]:
    sites = {each.site for each in known}
    only = known[0].instrument if len(known) == 1 else None
    charts, failures = defaultdict(list), defaultdict(list)
    for chart in drift.list_charts(visit.connection, sites, only, drift.NOTABLE):
        charts[chart.site, chart.instrument].append(chart)
    standing = visit.rows(visit.select(results).where(STANDING_FAILURE))
    for failure in sorted(standing, key=lambda failure: failure.acquired_at):
        failures[failure.site, failure.instrument].append(failure)
    return [
        _describe(it, charts[it.site, it.instrument], failures[it.site, it.instrument])
        for it in known
    ]


def describe_failures(visit: Visit, controls: Sequence[Record]) -> list[Control]:
    """Failed controls of one instrument."""
    if not controls:
        return []
    calibration = _look_up(visit, controls[0].site, controls[0].instrument).calibration
    return [describe_control(control, calibration) for control in controls]


def describe_control(control: Record, latest: Calibration | None) -> Control:
    check = Check(*control.control)
    if latest and latest.good and control.calibrated_at and latest.at > control.calibrated_at:
        check = once_calibrated(check)
    return Control(
        id=control.id,
        plate_id=control.plate_id,
        sample_id=control.assigned_id or control.sample_id,
        acquired_at=control.acquired_at,
        outcome=check.outcome,
        subject=check.subject,
        finding=sentence(check.finding),
    )


def describe_chart(chart: drift.Chart) -> Reading:
    title, unit = TITLES[chart.measure]
    return Reading(
        **vars(chart),
        title=title,
        unit=unit,
        identifier=chart.model
        and model_identifier(chart.model, chart.version or "", chart.model_hash),
        against_labels=chart.measure in drift.ERRORS,
    )


def _look_up(visit: Visit, site: str, name: str) -> Known:
    visit.require(UserRole.VIEWER, site)
    for known in list_instruments(visit.connection, [site]):
        if known.instrument == name:
            return known
    # One that was revoked, or has only sent old runs, is still named on its plates.
    visit.one(plates, plates.c.site == site, plates.c.instrument == name)
    return Known(site, name, None, None, None)


def _describe(
    known: Known, charts: Sequence[drift.Chart], failures: Sequence[Record]
) -> Instrument:
    return Instrument(
        **vars(known),
        silent=known.silent,
        troubles=list(_troubles(known)),
        charted=any(chart.measure == Measure.MASS_SHIFT for chart in charts),
        unmeasured=_why_unmeasured(known, charts),
        failed_controls=[describe_control(failure, known.calibration) for failure in failures],
        signals=[describe_chart(chart) for chart in charts if chart.signal],
    )


def _why_unmeasured(known: Known, charts: Sequence[drift.Chart]) -> str | None:
    if known.unrecognised >= MANY_UNRECOGNISED:
        return f"Its latest {known.unrecognised} good spectra were not recognised."
    if any(c.measure == Measure.UNMATCHED and c.value > MOSTLY_UNMATCHED for c in charts):
        return "Most of its recent spectra match nothing in its reference."
    return None


def _troubles(known: Known) -> Iterator[str]:
    if known.silent:
        yield "Its agent is silent, so new spots do not arrive."
    elif heartbeat := known.heartbeat:
        if not heartbeat.folder_ok:
            yield "Its agent cannot read the data folder, so new spots do not arrive."
        if heartbeat.backlog_seconds > LONG_WAIT_SECONDS:
            yield f"A file has waited {duration(heartbeat.backlog_seconds)} to be sent."
        if abs(offset := known.clock_offset or 0) > WRONG_CLOCK_SECONDS:
            yield f"Its PC's clock is {duration(abs(offset))} {'fast' if offset > 0 else 'slow'}."


def _with_points(visit: Visit, chart: drift.Chart) -> Chart:
    points = drift.points_of(visit.connection, chart, MOST_POINTS)
    return Chart(now=describe_chart(chart), points=list(map(Point.model_validate, points)))
