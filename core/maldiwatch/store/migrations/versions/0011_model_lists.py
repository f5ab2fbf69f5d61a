"""A list of models is stored once, for the isolates and results that share it."""

import hashlib
import json

import sqlalchemy as sa
from alembic import op

from maldiwatch.store.columns import Json, Words

revision, down_revision = "0011", "0010"


def upgrade() -> None:
    lists = op.create_table(
        "model_lists",
        sa.Column("key", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("members", Json, nullable=False),
        sa.PrimaryKeyConstraint("key", name="model_lists_pk"),
    )
    op.create_table(
        "ruled_out",
        sa.Column("result_id", sa.BigInteger, nullable=False),
        sa.Column("models", sa.BigInteger, nullable=False),
        sa.Column("software", Words, nullable=False),
        sa.Column("shift_ppm", sa.Double),
        sa.Column("reason", Words),
        sa.Column("reason_code", Words),
        sa.ForeignKeyConstraint(["result_id"], ["results.id"], name="ruled_out_to_result_id"),
        sa.PrimaryKeyConstraint("result_id", "models", name="ruled_out_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ruled_out_answers",
        sa.Column("isolate_id", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("models", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ["isolate_id"], ["isolates.id"], name="ruled_out_answers_to_isolate_id"
        ),
        sa.PrimaryKeyConstraint("isolate_id", name="ruled_out_answers_pk"),
    )
    op.add_column("isolates", sa.Column("model_list", sa.BigInteger))
    isolates = sa.table("isolates", sa.column("models"), sa.column("model_list"))
    connection = op.get_bind()
    for written in filter(None, connection.scalars(sa.select(isolates.c.models).distinct()).all()):
        members = json.loads(written)
        key = int.from_bytes(hashlib.sha256(json.dumps(members).encode()).digest()[:8], signed=True)
        connection.execute(lists.insert(), {"key": key, "members": members})
        theirs = isolates.update().where(isolates.c.models == written)
        connection.execute(theirs.values(model_list=sa.literal(key, sa.BigInteger)))
    op.drop_column("isolates", "models")
