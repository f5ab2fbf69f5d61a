"""Each model's prediction for each result.

A panel gives a hundred for one spectrum, most of them alike, so a result's are kept together and
compressed. A model that scores it later adds another row.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter
from types import GenericAlias
from typing import Any, get_type_hints

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    ForeignKey,
    LargeBinary,
    Select,
    Table,
    delete,
    exists,
    insert,
    select,
)

from maldiwatch.results import Prediction, Result
from maldiwatch.results.messages import from_json, to_json
from maldiwatch.store.columns import Words
from maldiwatch.store.database import metadata
from maldiwatch.store.models.lists import keep_lists, key_of, lists_with, load_list

WHOSE = "model_hash", "model", "target"
SAID = (
    *("status", "label", "rank", "members", "probabilities", "shift_ppm"),
    *("reason", "reason_code", "peaks", "absent"),
)
"""The fields of a `Prediction`, in their stored order. `SAID` has the order of the class."""

scorings = Table(
    "scorings",
    metadata,
    Column("result_id", BigInteger, ForeignKey("results.id"), primary_key=True),
    Column("model_list", BigInteger, primary_key=True),  # Each member has the fields in `WHOSE`.
    Column("software", Words, nullable=False),
    Column("said", LargeBinary, nullable=False),  # Deflated JSON: `SAID` for each of the models.
)

_whose, _said = attrgetter(*WHOSE), attrgetter(*SAID)
_SAID_TYPES = tuple(get_type_hints(Prediction)[name] for name in SAID)
_STORED: Any = GenericAlias(list, GenericAlias(tuple, _SAID_TYPES))


def add_predictions(
    connection: Connection, scored: Sequence[tuple[int, Result]], *, first: bool = False
) -> None:
    """Of two by one model for one result, the earlier stays. Call `serialise` first.

    `scored` has each result with its id. `first` says that none of them has a prediction yet.
    """
    stored = {} if first else predictions_of(connection, [result_id for result_id, _ in scored])
    answered = defaultdict(set, {key: {p.model_hash for p in made} for key, made in stored.items()})
    rows, lists = [], set()
    for result_id, result in scored:
        earlier, new = answered[result_id], dict[str, Prediction]()
        for prediction in result.predictions:
            if prediction.model_hash not in earlier:
                new.setdefault(prediction.model_hash, prediction)
        if new:
            earlier.update(new)
            lists.add(members := tuple(map(_whose, new.values())))
            said = zlib.compress(to_json(list(map(_said, new.values()))), 1)
            origin = {"result_id": result_id, "software": result.software}
            rows.append(origin | {"model_list": key_of(members), "said": said})
    if rows:
        keep_lists(connection, lists)
        connection.execute(insert(scorings), rows)


def predictions_of(
    connection: Connection, result_ids: Collection[int], models: Collection[str] | None = None
) -> Mapping[int, list[Prediction]]:
    """The predictions for each of these results, by model name. `models` are hashes."""
    found: dict[int, list[Prediction]] = defaultdict(list)
    query = select(*scorings.c["result_id", "model_list", "said"])
    rows = connection.execute(query.where(scorings.c.result_id.in_(result_ids))).all()
    for result_id, key, packed in rows:
        stored = from_json(zlib.decompress(packed), _STORED)
        members = zip(load_list(connection, key), stored, strict=True)
        found[result_id] += [
            Prediction(name, model_hash, target, *said)
            for (model_hash, name, target), said in members
            if models is None or model_hash in models
        ]
        found[result_id].sort(key=attrgetter("model"))
    return found


def count_rows(connection: Connection, result_ids: Collection[int]) -> Counter[int]:
    """By result. A prediction is never changed, so while this stays the same they all do."""
    key = scorings.c.result_id
    return Counter(connection.scalars(select(key).where(key.in_(result_ids))))


def models_that_scored(connection: Connection, result_ids: Select[Any]) -> Mapping[int, set[str]]:
    """Their hashes, by result."""
    found: dict[int, set[str]] = defaultdict(set)
    query = select(*scorings.c["result_id", "model_list"])
    for result_id, key in connection.execute(
        query.where(scorings.c.result_id.in_(result_ids))
    ).all():
        found[result_id].update(whose[0] for whose in load_list(connection, key))
    return found


def lacks_prediction(result_id: ColumnElement[int], model_hash: str) -> ColumnElement[bool]:
    by_it = scorings.c.model_list.in_(lists_with(model_hash))
    return ~exists().where(scorings.c.result_id == result_id, by_it)


def delete_predictions(connection: Connection, result_ids: Sequence[int] | Select[Any]) -> None:
    connection.execute(delete(scorings).where(scorings.c.result_id.in_(result_ids)))
