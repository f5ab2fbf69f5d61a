"""Clusters: the groups of isolates that the hub has noticed, and what people made of them."""

from enum import StrEnum
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    ForeignKey,
    Index,
    Integer,
    Row,
    Table,
    Text,
    delete,
    exists,
    select,
    update,
)

from maldiwatch.errors import UsageError
from maldiwatch.store.columns import Json, Serial, Timestamp, Words
from maldiwatch.store.database import metadata
from maldiwatch.store.spectra.isolates import isolates

Cluster = Row[Any]


class State(StrEnum):
    NEW = "new"
    """It waits for a person, and raises the alert."""
    ACKNOWLEDGED = "acknowledged"
    DISMISSED = "dismissed"
    DISSOLVED = "dissolved"
    """Corrections have left it too few patients."""


clusters = Table(
    "clusters",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("site", Text, nullable=False),
    Column("species", Words, nullable=False),  # The name of its population.
    Column("state", Text, nullable=False),
    Column("found_at", Timestamp, nullable=False),
    Column("earlier", Integer, nullable=False),  # The patients who had its pattern before it began,
    Column("among", Integer, nullable=False),  # and those who had its species.
    Column("patients", Integer, nullable=False, server_default="0"),
    Column("patients_seen", Integer),  # When a person last acknowledged or dismissed it.
    Column("first_at", Timestamp),
    Column("last_at", Timestamp),
    Column("portrait", Json),
    Index(None, "site", "id"),
    Index(None, "state", "site"),
    sqlite_autoincrement=True,
)

members = Table(
    "cluster_members",
    metadata,
    Column(
        "isolate_id",
        Serial,
        ForeignKey(isolates.c.id, ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    Column("cluster_id", BigInteger, ForeignKey(clusters.c.id), nullable=False, index=True),
    Column("checksum", BigInteger, nullable=False),  # Of the peaks of a spot that it joined with.
)

NEW = clusters.c.state == State.NEW
SUMMARY = tuple(column for column in clusters.c if column.name != "portrait")


def get_cluster(connection: Connection, cluster_id: int) -> Cluster:
    cluster = connection.execute(select(clusters).filter_by(id=cluster_id)).first()
    if cluster is None:
        raise UsageError(f"there is no cluster {cluster_id}")
    return cluster


def change(connection: Connection, cluster_id: int, **values: object) -> None:
    connection.execute(update(clusters).filter_by(id=cluster_id), values)


def forget(connection: Connection) -> None:
    """Delete those whose isolates have all been pruned."""
    connection.execute(
        delete(clusters).where(~exists().where(members.c.cluster_id == clusters.c.id))
    )
