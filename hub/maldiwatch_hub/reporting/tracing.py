"""Follows a report back to its files, models, references and software."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, select

from maldiwatch.errors import UsageError
from maldiwatch.isolates.lifecycle import REASONS
from maldiwatch.isolates.reports import Reached, accepted
from maldiwatch.laboratory.character_sets import decode
from maldiwatch.laboratory.samples import fold
from maldiwatch.results import Result
from maldiwatch.store import audit
from maldiwatch.store.labels.findings import labels_of
from maldiwatch.store.models.registry import identifiers
from maldiwatch.store.reporting import outbox
from maldiwatch.store.reporting.answers import Answers, answers_of
from maldiwatch.store.reporting.outbox import Outgoing
from maldiwatch.store.reporting.site_calls import as_called
from maldiwatch.store.spectra.isolates import Isolate, called, get_isolate, isolates, sample_id_of
from maldiwatch.store.spectra.records import Record, read_results, results
from maldiwatch_hub.clocks import Clocks
from maldiwatch_hub.lis.identifiers import report_id
from maldiwatch_hub.settings import DEFAULT_SITE, Sites, every_site


def find_isolates(
    connection: Connection, name: str, site: str | None, sites: Sites
) -> Sequence[Isolate]:
    """The isolates that a message's, report's, acquisition's or sample's id leads to."""
    ids = {
        *connection.scalars(select(outbox.outbox.c.isolate_id).filter_by(control_id=fold(name))),
        *connection.scalars(select(outbox.outbox.c.isolate_id).filter_by(report_id=fold(name))),
        *connection.scalars(select(results.c.isolate_id).filter_by(acquisition=name)),
        *connection.scalars(select(results.c.isolate_id).filter_by(search_key=fold(name))),
        *connection.scalars(select(isolates.c.id).where(called(name, every_site(sites)))),
    }
    found = [get_isolate(connection, key) for key in sorted(ids - {None})]
    if found := [isolate for isolate in found if site in (None, isolate.site)]:
        return found
    raise UsageError(f"no isolate has a message, report, acquisition or sample called {name!r}")


def trace(connection: Connection, isolate: Isolate, sites: Sites | None = None) -> dict[str, Any]:
    clocks, site = Clocks(sites or {}), (sites or {}).get(isolate.site, DEFAULT_SITE)
    told = outbox.told_about(connection, isolate.id, site.test_lis)
    messages = outbox.messages_of(connection, isolate.id)
    # A spot that a message rested on may since have been given another sample id.
    ids = {key for message in messages for key in message.content["result_ids"]}
    ids |= set(connection.scalars(select(results.c.id).filter_by(isolate_id=isolate.id)))
    spots = list(read_results(connection, results.c.id.in_(ids)))
    history = audit.history(connection, f"isolate {isolate.id}")
    return {
        "isolate_id": isolate.id,
        "site": isolate.site,
        "sample_id": sample_id_of(isolate),
        "accession": isolate.typed_accession,
        "number": isolate.number,
        "report_id": messages[-1].report_id if messages else report_id(isolate, 0),
        "state": isolate.state,
        "reason": REASONS.get(isolate.reason_code),
        "results": describe_results(connection, spots, clocks),
        "answers": describe_answers(
            answers_of(connection, [isolate.id])[isolate.id],
            isolate_id=isolate.id,
            site=isolate.site,
        ),
        "in_lis": [vars(said) for said in accepted(told)],
        "models": identifiers(connection),
        "labels": labels_of(connection, isolate),
        "messages": [
            clocks.localise(describe_message(message)) | {"hl7": decode(message.body)}
            for message in messages
        ],
        "audit": [clocks.localise(entry._asdict()) for entry in history],
    }


def describe_answers(answers: Answers, **about: object) -> list[dict[str, Any]]:
    return [{**about, "model_hash": key, **answer._asdict()} for key, answer in answers.items()]


def describe_reported(messages: Sequence[Outgoing], test_lis: bool | None) -> list[dict[str, str]]:
    """What the LIS holds of each model that it has heard from, in the words that it shows."""
    told = [m for m in map(outbox.to_told, messages) if m.report.is_for(test_lis)]
    held = {said.model_hash: said.words for said in accepted(told)}
    heard = {
        said.model_hash: "test LIS" if message.report.test else "LIS"
        for message in told
        if message.reached == Reached.YES
        for said in message.report.statements
    }
    return [
        {"model_hash": key, "answer": held.get(key, "Withdrawn"), "to": to}
        for key, to in heard.items()
    ]


def describe_results(
    connection: Connection, spots: Sequence[tuple[Record, Result]], clocks: Clocks
) -> list[dict[str, Any]]:
    """Each result message under its site's bands, and what the hub has added to it."""
    called = as_called(connection, [(record.isolate_id, result) for record, result in spots])
    return [
        _describe(record, result, clocks) for (record, _), result in zip(spots, called, strict=True)
    ]


def _describe(record: Record, result: Result, clocks: Clocks) -> dict[str, Any]:
    acquired_at = clocks.local(record.acquired_at, record.site)
    return result.to_dict() | {
        "result_id": record.id,
        "plate_id": record.plate_id,
        "isolate_id": record.isolate_id,
        "role": record.role,
        "hold": record.hold,
        "set_aside": record.set_aside,
        "assigned_id": record.assigned_id,
        "acquired_at": record.stated_time and acquired_at.isoformat(),
        "received_at": clocks.local(record.received_at, record.site).isoformat(),
    }


def describe_message(message: Outgoing) -> dict[str, Any]:
    names = ("control_id", "site", "isolate_id", "kind", "state", "attempts", "ack_code", "reason")
    return {
        **{
            name: getattr(message, name)
            for name in (*names, "rejection", "created_at", "answered_at")
        },
        **{name: message.content[name] for name in ("statements", "result_ids", "software")},
    }
