"""Turns a result message into results that are safe to store, whatever its bytes."""

import json
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from operator import attrgetter
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from maldiwatch.broker.messages import Kind, Message
from maldiwatch.broker.rescoring import Reply
from maldiwatch.broker.results import FORMAT, Prediction, Result
from maldiwatch.errors import Refusal
from maldiwatch.files.acquisition import Acquisition
from maldiwatch.store.columns import storable

MAX_NAME_LENGTH = 255
MAX_SCAN = 2**31 - 1
EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)

_RESULTS = TypeAdapter(list[Result], config=ConfigDict(allow_inf_nan=False))
_REPLY = TypeAdapter(Reply)
_TEXTS = "model_hash", "model", "target", "label", "reason", "reason_code"
_texts = attrgetter(*_TEXTS)


def results_in(message: Message) -> list[Result]:
    """A body that makes no sense gives one refusal. One in a newer format is left on its queue."""
    try:
        body = json.loads(message.body)
        if body["format"] > FORMAT:
            raise Refusal("newer_format", "a worker is newer than this hub: upgrade the hub")
        results = _RESULTS.validate_python(body["results"])
        if not all(0 <= result.scan <= MAX_SCAN for result in results):
            raise ValueError
    except (ValueError, TypeError, LookupError, RecursionError):
        stand_in = Acquisition("", message.body).id(message.sender)
        reason = "a worker's result message cannot be decoded"
        results = [
            Result(id=stand_in, path="", outcome="refuse", reason=reason, reason_code="message")
        ]
    return [_vouched(result, message) for result in results]


def reply_in(message: Message) -> Reply:
    """One that makes no sense raises, and so is parked: it must not become a result."""
    reply = _REPLY.validate_python(json.loads(message.body)["rescored"])
    return replace(reply, results=[_vouched(result, message) for result in reply.results])


def acquisition_time(result: Result, zone: tzinfo | None, received_at: datetime) -> datetime:
    """When the instrument says that it shot, else when the file was written, else now."""
    try:
        moment = datetime.fromisoformat(result.acquired_at or "")
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError, OSError):
        seconds = received_at.timestamp() if result.written_at is None else result.written_at
    return datetime.fromtimestamp(
        min(max(seconds, EARLIEST.timestamp()), received_at.timestamp()), UTC
    )


def _vouched(result: Result, message: Message) -> Result:
    """With the sender that the broker verified, and with keys that an index can hold."""
    names = {
        name: getattr(result, name) for name in ("id", "run", "sample_id", "serial", "fid_sha1")
    }
    keys: dict[str, Any] = {name: text and _key(text) for name, text in names.items()}
    return replace(
        result,
        site=message.sender.site,
        instrument=message.sender.instrument,
        backfill=result.backfill or message.kind == Kind.BACKFILL_RESULTS,
        predictions=list(map(_readable, result.predictions)),
        **keys,
    )


def _readable(prediction: Prediction) -> Prediction:
    """Predictions are stored packed, where no column's type mends their text."""
    texts = [*filter(None, _texts(prediction)), *prediction.members, *prediction.probabilities]
    if "".join(texts).isprintable() and len(prediction.model_hash) <= MAX_NAME_LENGTH:
        return prediction
    mended: dict[str, Any] = {
        **{name: (text := getattr(prediction, name)) and storable(text) for name in _TEXTS},
        "model_hash": _key(prediction.model_hash),
        "members": tuple(map(storable, prediction.members)),
        "probabilities": {storable(name): p for name, p in prediction.probabilities.items()},
    }
    return replace(prediction, **mended)


def _key(text: str) -> str:
    return storable(text[:MAX_NAME_LENGTH])
