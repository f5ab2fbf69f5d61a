"""Publishing that returns only when the broker has confirmed every message."""

import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import pika

from maldiwatch.broker.link import BrokerSettings, connect, explain, outages
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.broker.topology import ATTEMPTS_HEADER
from maldiwatch.errors import Outage, Refusal

_SLOWEST_LINK = 20_000
"""Bytes a second."""


class QueueFull(Outage):
    """Some of the batch may have been taken."""


@dataclass(frozen=True, slots=True)
class OutgoingMessage:
    """A message on its way to one exchange."""

    exchange: str
    message: Message
    attempts: int = 0
    """How often it has been tried alone, and failed."""


class Publisher:
    """A `Publish` that leads to RabbitMQ. It connects when first used, and again after a fault.

    It raises `Outage` when the broker is away, and `Refusal` when a message is too large for it.
    It has a connection of its own, since a broker's alarm blocks any connection that publishes.
    """

    def __init__(self, settings: BrokerSettings) -> None:
        self._settings = settings
        self._turn = threading.Lock()
        self._session: _Session | None = None
        self._closed = False

    def __call__(self, messages: Sequence[Message]) -> None:
        self.send([OutgoingMessage(message.kind, message) for message in messages])

    def send(self, batch: Sequence[OutgoingMessage]) -> None:
        with self._turn:
            if not self._deliver(batch):
                raise QueueFull("the broker did not take a message: a queue is full or down")

    def _deliver(self, batch: Sequence[OutgoingMessage]) -> bool:
        if self._session is not None:
            # A firewall may have closed the idle link: a new one is worth one try.
            with suppress(Outage):
                return self._send(self._session, batch)
        if self._closed:
            raise Outage("the service is stopping")
        self._session = _Session(self._settings)
        return self._send(self._session, batch)

    def _send(self, session: "_Session", batch: Sequence[OutgoingMessage]) -> bool:
        try:
            return session.send(batch)
        except BaseException:
            self._session = None
            session.close()
            raise

    def close(self) -> None:
        """Safe from any thread; a publish that is waiting then raises."""
        self._closed = True
        if session := self._session:
            session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Session:
    """One connection, with confirms pipelined. It is thrown away at its first fault."""

    def __init__(self, settings: BrokerSettings) -> None:
        self._account = settings.account
        self._patience = 4.0 * settings.heartbeat_seconds
        self._news = threading.Condition()
        self._published = 0
        self._unconfirmed: set[int] = set()
        self._all_taken = True
        self._fault: Exception | None = None
        self._connection = connect(settings)
        try:
            with outages():
                self._channel = self._connection.channel()
                # pika's threaded channel has no public way to learn why the broker closed it.
                self._connection.add_callback_threadsafe(
                    lambda: self._channel._channel.add_on_close_callback(self._on_close)
                )
                self._channel.add_on_return_callback(self._on_return)
                self._channel.confirm_delivery(self._on_confirm)
        except Outage:
            self.close()
            raise

    def send(self, batch: Sequence[OutgoingMessage]) -> bool:
        """Whether the queues took every message."""
        size = sum(len(outgoing.message.body) for outgoing in batch)
        deadline = time.monotonic() + self._patience + size / _SLOWEST_LINK
        with self._news:
            self._unconfirmed.update(range(self._published + 1, self._published + len(batch) + 1))
            self._published += len(batch)
            self._all_taken = True
        with outages():
            for outgoing in batch:
                self._publish(outgoing)
        with self._news:
            confirmed = self._news.wait_for(
                lambda: self._fault or not self._unconfirmed, deadline - time.monotonic()
            )
        if self._fault:
            raise self._fault
        if not confirmed:
            raise Outage("the broker has not confirmed the messages in time")
        return self._all_taken

    def _publish(self, outgoing: OutgoingMessage) -> None:
        message = outgoing.message
        properties = pika.BasicProperties(
            # An older worker would take an administrator "ada.smith" for an instrument.
            user_id=None if outgoing.exchange == Kind.RESCORE else self._account,
            delivery_mode=pika.DeliveryMode.Persistent,
            headers={ATTEMPTS_HEADER: outgoing.attempts} if outgoing.attempts else None,
        )
        key = f"{message.kind}.{message.sender.account}"
        # Without `mandatory`, a message that no queue takes is confirmed and thrown away.
        self._channel.basic_publish(str(outgoing.exchange), key, message.body, properties, True)

    def _on_confirm(self, frame: Any) -> None:
        tag = frame.method.delivery_tag
        with self._news:
            self._all_taken &= isinstance(frame.method, pika.spec.Basic.Ack)
            if frame.method.multiple:
                self._unconfirmed = {other for other in self._unconfirmed if other > tag}
            self._unconfirmed.discard(tag)
            if not self._unconfirmed:
                self._news.notify()

    def _on_return(self, *_: object) -> None:
        self._fail(Outage("no queue takes the message: run `maldiwatch queues setup`"))

    def _on_close(self, _: object, reason: Exception) -> None:
        if limit := re.search(r"larger than (?:configured )?max size (\d+)", repr(reason)):
            advice = f"its max_message_size is {int(limit[1]) / (1 << 20):g} MiB"
            self._fail(Refusal("too_large", f"the file is too large for the broker: {advice}"))
        else:
            self._fail(Outage(explain(reason)))

    def _fail(self, fault: Exception) -> None:
        with self._news:
            self._fault = self._fault or fault
            self._news.notify()

    def close(self) -> None:
        self._fail(Outage("the link to the broker was closed"))
        self._connection.abort(timeout=1)
