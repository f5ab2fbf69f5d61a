"""Has the workers score archived originals, and waits until the hub has recorded each."""

import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import takewhile

from sqlalchemy import Engine

from maldiwatch.broker.inbox import BATCH
from maldiwatch.broker.link import BrokerSettings
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.broker.publisher import Publisher, QueueFull
from maldiwatch.broker.queues import depths
from maldiwatch.broker.topology import RECORD, SCORE
from maldiwatch.errors import Outage, Refusal
from maldiwatch.results.rescoring import Reply
from maldiwatch.store.spectra import tickets
from maldiwatch_hub.reporting.rescoring import Job

AHEAD = 256
"""How many originals may be on their way for each worker."""
AHEAD_BYTES = 64 << 20
POLL_SECONDS, LOOK_SECONDS = 0.1, 3.0
ABSENT_SECONDS = 30.0
"""Long enough for a service or the broker to restart."""
SILENT_SECONDS = 120.0

_TO_WORKERS, _TO_HUB = SCORE.queue(Kind.BACKFILL), RECORD.queue(Kind.BACKFILL_RESULTS)
_QUEUES = [queue for lane in (SCORE, RECORD) for queue in lane.queues if queue != lane.failed_queue]


def score_by_workers(
    engine: Engine, broker: BrokerSettings, jobs: Iterator[Job], say: Callable[[str], None]
) -> Iterator[list[Reply]]:
    """Give the replies in the jobs' order, once stored. `say` is told why none is coming."""
    with Publisher(broker) as publisher:
        window = _Window(engine, publisher, jobs)
        try:
            watch = _Watch(broker, say)
            window.fill(watch.workers)
            window.send()
            yield from _replies(window, watch)
        except Outage as outage:
            raise Refusal("broker", str(outage)) from None
        finally:
            window.close()


def _replies(window: "_Window", watch: "_Watch") -> Iterator[list[Reply]]:
    lost = 0
    while window.sizes:
        if window.collect():
            watch.restart()
        elif watch.is_silent():
            # One that keeps killing workers must not stop the rest.
            lost += window.drop_unanswered()
            if not window.sizes:
                break
            watch.restart()
        else:
            time.sleep(POLL_SECONDS)
        if replies := window.take():
            yield replies
        window.fill(watch.workers)
        try:
            window.send()
        except Outage as outage:
            watch.note_trouble(str(outage))
            time.sleep(LOOK_SECONDS)
    if lost:
        raise Refusal(
            "unanswered",
            f"no answer came for {lost:,} of the originals that were sent. Check that the hub and "
            "every worker have this version, and see `maldiwatch queues dead`",
        )


class _Window:
    """The originals that are on their way, by ticket, oldest first."""

    def __init__(self, engine: Engine, publisher: Publisher, jobs: Iterator[Job]) -> None:
        self.sizes: dict[str, int] = {}
        self._engine, self._publisher, self._jobs = engine, publisher, jobs
        self._unsent: list[Message] = []
        self._replies: dict[str, bytes] = {}
        self._send_at = 0.0
        with engine.begin() as connection:
            tickets.forget_abandoned(connection)

    def fill(self, workers: int) -> None:
        new, room = [], AHEAD_BYTES - sum(self.sizes.values())
        while len(self.sizes) < AHEAD * workers and room > 0 and (job := next(self._jobs, None)):
            new.append(ticket := secrets.token_hex(16))
            body = replace(job.request, ticket=ticket).encode()
            self._unsent.append(Message(Kind.RESCORE, job.sender, body))
            self.sizes[ticket], room = len(body), room - len(body)
        if new:
            with self._engine.begin() as connection:
                tickets.open_tickets(connection, new)

    def send(self) -> None:
        """An instrument's own backfill may have filled the queue. A repeat does no harm."""
        while self._unsent and time.monotonic() >= self._send_at:
            try:
                self._publisher(self._unsent[:BATCH])
            except QueueFull:
                self._send_at = time.monotonic() + LOOK_SECONDS
            else:
                del self._unsent[:BATCH]

    def collect(self) -> bool:
        """Whether the hub has recorded any more."""
        with self._engine.begin() as connection:
            if new := tickets.replies_to(connection, self.sizes.keys() - self._replies.keys()):
                tickets.close_tickets(connection, list(new))
        self._replies |= new
        return bool(new)

    def take(self) -> list[Reply]:
        ready = list(takewhile(self._replies.__contains__, self.sizes))
        for ticket in ready:
            del self.sizes[ticket]
        return [Reply.decode(self._replies.pop(ticket)) for ticket in ready]

    def drop_unanswered(self) -> int:
        self.close()
        sent, self._unsent = len(self.sizes), []
        self.sizes = {key: size for key, size in self.sizes.items() if key in self._replies}
        return sent - len(self.sizes)

    def close(self) -> None:
        """What has been sent is still scored and recorded."""
        with self._engine.begin() as connection:
            tickets.close_tickets(connection, list(self.sizes))


class _Watch:
    """Tells a wait behind other spectra from one that will not end."""

    def __init__(self, broker: BrokerSettings, say: Callable[[str], None]) -> None:
        self._broker, self._say = broker, say
        self.workers = self._waiting = 0
        self._troubled_at: float | None = None
        self.restart()
        self._count()

    def restart(self) -> None:
        self._moved_at = self._looked_at = time.monotonic()
        self._troubled_at = None

    def note_trouble(self, trouble: str) -> None:
        self._moved_at = time.monotonic()
        if self._troubled_at is None:
            self._troubled_at = time.monotonic()
            self._say(f"Waiting: {trouble}.")
        elif time.monotonic() > self._troubled_at + ABSENT_SECONDS:
            raise Outage(trouble)

    def is_silent(self) -> bool:
        """Whether the workers and the hub are there, and yet nothing has moved for long."""
        if time.monotonic() < self._looked_at + LOOK_SECONDS:
            return False
        self._looked_at, before = time.monotonic(), self._waiting
        try:
            self._count()
        except Outage as outage:
            self.note_trouble(str(outage))
            return False
        if self._waiting != before:
            self._moved_at, self._troubled_at = time.monotonic(), None
            if self._waiting:
                self._say(f"Waiting: the queues hold {self._waiting:,} messages.")
        return time.monotonic() > self._moved_at + SILENT_SECONDS

    def _count(self) -> None:
        found = depths(self._broker, _QUEUES)
        for service, queue in (("worker", _TO_WORKERS), ("hub", _TO_HUB)):
            if not found[queue].consumers:
                raise Outage(f"no {service} is connected to the broker")
        self.workers = found[_TO_WORKERS].consumers
        self._waiting = sum(depth.waiting for depth in found.values())
