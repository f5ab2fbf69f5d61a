"""Large populations, kept in the form that is searched. All of it can be worked out again.

A release that changes how `Metric` is stored or embeds a spot must empty `search_indexes` in its
revision, or old rows would be compared with new ones.
"""

from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    ForeignKey,
    Integer,
    LargeBinary,
    Row,
    Table,
    Text,
    UniqueConstraint,
    delete,
    select,
)

from maldiwatch.store.columns import Json, Serial, Timestamp, Words
from maldiwatch.store.database import metadata

indexes = Table(
    "search_indexes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("site", Text, nullable=False),
    Column("population", Words, nullable=False),
    Column("fitted_at", Timestamp, nullable=False),
    Column("size", Integer, nullable=False),  # Of the population, then.
    Column("metric", Json, nullable=False),
    UniqueConstraint("site", "population"),
    sqlite_autoincrement=True,
)

parts = Table(
    "search_parts",
    metadata,
    Column("id", Serial, primary_key=True),
    Column(
        "index_id",
        BigInteger,
        ForeignKey(indexes.c.id, ondelete="CASCADE"),
        nullable=False,
        index=True,
    ),
    Column("isolates", LargeBinary, nullable=False),  # The id and `change` of each.
    Column("body", LargeBinary, nullable=False),
)


def find_index(connection: Connection, site: str, population: str) -> Row[*tuple[Any, ...]] | None:
    """Without its metric."""
    query = select(*indexes.c["id", "fitted_at", "size"])
    return connection.execute(query.filter_by(site=site, population=population)).first()


def forget(connection: Connection, before: datetime) -> None:
    """Newer ones lose their pruned isolates when they are next built. No search finds those."""
    connection.execute(delete(indexes).where(indexes.c.fitted_at < before))
