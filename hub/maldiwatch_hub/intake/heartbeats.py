"""Records the heartbeats that agents send."""

import logging
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, Engine

from maldiwatch.broker.heartbeat import Heartbeat
from maldiwatch.broker.messages import Message
from maldiwatch.errors import Refusal
from maldiwatch.senders import Sender
from maldiwatch.store import audit
from maldiwatch.store.spectra.instruments import Instrument, list_instruments, note_heartbeats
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
            known = list_instruments(connection, {sender.site for sender in latest})
            _note_new_ledgers(connection, known, latest)
            # An agent also speaks for the other instruments whose live files it has sent.
            live = {*latest, *(Sender(each.site, each.instrument) for each in known)}
            served = instruments_of(connection, latest).items()
            note_heartbeats(connection, {it: latest[sender] for it, sender in served if it in live})


def _note_new_ledgers(
    connection: Connection, listed: Sequence[Instrument], latest: Mapping[Sender, Heartbeat]
) -> None:
    """An agent cannot know that it has lost a ledger, and takes all that it finds for old."""
    for known in listed:
        sender = Sender(known.site, known.instrument)
        before = known.heartbeat and known.heartbeat.ledger
        if before and sender in latest and latest[sender].ledger != before:
            advice = "start its agent with --resend, for what was shot or renamed meanwhile"
            log.warning("%s has a new ledger: %s", sender.account, advice)
            subject = f"instrument {sender.account}"
            audit.note(
                connection, audit.SYSTEM, "new_ledger", subject, site=sender.site, reason=advice
            )
