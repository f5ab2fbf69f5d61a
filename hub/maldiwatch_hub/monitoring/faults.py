"""Full disks and damaged models: found here once, for the doctor, the log, /metrics and the page.

What is found stays in memory, since a database on a full disk cannot record that.
"""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from prometheus_client import Gauge
from sqlalchemy import Connection, Engine, make_url
from sqlalchemy.exc import DBAPIError

from maldiwatch.laboratory.settings import LabelSettings
from maldiwatch.runtime.disks import is_full
from maldiwatch.runtime.polling import poll
from maldiwatch.store.models import registry
from maldiwatch.store.spectra.instruments import list_instruments
from maldiwatch_hub.monitoring.gauges import HASH_LENGTH
from maldiwatch_hub.settings import Sites

LOOK_SECONDS = 2.0
MODEL_SECONDS = 60.0
"""How often sound models are read again."""

_GAUGES = {
    "disk": Gauge("maldiwatch_disk_full", "Whether it is full.", ["holds", "site", "instrument"]),
    "model": Gauge("maldiwatch_model_damaged", "Whether its file is damaged.", ["model", "hash"]),
}

log = logging.getLogger(__name__)


class Check(NamedTuple):
    kind: str
    labels: tuple[str, ...]
    failed: bool
    advice: str
    """What is wrong if it has failed, and what to do. It is safe to log."""
    site: str = ""
    """Empty if it concerns every site."""


def check_disks(database: str, sites: Sites, labels: LabelSettings) -> Iterator[Check]:
    if database.startswith("sqlite:///") and (file := make_url(database).database):
        yield _check_disk("database", "", Path(file).parent, "nothing is recorded or reported")
    for name, site in sites.items():
        if site.lis and site.lis.folder:
            yield _check_disk("lis", name, site.lis.folder, f"no report reaches the LIS of {name}")
    for name, source in labels.sites.items():
        if source.folder:
            yield _check_disk("labels", name, source.folder, f"no results come from {name}")


def _check_disk(holds: str, site: str, folder: Path, effect: str) -> Check:
    advice = f"The disk of {folder} is full, so {effect}. Free some space, and it catches up."
    return Check("disk", (holds, site, ""), is_full(folder), advice, site)


def check_ledgers(connection: Connection) -> Iterator[Check]:
    for each in list_instruments(connection):
        if each.heartbeat and not each.silent:
            advice = (
                f"The disk with the ledger of {each.site}.{each.instrument} is full, so its "
                "spectra may wait. Free some space on that PC, and it catches up."
            )
            labels = "ledger", each.site, each.instrument
            yield Check("disk", labels, each.heartbeat.disk_full, advice, each.site)


def check_models(connection: Connection) -> Iterator[Check]:
    for model in registry.list_models(connection):
        if model.retired_at is None:
            advice = (
                f"The stored model {registry.identifier(model)} is damaged, so its answers may be "
                "missing. Mend it: give its file to `maldiwatch models add`."
            )
            labels = model.name, model.hash[:HASH_LENGTH]
            yield Check("model", labels, registry.is_damaged(connection, model.hash), advice)


class Faults:
    """Looks from a thread of its own, so that a share that hangs holds up no page or scrape."""

    def __init__(self, engine: Engine, sites: Sites, labels: LabelSettings) -> None:
        self._engine, self._sites, self._labels = engine, sites, labels
        self._checks: Sequence[Check] = ()
        self._ledgers: list[Check] = []
        self._models: list[Check] = []
        self._models_due = 0.0

    def current(self) -> list[Check]:
        return [check for check in self._checks if check.failed]

    def run(self, stop: threading.Event) -> None:
        poll(self.look, stop, "the search for faults", idle=LOOK_SECONDS)

    def look(self) -> None:
        # A database that is away has its own alert, and what was last known stands.
        with suppress(DBAPIError), self._engine.connect() as connection:
            self._ledgers = list(check_ledgers(connection))
            if time.monotonic() >= self._models_due or any(c.failed for c in self._models):
                self._models = list(check_models(connection))
                self._models_due = time.monotonic() + MODEL_SECONDS
        disks = check_disks(self._engine.url.render_as_string(), self._sites, self._labels)
        self._show([*disks, *self._ledgers, *self._models])

    def _show(self, checks: Sequence[Check]) -> None:
        for check in checks:
            _GAUGES[check.kind].labels(*check.labels).set(check.failed)
            if check.failed and check not in self._checks:
                log.error("%s", check.advice)
            elif check._replace(failed=True) in self._checks and not check.failed:
                log.info("mended: %s %s", check.kind, " ".join(filter(None, check.labels)))
        for kind, labels in {c[:2] for c in self._checks} - {c[:2] for c in checks}:
            _GAUGES[kind].remove(*labels)
        self._checks = checks
