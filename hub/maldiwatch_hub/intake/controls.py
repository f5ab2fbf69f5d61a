"""A failed control holds its plate, and a failed daily control its instrument's later plates.

Each control is checked once, as it arrives or is renamed, so that new models and settings withdraw
nothing. The holds follow from the stored checks in the order of shooting, not of arrival.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Row, exists, select

from maldiwatch.isolates.controls import (
    Check,
    Expectations,
    check_blank,
    check_control,
    standing_failures,
)
from maldiwatch.store import audit
from maldiwatch.store.columns import now
from maldiwatch.store.database import Rows
from maldiwatch.store.models import registry
from maldiwatch.store.spectra import isolates, plates, records
from maldiwatch.store.spectra.records import Record, Role, results
from maldiwatch_hub.settings import SiteSettings

REVIVAL = timedelta(days=30)
"""For this long a failure stands again if the shot that put it right proves to be no control."""

_AS_SHOT = results.c.acquired_at, results.c.id
_plates, _fids = plates.plates, results.alias("fids")
# An export has the time of its writing, so it must not pass for a later shot.
IS_EXPORT = results.c.stated_time.is_(None) & exists().where(
    _fids.c.fid_sha1 == results.c.fid_sha1, _fids.c.stated_time.is_not(None)
)


def apply_controls(connection: Connection, site: SiteSettings, spots: Rows) -> None:
    """Check the controls among these new rows of `results`, and hold what must be held."""
    if with_controls := {spot["plate_id"] for spot in spots if spot["role"] != Role.SAMPLE}:
        _check_controls(connection, site, with_controls)
        judge_plates(connection, with_controls)
    _hold_later_plates(connection, {spot["plate_id"] for spot in spots if not spot["backfill"]})


def _check_controls(connection: Connection, site: SiteSettings, plate_ids: Collection[int]) -> None:
    """Check the new controls and blanks on these plates of one site."""
    new = results.c.plate_id.in_(plate_ids), results.c.role != Role.SAMPLE
    shots = list(records.read_results(connection, *new, results.c.control.is_(None)))
    if not shots:
        return
    serving = [each.model_hash for each in registry.serving(connection, shots[0][0].site)]
    cards = {key: registry.load_card(connection, key) for key in serving}
    expected = Expectations(site.calibrant_tolerance_ppm, site.control_strains, cards)
    for record, result in shots:
        shot = replace(result, sample_id=record.assigned_id or result.sample_id)
        check = check_blank(shot) if record.role == Role.BLANK else check_control(shot, expected)
        daily = check.outcome == "failed" and _speaks_for_instrument(record, site)
        # `judge_plates` decides whether a failure stands, and must see one that no longer does.
        holds_later = record.holds_later or (False if daily else None)
        records.change(connection, record.id, control=check, holds_later=holds_later)


def judge_plates(connection: Connection, plate_ids: Collection[int]) -> None:
    """Set or lift every hold that a change to these plates or their controls can touch."""
    touched = set(plate_ids)
    instruments = select(*_plates.c["site", "instrument"]).where(_plates.c.id.in_(plate_ids))
    for site, instrument in connection.execute(instruments.distinct()).all():
        touched |= _update_daily_failures(connection, site, instrument)
    for plate_id in sorted(touched):
        _judge_plate(connection, plates.get_plate(connection, plate_id))


def _hold_later_plates(connection: Connection, plate_ids: Collection[int]) -> None:
    """These plates have new samples. Hold those whose instrument has a failure standing."""
    failing = exists().where(
        records.DAILY_FAILURE,
        results.c.holds_later,
        results.c.site == _plates.c.site,
        results.c.instrument == _plates.c.instrument,
    )
    free = select(_plates).where(_plates.c.id.in_(plate_ids), ~_plates.c.held, failing)
    for plate in connection.execute(free).all():
        _judge_plate(connection, plate)


def failures_holding(connection: Connection, plate: Row[Any]) -> list[Record]:
    """The failed controls, on this plate or before it, that no person has accepted for it."""
    on_it = select(results).where(results.c.plate_id == plate.id, results.c.role != Role.SAMPLE)
    own = failures_on_plate(connection.execute(on_it).all())
    live = results.alias("live")
    shot_since = exists().where(
        live.c.plate_id == plate.id, ~live.c.backfill, live.c.acquired_at >= results.c.acquired_at
    )
    earlier = records.standing_daily_failures(plate.site, plate.instrument).where(
        results.c.plate_id != plate.id, shot_since
    )
    failures = [*own, *connection.execute(earlier)]
    return [failure for failure in failures if not _is_accepted(failure, plate)]


def failures_on_plate(controls: Sequence[Record]) -> list[Record]:
    """Those that have not been shot again, under the same id, and passed."""
    shots = defaultdict(list)
    for shot in _as_shot(controls):
        shots[shot.role, shot.search_key].append(shot)
    return [failure for same in shots.values() for failure in _standing(same)]


def failures_among(controls: Sequence[Record]) -> list[Record]:
    """Of one instrument's controls, those that no later one has put right, under whatever id."""
    return _standing(_as_shot(controls))


