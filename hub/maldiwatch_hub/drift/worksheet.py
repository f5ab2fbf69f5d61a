"""What one page of results does to one instrument's charts, kept until it can be saved at once."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Self

from pydantic import TypeAdapter
from sqlalchemy import Connection

from maldiwatch.isolates.controls import Check
from maldiwatch.models.card import Card
from maldiwatch.results import Prediction
from maldiwatch.senders import Sender
from maldiwatch.store import audit
from maldiwatch.store.models.registry import identifiers
from maldiwatch.store.spectra import drift
from maldiwatch.store.spectra.drift import Key, Move, Point
from maldiwatch.store.spectra.records import Record, to_result
from maldiwatch_hub.drift.control import RULES, Level, point
from maldiwatch_hub.drift.tracker import Tracker

READINGS_PER_POINT = 10

_STATE = TypeAdapter(Tracker)

log = logging.getLogger(__name__)


class Worksheet:
    def __init__(self, sender: Sender, tracker: Tracker, *, afresh: bool) -> None:
        self.tracker, self._sender, self._afresh = tracker, sender, afresh
        self._signals = tracker.signals()
        self._latest: dict[Key, tuple[Level, datetime]] = {}
        self._kept: dict[Key, list[Point]] = defaultdict(list)

    @classmethod
    def load(cls, connection: Connection, sender: Sender) -> Self:
        state = drift.load_state(connection, sender)
        return cls(sender, _STATE.validate_python(state or {}), afresh=False)

    def add(self, record: Record, answers: Sequence[Prediction], cards: Mapping[str, Card]) -> None:
        self._keep(record, self.tracker.take(to_result(record, answers), cards, record.isolate_id))

    def add_control(self, record: Record) -> None:
        self._keep(record, self.tracker.take_control(to_result(record), Check(*record.control)))

    def _keep(self, record: Record, moved: Mapping[Key, Level]) -> None:
        for key, level in moved.items():
            self._latest[key] = level, record.received_at
            if turned := level.signal != (key in self._signals):
                self._signals ^= {key}
            if turned or level.readings % READINGS_PER_POINT == 0:
                self._kept[key].append(point(RULES[key[1]], level, record.received_at))

    def save(self, connection: Connection, cards: Mapping[str, Card]) -> None:
        if self._afresh:
            drift.clear_charts(connection, self._sender, list(RULES))
        for retired in self.tracker.models() - cards.keys():
            self.tracker.forget(retired)
            drift.clear_charts(connection, self._sender, list(RULES), retired)
        moves = {
            key: Move(self._kept[key], point(RULES[key[1]], level, at))
            for key, (level, at) in self._latest.items()
        }
        plot(connection, self._sender, moves)
        drift.save_state(connection, self._sender, _STATE.dump_python(self.tracker))


def plot(connection: Connection, sender: Sender, moves: Mapping[Key, Move]) -> None:
    """Extend charts, and put each start and end of a signal in the audit trail and the log."""
    for (model_hash, measure), turn in drift.extend_charts(connection, sender, moves):
        action = "drift signal" if turn.signal else "drift ended"
        details: dict[str, Any] = {"measure": measure, "value": round(turn.value, 3)}
        details |= {"model": model_hash} if model_hash else {}
        audit.note(connection, audit.SYSTEM, action, sender.account, site=sender.site, **details)
        say = log.warning if turn.signal else log.info
        model = identifiers(connection).get(model_hash, "")
        say("%s: %s: %s", sender.account, action, f"{measure} {model}".strip())
