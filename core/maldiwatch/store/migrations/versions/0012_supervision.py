"""Indexes for held plates and the audit trail's dates, and each model's whole history."""

import json

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0012", "0011"


def upgrade() -> None:
    held = sa.text("held_at IS NOT NULL")
    op.create_index("plates_held", "plates", ["id"], sqlite_where=held, postgresql_where=held)
    op.create_index("audit_by_site_at_id", "audit", ["site", "at", "id"])
    # The first release named the model that was replaced or restored only in the details.
    connection = op.get_bind()
    entries = "SELECT id, details FROM audit WHERE action IN ('promote', 'rollback')"
    link = "INSERT INTO audit_links VALUES (:subject, :id) ON CONFLICT DO NOTHING"
    for key, text in connection.execute(sa.text(entries)).all():
        details = json.loads(text)
        if other := details.get("replaces") or details.get("restores"):
            connection.execute(sa.text(link), {"subject": f"model {other}", "id": key})
