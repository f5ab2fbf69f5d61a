"""Sends each site's outbox to its LIS. A retry sends the same bytes, under the same control id."""

import logging
import threading
import time
from contextlib import closing
from datetime import datetime, timedelta

from sqlalchemy import Connection, Engine

from maldiwatch.isolates.reports import Delivery, Reached
from maldiwatch.runtime.logs import describe
from maldiwatch.runtime.polling import poll
from maldiwatch.store import audit
from maldiwatch.store.columns import now
from maldiwatch.store.database import serialise
from maldiwatch.store.leases import leased
from maldiwatch.store.reporting import outbox
from maldiwatch.store.reporting.outbox import Outgoing
from maldiwatch_hub.lis.hl7.acks import ACCEPTED, WRITTEN, Ack, state_after
from maldiwatch_hub.lis.transports import Transport, Unanswered, transport_for
from maldiwatch_hub.monitoring import metrics
from maldiwatch_hub.settings import LisSettings, Sites

LINGER_SECONDS = 5.0
MAX_BACKOFF = 60

log = logging.getLogger(__name__)


class Dispatcher:
    """Starts a courier for each site that has something to send, so that no LIS delays another."""

    def __init__(self, engine: Engine, sites: Sites) -> None:
        self._engine = engine
        self._sites = sites
        self._lises = {name: site.lis for name, site in sites.items() if site.lis}
        self._couriers: dict[str, threading.Thread] = {}

    def run(self, stop: threading.Event) -> None:
        poll(lambda: self._dispatch(stop), stop, "delivery")
        for courier in self._couriers.values():
            courier.join()

    def _dispatch(self, stop: threading.Event) -> None:
        with self._engine.connect() as connection:
            waiting = [
                site
                for site in outbox.sites_with_pending(connection)
                if site in self._lises and not self._is_served(site)
                if outbox.next_to_send(connection, site)
            ]
        for site in waiting:
            arguments = (site, self._lises[site], stop)
            self._couriers[site] = threading.Thread(target=self._serve, args=arguments, daemon=True)
            self._couriers[site].start()

    def _is_served(self, site: str) -> bool:
        return site in self._couriers and self._couriers[site].is_alive()

    def _serve(self, site: str, lis: LisSettings, stop: threading.Event) -> None:
        try:
            with (
                self._engine.connect() as connection,
                leased(connection, f"outbox-{site}", lis.lease_seconds) as lease,
            ):
                if lease:
                    transport = transport_for(self._sites[site], lease, stop)
                    Courier(connection, site, lis, transport, stop).work()
        except Exception:
            log.exception("delivery to %s was interrupted, and will go on", site)
            stop.wait(lis.retry_seconds)


