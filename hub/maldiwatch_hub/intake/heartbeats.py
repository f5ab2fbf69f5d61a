"""Records the heartbeats that agents send."""

import logging
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, Engine

from maldiwatch.broker.heartbeat import Heartbeat
from maldiwatch.broker.messages import Message
from maldiwatch.errors import Refusal
from maldiwatch.senders import Sender
from maldiwatch.store import audit
from maldiwatch.store.spectra.instruments import list_instruments, note_heartbeats
from maldiwatch.store.spectra.serials import instruments_of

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
            _note_new_ledgers(connection, latest)
            served = instruments_of(connection, latest)
            note_heartbeats(connection, {its: latest[sender] for its, sender in served.items()})


def _note_new_ledgers(connection: Connection, latest: Mapping[Sender, Heartbeat]) -> None:
    """An agent cannot know that it has lost a ledger, and takes all that it finds for old."""
    for known in list_instruments(connection, {sender.site for sender in latest}):
        sender = Sender(known.site, known.instrument)
        before = known.heartbeat and known.heartbeat.ledger
        if before and sender in latest and latest[sender].ledger != before:
            advice = "start its agent with --resend, for what was shot or renamed meanwhile"
            log.warning("%s has a new ledger: %s", sender.account, advice)
            subject = f"instrument {sender.account}"
            audit.note(
                connection, audit.SYSTEM, "new_ledger", subject, site=sender.site, reason=advice
            )
