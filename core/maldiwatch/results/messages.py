"""The message that carries the results of every scan of one acquisition."""

import json
import re
from collections.abc import Sequence
from typing import TypeVar

import msgspec

from maldiwatch.errors import Refusal
from maldiwatch.results import Result

FORMAT = 1

# The escapes of NUL and of a lone surrogate, after the two that could be mistaken for them.
_UNSTORABLE = re.compile(rb"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\u0000|\\ud[89a-f]..)")

T = TypeVar("T")


class _Body(msgspec.Struct):
    format: int
    results: msgspec.Raw = msgspec.Raw(b"null")


def encode_results(results: Sequence[Result]) -> bytes:
    return to_json({"format": FORMAT, "results": results})


def decode_results(body: bytes) -> list[Result]:
    """Raises `Refusal` for a newer format, and `ValueError` for a body that makes no sense."""
    opened = from_json(body, _Body)
    if opened.format > FORMAT:
        raise Refusal("newer_format", "a worker is newer than this hub: upgrade the hub")
    return msgspec.json.decode(opened.results, type=list[Result])


def to_json(value: object) -> bytes:
    try:
        return msgspec.json.encode(value, enc_hook=float)  # for numpy's numbers
    except UnicodeEncodeError:
        # UTF-8 cannot hold a lone surrogate, and a file's odd text must not cost it its result.
        return json.dumps(msgspec.to_builtins(value, enc_hook=float)).encode()


def from_json(body: bytes, kind: type[T]) -> T:
    """With a question mark for each character that no database takes."""
    if b"\\u" in body:
        body = _UNSTORABLE.sub(lambda found: b"?" if found[1] else found[0], body)
    return msgspec.json.decode(body, type=kind)
