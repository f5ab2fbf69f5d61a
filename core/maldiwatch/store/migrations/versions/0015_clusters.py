"""Clusters and their members."""

import sqlalchemy as sa
from alembic import op

from maldiwatch.store.columns import Json, Serial, Timestamp, Words

revision, down_revision = "0015", "0014"


def upgrade() -> None:
    op.create_table(
        "clusters",
        sa.Column("id", Serial, nullable=False),
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("species", Words, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("found_at", Timestamp, nullable=False),
        sa.Column("earlier", sa.Integer, nullable=False),
        sa.Column("among", sa.Integer, nullable=False),
        sa.Column("patients", sa.Integer, nullable=False, server_default="0"),
        sa.Column("patients_seen", sa.Integer),
        sa.Column("first_at", Timestamp),
        sa.Column("last_at", Timestamp),
        sa.Column("portrait", Json),
        sa.PrimaryKeyConstraint("id", name="clusters_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("clusters_by_site_id", "clusters", ["site", "id"])
    op.create_index("clusters_by_state_site", "clusters", ["state", "site"])
    op.create_table(
        "cluster_members",
        sa.Column("isolate_id", Serial, nullable=False, autoincrement=False),
        sa.Column("cluster_id", sa.BigInteger, nullable=False),
        sa.Column("checksum", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ["isolate_id"],
            ["isolates.id"],
            name="cluster_members_to_isolate_id",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["cluster_id"], ["clusters.id"], name="cluster_members_to_cluster_id"
        ),
        sa.PrimaryKeyConstraint("isolate_id", name="cluster_members_pk"),
    )
    op.create_index("cluster_members_by_cluster_id", "cluster_members", ["cluster_id"])
