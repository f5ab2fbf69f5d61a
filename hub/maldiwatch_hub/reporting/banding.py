"""Keeps each model's band at each site current, as the site's labels arrive."""

import logging
import threading
from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine, Row, select

from maldiwatch.isolates.band_setting import set_band
from maldiwatch.isolates.bands import SiteBand
from maldiwatch.isolates.reports import UNDELIVERED
from maldiwatch.runtime.polling import poll
from maldiwatch.store import audit
from maldiwatch.store.database import serialise
from maldiwatch.store.models import bands
from maldiwatch.store.models.registry import load_card
from maldiwatch.store.reporting.outbox import outbox
from maldiwatch.store.reporting.performance import labelled_scores
from maldiwatch.store.spectra.isolates import isolates, wake

IDLE_SECONDS = 1.0
TIME_SHARE = 0.2
"""Of one core. In a flood of labels, a band is then set once for many of them."""

log = logging.getLogger(__name__)


class Banding:
    """Any number of hubs may run it."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def run(self, stop: threading.Event) -> None:
        poll(self.update_stalest, stop, "setting bands", idle=IDLE_SECONDS, share=TIME_SHARE)

    def update_all(self) -> None:
        while self.update_stalest():
            pass

    def update_stalest(self) -> bool:
        """Set the band that has been out of date longest, and say whether there was one."""
        with self._engine.connect() as connection:
            if (mark := bands.stalest(connection)) is None:
                return False
            try:
                _update(connection, mark)
            except Exception:
                # One band that cannot be set must not keep all the others waiting.
                connection.rollback()
                bands.put_off(connection, mark)
                connection.commit()
                raise
            return True


def _update(connection: Connection, mark: Row[Any]) -> None:
    # The reading comes before the lock, which keeps intake waiting.
    reading = read_band(connection, mark.model_hash, mark.site)
    serialise(connection)
    if store_if_current(connection, reading):
        bands.clear_mark(connection, mark)
    connection.commit()


class Reading(NamedTuple):
    model_hash: str
    site: str
    before: SiteBand
    earned: SiteBand


def read_band(connection: Connection, model_hash: str, site: str) -> Reading:
    before = bands.current_band(connection, model_hash, site)
    return Reading(model_hash, site, before, earned_band(connection, model_hash, site))


def store_if_current(connection: Connection, reading: Reading) -> bool:
    """Not if someone has set the band since it was read. Call `serialise` first."""
    model_hash, site, before, earned = reading
    if current := bands.current_band(connection, model_hash, site) == before:
        store_band(connection, model_hash, site, earned)
    return current


def earned_band(connection: Connection, model_hash: str, site: str) -> SiteBand:
    """What the site's labels give now. It has no version until it is stored."""
    card = load_card(connection, model_hash)
    return set_band(card, labelled_scores(connection, model_hash, site))


def store_band(connection: Connection, model_hash: str, site: str, band: SiteBand) -> None:
    """As a new version, if it differs from the current one. Call `serialise` first."""
    before = bands.current_band(connection, model_hash, site)
    if band._replace(version=before.version) == before:
        return
    band = band._replace(version=(before.version or 0) + 1)
    bands.add_band(connection, model_hash, site, band)
    card = load_card(connection, model_hash)
    subject, details = f"model {model_hash}", band.describe(card)
    reason = details.pop("words")
    audit.note(connection, audit.SYSTEM, "band", subject, site=site, reason=reason, **details)
    if band.fails and not before.fails:
        log.warning("model %s fails on the labels of %s", card.identifier(model_hash), site)
    if band.closes(before):
        # A message is not sent while its isolate waits to be looked at again.
        unsent = select(outbox.c.isolate_id).where(outbox.c.state.in_(UNDELIVERED))
        wake(connection, isolates.c.id.in_(unsent.where(outbox.c.site == site)))
