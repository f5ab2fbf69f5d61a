"""Stores what `maldiwatch.isolates` decides: answers, spots set aside, state and next message.

Call `serialise` first. A message and its isolate's new state are then one commit, so no crash
loses or repeats it.
"""

import logging
from collections.abc import Collection, Sequence
from datetime import timedelta

from sqlalchemy import Connection, select

from maldiwatch.isolates.lifecycle import REASONS
from maldiwatch.isolates.patients import Orders
from maldiwatch.isolates.review import Policy, Status, Verdict, recount, review
from maldiwatch.store.columns import now
from maldiwatch.store.models.lists import keep_lists, key_of
from maldiwatch.store.reporting import outbox
from maldiwatch.store.reporting.answers import replace_answers
from maldiwatch.store.reporting.orders import orders_by_isolate
from maldiwatch.store.reporting.outbox import Outgoing
from maldiwatch.store.spectra import collection, isolates, records
from maldiwatch.store.spectra.isolates import Isolate
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.reporting.facts import Batch
from maldiwatch_hub.reporting.queueing import Written, queue_messages, write_message
from maldiwatch_hub.settings import DEFAULT_SITE, Sites, SiteSettings

LOOK_AGAIN = timedelta(minutes=5)

log = logging.getLogger(__name__)


def update_isolates(
    connection: Connection, sites: Sites, due: Sequence[Isolate], *, afresh: bool = False
) -> list[Written]:
    """Bring isolates up to date, and return the messages that this has queued."""
    batch, verdicts, changes, queued = Batch(connection, due), [], [], []
    orders = orders_by_isolate(
        connection, [i.id for i in due if i.urgent and sites.get(i.site, DEFAULT_SITE).lis]
    )
    for isolate in due:
        site, messages = sites.get(isolate.site, DEFAULT_SITE), batch.messages[isolate.id]
        facts = batch.facts(isolate, orders.get(isolate.id, Orders()))
        verdicts.append((isolate, verdict := review(facts, _policy(site), now(), afresh=afresh)))
        if messages and not site.lis and now() - isolate.first_at < timedelta(site.isolate_days):
            # The LIS may be missing from the settings by mistake, and be owed a correction.
            isolates.change(connection, isolate.id, due_at=now() + LOOK_AGAIN, recount_at=None)
            continue
        changes.append((isolate, verdict.status))
        if verdict.plan and verdict.plan.superseded:
            _supersede(connection, site, messages, verdict.plan.superseded)
        for report in verdict.plan.reports if verdict.plan else ():
            written_at = max((s.written_at or 0 for s in verdict.selection.counted), default=0)
            queued.append(write_message(isolate, site, report, messages, written_at or None))
    _store_statuses(connection, changes)
    queue_messages(connection, queued)
    _store_answers(connection, verdicts)
    return queued


def recount_isolates(connection: Connection, sites: Sites, stale: Sequence[Isolate]) -> None:
    """Bring their answers up to date, and leave their states and messages as they are."""
    batch, verdicts = Batch(connection, stale), []
    for isolate in stale:
        policy = _policy(sites.get(isolate.site, DEFAULT_SITE))
        verdicts.append((isolate, recount(batch.facts(isolate, Orders()), policy, now())))
    _store_answers(connection, verdicts)
    isolates.mark_recounted(connection, [isolate.id for isolate in stale])


def _policy(site: SiteSettings) -> Policy:
    return Policy(site.max_age, site.require_order, site.test_lis)


def _store_statuses(connection: Connection, changes: Sequence[tuple[Isolate, Status]]) -> None:
    keep_lists(connection, {tuple(status.models) for _, status in changes})
    values = {}
    for isolate, status in changes:
        values[isolate.id] = {
            "state": status.state,
            "reason_code": status.reason_code,
            "held": status.held,
            "model_list": key_of(tuple(status.models)),
            "opened_at": isolate.opened_at if status.opened else None,
            "due_at": None,
            "recount_at": None,
        }
        if status.reason_code not in (None, isolate.reason_code, "no_lis", "no_live_spot"):
            what = "is held" if status.held else "is not reported"
            log.info("isolate %d %s: %s", isolate.id, what, REASONS[status.reason_code or ""])
    isolates.change_each(connection, values)


def _store_answers(connection: Connection, verdicts: Sequence[tuple[Isolate, Verdict]]) -> None:
    replace_answers(connection, [(isolate, verdict.answers) for isolate, verdict in verdicts])
    set_aside = {
        spot: reason_code
        for _, verdict in verdicts
        for spot, reason_code in verdict.selection.set_aside.items()
    }
    ids = [isolate.id for isolate, _ in verdicts]
    collection.mark_stale(connection, isolates.isolates.c.id.in_(ids))
    theirs = results.c.isolate_id.in_(ids)
    for spot in connection.execute(select(*results.c["id", "set_aside"]).where(theirs)).all():
        if spot.set_aside != set_aside.get(spot.id):
            records.change(connection, spot.id, set_aside=set_aside.get(spot.id))


def _supersede(
    connection: Connection,
    site: SiteSettings,
    messages: Sequence[Outgoing],
    series: Collection[int],
) -> None:
    """A test LIS's report cannot stand in for what the real one is owed."""
    to_real_lis = site.test_lis is False
    stale = [
        message.id
        for message in messages
        if (to_real_lis or message.content["test"]) and outbox.series_of(message) in series
    ]
    if stale:
        outbox.supersede(connection, stale)
