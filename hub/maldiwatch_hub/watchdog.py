"""Frees the locks of a hub that has frozen inside a transaction."""

import threading
from functools import partial

from sqlalchemy import Engine

from maldiwatch.runtime.polling import poll
from maldiwatch.store.leases import end_frozen_transactions
from maldiwatch_hub.settings import LEASE_SECONDS, Sites

PAUSE_SECONDS = 1.0


class Watchdog:
    def __init__(self, engine: Engine, sites: Sites) -> None:
        leases = [site.lis.lease_seconds for site in sites.values() if site.lis]
        self._engine, self._seconds = engine, max(leases, default=LEASE_SECONDS)

    def run(self, stop: threading.Event) -> None:
        look = partial(end_frozen_transactions, self._engine, self._seconds)
        poll(look, stop, "the watch for frozen hubs", idle=PAUSE_SECONDS)
