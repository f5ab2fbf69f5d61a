"""A list of models is stored once, and a result's predictions are stored together."""

import hashlib
import json
import zlib
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

from maldiwatch.store.columns import Json, Words

revision, down_revision = "0011", "0010"

PAGE = 1000
WHOSE = "model_hash", "model", "target"
SAID = (
    *("status", "label", "rank", "members", "probabilities", "shift_ppm"),
    *("reason", "reason_code", "peaks", "absent"),
)
AS_JSON = "members", "probabilities", "peaks", "absent"


def upgrade() -> None:
    model_lists = op.create_table(
        "model_lists",
        sa.Column("key", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("members", Json, nullable=False),
        sa.PrimaryKeyConstraint("key", name="model_lists_pk"),
    )
    scorings = op.create_table(
        "scorings",
        sa.Column("result_id", sa.BigInteger, nullable=False),
        sa.Column("model_list", sa.BigInteger, nullable=False),
        sa.Column("software", Words, nullable=False),
        sa.Column("said", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["result_id"], ["results.id"], name="scorings_to_result_id"),
        sa.PrimaryKeyConstraint("result_id", "model_list", name="scorings_pk"),
    )
    op.create_table(
        "ruled_out_answers",
        sa.Column("isolate_id", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("model_list", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ["isolate_id"], ["isolates.id"], name="ruled_out_answers_to_isolate_id"
        ),
        sa.PrimaryKeyConstraint("isolate_id", name="ruled_out_answers_pk"),
    )
    op.add_column("isolates", sa.Column("model_list", sa.BigInteger))
    lists: dict[int, Any] = {}
    _move_serving_models(lists)
    _move_predictions(scorings, lists)
    op.bulk_insert(model_lists, [{"key": key, "members": lists[key]} for key in lists])
    op.drop_column("isolates", "models")
    op.drop_table("predictions")


def _keep(lists: dict[int, Any], members: Any) -> int:
    key = int.from_bytes(hashlib.sha256(json.dumps(members).encode()).digest()[:8], signed=True)
    lists[key] = members
    return key


def _move_serving_models(lists: dict[int, Any]) -> None:
    isolates = sa.table("isolates", sa.column("models"), sa.column("model_list", sa.BigInteger))
    connection = op.get_bind()
    for written in filter(None, connection.scalars(sa.select(isolates.c.models).distinct()).all()):
        theirs = isolates.update().where(isolates.c.models == written)
        connection.execute(theirs.values(model_list=_keep(lists, json.loads(written))))


def _move_predictions(scorings: sa.Table, lists: dict[int, Any]) -> None:
    names = "result_id", "software", *WHOSE, *SAID
    old = sa.table("predictions", *(sa.column(n, Json if n in AS_JSON else None) for n in names))
    connection = op.get_bind()
    first, last = connection.execute(
        sa.select(sa.func.min(old.c.result_id), sa.func.max(old.c.result_id))
    ).one()
    for start in range(first, last + 1, PAGE) if first is not None else ():
        page = sa.select(old).where(old.c.result_id.between(start, start + PAGE - 1))
        together = defaultdict(list)
        for result_id, software, *fields in connection.execute(page.order_by(old.c.model_hash)):
            together[result_id, software].append(fields)
        rows = []
        for (result_id, software), made in sorted(together.items()):
            key = _keep(lists, [fields[: len(WHOSE)] for fields in made])
            said = zlib.compress(json.dumps([fields[len(WHOSE) :] for fields in made]).encode())
            rows.append(
                {"result_id": result_id, "model_list": key, "software": software, "said": said}
            )
        op.bulk_insert(scorings, rows)
