"""Keeps the charts up to date, by following the results in the order of their commits.

A result is stored once however often it is delivered, and the cursor moves in the transaction
that saves the charts. So each spectrum is read exactly once, whatever stops and starts.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, Engine, select

from maldiwatch.models.card import Card
from maldiwatch.runtime.polling import poll
from maldiwatch.senders import Sender
from maldiwatch.store.leases import leased
from maldiwatch.store.models.registry import active_model_hashes, load_card
from maldiwatch.store.spectra import drift
from maldiwatch.store.spectra.instruments import Activity, note_results
from maldiwatch.store.spectra.predictions import predictions_of
from maldiwatch.store.spectra.records import PAGE, Record, Role, results
from maldiwatch_hub.drift.errors import chart_errors
from maldiwatch_hub.drift.lineage import founders, origins
from maldiwatch_hub.drift.tracker import Tracker
from maldiwatch_hub.drift.worksheet import Worksheet

LEASE_SECONDS = 600
REST_SECONDS = 1.0
"""Saving an instrument's charts costs the same for one result as for many, so they may gather."""
ERRORS_SECONDS = 30.0
ERRORS_SHARE = 0.02
"""With many models and sites, error rates are counted less often, to take this share of time."""


class Drift:
    """Any number of hubs may run it. One at a time does the work."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._errors_due = time.monotonic()

    def run(self, stop: threading.Event) -> None:
        poll(self._work, stop, "drift detection", idle=REST_SECONDS)

    def chart_results(self) -> bool:
        """Take in the next page of results, and say whether there was one."""
        with self._engine.connect() as connection:
            if not drift.unread_results(connection):
                return False
            with leased(connection, "drift", LEASE_SECONDS) as mine:
                if not mine:
                    return False
                unread = select(results).where(results.c.id > drift.cursor(connection))
                if page := connection.execute(unread.order_by(results.c.id).limit(PAGE)).all():
                    _chart_page(connection, page)
                    connection.commit()
                return bool(page)

    def chart_errors(self) -> None:
        with (
            self._engine.connect() as connection,
            leased(connection, "drift", LEASE_SECONDS) as mine,
        ):
            if mine:
                chart_errors(connection, _cards(connection))
                connection.commit()

    def _work(self) -> bool:
        """Whether more results are waiting."""
        if (started := time.monotonic()) >= self._errors_due:
            # Set first, so that a failure here leaves the other charts their turn.
            self._errors_due = started + ERRORS_SECONDS
            spent = time.thread_time()
            self.chart_errors()
            self._errors_due += (time.thread_time() - spent) / ERRORS_SHARE
        with self._engine.connect() as connection:
            unread = drift.unread_results(connection)
        return unread > 0 and self.chart_results() and unread > PAGE


def _chart_page(connection: Connection, page: Sequence[Record]) -> None:
    live: dict[Sender, list[Record]] = defaultdict(list)
    for record in page:
        if not record.backfill:
            live[Sender(record.site, record.instrument)].append(record)
    cards = _cards(connection)
    # All the arithmetic comes first, because SQLite's one writer keeps intake waiting.
    sheets = {sender: _follow(connection, sender, its, cards) for sender, its in live.items()}
    activity = {}
    for sender, sheet in sheets.items():
        sheet.save(connection, cards)
        tracker, last_at = sheet.tracker, live[sender][-1].received_at
        activity[sender] = Activity(last_at, tracker.calibration, tracker.unrecognised)
    note_results(connection, activity)
    drift.move_cursor(connection, page[-1].id)


def _follow(
    connection: Connection,
    sender: Sender,
    records: Sequence[Record],
    cards: Mapping[str, Card],
) -> Worksheet:
    samples = [record for record in records if record.role == Role.SAMPLE]
    answers = predictions_of(connection, [record.id for record in samples])
    sheet, origin_of = Worksheet.load(connection, sender), origins(connection, sender)
    for record in records:
        if record.role != Role.SAMPLE:
            sheet.add_control(record)
            continue
        origin = origin_of.get(record.reference)
        if origin and origin != sheet.tracker.origin:
            tracker = Tracker.start(origin, founders(connection, sender, origin))
            tracker.calibration = sheet.tracker.calibration
            sheet = Worksheet(sender, tracker, afresh=True)
        sheet.add(record, answers[record.id], cards)
    return sheet


def _cards(connection: Connection) -> dict[str, Card]:
    return {key: load_card(connection, key) for key in active_model_hashes(connection)}
