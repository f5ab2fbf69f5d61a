"""Makes a validation packet or a monthly summary as one HTML file, and audits that."""

import gc
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Engine

from maldiwatch.store import audit
from maldiwatch.store.columns import now
from maldiwatch.store.database import is_sqlite
from maldiwatch.store.labels.corrections import corrected_counts
from maldiwatch.store.models.bands import current_bands
from maldiwatch.store.models.registry import list_models, serving
from maldiwatch_hub.validation import history
from maldiwatch_hub.validation.case_reader import CaseReader
from maldiwatch_hub.validation.lead_times import LeadTimes
from maldiwatch_hub.validation.rendering import render
from maldiwatch_hub.validation.replay import Replay
from maldiwatch_hub.validation.reproducibility import Reproducibility
from maldiwatch_hub.validation.scope import Scope
from maldiwatch_hub.validation.tally import Panel, Tally
from maldiwatch_hub.validation.workload import Workload


@dataclass(frozen=True)
class Document:
    kind: str
    """Its title, and the action in the audit trail."""
    scope: Scope
    html: str
    figures: list[dict[str, Any]]
    """For each model."""

    @property
    def file_name(self) -> str:
        """It has the model's hash, or one model's packet would replace another's."""
        scope = self.scope
        model = f"{self.figures[0]['model_hash'][:8]}-" if scope.model else ""
        kind = self.kind.replace(" ", "-")
        return f"{kind}-{scope.site}-{model}{scope.first}-to-{scope.last}.html"

    def note(self, connection: Connection, actor: str) -> None:
        """The digest lets anyone show later that a file is the one that was made."""
        scope = self.scope
        audit.note(
            connection,
            actor,
            self.kind,
            f"model {self.figures[0]['model_hash']}" if scope.model else "the panel",
            site=scope.site,
            reason=f"{scope.first} to {scope.last}",
            sha256=hashlib.sha256(self.html.encode()).hexdigest(),
        )


Maker = Callable[[Engine, str], Document]
"""It is given who asks."""


def make_packet(scope: Scope, engine: Engine, actor: str, breakpoints: str = "") -> Document:
    with _without_collecting(), _snapshot(engine) as connection:
        cards = scope.load_cards(connection)
        reader, panel = CaseReader(connection, scope, cards), Panel(cards)
        repeats = Reproducibility(scope, panel.tallies)
        for cases in reader.batches():
            panel.add(cases.values())
            repeats.add(connection, cases)
        replayed, replayed_repeats = _replay(connection, scope, panel)
        context: dict[str, Any] = _surroundings(connection, scope, panel, actor) | {
            "decisions": history.load_decisions(connection, scope.site),
            "changed_training": corrected_counts(connection),
            "bands": reader.bands,
            "repeats": repeats,
            "replayed": replayed,
            "replayed_repeats": replayed_repeats,
            "breakpoints": breakpoints,
        }
    figures = [
        _describe(tally)
        | {
            "reproducibility": {
                across: {name: rate.to_dict() for name, rate in found._asdict().items()}
                for across, found in repeats.of(key).items()
            },
            "replayed": replayed[key].answered.to_dict() if key in replayed else None,
        }
        for key, tally in panel.tallies.items()
    ]
    return Document("validation packet", scope, render("packet", **context), figures)


def _replay(
    connection: Connection, scope: Scope, given: Panel
) -> tuple[dict[str, Tally], Reproducibility]:
    """Of the models that need a replay, those for which it calls more than was called."""
    cards = {key: tally.card for key, tally in given.tallies.items() if tally.needs_replay}
    panel = Panel(cards)
    replay, repeats = Replay(scope, panel.tallies), Reproducibility(scope, panel.tallies)
    for cases in CaseReader(connection, scope, cards).batches() if cards else ():
        again = replay.answer(connection, cases)
        panel.add(again.values())
        repeats.add(connection, again)
    return {
        key: tally
        for key, tally in panel.tallies.items()
        if tally.answered.rates.wrong.total > given.tallies[key].answered.rates.wrong.total
    }, repeats


def make_summary(scope: Scope, engine: Engine, actor: str) -> Document:
    with _without_collecting(), _snapshot(engine) as connection:
        cards = scope.load_cards(connection)
        panel = Panel(cards)
        leads = LeadTimes(scope, panel.tallies)
        for cases in CaseReader(connection, scope, cards).batches(timed=True):
            panel.add(cases.values())
            leads.add(connection, cases)
        context = _surroundings(connection, scope, panel, actor)
    figures = [
        _describe(tally) | {"hours_ahead": leads.by_model[key].to_dict()}
        for key, tally in panel.tallies.items()
    ]
    return Document("monthly summary", scope, render("summary", leads=leads, **context), figures)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Searching a year's rows for cycles, of which they have none, took a third of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def _snapshot(engine: Engine) -> Iterator[Connection]:
    """All its figures are of one moment, though the hub goes on writing."""
    with engine.connect() as connection:
        if is_sqlite(connection):
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection


def _surroundings(connection: Connection, scope: Scope, panel: Panel, actor: str) -> dict[str, Any]:
    cards = {key: tally.card for key, tally in panel.tallies.items()}
    bands = current_bands(connection, scope.site, cards)
    return {
        "scope": scope,
        "actor": actor,
        "made_at": now(),
        "panel": panel,
        "workload": Workload(connection, scope),
        "messages": history.count_messages(connection, scope),
        "service": history.load_service(connection, scope),
        "serving": {promotion.model_hash for promotion in serving(connection, scope.site)},
        "failing": {key: band for key, band in bands.items() if band.fails},
        "retired": {model.hash for model in list_models(connection) if model.retired_at},
        "pruned_until": history.pruned_until(connection, scope),
    }


def _describe(tally: Tally) -> dict[str, Any]:
    return {
        "model": tally.card.identifier(tally.hash),
        "model_hash": tally.hash,
        "told": tally.told.to_dict(),
        "answered": tally.answered.to_dict(),
        "unanswered": tally.unanswered,
        "discrepancies": [
            {name: getattr(each, name) for name in ("kind", "sample_id", "call", "result", "fate")}
            | {"control_id": each.sent and each.sent.control_id}
            for each in tally.discrepancies
        ],
    }
