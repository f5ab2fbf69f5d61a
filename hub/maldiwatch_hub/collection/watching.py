"""Compares each watched clone with what is new in its site's collection."""

import threading
from typing import TYPE_CHECKING

from sqlalchemy import Engine, select

from maldiwatch.runtime.polling import poll
from maldiwatch.store.spectra.clones import UNCHECKED, clones

if TYPE_CHECKING:
    from maldiwatch_hub.collection.populations import Populations

IDLE_SECONDS = 1.0


class Watching:
    """Any number of hubs may run it. Of two that check one clone, the second stores nothing."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._populations: Populations | None = None

    def run(self, stop: threading.Event) -> None:
        poll(self.check_clones, stop, "watching for clones", idle=IDLE_SECONDS)

    def check_clones(self) -> None:
        with self._engine.connect() as connection:
            if not (unchecked := connection.execute(select(clones).where(UNCHECKED)).all()):
                return
            # Many hubs never need the signal code, which takes time and memory.
            from maldiwatch_hub.collection import matching, populations

            self._populations = self._populations or populations.Populations()
            failures = []
            for clone in unchecked:
                try:
                    matching.check_clone(connection, self._populations, clone)
                except Exception as error:
                    # One clone's fault must not blind the others.
                    failures.append(error)
                connection.rollback()
        if failures:
            raise failures[0]
