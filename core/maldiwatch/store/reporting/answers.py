"""Each model's answer for a whole isolate, in shadow or not. Whatever shows one reads it here."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    delete,
    insert,
    select,
)

from maldiwatch.isolates.answers import OTHER_SPECIES, for_other_species
from maldiwatch.isolates.combination import Answer
from maldiwatch.store.columns import Json, Words
from maldiwatch.store.database import metadata
from maldiwatch.store.labels.findings import labels
from maldiwatch.store.models.bands import mark_stale
from maldiwatch.store.models.lists import keep_lists, key_of, load_list
from maldiwatch.store.models.registry import load_card, models
from maldiwatch.store.spectra.isolates import Isolate, isolates

Answers = Mapping[str, Answer]
"""By model hash."""

answers = Table(
    "answers",
    metadata,
    Column("isolate_id", BigInteger, ForeignKey(isolates.c.id), primary_key=True),
    Column("model_hash", Words, ForeignKey(models.c.hash), primary_key=True),
    Column("site", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("label", Words),
    Column("reason", Words),
    Column("reason_code", Words),
    Column("probabilities", Json, nullable=False),
    Column("spots", Integer, nullable=False),
    Column("overruled", Words),
    Column("band", Integer),
    Column("rank", Text),
    Column("members", Json, nullable=False, server_default="[]"),
    Index(None, "model_hash", "site", "isolate_id"),
    sqlite_with_rowid=False,
)

# Most of a panel is for other organisms than an isolate's, and those models share one row.
ruled_out_answers = Table(
    "ruled_out_answers",
    metadata,
    Column(
        "isolate_id", BigInteger, ForeignKey(isolates.c.id), primary_key=True, autoincrement=False
    ),
    Column("model_list", BigInteger, nullable=False),  # Of their hashes.
)


def answers_of(connection: Connection, isolate_ids: Collection[int]) -> Mapping[int, Answers]:
    query = select(*answers.c["isolate_id", "model_hash", *Answer._fields])
    found: dict[int, dict[str, Answer]] = defaultdict(dict)
    for isolate_id, model_hash, *answer in connection.execute(
        query.where(answers.c.isolate_id.in_(isolate_ids))
    ):
        found[isolate_id][model_hash] = Answer(*answer)
    theirs = select(ruled_out_answers).where(ruled_out_answers.c.isolate_id.in_(isolate_ids))
    for isolate_id, models_key in connection.execute(theirs).all():
        for key in load_list(connection, models_key):
            found[isolate_id][key] = for_other_species(load_card(connection, key).purpose.organism)
    # By hash, so that an export is the same whichever table and database the rows came from.
    return defaultdict(dict, {key: dict(sorted(its.items())) for key, its in found.items()})


def replace_answers(connection: Connection, answered: Sequence[tuple[Isolate, Answers]]) -> None:
    ids = [isolate.id for isolate, _ in answered]
    own_rows, shared_rows, lists = [], [], set()
    for isolate, by_model in answered:
        others = tuple(key for key, a in by_model.items() if a.reason_code == OTHER_SPECIES)
        own_rows += [
            {"isolate_id": isolate.id, "site": isolate.site, "model_hash": key, **answer._asdict()}
            for key, answer in by_model.items()
            if answer.reason_code != OTHER_SPECIES
        ]
        if others:
            lists.add(others)
            shared_rows.append({"isolate_id": isolate.id, "model_list": key_of(others)})
    keep_lists(connection, lists)
    for table, rows in ((answers, own_rows), (ruled_out_answers, shared_rows)):
        connection.execute(delete(table).where(table.c.isolate_id.in_(ids)))
        if rows:
            connection.execute(insert(table), rows)
    labelled = select(*labels.c["site", "target", "organism"]).where(labels.c.isolate_id.in_(ids))
    mark_stale(connection, connection.execute(labelled.distinct()).all())
