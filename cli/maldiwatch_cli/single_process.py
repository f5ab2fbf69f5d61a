"""Every service in one process. With no broker between them, a publish calls the next handlers."""

import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Engine

from maldiwatch.broker.messages import Handler, Message
from maldiwatch.broker.topology import RECORD, SCORE, Lane
from maldiwatch.errors import Refusal
from maldiwatch.results import Result
from maldiwatch.results.messages import decode_results
from maldiwatch.runtime.service import Loop
from maldiwatch.senders import Sender
from maldiwatch.store.spectra.records import live_written_times
from maldiwatch_agent.agent import Agent
from maldiwatch_agent.discovery.survey import process_start
from maldiwatch_agent.settings import AgentSettings
from maldiwatch_cli.installation import Settings
from maldiwatch_hub.hub import Hub
from maldiwatch_hub.monitoring.scrape import Scrape
from maldiwatch_trainer.service.trainer import Trainer
from maldiwatch_worker.catalogue import Catalogue
from maldiwatch_worker.worker import Worker

if TYPE_CHECKING:
    from maldiwatch_hub.web.server import WebServer

log = logging.getLogger(__name__)


class SingleProcess:
    """`show` is given each batch of results once the hub has committed it."""

    def __init__(
        self, engine: Engine, settings: Settings, show: Callable[[Sequence[Result]], None]
    ) -> None:
        self.hub = Hub(engine, settings.sites, settings.labels, settings.worker.conditions_for)
        self._engine, self._settings, self._show = engine, settings, show
        self._catalogue = Catalogue(engine)
        self._worker = Worker(self._catalogue, settings.worker)
        self._handlers: Iterable[tuple[Lane, Handler]] = (
            *self.hub.handlers.items(),
            (SCORE, self._score),
            (RECORD, self._recorded),
        )
        trainer = Trainer(engine, settings.trainer, settings.worker.conditions)
        self.loops: list[Loop] = [*self.hub.loops, trainer.run, self._catalogue.run]

    def watch(
        self,
        folder: Path,
        sender: Sender,
        state: Path,
        backfill: bool = False,
        resend: date | None = None,
    ) -> None:
        """Add an instrument's agent to the loops."""
        with self._engine.connect() as connection:
            recorded = live_written_times(connection, sender)
        settings = AgentSettings(
            folder=folder,
            state=state,
            backfill=backfill,
            resend=resend,
            recorded=recorded,
            in_process=True,
        )
        agent = Agent(settings, sender, self.publish, process_start())

        def run(stop: threading.Event) -> None:
            self._catalogue.fill(stop)
            agent.run(stop)

        self.loops.append(run)

    def serve_page(self, home: Path, port: int | None = None) -> "WebServer":
        """Add the page to the loops."""
        from maldiwatch_hub.web.server import WebServer  # FastAPI is slow to import.

        web = self._settings.web
        if port is not None:
            web = web.model_copy(update={"listen": web.listen._replace(port=port)})
        sites, faults = self._settings.sites, self.hub.faults.current
        page = WebServer(self._engine, web, sites, home, [Scrape(self._engine)], faults)
        self.loops.append(page.run)
        return page

    def publish(self, messages: Sequence[Message]) -> None:
        for lane, handle in self._handlers:
            if batch := [message for message in messages if message.kind in lane.kinds]:
                handle(batch)

    def _score(self, messages: Sequence[Message]) -> None:
        # The database is at hand, so a model that was added a moment ago answers too.
        self._catalogue.refresh()
        try:
            answers = self._worker.answer(messages)
        except Exception:
            # There is no queue of dead letters here. The agent narrows it down to one file.
            log.exception("a batch of %d failed", len(messages))
            raise Refusal("crash", "the program failed while it scored this file") from None
        self.publish(answers)

    def _recorded(self, messages: Sequence[Message]) -> None:
        self._show([result for message in messages for result in decode_results(message.body)])
