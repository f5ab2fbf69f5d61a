"""Tickets for the originals that are with the workers to be scored again."""

import sqlalchemy as sa
from alembic import op

from maldiwatch.store.columns import Timestamp, Words

revision, down_revision = "0016", "0015"


def upgrade() -> None:
    op.create_table(
        "rescoring_tickets",
        sa.Column("ticket", Words, nullable=False),
        sa.Column("opened_at", Timestamp, nullable=False),
        sa.Column("reply", sa.LargeBinary),
        sa.PrimaryKeyConstraint("ticket", name="rescoring_tickets_pk"),
    )
