"""Each model's prediction for each result.

Most of a panel is for other organisms. Models that do not apply for one and the same reason
share a row of `ruled_out`, and only the others have a row each.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Double,
    ForeignKey,
    Select,
    Table,
    Text,
    delete,
    exists,
    func,
    insert,
    select,
)

from maldiwatch.broker.results import Prediction, Result
from maldiwatch.store.columns import Json, Words
from maldiwatch.store.database import metadata
from maldiwatch.store.models.lists import keep_lists, key_of, lists_with, load_list

FEWEST_TO_SHARE = 3

predictions = Table(
    "predictions",
    metadata,
    Column("result_id", BigInteger, ForeignKey("results.id"), primary_key=True),
    Column("model_hash", Words, primary_key=True),
    Column("software", Words, nullable=False),
    Column("model", Words, nullable=False),
    Column("target", Words, nullable=False),
    Column("status", Text, nullable=False),
    Column("label", Words),
    Column("probabilities", Json, nullable=False),
    Column("shift_ppm", Double),
    Column("reason", Words),
    Column("reason_code", Words),
    Column("peaks", Json, nullable=False),
    Column("rank", Text),
    Column("members", Json, nullable=False, server_default="[]"),
    Column("absent", Json, nullable=False, server_default="[]"),
    sqlite_with_rowid=False,
)

ruled_out = Table(
    "ruled_out",
    metadata,
    Column("result_id", BigInteger, ForeignKey("results.id"), primary_key=True),
    Column("models", BigInteger, primary_key=True),  # A list of each one's hash, name and target.
    Column("software", Words, nullable=False),
    Column("shift_ppm", Double),
    Column("reason", Words),
    Column("reason_code", Words),
    sqlite_with_rowid=False,
)

_NAMES = tuple(field.name for field in fields(Prediction))
_SHARED = "shift_ppm", "reason", "reason_code"
_shared_part, _own_part = attrgetter(*_SHARED), attrgetter("model_hash", "model", "target")


def add_predictions(
    connection: Connection, scored: Sequence[tuple[int, Result]], *, first: bool = False
) -> None:
    """Of two by one model for one result, the earlier stays. Call `serialise` first.

    `scored` has each result with its id. `first` says that none of them has a prediction yet.
    """
    stored = {} if first else predictions_of(connection, [result_id for result_id, _ in scored])
    answered = defaultdict(set, {key: {p.model_hash for p in made} for key, made in stored.items()})
    own_rows, shared_rows, lists = [], [], set()
    for result_id, result in scored:
        origin = {"result_id": result_id, "software": result.software}
        new = {
            p.model_hash: p for p in result.predictions if p.model_hash not in answered[result_id]
        }
        answered[result_id].update(new)
        for alike in _alike(new.values()):
            if len(alike) < FEWEST_TO_SHARE:
                own_rows += [vars(prediction) | origin for prediction in alike]
            else:
                lists.add(members := tuple(map(_own_part, alike)))
                said = dict(zip(_SHARED, _shared_part(alike[0]), strict=True))
                shared_rows.append(said | origin | {"models": key_of(members)})
    keep_lists(connection, lists)
    for table, rows in ((predictions, own_rows), (ruled_out, shared_rows)):
        if rows:
            connection.execute(insert(table), rows)


def _alike(made: Collection[Prediction]) -> Iterator[list[Prediction]]:
    groups = defaultdict(list)
    for prediction in made:
        if prediction.status == "not_applicable" and not prediction.probabilities:
            groups[_shared_part(prediction)].append(prediction)
        else:
            yield [prediction]
    yield from groups.values()


def predictions_of(
    connection: Connection, result_ids: Collection[int], models: Collection[str] | None = None
) -> Mapping[int, list[Prediction]]:
    """The predictions for each of these results, by model name. `models` are hashes."""
    found = defaultdict(list)
    own = select(*predictions.c["result_id", *_NAMES])
    if models is not None:
        own = own.where(predictions.c.model_hash.in_(models))
    for result_id, *values in connection.execute(
        own.where(predictions.c.result_id.in_(result_ids))
    ):
        found[result_id].append(Prediction(**dict(zip(_NAMES, values, strict=True))))
    shared = select(*ruled_out.c["result_id", "models", *_SHARED])
    for result_id, key, *said in connection.execute(
        shared.where(ruled_out.c.result_id.in_(result_ids))
    ).all():
        members = [m for m in load_list(connection, key) if models is None or m[0] in models]
        found[result_id] += _not_applicable(members, *said)
    for made in found.values():
        made.sort(key=attrgetter("model"))
    return found


def count_rows(connection: Connection, result_ids: Collection[int]) -> Counter[int]:
    """By result. A prediction is never changed, so while this stays the same they all do."""
    counts = Counter[int]()
    for key in (predictions.c.result_id, ruled_out.c.result_id):
        query = select(key, func.count()).where(key.in_(result_ids)).group_by(key)
        counts.update(dict(connection.execute(query).all()))
    return counts


def _not_applicable(
    members: Sequence[Sequence[str]], shift_ppm: float | None, reason: str, reason_code: str
) -> list[Prediction]:
    return [
        Prediction(
            model=model,
            model_hash=model_hash,
            target=target,
            status="not_applicable",
            shift_ppm=shift_ppm,
            reason=reason,
            reason_code=reason_code,
        )
        for model_hash, model, target in members
    ]


def lacks_prediction(result_id: ColumnElement[int], model_hash: str) -> ColumnElement[bool]:
    own = predictions.c.result_id == result_id, predictions.c.model_hash == model_hash
    shared = ruled_out.c.result_id == result_id, ruled_out.c.models.in_(lists_with(model_hash))
    return ~exists().where(*own) & ~exists().where(*shared)


def delete_predictions(connection: Connection, result_ids: Sequence[int] | Select[Any]) -> None:
    for table in (predictions, ruled_out):
        connection.execute(delete(table).where(table.c.result_id.in_(result_ids)))
