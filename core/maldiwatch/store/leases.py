"""Locks that a frozen process loses, by PostgreSQL's clock.

A session renews its locks with every statement. Once it has been silent for too long, whoever
needs them has the server end it. That is also the fence: the process can write nothing more under
those locks when it thaws. SQLite is for one process, so there is nobody to take over.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Engine, text

from maldiwatch.store.database import exclusive, is_sqlite, lock_number

# A client can also fall silent halfway through a batch of statements or a reply, where the
# server's own idle_in_transaction_session_timeout does not apply.
_END_SILENT = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
    AND application_name = current_setting('application_name') AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - make_interval(secs => :seconds) AND pid IN ({})
"""
_HOLDER = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objid = :lock"
_BLOCKERS = (
    "SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
)

log = logging.getLogger(__name__)


class Lease:
    def __init__(self, connection: Connection, seconds: float) -> None:
        self._connection, self._seconds = connection, seconds

    def renew(self) -> None:
        """Return with half of the lease still to run, or raise the database's error. It commits."""
        while True:
            asked_at = time.monotonic()
            self._connection.exec_driver_sql("SELECT 1")
            self._connection.commit()
            # The process may have been frozen while the answer was on its way.
            if time.monotonic() - asked_at < self._seconds / 2:
                return


@contextmanager
def leased(connection: Connection, job: str, seconds: float) -> Iterator[Lease | None]:
    """As `exclusive`, but a holder that has been silent this long is ended for the next try."""
    with exclusive(connection, job) as claimed:
        if not claimed:
            _end_silent(connection, _HOLDER, seconds, lock=lock_number(job))
        yield Lease(connection, seconds) if claimed else None


def end_frozen_transactions(engine: Engine, seconds: float) -> None:
    """Roll back each of our own transactions that has been silent this long and blocks another."""
    with engine.connect() as connection:
        _end_silent(connection, _BLOCKERS, seconds)


def _end_silent(connection: Connection, among: str, seconds: float, **values: int) -> None:
    query = text(_END_SILENT.format(among))
    if not is_sqlite(connection) and connection.execute(query, values | {"seconds": seconds}).all():
        log.warning("ended a database session that held a lock, and was silent for %g s", seconds)
