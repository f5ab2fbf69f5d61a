"""Picks the peaks of results that came without them, from their original files."""

import logging
import threading
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, Engine, bindparam, delete, select, update
from sqlalchemy.exc import InterfaceError, OperationalError

from maldiwatch.isolates.review import ARCHIVE_DELAY
from maldiwatch.runtime.polling import poll
from maldiwatch.store.columns import now
from maldiwatch.store.database import serialise
from maldiwatch.store.leases import leased
from maldiwatch.store.spectra import collection
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch.store.spectra.peak_lists import UNFILLED, peak_lists, peaks_in
from maldiwatch.store.spectra.records import Record, originals, results

PAGE = 50
LEASE_SECONDS = 600
SHARE = 0.25
"""Of one core, at most, so that live spectra do not wait."""
IDLE_SECONDS = 10.0

log = logging.getLogger(__name__)


class Filling:
    """Newest first, since those are the ones that people look at. One hub at a time does it."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._below: int | None = None

    def run(self, stop: threading.Event) -> None:
        poll(self.fill_page, stop, "filling in peaks", idle=IDLE_SECONDS, share=SHARE)

    def fill_page(self) -> bool:
        """Say whether there was one. After the last, the next call starts again from the newest."""
        key = peak_lists.c.result_id
        query = select(results).join(peak_lists).where(UNFILLED).order_by(key.desc()).limit(PAGE)
        query = query.where(key < self._below) if self._below else query
        with self._engine.connect() as connection:
            page = connection.execute(query).all()
            self._below = page[-1].id if page else None
            if not page:
                return False
            with leased(connection, "peaks", LEASE_SECONDS) as mine:
                if mine:
                    _store(connection, _pick_peaks(connection, page))
                return mine is not None


def _pick_peaks(connection: Connection, page: Sequence[Record]) -> dict[int, bytes | None]:
    """By result id: None if there will never be any, and no entry if the original may yet come."""
    wanted = originals.c.acquisition.in_({record.acquisition for record in page})
    archived = set(connection.scalars(select(originals.c.acquisition).where(wanted)))
    picked: dict[int, bytes | None] = {
        record.id: None for record in page if now() - record.received_at > ARCHIVE_DELAY
    }
    if not archived:
        return picked
    # Few hubs ever score, and the code for it takes time and memory.
    from maldiwatch_hub.reporting.rescoring import Rescorer

    rescorer = Rescorer(connection, lambda _: {})
    for record in (record for record in page if record.acquisition in archived):
        try:
            result = rescorer.score(record, ())
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            log.exception("the peaks of result %d cannot be picked", record.id)
            result = None
        picked[record.id] = peaks_in(result) if result else None
    return picked


def _store(connection: Connection, picked: Mapping[int, bytes | None]) -> None:
    if not picked:
        return
    serialise(connection)
    rows = [{"spot": key, "peaks": peaks} for key, peaks in picked.items()]
    connection.execute(
        update(peak_lists).where(UNFILLED).filter_by(result_id=bindparam("spot")), rows
    )
    connection.execute(delete(peak_lists).where(UNFILLED, peak_lists.c.result_id.in_(picked)))
    theirs = select(results.c.isolate_id).where(results.c.id.in_(picked))
    collection.mark_stale(connection, isolates.c.id.in_(theirs))
    connection.commit()
