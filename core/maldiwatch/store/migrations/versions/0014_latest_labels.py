"""An index that gives a target's latest labels without a visit to each row."""

from alembic import op

revision, down_revision = "0014", "0013"


def upgrade() -> None:
    op.drop_index("labels_by_target_site_isolate_id", "labels")
    columns = ["target", "site", "isolate_id", "organism", "value"]
    op.create_index("labels_latest", "labels", columns)
