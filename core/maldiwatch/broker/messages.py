"""The seam between services: each takes batches of messages and publishes others.

A service cannot tell whether its `Publish` leads to RabbitMQ or straight to the next handler.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from maldiwatch.senders import Sender


class Kind(StrEnum):
    LIVE = "live"
    BACKFILL = "backfill"
    HEARTBEAT = "heartbeat"
    RESULTS = "results"
    BACKFILL_RESULTS = "backfill_results"
    RESCORE = "rescore"


@dataclass(frozen=True, slots=True)
class Message:
    """On arrival `sender` is the account that the broker verified, never the body's word."""

    kind: Kind
    sender: Sender
    body: bytes


Handler = Callable[[Sequence[Message]], None]
"""Returns once every message is safe: committed, or confirmed by the next hop. Else it raises."""

Publish = Handler
