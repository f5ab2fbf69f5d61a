"""When each plate was shot, the instrument of each serial number, and peaks that were absent."""

import sqlalchemy as sa
from alembic import op

from maldiwatch.store.columns import Json, Timestamp, Words

revision, down_revision = "0010", "0009"


def upgrade() -> None:
    for name, extreme in (("first_shot_at", "min"), ("last_shot_at", "max")):
        op.add_column("plates", sa.Column(name, Timestamp))
        shot = f"SELECT {extreme}(acquired_at) FROM results WHERE plate_id = plates.id"
        op.execute(f"UPDATE plates SET {name} = coalesce(({shot}), first_at)")
    for columns in (["site", "last_shot_at"], ["site", "instrument", "last_shot_at"]):
        op.create_index(f"plates_by_{'_'.join(columns)}", "plates", columns)
    op.create_table(
        "serials",
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("sender", sa.Text, nullable=False),
        sa.Column("serial", Words, nullable=False),
        sa.Column("instrument", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("site", "sender", "serial", name="serials_pk"),
    )
    op.add_column("predictions", sa.Column("absent", Json, nullable=False, server_default="[]"))
