"""What the broker has delivered to one consumer, and who it says sent each message."""

import logging
import threading
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Any

from prometheus_client import Counter

from maldiwatch.broker.link import BrokerSettings, connect, outages
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.broker.topology import ATTEMPTS_HEADER, FROM_AGENTS, Lane
from maldiwatch.errors import Outage, UsageError
from maldiwatch.senders import Sender

log = logging.getLogger(__name__)

PREFETCH = 64
BATCH = 32
BATCH_BYTES = 4 << 20

UNVERIFIED = Counter(
    "maldiwatch_unverified_messages_total", "Messages dropped for having no verified sender."
)


@dataclass(frozen=True, slots=True)
class Delivery:
    message: Message
    redelivered: bool
    attempts: int
    channel: Any
    tag: int


def verified(kind: Kind | None, user_id: object, key: object) -> tuple[Kind, Sender] | None:
    """A message's kind and sender, from what its publisher cannot have made up.

    `kind` is the queue's, or None in a holding queue. The broker checks a `user_id`, but lets it be
    left out. An agent speaks for itself alone. Only services can write to the other exchanges, and
    they pass on, in the routing key, the sender that they verified.
    """
    if not (isinstance(user_id, str) and user_id):
        return None
    try:
        if kind is not None and kind in FROM_AGENTS:
            return kind, Sender.from_account(user_id)
        named, _, account = str(key).partition(".")
        return kind or Kind(named), Sender.from_account(account)
    except (ValueError, UsageError):
        return None


class Inbox:
    """One connection that only consumes. Every method raises `Outage` once it is lost."""

    def __init__(self, settings: BrokerSettings, lane: Lane) -> None:
        self._lane = lane
        self._arrived = threading.Condition()
        self._waiting: dict[Kind, deque[Delivery]] = {kind: deque() for kind in lane.kinds}
        self._cancelled = False
        self._connection = connect(settings)
        self._channels: list[Any] = []
        try:
            self._fetching = self._channel()
        except Outage:
            self.close()
            raise

    def _channel(self) -> Any:
        with outages():
            self._channels.append(self._connection.channel())
        return self._channels[-1]

    def subscribe(self) -> None:
        # A channel for each queue, so that one acknowledgement can cover a whole batch.
        for kind in self._lane.kinds:
            channel = self._channel()
            with outages():
                channel.add_on_cancel_callback(self._on_cancel)
                channel.basic_qos(prefetch_count=PREFETCH)
                channel.basic_consume(self._lane.queue(kind), partial(self._on_delivery, kind))

    def take(self, seconds: float) -> list[Delivery]:
        """What is waiting in the most urgent queue that has anything, without waiting for more."""
        self.check()
        with self._arrived:
            self._arrived.wait_for(lambda: any(self._waiting.values()), seconds)
            waiting = next(filter(None, self._waiting.values()), None)
            batch: list[Delivery] = []
            size = 0
            while waiting and len(batch) < BATCH and size < BATCH_BYTES:
                batch.append(waiting.popleft())
                size += len(batch[-1].message.body)
            return batch

    def fetch(self, queue: str) -> Delivery | None:
        """A holding queue's next message. Nothing is prefetched, so a crash blames it alone."""
        while True:
            with outages():
                method, properties, body = self._fetching.basic_get(queue)
            if method is None:
                return None
            if delivery := self._admit(None, self._fetching, method, properties, body):
                return delivery

    def ack(self, delivery: Delivery, *, and_earlier: bool = False) -> None:
        with outages():
            delivery.channel.basic_ack(delivery.tag, and_earlier)

    def check(self) -> None:
        if self._cancelled or not all(channel.is_open for channel in self._channels):
            raise Outage("the link to the broker was lost")

    def close(self) -> None:
        self._connection.abort(timeout=2)

    def _on_delivery(self, kind: Kind, *arrival: Any) -> None:
        if delivery := self._admit(kind, *arrival):
            with self._arrived:
                self._waiting[kind].append(delivery)
                self._arrived.notify()

    def _on_cancel(self, _: object) -> None:
        self._cancelled = True

    def _admit(
        self, kind: Kind | None, channel: Any, method: Any, properties: Any, body: bytes
    ) -> Delivery | None:
        # The broker names the exchange, and no agent or worker can write to this one.
        if method.exchange == Kind.RESCORE:
            origin = verified(Kind.RESCORE, method.exchange, method.routing_key)
        else:
            origin = verified(kind, properties.user_id, method.routing_key)
        if origin is None:
            UNVERIFIED.inc()
            log.warning("%s: dropped a message with no verified sender", self._lane.name)
            with outages():
                channel.basic_ack(method.delivery_tag)
            return None
        attempts = 0 if kind else (properties.headers or {}).get(ATTEMPTS_HEADER, 0)
        message = Message(*origin, body)
        return Delivery(message, method.redelivered, attempts, channel, method.delivery_tag)
