"""Scores the spots that a serving model has missed, so that their isolates can be reported.

A worker may have lacked the model, or it was promoted while the isolate was held.
"""

import logging
import threading
import time
from collections import defaultdict
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Engine, select

from maldiwatch.errors import Refusal
from maldiwatch.runtime.polling import poll
from maldiwatch.store.models import registry
from maldiwatch.store.models.lists import load_list
from maldiwatch.store.spectra.isolates import AWAITING, isolates
from maldiwatch.store.spectra.predictions import models_that_scored
from maldiwatch.store.spectra.records import ARCHIVED, results
from maldiwatch_hub.settings import Conditions

if TYPE_CHECKING:
    from maldiwatch.models.model import Model

IDLE_SECONDS = 1.0
DAMAGED_SECONDS = 10.0
KEEP_SECONDS = 600.0
"""How long the models stay loaded after the last was wanted."""
BATCH = 200

_WAITING_SPOTS = (
    select(results.c.id, *isolates.c["site", "model_list"])
    .join_from(results, isolates)
    .where(AWAITING, ARCHIVED, results.c.outcome != "refuse")
)

log = logging.getLogger(__name__)


class Completion:
    def __init__(self, engine: Engine, conditions: Conditions) -> None:
        self._engine, self._conditions = engine, conditions
        self._models: dict[str, Model] = {}
        self._wanted_at = 0.0
        self._not_before: dict[str, float] = {}
        self._tried: set[tuple[int, str]] = set()
        """A spot and a model. If it still lacks the prediction, its original cannot be read."""

    def run(self, stop: threading.Event) -> None:
        poll(lambda: self.complete(stop), stop, "completion", idle=IDLE_SECONDS)

    def complete(self, stop: threading.Event) -> None:
        with self._engine.connect() as connection:
            missing = _missing(connection)
            self._tried &= missing
            wanted: dict[int, list[str]] = defaultdict(list)
            for spot, model_hash in sorted(missing - self._tried):
                if self._load(connection, model_hash):
                    wanted[spot].append(model_hash)
            alike: dict[tuple[str, ...], list[int]] = defaultdict(list)
            for spot, hashes in wanted.items():
                alike[tuple(hashes)].append(spot)
            for lacking, spots in alike.items():
                for start in range(0, len(spots), BATCH):
                    if not stop.is_set():
                        self._score(connection, spots[start : start + BATCH], lacking)
        if time.monotonic() > self._wanted_at + KEEP_SECONDS:
            self._models.clear()

    def _load(self, connection: Connection, model_hash: str) -> bool:
        """Whether the model can be used."""
        # Few hubs ever score, and the code for it takes time and memory.
        from maldiwatch_hub.reporting.rescoring import load_model

        self._wanted_at = moment = time.monotonic()
        if moment < self._not_before.get(model_hash, 0):
            return False
        if model_hash not in self._models:
            try:
                self._models[model_hash] = load_model(connection, model_hash)
            except Refusal as refusal:
                model = registry.identifiers(connection)[model_hash]
                log.error("isolates await model %s, which is unusable: %s", model, refusal.code)
                self._not_before[model_hash] = time.monotonic() + DAMAGED_SECONDS
        return model_hash in self._models

    def _score(self, connection: Connection, spots: list[int], hashes: tuple[str, ...]) -> None:
        from maldiwatch_hub.reporting.rescoring import Unscored, score_here

        jobs = Unscored(connection, hashes, results.c.id.in_(spots)).jobs(self._conditions)
        try:
            list(score_here(connection, jobs, [self._models[key] for key in hashes]))
        except Refusal as refusal:
            log.error("spots that await a model cannot be scored: %s", refusal.code)
            self._not_before |= dict.fromkeys(hashes, time.monotonic() + DAMAGED_SECONDS)
        else:
            self._tried.update((spot, key) for spot in spots for key in hashes)


def _missing(connection: Connection) -> set[tuple[int, str]]:
    """Each spot of a waiting isolate, with each model that it lacks and the isolate can await."""
    if not (spots := connection.execute(_WAITING_SPOTS).all()):
        return set()
    scored = models_that_scored(connection, _WAITING_SPOTS.with_only_columns(results.c.id))
    serving = defaultdict(set)
    for promotion in registry.serving(connection):
        serving[promotion.site].add(promotion.model_hash)
    return {
        (spot, model_hash)
        for spot, site, former in spots
        for model_hash in {*serving[site], *load_list(connection, former)} - scored[spot]
    }
