"""Looks at each isolate once its spots have settled, or there is news of it."""

import logging
import threading

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import InterfaceError, OperationalError

from maldiwatch.runtime.polling import poll
from maldiwatch.store.database import serialise
from maldiwatch.store.spectra import isolates
from maldiwatch_hub.monitoring import metrics
from maldiwatch_hub.reporting.banding import Banding
from maldiwatch_hub.reporting.updating import recount_isolates, update_isolates
from maldiwatch_hub.settings import Sites

BATCH = 50

log = logging.getLogger(__name__)


class Reporting:
    def __init__(self, engine: Engine, sites: Sites) -> None:
        self._engine, self._sites = engine, sites
        self._known = set(sites)

    def run(self, stop: threading.Event) -> None:
        poll(lambda: self.report_due() == BATCH, stop, "reporting")

    def report_due(self) -> int:
        """Deal with one batch of the isolates that are due, and return their number."""
        with self._engine.connect() as connection:
            if not isolates.due_isolates(connection, 1):
                return _recount(connection, self._sites)
            try:
                return self._report(connection, BATCH)
            except (OperationalError, InterfaceError):
                raise
            except Exception:
                connection.rollback()
                return sum(self._report_alone(connection) for _ in range(BATCH))

    def _report(self, connection: Connection, limit: int) -> int:
        serialise(connection)
        due = isolates.due_isolates(connection, limit)
        queued = update_isolates(connection, self._sites, due)
        connection.commit()
        for message in queued:
            metrics.REPORTS.labels(message.site, message.kind).inc()
        self._warn_of_strangers({isolate.site for isolate in due})
        return len(due)

    def _warn_of_strangers(self, names: set[str]) -> None:
        """Where the settings name sites, one that they leave out may well be misspelt."""
        for name in names - self._known if self._sites else ():
            log.warning("the settings have no [sites.%s], so its isolates are not reported", name)
        self._known |= names

    def _report_alone(self, connection: Connection) -> int:
        """Hold an isolate that cannot be reported, so that it stops no other."""
        serialise(connection)
        due = isolates.due_isolates(connection, 1)
        try:
            return self._report(connection, 1)
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            log.exception("isolate %d cannot be reported, and is held", due[0].id)
            connection.rollback()
            isolates.change(connection, due[0].id, due_at=None, held=True, reason_code="error")
            connection.commit()
            return 1


def recount_all(engine: Engine, sites: Sites) -> None:
    """For a command that has brought news: error rates and bands follow with no hub running."""
    with engine.connect() as connection:
        serialise(connection)
        isolates.mark_for_recount(connection, isolates.isolates.c.due_at.is_not(None))
        connection.commit()
        while _recount(connection, sites):
            pass
    Banding(engine).update_all()


def _recount(connection: Connection, sites: Sites) -> int:
    if not isolates.isolates_to_recount(connection, 1):
        return 0
    serialise(connection)
    stale = isolates.isolates_to_recount(connection, BATCH)
    try:
        recount_isolates(connection, sites, stale)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        # As isolates that are due they are tried one at a time, and only the culprit is held.
        connection.rollback()
        ids = [isolate.id for isolate in stale]
        isolates.wake(connection, isolates.isolates.c.id.in_(ids))
        isolates.mark_recounted(connection, ids)
    connection.commit()
    return len(stale)
