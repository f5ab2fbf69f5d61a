"""Watched clones, and the stored form of large populations."""

import sqlalchemy as sa
from alembic import op

from maldiwatch.store.columns import Json, Serial, Timestamp, Words

revision, down_revision = "0013", "0012"


def upgrade() -> None:
    op.create_table(
        "search_indexes",
        sa.Column("id", Serial, nullable=False),
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("population", Words, nullable=False),
        sa.Column("fitted_at", Timestamp, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("metric", Json, nullable=False),
        sa.PrimaryKeyConstraint("id", name="search_indexes_pk"),
        sa.UniqueConstraint("site", "population", name="search_indexes_one_site_population"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "search_parts",
        sa.Column("id", Serial, nullable=False),
        sa.Column("index_id", sa.BigInteger, nullable=False),
        sa.Column("isolates", sa.LargeBinary, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        _belongs_to("search_parts", "index_id", "search_indexes"),
        sa.PrimaryKeyConstraint("id", name="search_parts_pk"),
    )
    op.create_index("search_parts_by_index_id", "search_parts", ["index_id"])
    op.create_table(
        "clones",
        sa.Column("id", Serial, nullable=False),
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("name", Words, nullable=False),
        sa.Column("species", Words),
        sa.Column("started_at", Timestamp, nullable=False),
        sa.Column("newest_isolate", sa.BigInteger, nullable=False),
        sa.Column("ended_at", Timestamp),
        sa.Column("changes", sa.Integer, nullable=False),
        sa.Column("checked", sa.BigInteger, nullable=False),
        sa.Column("problem", sa.Text),
        sa.PrimaryKeyConstraint("id", name="clones_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("clones_by_site", "clones", ["site"])
    watched = sa.text("ended_at IS NULL")
    op.create_index(
        "clones_watched", "clones", ["id"], sqlite_where=watched, postgresql_where=watched
    )
    op.create_table(
        "clone_cases",
        sa.Column("clone_id", sa.BigInteger, nullable=False),
        sa.Column("isolate_id", sa.BigInteger, nullable=False),
        sa.Column("standing", sa.Text, nullable=False),
        sa.Column("decided_at", Timestamp),
        sa.Column("later", sa.Boolean, nullable=False),
        sa.Column("member_id", sa.BigInteger),
        sa.Column("similarity", sa.Double),
        sa.Column("basis", sa.Text),
        _belongs_to("clone_cases", "clone_id", "clones"),
        _belongs_to("clone_cases", "isolate_id", "isolates"),
        sa.PrimaryKeyConstraint("clone_id", "isolate_id", name="clone_cases_pk"),
    )
    op.create_index("clone_cases_by_isolate_id", "clone_cases", ["isolate_id"])


def _belongs_to(table: str, column: str, owner: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [column], [f"{owner}.id"], name=f"{table}_to_{column}", ondelete="CASCADE"
    )
