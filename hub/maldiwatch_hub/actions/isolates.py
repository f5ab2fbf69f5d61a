"""Releasing and retracting isolates, and releasing plates."""

from sqlalchemy import Connection, func, select

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.isolates.lifecycle import AWAITING_MODEL, Event, State, advance
from maldiwatch.isolates.releasing import spots_to_release
from maldiwatch.isolates.reports import Delivery
from maldiwatch.store.columns import now
from maldiwatch.store.spectra import isolates, plates, records
from maldiwatch.store.spectra.isolates import Isolate, sample_id_of
from maldiwatch.store.spectra.records import Role, results
from maldiwatch_hub.actions.acting import Act, state_token
from maldiwatch_hub.actions.effects import apply_now, in_words, latest_message
from maldiwatch_hub.actions.messages import write_afresh
from maldiwatch_hub.intake.controls import failures_holding, judge_plates, set_hold
from maldiwatch_hub.reporting.facts import load_spots
from maldiwatch_hub.settings import DEFAULT_SITE


def isolate_token(isolate: Isolate) -> str:
    return state_token(isolate.id, isolate.changes)


def plate_token(connection: Connection, plate_id: int) -> str:
    """A control that fails after a person has looked is not one that they accepted."""
    plate = plates.get_plate(connection, plate_id)
    controls = results.c.plate_id == plate_id, results.c.role != Role.SAMPLE
    shot = connection.execute(select(func.count(), func.max(results.c.id)).where(*controls)).one()
    failed = [failure.id for failure in failures_holding(connection, plate)]
    return state_token(plate.held_at, plate.released_at, *shot, *failed)


def release(act: Act, isolate_id: int) -> str:
    """Report an isolate by today's models, despite its age, plate, lack of order or retraction."""
    before = _look(act, isolate_id, "release")
    latest = latest_message(act, before)
    if latest and latest.state == Delivery.PARKED:
        # Putting a rejected message right is no decision to undo a retraction or pass a control.
        return write_afresh(act, latest)
    if not before.urgent and before.state != State.RETRACTED:
        raise UsageError(f"isolate {isolate_id} is backfill, which is never reported")
    state = advance(State(before.state), Event.RELEASE)
    isolates.change(act.connection, isolate_id, state=state, held=False, released_at=now())
    spots = load_spots(act.connection, [isolate_id])[isolate_id]
    restored, accepted = spots_to_release(spots, act.sites.get(before.site, DEFAULT_SITE).max_age)
    records.change_all(act.connection, results.c.id.in_(restored), retracted_at=None)
    records.change_all(act.connection, results.c.id.in_(accepted), released_at=now())
    if before.urgent:
        isolates.reopen(act.connection, [isolate_id])
    _note(act, "release", before)
    after = apply_now(act, isolate_id, afresh=True)
    if before.reason_code == after.reason_code == AWAITING_MODEL:
        raise Refusal(AWAITING_MODEL, f"{_name(before)} cannot be released. {in_words(act, after)}")
    return f"Released {_name(before)}. {in_words(act, after)}"


def retract(act: Act, isolate_id: int) -> str:
    """Withdraw whatever was sent about an isolate, and send no more until it is released."""
    before = _look(act, isolate_id, "retract")
    state = advance(State(before.state), Event.RETRACT)
    changes = {"state": state, "reason_code": "retracted", "held": False, "opened_at": None}
    isolates.change(act.connection, isolate_id, **changes)
    standing = results.c.isolate_id == isolate_id, results.c.retracted_at.is_(None)
    records.change_all(act.connection, *standing, retracted_at=now())
    _note(act, "retract", before)
    return f"Retracted {_name(before)}. {in_words(act, apply_now(act, isolate_id, afresh=True))}"


def release_plate(act: Act, plate_id: int) -> str:
    """Accept a plate despite the controls that have failed so far.

    Its own failed controls then hold no later plate either.
    """
    plate = plates.get_plate(act.begin(), plate_id)
    act.check_seen(f"plate {plate_id}", plate_token(act.connection, plate_id))
    act.need_reason("release")
    if not plate.held:
        raise UsageError(f"plate {plate_id} is not held")
    failures = failures_holding(act.connection, plate)
    plates.change(act.connection, [plate_id], released_at=now())
    set_hold(act.connection, plate_id, held=False)
    judge_plates(act.connection, [plate_id])
    act.note("release", f"plate {plate_id}", plate.site, run=plate.run, held_at=plate.held_at)
    released = f"Released plate {plate_id} at {plate.site}."
    if earlier := [failure.plate_id for failure in failures if failure.plate_id != plate_id]:
        return f"{released} The failed control of plate {earlier[0]} still holds any other plate."
    return f"{released} Its failed controls hold no isolate now."


def _look(act: Act, isolate_id: int, action: str) -> Isolate:
    isolate = isolates.get_isolate(act.begin(), isolate_id)
    act.check_seen(f"isolate {isolate_id}", isolate_token(isolate))
    act.need_reason(action)
    return isolate


def _name(isolate: Isolate) -> str:
    return f"isolate {isolate.id}, {sample_id_of(isolate)} at {isolate.site}"


def _note(act: Act, action: str, before: Isolate) -> None:
    was = {"sample_id": sample_id_of(before), "state": before.state, "why": before.reason_code}
    act.note(action, f"isolate {before.id}", before.site, **was)
