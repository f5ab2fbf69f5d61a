"""Turns a result message into results that are safe to store, whatever its bytes."""

from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from typing import Any

from msgspec import structs

from maldiwatch.broker.messages import Kind, Message
from maldiwatch.files.acquisition import Acquisition
from maldiwatch.results import Prediction, Result
from maldiwatch.results.messages import decode_results
from maldiwatch.results.rescoring import Reply

MAX_NAME_LENGTH = 255
MAX_SCAN = 2**31 - 1
EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)


def results_in(message: Message) -> list[Result]:
    """A body that makes no sense gives one refusal. One in a newer format is left on its queue."""
    try:
        results = decode_results(message.body)
        if not all(0 <= result.scan <= MAX_SCAN for result in results):
            raise ValueError
    except (ValueError, RecursionError):
        stand_in = Acquisition("", message.body).id(message.sender)
        reason = "a worker's result message cannot be decoded"
        results = [
            Result(id=stand_in, path="", outcome="refuse", reason=reason, reason_code="message")
        ]
    return [_vouched(result, message) for result in results]


def reply_in(message: Message) -> Reply:
    """One that makes no sense raises, and so is parked: it must not become a result."""
    reply = Reply.decode(message.body)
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
    keys: dict[str, Any] = {name: text and text[:MAX_NAME_LENGTH] for name, text in names.items()}
    return replace(
        result,
        site=message.sender.site,
        instrument=message.sender.instrument,
        backfill=result.backfill or message.kind == Kind.BACKFILL_RESULTS,
        predictions=tuple(map(_with_short_hash, result.predictions)),
        **keys,
    )


def _with_short_hash(prediction: Prediction) -> Prediction:
    if len(prediction.model_hash) <= MAX_NAME_LENGTH:
        return prediction
    return structs.replace(prediction, model_hash=prediction.model_hash[:MAX_NAME_LENGTH])
