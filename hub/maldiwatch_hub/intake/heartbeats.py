"""Records the heartbeats that agents send."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import timedelta

from sqlalchemy import Connection, Engine

from maldiwatch.broker.heartbeat import Heartbeat
from maldiwatch.broker.messages import Message
from maldiwatch.errors import Refusal
from maldiwatch.senders import Sender
from maldiwatch.store import audit
from maldiwatch.store.spectra.instruments import (
    Instrument,
    list_instruments,
    note_heartbeats,
    unlist_instrument,
)
from maldiwatch.store.spectra.serials import instruments_of

REPLACED_AFTER = timedelta(days=7)
"""Without a spectrum, while another instrument of its folder is at work."""

log = logging.getLogger(__name__)


class Health:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._unreadable: set[Sender] = set()

    def record(self, messages: Sequence[Message]) -> None:
        """The handler of the health lane. One agent's nonsense does not silence the others."""
        latest = {}
        for message in messages:
            try:
                latest[message.sender] = Heartbeat.decode(message.body)
            except Refusal as refusal:
                if message.sender not in self._unreadable:
                    log.warning("%s: %s", message.sender.account, refusal)
                self._unreadable.add(message.sender)
        self._unreadable -= latest.keys()
        with self._engine.begin() as connection:
            served = _listed_instruments(connection, latest)
            beats: dict[Sender, Heartbeat] = {}
            for sender, beat in latest.items():
                _note_new_ledger(connection, sender, beat, served[sender].values())
                # An agent speaks for each instrument whose live files it sends.
                in_use = _drop_replaced(connection, served[sender]) or [sender]
                beats |= dict.fromkeys(in_use, beat)
            note_heartbeats(connection, beats)


def _listed_instruments(
    connection: Connection, senders: Collection[Sender]
) -> Mapping[Sender, Mapping[Sender, Instrument]]:
    """By the sender of their files."""
    sender_of = instruments_of(connection, senders)
    listed: dict[Sender, dict[Sender, Instrument]] = defaultdict(dict)
    for known in list_instruments(connection, {sender.site for sender in senders}):
        if (it := Sender(known.site, known.instrument)) in sender_of:
            listed[sender_of[it]][it] = known
    return listed


def _drop_replaced(connection: Connection, listed: Mapping[Sender, Instrument]) -> list[Sender]:
    """Of one agent's instruments, those that are left. A replaced one would alert for ever."""
    shot = {it: known.last_result_at for it, known in listed.items() if known.last_result_at}
    if not shot:
        return list(listed)
    in_use = [it for it, at in shot.items() if max(shot.values()) - at < REPLACED_AFTER]
    for replaced in listed.keys() - in_use:
        unlist_instrument(connection, replaced)
    return in_use


def _note_new_ledger(
    connection: Connection, sender: Sender, beat: Heartbeat, listed: Iterable[Instrument]
) -> None:
    """An agent cannot know that it has lost a ledger, and takes all that it finds for old."""
    before = {known.heartbeat.ledger for known in listed if known.heartbeat}
    if any(before) and beat.ledger not in before:
        advice = "start its agent with --resend, for what was shot or renamed meanwhile"
        log.warning("%s has a new ledger: %s", sender.account, advice)
        subject = f"instrument {sender.account}"
        audit.note(connection, audit.SYSTEM, "new_ledger", subject, site=sender.site, reason=advice)
