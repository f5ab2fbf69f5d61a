"""The request to score an archived original again, and a worker's reply."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from maldiwatch.results import Result
from maldiwatch.results.messages import from_json, to_json

REPLY_START = b'{"format":2,"rescored":'
"""A reply shares a queue with results. By its format an older hub parks it, unrecorded."""


@dataclass(frozen=True, kw_only=True)
class Request:
    acquisition: str
    scans: Sequence[int]
    models: Sequence[str]
    """Their hashes."""
    reference: str | None
    conditions: Mapping[str, str] | None
    envelope: bytes
    ticket: str = ""
    """What the reply is filed under, for the command that waits for it."""

    def encode(self) -> bytes:
        header = {name: value for name, value in vars(self).items() if name != "envelope"}
        return json.dumps(header).encode() + b"\n" + self.envelope

    @classmethod
    def decode(cls, body: bytes) -> Self:
        header, _, envelope = body.partition(b"\n")
        return cls(**json.loads(header), envelope=envelope)


@dataclass(frozen=True, kw_only=True)
class Reply:
    ticket: str
    scans: Sequence[int]
    """Those that were asked for."""
    results: Sequence[Result] = ()
    """For each of them that the original holds."""
    failure: tuple[str, str] | None = None
    """The code and reason, if the worker lacks a model or the reference."""

    def encode(self) -> bytes:
        return REPLY_START + to_json(self) + b"}"

    @classmethod
    def decode(cls, body: bytes) -> Self:
        return from_json(body[len(REPLY_START) : -1], cls)
