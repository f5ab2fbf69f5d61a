"""Writes reports as messages, and puts them in the outbox and the audit trail."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from maldiwatch.isolates.reports import Report
from maldiwatch.store import audit
from maldiwatch.store.columns import now
from maldiwatch.store.reporting import outbox
from maldiwatch.store.reporting.outbox import Outgoing
from maldiwatch.store.spectra.isolates import Isolate
from maldiwatch_hub.lis.hl7.outbound import compose
from maldiwatch_hub.lis.identifiers import report_id
from maldiwatch_hub.settings import SiteSettings


class Written(NamedTuple):
    """The columns of `outbox` that a new message fills."""

    site: str
    isolate_id: int
    control_id: str
    report_id: str
    kind: str
    written_at: float | None
    content: dict[str, Any]
    body: bytes


def write_message(
    isolate: Isolate,
    site: SiteSettings,
    report: Report,
    earlier: Sequence[Outgoing],
    written_at: float | None,
) -> Written:
    # Dated by its news, a message that a restored database writes again has the same bytes.
    moment = min(isolate.due_at or now(), now())
    # The first release gave every patient's series the same id, which is what the LIS knows.
    known_as = (m.report_id for m in earlier if outbox.series_of(m) == report.series)
    series_id = next(known_as, report_id(isolate, report.series))
    message_id, body = compose(isolate, report, series_id, len(earlier), site, moment)
    return Written(
        site=isolate.site,
        isolate_id=isolate.id,
        control_id=message_id,
        report_id=series_id,
        kind=report.kind,
        written_at=written_at,
        content=report.to_dict(),
        body=body,
    )


def queue_messages(connection: Connection, messages: Sequence[Written]) -> None:
    outbox.enqueue(connection, [message._asdict() for message in messages])
    audit.note_events(connection, list(map(_event, messages)))


def _event(message: Written) -> audit.Event:
    details = {
        "control_id": message.control_id,
        "message_sha256": hashlib.sha256(message.body).hexdigest(),
        **{name: message.content[name] for name in ("acquisitions", "statements", "software")},
    }
    return audit.Event(message.kind, f"isolate {message.isolate_id}", message.site, details)
