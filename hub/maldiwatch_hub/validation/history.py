"""What happened around a period's figures: approvals, messages, and the deletion of old results."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, Text, func, select, type_coerce

from maldiwatch.isolates.reports import Delivery, Reached
from maldiwatch.store.audit import audit
from maldiwatch.store.models.registry import promotions
from maldiwatch.store.reporting.outbox import outbox
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch_hub.validation.scope import Scope

ByModel = Mapping[str, list[Row[Any]]]


def load_service(connection: Connection, scope: Scope) -> ByModel:
    """Each model's promotions at the site that were in force on any of the days."""
    found = defaultdict(list)
    query = select(promotions).filter_by(site=scope.site).order_by(promotions.c.id)
    for served in connection.execute(query):
        if scope.overlaps(served.started_at, served.ended_at):
            found[served.model_hash].append(served)
    return found


def load_decisions(connection: Connection, site: str) -> ByModel:
    """Who has promoted each model at the site or rolled it back, at any time."""
    found = defaultdict(list)
    query = select(audit).where(audit.c.action.in_(("promote", "rollback")), audit.c.site == site)
    for entry in connection.execute(query.order_by(audit.c.id)):
        found[entry.subject.removeprefix("model ")].append(entry)
    return found


def count_messages(connection: Connection, scope: Scope) -> Counter[str]:
    """About the period's isolates: the accepted by kind, and the rest as test or unconfirmed."""
    # Within a JSON string a quote is escaped, so this can match nothing but the field.
    is_test = type_coerce(outbox.c.content, Text).like('%"test":true%').label("is_test")
    sorts = is_test, outbox.c.kind, outbox.c.state, outbox.c.reached
    query = select(*sorts, func.count()).join_from(outbox, isolates)
    query = query.where(*scope.covers(isolates.c.first_at, isolates.c.site)).group_by(*sorts)
    counts: Counter[str] = Counter()
    for test, kind, state, reached, count in connection.execute(query):
        if (state, reached) != (Delivery.SUPERSEDED, Reached.NO):
            counts["test" if test else kind if reached == Reached.YES else "unconfirmed"] += count
    return counts


def pruned_until(connection: Connection, scope: Scope) -> datetime | None:
    """The time before which results have been deleted, if that reaches into the period."""
    query = select(*audit.c["at", "details"]).filter_by(subject="results", action="prune")
    limits: list[datetime] = [
        at - timedelta(details["days"])
        for at, details in connection.execute(query)
        if details["count"]
    ]
    return max((at for at in limits if scope.local(at).date() >= scope.first), default=None)
