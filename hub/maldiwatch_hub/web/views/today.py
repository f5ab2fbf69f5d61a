"""Each instrument's controls and condition, and what waits for a person."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import Literal

from sqlalchemy import select, union

from maldiwatch.isolates.controls import Check
from maldiwatch.store.columns import now
from maldiwatch.store.spectra.instruments import Instrument as Known
from maldiwatch.store.spectra.instruments import instruments, list_instruments
from maldiwatch.store.spectra.plates import HELD, plates
from maldiwatch.store.spectra.records import CONTROL, Record, results
from maldiwatch_hub.intake.controls import IS_EXPORT, failures_among
from maldiwatch_hub.web.access import Name, Visit, Visitor
from maldiwatch_hub.web.formats import counted
from maldiwatch_hub.web.views import Shown
from maldiwatch_hub.web.views.instruments import (
    Control,
    Instrument,
    describe_control,
    describe_instruments,
)
from maldiwatch_hub.web.views.tasks import Task, list_tasks

LONGEST_DAY = timedelta(hours=25)

Place = tuple[str, str]
"""A site and an instrument."""
Verdict = Literal["failed", "none", "unchecked", "passed"]


class HeldPlate(Shown):
    id: int
    run: str


class InstrumentToday(Shown):
    instrument: Instrument
    day: date
    """By its site's clock."""
    verdict: Verdict
    """`failed` while a failure stands, from whatever day. `unchecked`: none could be checked."""
    failures: list[Control]
    """Those that no later control has put right."""
    controls: list[Control]
    """The day's others, in the order of shooting."""
    held_plates: list[HeldPlate]


class Today(Shown):
    site: str | None
    """Null for all of the user's sites."""
    instruments: list[InstrumentToday]
    waiting: list[Task]


def today(visit: Visitor, site: Name = None) -> Today:
    """Each instrument's controls on its site's day, and everything that waits for a person."""
    sites = [site] if site and visit.site(site) else visit.sites
    known = {(it.site, it.instrument): it for it in list_instruments(visit.connection, sites)}
    shots, held = _recent_controls(visit, sites), _held_plates(visit, sites)
    # The charts take an instrument in a moment after its first spot, and drop a revoked one.
    places = sorted({*known, *shots, *held})
    listed = [known.get(place) or Known(*place, None, None, None) for place in places]
    days = [
        _describe_day(visit, it, shots.get(place, []), held.get(place, []))
        for place, it in zip(places, describe_instruments(visit, listed), strict=True)
    ]
    waiting = [*_plate_tasks(held), *list_tasks(visit, sites, [day.instrument for day in days])]
    return Today(
        site=site,
        instruments=sorted(days, key=lambda day: day.verdict != "failed"),
        waiting=sorted(waiting, key=lambda task: not task.urgent),
    )


def _recent_controls(visit: Visit, sites: Sequence[str]) -> Mapping[Place, list[Record]]:
    """For each instrument in use, those that were shot in the last day or so."""
    since = now() - LONGEST_DAY
    at_work = select(*plates.c["site", "instrument"]).where(plates.c.last_at >= since)
    listed = select(*instruments.c["site", "instrument"])
    each = union(listed, at_work.where(~plates.c.backfill)).subquery()
    its = (results.c.site == each.c.site) & (results.c.instrument == each.c.instrument)
    # An old file that states no time has that of its copying.
    dated = ~IS_EXPORT & (results.c.stated_time.is_not(None) | ~results.c.backfill)
    recent = its & CONTROL & (results.c.acquired_at >= since) & dated
    query = select(each.c.site.label("at"), each.c.instrument.label("on"), results)
    query = query.outerjoin_from(each, results, recent).where(each.c.site.in_(sites))
    found: dict[Place, list[Record]] = {}
    for row in visit.rows(query.order_by(results.c.acquired_at, results.c.id)):
        shots = found.setdefault((row.at, row.on), [])
        if row.id:
            shots.append(row)
    return found


def _held_plates(visit: Visit, sites: Sequence[str]) -> Mapping[Place, list[HeldPlate]]:
    """Newest first. Backfill is never reported, so its holds wait for nobody."""
    held = defaultdict(list)
    for plate in visit.rows(visit.select(plates).where(HELD).order_by(plates.c.id.desc())):
        if plate.site in sites and not plate.backfill:
            held[plate.site, plate.instrument].append(HeldPlate.model_validate(plate))
    return held


def _describe_day(
    visit: Visit, it: Instrument, recent: Sequence[Record], held: list[HeldPlate]
) -> InstrumentToday:
    day = visit.clocks.local(now(), it.site).date()
    shots = [s for s in recent if visit.clocks.local(s.acquired_at, it.site).date() == day]
    failures = {failure.id: failure for failure in it.failed_controls}
    failures |= {s.id: describe_control(s, it.calibration) for s in failures_among(shots)}
    outcomes = {Check(*shot.control).outcome for shot in shots}
    verdict: Verdict = "passed" if "passed" in outcomes else "unchecked" if shots else "none"
    return InstrumentToday(
        instrument=it,
        day=day,
        verdict="failed" if failures else verdict,
        failures=list(failures.values()),
        controls=[describe_control(s, it.calibration) for s in shots if s.id not in failures],
        held_plates=held,
    )


def _plate_tasks(held: Mapping[Place, Sequence[HeldPlate]]) -> Iterator[Task]:
    for (site, instrument), its in held.items():
        yield Task(
            kind="held_plates",
            site=site,
            count=len(its),
            words=f"A failed control or blank holds {counted(len(its), 'plate')} of {instrument}.",
            advice="Shoot it again, or release the plate.",
            link=f"/plates/{its[0].id}",
            urgent=True,
        )
