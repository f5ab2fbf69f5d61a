"""Sending messages again, writing them afresh, giving them up, and pausing a site's outbox."""

from datetime import datetime

from sqlalchemy import delete, select

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.isolates.reports import UNDELIVERED, Delivery
from maldiwatch.isolates.statements import says_the_same
from maldiwatch.store.columns import now
from maldiwatch.store.database import insert_new
from maldiwatch.store.reporting import outbox
from maldiwatch.store.reporting.outbox import Outgoing, pauses
from maldiwatch.store.spectra import isolates
from maldiwatch_hub.actions.acting import Act, state_token
from maldiwatch_hub.actions.effects import apply_now, in_words


def message_token(message: Outgoing) -> str:
    return state_token(message.id, message.state, message.answered_at)


def pause_token(paused_at: datetime | None) -> str:
    return state_token(paused_at)


def resend(act: Act, control_id: str) -> str:
    """Send an isolate's latest message again, byte for byte, if it still holds."""
    message = _current(act, control_id)
    again = {"attempts": 0, "refusals": 0, "retry_at": None}
    outbox.change(act.connection, message.id, state=Delivery.PENDING, **again)
    _note(act, "resend", message)
    apply_now(act, message.isolate_id)
    if outbox.get_message(act.connection, control_id).state == Delivery.PENDING:
        return f"The {message.kind} {control_id} is queued for the LIS again."
    for instead in outbox.later_than(act.connection, message):
        was, new = (outbox.to_told(each).report for each in (message, instead))
        readdressed = instead.state == Delivery.PENDING and new.order != was.order
        if readdressed and says_the_same(was.statements, new.statements):
            return f"The order has changed, so {instead.control_id} is queued in its place."
    raise Refusal("out_of_date", f"message {control_id} no longer holds: write it afresh")


def rewrite(act: Act, control_id: str) -> str:
    """Replace a message that was rejected or given up, under today's codes and order."""
    message = _current(act, control_id)
    act.need_reason("write a message afresh")
    if message.state not in (Delivery.PARKED, Delivery.DROPPED):
        raise UsageError(f"message {control_id} is {message.state}, and was not rejected")
    return write_afresh(act, message)


def write_afresh(act: Act, message: Outgoing) -> str:
    """The isolate's retraction, holds and models stay as they are."""
    _note(act, "rewrite", message)
    written = len(outbox.messages_of(act.connection, message.isolate_id))
    isolate = apply_now(act, message.isolate_id, afresh=True)
    if len(outbox.messages_of(act.connection, isolate.id)) == written:
        reason = f"nothing can be written in place of {message.control_id}: give it up"
        raise Refusal("nothing_to_send", f"{reason}, or release its isolate for a new report")
    return f"Wrote the {message.kind} of isolate {isolate.id} afresh. {in_words(act, isolate)}"


def drop(act: Act, control_id: str) -> str:
    """Give up an undelivered message, such as one that the LIS had before a restore."""
    message = _look(act, control_id)
    act.need_reason("drop")
    if message.state not in UNDELIVERED:
        raise UsageError(f"message {control_id} is {message.state} already")
    outbox.change(act.connection, message.id, state=Delivery.DROPPED)
    isolates.change(act.connection, message.isolate_id)  # What people saw of it is out of date.
    _note(act, "drop", message)
    left = "" if message.kind == "report" else " The LIS may still show the earlier prediction."
    return f"Gave up the {message.kind} {control_id}.{left}"


def pause(act: Act, site: str) -> str:
    """Keep a site's messages in its outbox."""
    act.need_reason("pause")
    insert_new(act.begin(), pauses, [{"site": site, "paused_at": now(), "reason": act.reason}])
    act.note("pause", f"outbox {site}", site)
    return f"Nothing goes to the LIS of {site} until its outbox is resumed."


def resume(act: Act, site: str) -> str:
    paused = act.begin().execute(select(pauses).filter_by(site=site)).first()
    act.check_seen(f"the outbox of {site}", pause_token(paused.paused_at if paused else None))
    act.need_reason("resume")
    if paused is None:
        raise UsageError(f"the outbox of site {site!r} is not paused")
    act.connection.execute(delete(pauses).filter_by(site=site))
    act.note("resume", f"outbox {site}", site, paused_for=paused.reason)
    return f"The outbox of {site} sends again."


def _look(act: Act, control_id: str) -> Outgoing:
    message = outbox.get_message(act.begin(), control_id)
    act.check_seen(f"message {control_id}", message_token(message))
    return message


def _current(act: Act, control_id: str) -> Outgoing:
    message = _look(act, control_id)
    later = [m for m in outbox.later_than(act.connection, message) if outbox.to_told(m).counts]
    if later:
        raise Refusal("out_of_date", f"message {control_id} was replaced by {later[-1].control_id}")
    if message.state == Delivery.SUPERSEDED:
        raise Refusal("out_of_date", f"message {control_id} no longer holds")
    return message


def _note(act: Act, action: str, message: Outgoing) -> None:
    was = {"control_id": message.control_id, "state": message.state, "ack": message.ack_code}
    act.note(action, f"isolate {message.isolate_id}", message.site, **was)
