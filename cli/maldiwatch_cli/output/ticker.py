"""Prints results as they come, from a thread of its own: a paused terminal must hold up nothing."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue

from sqlalchemy import Connection, Engine, select

from maldiwatch.isolates.controls import Check
from maldiwatch.models.calls import probability_in_words
from maldiwatch.models.card import Card
from maldiwatch.models.ranks import probability_of
from maldiwatch.results import Prediction, Result
from maldiwatch.store.columns import now
from maldiwatch.store.models.registry import load_cards
from maldiwatch.store.reporting.site_calls import as_called
from maldiwatch.store.spectra.plates import plates
from maldiwatch.store.spectra.records import results
from maldiwatch.times import zone_name
from maldiwatch_cli.output.printing import print_json, printable
from maldiwatch_hub.clocks import Clocks
from maldiwatch_hub.collection.first_look import compare_result
from maldiwatch_hub.collection.populations import Populations
from maldiwatch_hub.settings import Sites

MOST_BEHIND = 100
"""Lines. Beyond that, they are printed without the time that a comparison takes."""

log = logging.getLogger(__name__)


class Ticker:
    def __init__(self, engine: Engine, as_json: bool = False, sites: Sites | None = None) -> None:
        self._clocks = Clocks(sites or {})
        self._engine, self._as_json = engine, as_json
        self._waiting: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._populations = Populations()

    def show(self, recorded: Sequence[Result]) -> None:
        with self._engine.connect() as connection:
            called = as_called(connection, [(None, result) for result in recorded])
            cards, stored = load_cards(connection), _as_stored(connection, recorded)
        for result in called:
            unknown = result.instrument, None, False
            instrument, check, held = stored.get((result.id, result.scan), unknown)
            self._show(replace(result, instrument=instrument), cards, check, held=held)

    def _show(
        self, result: Result, cards: Mapping[str, Card], check: Check | None, *, held: bool
    ) -> None:
        if self._as_json:
            self._waiting.put(partial(print_json, result.to_dict()))
        else:
            local = self._clocks.local(now(), result.site)
            line = f"{local:%H:%M:%S} {zone_name(local)}  {_line(result, cards, check, held=held)}"
            if check or result.reason or not _only_markers(result.predictions, cards):
                self.write(printable(line))
            else:
                self._waiting.put(partial(self._print_compared, line, result))

    def write(self, text: str) -> None:
        self._waiting.put(partial(print, text, flush=True))

    def run(self, stop: threading.Event) -> None:
        while not (stop.is_set() and self._waiting.empty()):
            with suppress(Empty):
                self._waiting.get(timeout=0.25)()

    def _print_compared(self, line: str, result: Result) -> None:
        """With no trained model, there are still the site's other isolates to go by."""
        compared = None
        if not result.backfill and self._waiting.qsize() < MOST_BEHIND:
            try:
                with self._engine.connect() as connection:
                    compared = compare_result(connection, self._populations, result)
            except Exception:
                # The result is recorded, and a remark on it is no reason to stop the services.
                log.exception("a result could not be compared with the site's isolates")
        print(printable(f"{line}; {compared}" if compared else line), flush=True)


def _as_stored(
    connection: Connection, recorded: Sequence[Result]
) -> dict[tuple[str, int], tuple[str, Check | None, bool]]:
    """Each spot's instrument, its check if it is a control, and whether its plate is held."""
    query = select(*results.c["acquisition", "scan", "instrument", "control"], plates.c.held)
    theirs = results.c.acquisition.in_({result.id for result in recorded})
    rows = connection.execute(query.join_from(results, plates).where(theirs))
    return {
        (r.acquisition, r.scan): (r.instrument, Check(*r.control) if r.control else None, r.held)
        for r in rows
    }


def _line(result: Result, cards: Mapping[str, Card], check: Check | None, *, held: bool) -> str:
    if result.outcome == "refuse":
        answers = f"refused {result.path}: {result.reason}"
    elif check:
        answers = f"control {check.outcome}: {check.finding}"
    elif result.reason:
        answers = f"no call: {result.reason}"
    else:
        answers = " | ".join(_answers(result.predictions, cards))
        answers = answers or f"good spectrum, {result.quality.get('peak_count', 0):.0f} peaks"
    if held and not check:
        answers = f"held, as a control has failed: {answers}"
    spot, sample = result.spot or "-", result.sample_id or result.path.rpartition("/")[2]
    return f"{result.instrument}  {spot:<4} {sample:<12} {answers}"


def _only_markers(predictions: Sequence[Prediction], cards: Mapping[str, Card]) -> bool:
    return all(each.model_hash in cards and cards[each.model_hash].marker for each in predictions)


def _answers(predictions: Sequence[Prediction], cards: Mapping[str, Card]) -> Iterator[str]:
    # A laboratory has models for many organisms, and most have nothing to say of this one.
    applying = [each for each in predictions if each.status != "not_applicable"]
    for each in applying if applying or _only_markers(predictions, cards) else predictions:
        card = cards.get(each.model_hash)
        name = card.identifier(each.model_hash) if card else each.model
        if each.label is None:
            yield f"{name}: " + f"{each.status} ({each.reason_code})".replace("_", " ")
        elif card and card.marker:
            yield f"{name}: {each.label} (marker peak)"
        else:
            probability = probability_of(each.label, each.rank, each.probabilities)
            yield f"{name}: {each.label} {probability_in_words(probability)}"
