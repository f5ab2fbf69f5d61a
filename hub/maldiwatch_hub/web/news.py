"""Whether anything has happened at a site: one cheap look, which all open pages share.

Whatever a page shows follows from a new row in one of `_ARRIVALS`, or from work in `_AT_WORK`.
The database is asked, since other hubs and commands write to it too.
"""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Column, Connection, select, true

from maldiwatch.isolates.reports import Delivery
from maldiwatch.store.audit import audit
from maldiwatch.store.labels.findings import findings
from maldiwatch.store.reporting.orders import orders
from maldiwatch.store.reporting.outbox import outbox
from maldiwatch.store.spectra.clones import WATCHED, clones
from maldiwatch.store.spectra.clusters import clusters
from maldiwatch.store.spectra.collection import latest_change_at
from maldiwatch.store.spectra.instruments import instruments, list_instruments
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch.store.spectra.records import originals, results

LOOK_SECONDS = 0.25
OLDEST_SECONDS = 60
"""A page is drawn again this often without news, for what ages, such as "2 minutes ago"."""
MOST_ROWS = 200

_ARRIVALS = (results.c.id, originals.c.received_at, audit.c.id, findings.c.id, orders.c.id)
_isolates = select(*isolates.c["site", "id", "changes"]).limit(MOST_ROWS)
_due = _isolates.where(isolates.c.due_at.is_not(None)).order_by(isolates.c.due_at)
_clusters = select(*clusters.c["site", "id", "species", "patients", "last_at"]).limit(MOST_ROWS)
_AT_WORK = (
    _due.where(isolates.c.urgent == true()),
    _due.where(~isolates.c.urgent),
    _isolates.where(isolates.c.recount_at.is_not(None)).order_by(isolates.c.id.desc()),
    select(*outbox.c["site", "id", "attempts"]).where(
        outbox.c.state == Delivery.PENDING, outbox.c.attempts > 0
    ),
    select(*clones.c["site", "id", "changes", "checked", "problem"]).where(WATCHED),
    select(instruments.c.site, latest_change_at(instruments.c.site)),
    _clusters.order_by(clusters.c.id.desc()),
)

State = tuple[Any, ...]
"""It starts with a site."""


class News:
    def __init__(self) -> None:
        self._lock, self._started, self._next_look = threading.Lock(), time.monotonic(), 0.0
        self._process = secrets.token_hex(8)
        self._latest: dict[Column[Any], set[State]] = {}
        self._states: set[State] = set()
        self._changes = Counter[str | None]()

    def version(self, connection: Connection, sites: Collection[str] | None) -> tuple[object, ...]:
        """It differs once something has happened at one of these sites. None stands for all."""
        with self._lock:
            if time.monotonic() >= self._next_look:
                self._look(connection)
                self._next_look = time.monotonic() + LOOK_SECONDS
            wanted = self._changes if sites is None else (None, *sites)
            changes = sum(self._changes[site] for site in wanted)
        return self._process, changes, (time.monotonic() - self._started) // OLDEST_SECONDS

    def _look(self, connection: Connection) -> None:
        for column in _ARRIVALS:
            self._changes.update(self._arrived(connection, column))
        states = set(_states(connection))
        self._changes.update({state[0] for state in states ^ self._states})
        self._states = states

    def _arrived(self, connection: Connection, column: Column[Any]) -> set[str | None]:
        """The sites of the rows that are new. None is news for every site.

        Rows are not committed in the order of their ids, so a new one need not be the last.
        """
        query = select(column.table.c.site, column).order_by(column.desc()).limit(MOST_ROWS)
        latest = set(map(tuple, connection.execute(query)))
        new, self._latest[column] = latest - self._latest.get(column, set()), latest
        return {None} if len(new) == MOST_ROWS else {site for site, _ in new}


def _states(connection: Connection) -> Iterator[State]:
    for number, query in enumerate(_AT_WORK):
        yield from ((*row, number) for row in connection.execute(query))
    # A heartbeat that says the same as the last is no news.
    for it in list_instruments(connection):
        beat = it.heartbeat
        said = beat and (
            beat.folder_ok,
            beat.backlog,
            beat.backfill,
            round(it.clock_offset or 0, -2),
        )
        yield it.site, it.instrument, it.silent, it.last_result_at, said
