"""A copy in memory of the registered models and current references.

New spectra need only this copy, so they never wait for the database, even while that is down.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, TypeVar

from prometheus_client import Gauge
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from maldiwatch.errors import Refusal
from maldiwatch.models.model import Model
from maldiwatch.models.scoring import warm_up
from maldiwatch.senders import Sender
from maldiwatch.spectra.quality.references import Reference
from maldiwatch.store.models.registry import (
    active_model_hashes,
    identifiers,
    is_damaged,
    load_model_bytes,
)
from maldiwatch.store.spectra.references import current_reference_ids, load_reference

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
MEND_SECONDS = 2.0

MODELS = Gauge("maldiwatch_worker_model_info", "The models in use.", ["model", "version", "hash"])
UNUSABLE = Gauge("maldiwatch_worker_unusable_models", "Registered models that would not load.")
REFRESHED = Gauge(
    "maldiwatch_worker_last_refresh_timestamp_seconds", "When the registry was last read."
)

T = TypeVar("T")


class Catalogue:
    def __init__(self, engine: Engine) -> None:
        self.models: Sequence[Model] = ()
        self.references: Mapping[Sender, Reference | None] = {}
        self._engine = engine
        self._models: dict[str, Model | None] = {}
        self._references: dict[str, Reference | None] = {}
        self._failing = False
        self._damaged: set[str] = set()
        self._mend_at = 0.0
        self._reading = threading.Lock()
        # Re-scoring may ask for models that are retired or brand new, and for earlier references.
        self._other_models = lru_cache(2)(partial(self._fetch, _load_models))
        self._other_reference = lru_cache(32)(partial(self._fetch, load_reference))

    def fill(self, stop: threading.Event) -> None:
        """Wait for the first copy: results from a worker without one would lack predictions."""
        while not self.refresh() and not stop.wait(POLL_SECONDS):
            pass
        warm_up(self.models)

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            self.refresh()

    def refresh(self) -> bool:
        """Whether the database answered."""
        try:
            with self._reading:
                self._read()
        except SQLAlchemyError as error:
            if not self._failing:
                log.warning("cannot read the registry (%s); models: %d", error, len(self.models))
            self._failing = True
        else:
            REFRESHED.set_to_current_time()
            self._failing = False
        return not self._failing

    def find_models(self, hashes: Sequence[str]) -> list[Model]:
        """Those that are not in the copy come from the database. Raises `Refusal`."""
        found = {model.hash: model for model in self.models}
        if others := tuple(key for key in hashes if key not in found):
            found |= zip(others, self._other_models(others), strict=True)
        return [found[key] for key in hashes]

    def find_reference(self, id: str | None) -> Reference | None:
        return (self._references.get(id) or self._other_reference(id)) if id else None

    def _fetch(self, load: Callable[[Connection, Any], Any], key: object) -> Any:
        """Live spectra must not wait behind a database that is known to be away."""
        if not self._failing:
            try:
                with self._engine.connect() as connection:
                    return load(connection, key)
            except SQLAlchemyError:
                self._failing = True
        raise Refusal("database", "it cannot read the database")

    def _read(self) -> None:
        with self._engine.connect() as connection:
            current = current_reference_ids(connection)
            self._references = _renewed(
                self._references, current.values(), lambda id: load_reference(connection, id)
            )
            models = _renewed(
                self._without_mended(connection),
                active_model_hashes(connection),
                lambda hash: self._load(connection, hash),
                lambda hash: identifiers(connection)[hash],
            )
        self.references = {sender: self._references[id] for sender, id in current.items()}
        if models != self._models:
            self._use(models)

    def _without_mended(self, connection: Connection) -> dict[str, Model | None]:
        """Forget the failure of each model that was damaged, and is so no longer."""
        if time.monotonic() < self._mend_at:
            return self._models
        self._mend_at = time.monotonic() + MEND_SECONDS
        mended = {key for key in self._damaged if not is_damaged(connection, key)}
        return {key: model for key, model in self._models.items() if key not in mended}

    def _load(self, connection: Connection, model_hash: str) -> Model:
        try:
            onnx = load_model_bytes(connection, model_hash)
        except Refusal:
            self._damaged.add(model_hash)
            raise
        self._damaged.discard(model_hash)
        return Model.from_bytes(onnx)

    def _use(self, models: dict[str, Model | None]) -> None:
        self._models = models
        self.models = tuple(model for model in models.values() if model)
        MODELS.clear()
        for model in self.models:
            MODELS.labels(model.card.name, model.card.version, model.hash[:12]).set(1)
        UNUSABLE.set(len(models) - len(self.models))
        log.info("scoring with %s", ", ".join(m.identifier for m in self.models) or "no model")
        warm_up(self.models)


def _load_models(connection: Connection, hashes: Sequence[str]) -> list[Model]:
    return [Model.from_bytes(load_model_bytes(connection, key)) for key in hashes]


def _renewed(
    known: Mapping[str, T | None],
    keys: Iterable[str],
    load: Callable[[str], T],
    name: Callable[[str], str] = str,
) -> dict[str, T | None]:
    """Keys name content, so each is loaded once. One that is refused must not stop the others."""

    def attempt(key: str) -> T | None:
        try:
            return load(key)
        except Refusal as refusal:
            log.error("cannot use %s: %s", name(key), refusal)
            return None

    return {key: known[key] if key in known else attempt(key) for key in keys}
