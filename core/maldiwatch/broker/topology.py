"""The broker's exchanges, queues and accounts' rights.

Every exchange is a fanout. A routing key, or a CC or BCC header, can therefore never steer a
message, and the right to write to an exchange is the whole of what an account can do with it.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from maldiwatch.broker.messages import Kind

BACKFILL_BYTES = 1 << 30
GATE, ADMITTED = "backfill.gate", "backfill.admitted"
"""The one queue that takes or refuses an agent's backfill, and the exchange that it passes it to.

Were the agent's exchange to feed two queues, the one with room would keep each message that the
other refused, and again at every retry.
"""
ATTEMPTS_HEADER = "strikes"
"""Counts a held message's failed attempts. Messages already queued have it by this name."""


@dataclass(frozen=True)
class Lane:
    """The queues that feed one handler."""

    name: str
    kinds: tuple[Kind, ...]
    """Most urgent first."""
    gives_up: bool = False
    """Whether a message that keeps failing waits for a person, or is tried again for ever."""
    lossy: bool = False
    """Whether a message that fails is dropped, because a newer one will follow."""

    def queue(self, kind: Kind) -> str:
        return f"{self.name}.{kind}"

    @property
    def retry_queue(self) -> str:
        """Where a message waits to be tried alone."""
        return f"{self.name}.retry"

    @property
    def failed_queue(self) -> str:
        """Where a message goes when it keeps failing alone."""
        return f"{self.name}.dead" if self.gives_up else f"{self.name}.parked"

    @property
    def holding_queues(self) -> tuple[str, ...]:
        """Queues that only the lane's consumers fill, each through an exchange of its own name."""
        return () if self.lossy else (self.retry_queue, self.failed_queue)

    @property
    def queues(self) -> tuple[str, ...]:
        return (*map(self.queue, self.kinds), *self.holding_queues)


SCORE = Lane("score", (Kind.LIVE, Kind.BACKFILL), gives_up=True)
ARCHIVE = Lane("archive", (Kind.LIVE, Kind.BACKFILL))
RECORD = Lane("record", (Kind.RESULTS, Kind.BACKFILL_RESULTS))
HEALTH = Lane("health", (Kind.HEARTBEAT,), lossy=True)
LANES = (SCORE, ARCHIVE, RECORD, HEALTH)
QUEUES = tuple(queue for lane in LANES for queue in lane.queues)

FROM_AGENTS = (Kind.LIVE, Kind.BACKFILL, Kind.HEARTBEAT)
"""Each kind has an exchange of its own name. These are the ones that agents may write to."""


def bindings(lane: Lane) -> list[tuple[str, str]]:
    """Each of the lane's queues, after the exchange that feeds it."""
    incoming = [(ADMITTED if k is Kind.BACKFILL else k, lane.queue(k)) for k in lane.kinds]
    if lane is SCORE:
        # These originals come from the archive, and so do not go back to it.
        incoming.append((Kind.RESCORE, lane.queue(Kind.BACKFILL)))
    return [*incoming, *((queue, queue) for queue in lane.holding_queues)]


def queue_arguments(lane: Lane, queue: str) -> Mapping[str, object]:
    # RabbitMQ 4 drops a message after 20 deliveries, innocent batch-mates included, and 3.10 takes
    # "no limit" (-1) for zero. So its limit is put out of reach and the consumers do the counting.
    arguments: dict[str, object] = {"x-queue-type": "quorum", "x-delivery-limit": (1 << 31) - 1}
    if lane.lossy:
        # A heartbeat that waited out the hub's absence would make a dead agent look alive.
        arguments["x-message-ttl"] = 60_000
    if queue == lane.queue(Kind.BACKFILL):
        # An archive must not fill the broker's disk, whose alarm would stop every site. What is
        # turned away stays on its instrument, and the agent offers it again.
        arguments |= {"x-max-length-bytes": BACKFILL_BYTES, "x-overflow": "reject-publish"}
    return arguments


def gate_arguments() -> Mapping[str, object]:
    """A message expires at once, and stays until each queue behind the gate has confirmed it."""
    return {
        "x-queue-type": "quorum",
        "x-max-length-bytes": BACKFILL_BYTES // 8,
        "x-overflow": "reject-publish",
        "x-message-ttl": 0,
        "x-dead-letter-exchange": ADMITTED,
        "x-dead-letter-strategy": "at-least-once",
    }


def _rights(
    write: Iterable[str], read: Iterable[str], configure: Iterable[str] = ()
) -> Mapping[str, str]:
    def only(names: Iterable[str]) -> str:
        # RabbitMQ takes "^$" for no right at all.
        return "^({})$".format("|".join(map(re.escape, names))) if names else "^$"

    return {"configure": only(configure), "write": only(write), "read": only(read)}


AGENT_RIGHTS = _rights(FROM_AGENTS, ())


def service_rights(service: str, broker_version: str) -> Mapping[str, str]:
    if service == "worker":
        return _rights((*RECORD.kinds, *SCORE.holding_queues), SCORE.queues[:-1])
    # The hub counts every queue's messages by a passive declare. Since 4.2.6 that needs some right
    # to the queue, and in two releases the right to configure it (RabbitMQ's PRs 16085 and 16272).
    configure = QUEUES if broker_version.partition("+")[0] in ("4.2.6", "4.3.0") else ()
    write = Kind.RESCORE, *ARCHIVE.holding_queues, *RECORD.holding_queues
    return _rights(write, QUEUES, configure)