class Courier:
    """The only sender for one site, across all hubs, until its outbox has been empty a while."""

    def __init__(
        self,
        connection: Connection,
        site: str,
        lis: LisSettings,
        transport: Transport,
        stop: threading.Event,
    ) -> None:
        self._connection, self._site, self._lis, self._stop = connection, site, lis, stop
        self._transport = transport
        self._failing = False
        self._leave_at = time.monotonic() + LINGER_SECONDS

    def work(self) -> None:
        with closing(self._transport):
            while not self._stop.is_set():
                if message := outbox.next_to_send(self._connection, self._site):
                    self.send(message)
                    self._stay(LINGER_SECONDS)
                    continue
                self._connection.commit()
                if time.monotonic() >= self._leave_at:
                    return
                for ack in self._transport.listen():
                    self._answered(ack)

    def send(self, message: Outgoing) -> None:
        if message.content["test"] != self._lis.test:
            kind = "a test" if message.content["test"] else "the real"
            serialise(self._connection)
            self._settle(message, Delivery.PARKED, None, f"not sent: it was written for {kind} LIS")
            return
        try:
            self._transport.open()
            claimed = outbox.claim(self._connection, message)
            self._connection.commit()
            for ack in self._transport.send(message) if claimed else ():
                self._answered(ack)
        except OSError as error:
            self._failed(message, str(error) if isinstance(error, Unanswered) else describe(error))
        else:
            self._failing = False

    def _answered(self, ack: Ack) -> None:
        serialise(self._connection)
        message = outbox.find_message(self._connection, ack.control_id)
        state = message and message.site == self._site and self._state_after(message, ack)
        if not (message and state):
            self._connection.rollback()
            return
        self._settle(message, state, ack.code, ack.text or None)
        if ack.code == "CA":
            self._stay(self._lis.timeout_seconds)

    def _state_after(self, message: Outgoing, ack: Ack) -> Delivery | None:
        """None for an ACK that says nothing new."""
        accepted = ack.code in ACCEPTED
        if message.state == Delivery.PENDING:
            return state_after(ack.code, message.refusals, self._lis)
        if message.ack_code == "CA" and ack.code != "CA":
            # The receiver has stored it, so sending it again would not help.
            if accepted:
                return Delivery.DELIVERED
            replaced = outbox.later_than(self._connection, message)
            return Delivery.SUPERSEDED if replaced else Delivery.PARKED
        # It was on its way when it was superseded or given up.
        return Delivery.DELIVERED if accepted and message.state != Delivery.DELIVERED else None

    def _settle(
        self, message: Outgoing, state: Delivery, code: str | None, why: str | None
    ) -> None:
        connection, again = self._connection, state == Delivery.PENDING
        outbox.change(
            connection,
            message.id,
            state=state,
            ack_code=None if code == WRITTEN else code,
            reason=why,
            answered_at=now(),
            attempts=message.attempts + (message.state == Delivery.PENDING),
            refusals=message.refusals + (code not in ACCEPTED),
            retry_at=self._retry_at(message.refusals) if again else None,
            **_receipt(message, code, why),
        )
        if state == Delivery.PARKED:
            log.warning("message %s to %s is parked (%s)", message.control_id, self._site, code)
        outcome, subject = "rejected" if again else state, f"isolate {message.isolate_id}"
        details = {"control_id": message.control_id, "ack": code}
        audit.note_events(connection, [audit.Event(outcome, subject, self._site, details)])
        connection.commit()
        if state != message.state or again:
            _count(message, outcome)

    def _failed(self, message: Outgoing, problem: str) -> None:
        if self._stop.is_set():
            return
        if not self._failing:
            log.warning("the LIS of %s has not answered: %s", self._site, problem)
        self._failing = True
        again = {"attempts": message.attempts + 1, "retry_at": self._retry_at(message.attempts)}
        outbox.change(self._connection, message.id, **again, reason=problem)
        self._connection.commit()
        _count(message, "unanswered")
        # Only the message waits longer each time, since it may be the one that the LIS chokes on.
        self._stop.wait(self._lis.retry_seconds)

    def _retry_at(self, failures: int) -> datetime:
        factor = min(1 << min(failures, MAX_BACKOFF), MAX_BACKOFF)
        return now() + timedelta(seconds=self._lis.retry_seconds * factor)

    def _stay(self, seconds: float) -> None:
        self._leave_at = max(self._leave_at, time.monotonic() + seconds)


def _receipt(message: Outgoing, code: str | None, why: str | None) -> dict[str, str | None]:
    if code is None:
        return {}
    if code in ACCEPTED:
        return {"reached": Reached.YES}
    # A rejection undoes a commit ACK, but not the acceptance of an earlier copy.
    return {"rejection": why} | ({"reached": Reached.MAYBE} if message.ack_code == "CA" else {})


def _count(message: Outgoing, outcome: str) -> None:
    metrics.DELIVERIES.labels(message.site, outcome).inc()
    if outcome == Delivery.DELIVERED:
        waited = now() - message.created_at
        metrics.QUEUE_TO_ACK.labels(message.site).observe(waited.total_seconds())
        if message.kind == "report" and message.written_at:
            since_file = max(time.time() - message.written_at, 0)
            metrics.FILE_TO_ACK.labels(message.site).observe(since_file)
