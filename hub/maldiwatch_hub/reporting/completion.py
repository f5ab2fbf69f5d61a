"""Scores the spots that a serving model has missed, so that their isolates can be reported.

A worker may have lacked the model, or it was promoted while the isolate was held.
"""

import logging
import threading
import time

from sqlalchemy import Engine, select

from maldiwatch.errors import Refusal
from maldiwatch.runtime.polling import poll
from maldiwatch.store.models import registry
from maldiwatch.store.models.lists import load_list
from maldiwatch.store.spectra.isolates import AWAITING, isolates
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.settings import Conditions

IDLE_SECONDS = 1.0
AGAIN_SECONDS = 2.0
DAMAGED_SECONDS = 10.0

log = logging.getLogger(__name__)


class Completion:
    def __init__(self, engine: Engine, conditions: Conditions) -> None:
        self._engine, self._conditions = engine, conditions
        self._not_before: dict[str, float] = {}

    def run(self, stop: threading.Event) -> None:
        poll(lambda: self.complete(stop), stop, "completion", idle=IDLE_SECONDS)

    def complete(self, stop: threading.Event) -> None:
        for model_hash, sites in self._wanted().items():
            if time.monotonic() >= self._not_before.get(model_hash, 0):
                pause = self._score(model_hash, sites, stop)
                self._not_before[model_hash] = time.monotonic() + pause

    def _wanted(self) -> dict[str, set[str]]:
        """The models that an awaiting isolate can lack, each with the sites of those isolates."""
        wanted: dict[str, set[str]] = {}
        with self._engine.connect() as connection:
            query = select(*isolates.c["site", "model_list"]).where(AWAITING).distinct()
            for site, former in connection.execute(query).all():
                serving = [promotion.model_hash for promotion in registry.serving(connection, site)]
                for model_hash in (*serving, *load_list(connection, former)):
                    wanted.setdefault(model_hash, set()).add(site)
        return wanted

    def _score(self, model_hash: str, sites: set[str], stop: threading.Event) -> float:
        """Return how long to leave this model alone."""
        # Few hubs ever score, and the code for it takes time and memory.
        from maldiwatch_hub.reporting.rescoring import rescore

        awaiting = select(isolates.c.id).where(AWAITING, isolates.c.site.in_(sites))
        theirs = results.c.isolate_id.in_(awaiting), results.c.outcome != "refuse"
        try:
            for _ in rescore(self._engine, [model_hash], self._conditions, *theirs):
                if stop.is_set():
                    break
        except Refusal as refusal:
            with self._engine.connect() as connection:
                model = registry.identifiers(connection)[model_hash]
            log.error("isolates await model %s, which is unusable: %s", model, refusal.code)
            return DAMAGED_SECONDS
        return AGAIN_SECONDS
