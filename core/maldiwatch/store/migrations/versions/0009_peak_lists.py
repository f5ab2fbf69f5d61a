"""Each good spectrum's peaks, and the collection of isolates that are compared by them."""

import sqlalchemy as sa
from alembic import op

from maldiwatch.store.columns import Serial, Timestamp, Words

revision, down_revision = "0009", "0008"


def upgrade() -> None:
    op.create_table(
        "peak_lists",
        sa.Column("result_id", Serial, nullable=False, autoincrement=False),
        sa.Column("counts_for", sa.BigInteger),
        sa.Column("peaks", sa.LargeBinary),
        sa.ForeignKeyConstraint(
            ["result_id"], ["results.id"], name="peak_lists_to_result_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("result_id", name="peak_lists_pk"),
    )
    op.create_index("peak_lists_by_counts_for", "peak_lists", ["counts_for"])
    _index_where("peak_lists_unfilled", "peak_lists", "result_id", "peaks IS NULL")
    op.create_table(
        "exemplars",
        sa.Column("id", Serial, nullable=False),
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("group_id", sa.BigInteger, nullable=False),
        sa.Column("peaks", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="exemplars_pk"),
    )
    op.create_index("exemplars_by_site", "exemplars", ["site"])
    op.create_table(
        "collection",
        sa.Column("isolate_id", Serial, nullable=False, autoincrement=False),
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("stale", sa.Boolean, nullable=False),
        sa.Column("change", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("group_id", sa.BigInteger),
        sa.Column("species", Words),
        sa.Column("patient_id", Words),
        sa.Column("acquired_at", Timestamp),
        sa.Column("plate_id", sa.BigInteger),
        sa.Column("instrument", sa.Text),
        sa.Column("backfill", sa.Boolean),
        sa.ForeignKeyConstraint(
            ["isolate_id"], ["isolates.id"], name="collection_to_isolate_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("isolate_id", name="collection_pk"),
    )
    op.create_index("collection_by_site_change", "collection", ["site", "change"])
    census = ["site", "group_id", "species", "change", "isolate_id"]
    op.create_index("collection_census", "collection", census)
    _index_where("collection_stale", "collection", "isolate_id", "stale")
    # The hub picks their peaks from the originals, and then collects their isolates.
    op.execute(
        "INSERT INTO peak_lists (result_id) SELECT id FROM results "
        "WHERE outcome = 'read' AND reason_code IS NULL"
    )


def _index_where(name: str, table: str, column: str, condition: str) -> None:
    where = sa.text(condition)
    op.create_index(name, table, [column], sqlite_where=where, postgresql_where=where)
