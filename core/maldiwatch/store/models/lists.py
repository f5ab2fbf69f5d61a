"""Lists of models that many rows share. Each is stored once, under a key made from its content."""

import functools
import hashlib
import json
from collections.abc import Collection, Hashable
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, Select, Table, Text, select, type_coerce

from maldiwatch.store.columns import Json
from maldiwatch.store.database import insert_new, metadata

Members = tuple[Hashable, ...]

model_lists = Table(
    "model_lists",
    metadata,
    Column("key", BigInteger, primary_key=True, autoincrement=False),
    Column("members", Json, nullable=False),
)

_loaded: dict[int, list[Any]] = {}


@functools.lru_cache(1024)
def key_of(members: Members) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(members).encode()).digest()[:8], signed=True)


def keep_lists(connection: Connection, lists: Collection[Members]) -> None:
    """Call this before storing a row that holds one of their keys."""
    if by_key := {key_of(members): members for members in lists}:
        stored = connection.scalars(select(model_lists.c.key).where(model_lists.c.key.in_(by_key)))
        new = sorted(by_key.keys() - set(stored))
        insert_new(connection, model_lists, [{"key": k, "members": by_key[k]} for k in new])


def load_list(connection: Connection, key: int | None) -> list[Any]:
    if key is None:
        return []
    if key not in _loaded:
        query = select(model_lists.c.members).where(model_lists.c.key == key)
        _loaded[key] = connection.execute(query).scalar_one()
    return _loaded[key]


def lists_with(model_hash: str) -> Select[Any]:
    as_text = type_coerce(model_lists.c.members, Text)
    return select(model_lists.c.key).where(as_text.contains(f'"{model_hash}"', autoescape=True))