def _as_shot(controls: Sequence[Record]) -> list[Record]:
    """In order. A file that was refused and later read counts as read."""
    read = {control.path for control in controls if control.outcome != "refuse"}
    kept = (shot for shot in controls if shot.outcome != "refuse" or shot.path not in read)
    return sorted(kept, key=lambda shot: (shot.acquired_at, shot.id))


def _standing(shots: Sequence[Record]) -> list[Record]:
    """Backfill puts right no live failure."""
    live = [shot for shot in shots if not shot.backfill]
    standing = {
        some[place].id: some[place]
        for some in (shots, live)
        for place in standing_failures([Check(*shot.control) for shot in some])
    }
    return list(standing.values())


def _speaks_for_instrument(record: Record, site: SiteSettings) -> bool:
    """A blank or an unreadable file says nothing of it, nor does an old run that is copied in."""
    fresh = record.received_at - record.acquired_at <= site.max_age
    live = fresh and not record.backfill
    return live and record.role == Role.CONTROL and record.outcome != "refuse"


def _update_daily_failures(connection: Connection, site: str, instrument: str) -> set[int]:
    """Mark the instrument's failures that stand, and return the plates that a change touches."""
    its = select(results).filter_by(site=site, instrument=instrument).order_by(*_AS_SHOT)
    recent = results.c.holds_later | (results.c.acquired_at > now() - REVIVAL)
    failures = connection.execute(its.where(records.DAILY_FAILURE, recent)).all()
    if not failures:
        return set()
    since = results.c.acquired_at >= failures[0].acquired_at
    shots = its.where(records.CONTROL, since, ~results.c.backfill, ~IS_EXPORT)
    standing = {
        failure.id
        for failure in _standing(connection.execute(shots).all())
        if not _is_accepted(failure, plates.get_plate(connection, failure.plate_id))
    }
    changed = [failure for failure in failures if failure.holds_later != (failure.id in standing)]
    if not changed:
        return set()
    for failure in changed:
        records.change(connection, failure.id, holds_later=failure.id in standing)
    later = select(_plates.c.id).filter_by(site=site, instrument=instrument, backfill=False)
    return set(connection.scalars(later.where(_plates.c.last_at >= changed[0].acquired_at)))


def _is_accepted(failure: Record, plate: Row[Any]) -> bool:
    return plate.released_at is not None and failure.received_at <= plate.released_at


def _judge_plate(connection: Connection, plate: Row[Any]) -> None:
    failed = [failure.acquisition for failure in failures_holding(connection, plate)]
    if bool(failed) != plate.held:
        set_hold(connection, plate.id, held=bool(failed))
        action, subject = "hold" if failed else "clear", f"plate {plate.id}"
        audit.note(connection, audit.SYSTEM, action, subject, site=plate.site, failed=failed)


def set_hold(connection: Connection, plate_id: int, *, held: bool) -> None:
    plates.change(connection, [plate_id], held=held, held_at=now() if held else None)
    on_it = select(results.c.isolate_id).where(results.c.plate_id == plate_id)
    isolates.reconsider(connection, isolates.isolates.c.id.in_(on_it))
