"""The messages that each site's LIS has yet to take, counted for the page and the metrics."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, func, select

from maldiwatch.isolates.reports import UNDELIVERED
from maldiwatch.store.reporting.outbox import outbox


def backlogs(connection: Connection) -> Sequence[Row[Any]]:
    """For each site and undelivered state: its `size`, and what is known of its oldest message."""
    counts = select(func.count().label("size"), func.min(outbox.c.id).label("first"))
    counts = counts.where(outbox.c.state.in_(UNDELIVERED)).group_by(*outbox.c["state", "site"])
    each = counts.subquery()
    oldest = outbox.c["site", "state", "isolate_id", "created_at", "attempts", "refusals", "reason"]
    query = select(each.c.size, *oldest).join_from(each, outbox, outbox.c.id == each.c.first)
    return connection.execute(query.order_by(outbox.c.site)).all()
