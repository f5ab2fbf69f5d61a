"""Finds isolates and spots by the start of a sample id."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Query

from maldiwatch.isolates.reports import Delivery
from maldiwatch.laboratory.samples import MAX_KEY_LENGTH, fold
from maldiwatch.store.reporting.outbox import Outgoing, latest_of, messages_by_isolate
from maldiwatch.store.spectra.isolates import called, isolates
from maldiwatch.store.spectra.records import Role, results, sample_starts_with
from maldiwatch_hub.settings import every_site
from maldiwatch_hub.web.access import Visitor
from maldiwatch_hub.web.views import Shown
from maldiwatch_hub.web.views.isolates import Isolate, summarise

MOST_SPOTS = 200


class LoneSpot(Shown):
    """A control, or a spot whose id does not fit its site's pattern."""

    id: int
    site: str
    sample_id: str | None
    role: Role
    acquired_at: datetime


class FoundIsolate(Isolate):
    delivery: Delivery | None
    """The state of its latest message to the LIS."""
    withdrawn: bool
    """That message is a retraction."""


class Found(Shown):
    q: str
    isolates: list[FoundIsolate]
    spots: list[LoneSpot]
    complete: bool
    """False if more match: give more of the id."""


def search(visit: Visitor, q: Annotated[str, Query(max_length=MAX_KEY_LENGTH)] = "") -> Found:
    """What has a sample id that starts with `q`, or is shown as `q`. Case does not matter."""
    if not fold(q):
        return Found(q="", isolates=[], spots=[], complete=True)
    records = visit.first(results, [sample_starts_with(q)], [results.c.search_key], MOST_SPOTS + 1)
    wanted = isolates.c.id.in_({record.isolate_id for record in records})
    named = called(q, every_site(visit.configured))
    rows = visit.rows(visit.select(isolates).where(wanted | named))
    rows.sort(key=lambda row: (row.accession == fold(q), row.first_at), reverse=True)
    sent = messages_by_isolate(visit.connection, [row.id for row in rows])
    latest = {row.id: latest_of(sent[row.id], visit.settings(row.site).test_lis) for row in rows}
    lone = [record for record in records if record.isolate_id is None]
    lone.sort(key=lambda record: record.acquired_at, reverse=True)
    return Found(
        q=q.strip(),
        isolates=[
            FoundIsolate(**vars(summarise(row)), **_delivery(latest[row.id])) for row in rows
        ],
        spots=list(map(LoneSpot.model_validate, lone)),
        complete=len(records) <= MOST_SPOTS,
    )


def _delivery(latest: Outgoing | None) -> dict[str, Any]:
    return {
        "delivery": latest and latest.state,
        "withdrawn": bool(latest and latest.kind == "retraction"),
    }
