"""PostgreSQL does not try to compress originals, which the agent has compressed already."""

from alembic import op

revision, down_revision = "0017", "0016"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE originals ALTER COLUMN envelope SET STORAGE EXTERNAL")
