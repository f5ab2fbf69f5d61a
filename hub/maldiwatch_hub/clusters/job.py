"""Looks for clusters at the sites that have news, within a share of the hub's CPU time."""

import threading
import time
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Engine

from maldiwatch.runtime.polling import poll
from maldiwatch.store.leases import leased
from maldiwatch.store.spectra.collection import latest_changes
from maldiwatch_hub.clocks import Clocks
from maldiwatch_hub.settings import Sites

if TYPE_CHECKING:
    from maldiwatch_hub.clusters.tracking import SiteTracker

AGAIN_SECONDS = 3.0
LEASE_SECONDS = 1800
SHARE, RESERVE_SECONDS = 0.06, 1.0
"""Of the process's CPU time, and how much of that share it can save up."""


class Clustering:
    """Any number of hubs may run it. One at a time does the work."""

    def __init__(self, engine: Engine, sites: Sites) -> None:
        self._engine, self._clocks = engine, Clocks(sites)
        self._trackers: dict[str, SiteTracker] = {}
        self._seen: dict[str, int] = {}
        self._looked_at: dict[str, float] = {}
        self._credit, self._credited_at = RESERVE_SECONDS, time.process_time()

    def run(self, stop: threading.Event) -> None:
        # The share that `poll` can keep to is of a core, not of what the hub is using.
        poll(lambda: self.look(stop), stop, "cluster detection", idle=AGAIN_SECONDS)

    def look(self, stop: threading.Event | None = None) -> None:
        """The site that has waited longest comes first. Without `stop`, none has to wait."""
        with self._engine.connect() as connection:
            changes, failures = latest_changes(connection), []
            due = [site for site, change in changes.items() if change != self._seen.get(site, 0)]
            for site in sorted(due, key=lambda site: self._looked_at.get(site, 0)):
                if stop and (stop.is_set() or not self._can_afford_a_look()):
                    break
                try:
                    if self._look_at(connection, site):
                        self._seen[site] = changes[site]
                except Exception as error:
                    # One site's fault must not blind the others.
                    failures.append(error)
        if failures:
            raise failures[0]

    def _can_afford_a_look(self) -> bool:
        used, self._credited_at = time.process_time() - self._credited_at, time.process_time()
        self._credit = min(self._credit + SHARE * used, RESERVE_SECONDS)
        return self._credit > 0

    def _look_at(self, connection: Connection, site: str) -> bool:
        # The signal code takes time and memory, which a hub with no spectra yet can save.
        from maldiwatch_hub.clusters.tracking import SiteTracker

        with leased(connection, "clusters", LEASE_SECONDS) as mine:
            if not mine:
                return False
            started = time.thread_time()
            tracker = self._trackers.setdefault(site, SiteTracker(site, self._clocks.zone(site)))
            try:
                tracker.update(connection)
                connection.commit()
            finally:
                # Reading a site's history is part of a start, and puts off no later look.
                if site in self._looked_at:
                    self._credit -= time.thread_time() - started
                self._looked_at[site] = time.monotonic()
            return True
