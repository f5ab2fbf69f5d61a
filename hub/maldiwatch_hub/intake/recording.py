"""Records originals and results, which arrive in either order and more than once."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, Engine, insert, select

from maldiwatch.broker.envelope import Unopened, unpack
from maldiwatch.broker.messages import Message
from maldiwatch.results import Result
from maldiwatch.results.rescoring import REPLY_START
from maldiwatch.store.columns import now, storable
from maldiwatch.store.database import insert_new, serialise
from maldiwatch.store.spectra import records
from maldiwatch.store.spectra.isolates import isolates, wake
from maldiwatch.store.spectra.peak_lists import add_peak_lists
from maldiwatch.store.spectra.predictions import add_predictions
from maldiwatch.store.spectra.records import Record, originals, results
from maldiwatch.store.spectra.rescored import store_rescored
from maldiwatch.store.spectra.tickets import leave_replies
from maldiwatch_hub.intake import origins, placement, renaming
from maldiwatch_hub.intake.arrivals import acquisition_time, reply_in, results_in
from maldiwatch_hub.intake.identity import identify, named_by_path
from maldiwatch_hub.monitoring import metrics
from maldiwatch_hub.settings import DEFAULT_SITE, Sites, SiteSettings

Key = tuple[str, int]
"""An acquisition and a scan."""


class Intake:
    """Two handlers, each of which commits a batch in one transaction."""

    def __init__(self, engine: Engine, sites: Sites) -> None:
        self._engine, self._sites = engine, sites

    def archive(self, messages: Sequence[Message]) -> None:
        rows = [_original(message) for message in messages]
        with self._engine.begin() as connection:
            # In one order, so that two hubs with the same messages cannot deadlock.
            insert_new(connection, originals, sorted(rows, key=lambda row: str(row["acquisition"])))

    def record(self, messages: Sequence[Message]) -> None:
        by_site: dict[str, list[Result]] = defaultdict(list)
        replies = []
        for message in messages:
            if message.body.startswith(REPLY_START):
                replies.append(message)
            else:
                by_site[message.sender.site] += results_in(message)
        new = []
        with self._engine.begin() as connection:
            serialise(connection)
            for site, arrived in by_site.items():
                new += _record(connection, self._sites.get(site, DEFAULT_SITE), arrived)
            if replies:
                _record_replies(connection, replies)
        for result in new:
            _count(result)
        _count_predictions(new)


def _original(message: Message) -> dict[str, object]:
    try:
        acquisition = unpack(message.body)
    except Unopened as refusal:
        acquisition = refusal.acquisition
    return {
        "acquisition": acquisition.id(message.sender),
        "site": message.sender.site,
        "instrument": message.sender.instrument,
        "received_at": now(),
        "envelope": message.body,
    }


def _record(connection: Connection, site: SiteSettings, arrived: Sequence[Result]) -> list[Result]:
    """Store one site's results, and return those that were seen for the first time."""
    arrived = [named_by_path(site, result) for result in arrived]
    seen = set(_stored(connection, arrived))
    new: list[Result] = []
    repeats: list[Result] = []
    for result in arrived:
        (repeats if (result.id, result.scan) in seen else new).append(result)
        seen.add((result.id, result.scan))
    new = origins.assign_instruments(connection, new)
    # One that has no time of its own is dated by its neighbours, so those go first.
    undated = [result for result in new if _is_undated(result)]
    for some in ([result for result in new if not _is_undated(result)], undated):
        if some:
            _record_new(connection, site, some)
    if repeats:
        _record_repeats(connection, site, repeats)
    return new


def _record_replies(connection: Connection, messages: Sequence[Message]) -> None:
    replies = [(reply_in(message), message.body) for message in messages]
    store_rescored(connection, [result for reply, _ in replies for result in reply.results])
    leave_replies(connection, {reply.ticket: body for reply, body in replies})


def _stored(connection: Connection, arrived: Sequence[Result]) -> dict[Key, Record]:
    query = select(results).where(results.c.acquisition.in_({result.id for result in arrived}))
    return {(record.acquisition, record.scan): record for record in connection.execute(query)}


def _is_undated(result: Result) -> bool:
    return result.outcome == "refuse" and bool(result.run) and not result.acquired_at


def _shot_at(
    connection: Connection, site: SiteSettings, result: Result, received_at: datetime
) -> datetime:
    moment = acquisition_time(result, site.timezone, received_at)
    return origins.time_of_its_run(connection, result, moment) if _is_undated(result) else moment


def _record_new(connection: Connection, site: SiteSettings, new: Sequence[Result]) -> None:
    moment = now()
    spots = [(r, identify(site, r), _shot_at(connection, site, r, moment)) for r in new]
    rows = placement.identity_columns(connection, site, spots)
    for row, (result, _, acquired_at) in zip(rows, spots, strict=True):
        row.update(records.message_columns(result), acquired_at=acquired_at, received_at=moment)
    for row, plate_id in zip(rows, placement.plate_ids(connection, rows), strict=True):
        row["plate_id"] = plate_id
    numbered = insert(results).returning(*results.c["acquisition", "scan", "id"])
    ids = {(row.acquisition, row.scan): row.id for row in connection.execute(numbered, rows)}
    scored = [(ids[result.id, result.scan], result) for result in new]
    add_predictions(connection, scored, first=True)
    add_peak_lists(connection, scored)
    placement.announce(connection, site, rows)
    renaming.follow_twins(connection, site, scored)
    for result in new:
        if result.renamed_from:
            renaming.retrace(connection, site, ids[result.id, result.scan], result)


def _record_repeats(connection: Connection, site: SiteSettings, repeats: Sequence[Result]) -> None:
    """The first copy settles the stream and each prediction. A later one may rename the sample."""
    stored = _stored(connection, repeats)
    copies = [(stored[result.id, result.scan], result) for result in repeats]
    add_predictions(connection, [(record.id, result) for record, result in copies])
    wake(connection, isolates.c.id.in_({record.isolate_id for record, _ in copies}))
    for record, result in copies:
        renaming.weigh_copy(connection, site, record.id, result)


def _label(text: str | None) -> str:
    return storable(text or "other")[:100]


def _count(result: Result) -> None:
    stream = "backfill" if result.backfill else "live"
    metrics.RESULTS.labels(result.site, result.instrument, result.outcome, stream).inc()
    if result.outcome == "refuse":
        metrics.REFUSALS.labels(result.site, _label(result.reason_code)).inc()
    if result.written_at and not result.backfill:
        metrics.FILE_TO_RESULT.labels(result.site).observe(max(time.time() - result.written_at, 0))


def _count_predictions(new: Sequence[Result]) -> None:
    made = Counter(
        (r.site, p.model, p.status) for r in new if not r.backfill for p in r.predictions
    )
    for (site, model, status), count in made.items():
        metrics.PREDICTIONS.labels(site, _label(model), status).inc(count)
