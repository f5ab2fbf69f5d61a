"""The LIS's orders, which say whose specimen an accession is."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict, fields, replace
from datetime import datetime

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Index,
    Table,
    Text,
    delete,
    false,
    insert,
    select,
)

from maldiwatch.isolates.lifecycle import State
from maldiwatch.isolates.patients import Orders, Received, read_orders
from maldiwatch.labels import Order
from maldiwatch.store.columns import Serial, Timestamp, Words, now
from maldiwatch.store.database import metadata, serialise
from maldiwatch.store.spectra import collection
from maldiwatch.store.spectra.isolates import UNDECIDED, isolates, wake

orders = Table(
    "orders",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("site", Text, nullable=False),
    Column("accession", Words, nullable=False),
    Column("opens_at", Timestamp, nullable=False),  # It is for isolates first shot between these.
    Column("closes_at", Timestamp, nullable=False),
    Column("sample_id", Words, nullable=False),  # From here on, the fields of an `Order`.
    Column("placer", Words, nullable=False),
    Column("specimen_id", Words, nullable=False),
    Column("patient_id", Words, nullable=False),
    Column("pid", Words, nullable=False),
    Column("specimen_type", Words, nullable=False),
    Column("collected_at", Timestamp),
    Column("sent_at", Timestamp),
    Column("cancelled", Boolean, nullable=False),
    Column("placer_authority", Words, nullable=False, server_default=""),
    Column("provider", Words, nullable=False, server_default=""),
    Column("merged_from", Words, nullable=False, server_default=""),
    Column("amends", Boolean, nullable=False, server_default=false()),
    Column("received_at", Timestamp),  # Not of an `Order`.
    Column("test", Words, nullable=False, server_default=""),
    Index(None, "accession", "site"),
    Index(None, "patient_id", "site"),
    Index(None, "placer", "site"),
)

_ORDER = orders.c[tuple(field.name for field in fields(Order))]


def add_order(
    connection: Connection,
    site: str,
    accession: str,
    order: Order,
    window: tuple[datetime, datetime],
) -> None:
    serialise(connection)
    query = select(*_ORDER).where(orders.c.accession == accession, orders.c.site == site)
    if order.merged_from:
        query = query.where(orders.c.opens_at == window[0])
    last = connection.execute(query.order_by(orders.c.id.desc()).limit(1)).first()
    if last is None or Order(**last._mapping) != order:
        place = {
            "site": site,
            "accession": accession,
            "opens_at": window[0],
            "closes_at": window[1],
            "received_at": now(),
        }
        connection.execute(insert(orders), asdict(order) | place)
        # A retraction that has yet to go out must follow a merge too.
        affected = UNDECIDED | (isolates.c.state == State.RETRACTED)
        its = isolates.c.site == site, isolates.c.accession == accession
        wake(connection, *its, affected)
        collection.mark_stale(connection, *its)


def add_merge(connection: Connection, site: str, merge: Order) -> None:
    """Note a merge with each of the patient's specimens. Of other patients nothing is kept."""
    serialise(connection)
    dated = replace(merge, sent_at=merge.sent_at or now())
    query = select(*orders.c["accession", "opens_at", "closes_at"]).distinct()
    theirs = query.where(orders.c.patient_id == merge.merged_from, orders.c.site == site)
    for accession, opens_at, closes_at in connection.execute(theirs).all():
        add_order(connection, site, accession, dated, (opens_at, closes_at))


def add_change(
    connection: Connection,
    site: str,
    accession: str,
    change: Order,
    window: tuple[datetime, datetime],
) -> None:
    """A cancellation or amendment need not repeat its order's accession or collection time."""
    serialise(connection)
    places = {}
    query = select(orders).filter_by(placer=change.placer, site=site, cancelled=False)
    for row in connection.execute(query.order_by(orders.c.id)) if change.placer else ():
        same_patient = change.patient_id in ("", row.patient_id)
        if row.accession == accession:
            meant = change.cancelled and same_patient and change.collected_at is None
        else:
            bare = change.sample_id == change.placer and row.closes_at >= window[0]
            meant = bare and (same_patient if change.cancelled else not same_patient)
        if meant:
            places[row.accession] = row.opens_at, row.closes_at
    if change.amends or not places:
        places[accession] = window
    for its_accession, its_window in places.items():
        # A number alone is enough to put the patient in doubt, but not to report to another.
        amends = change.amends and its_accession == accession
        add_order(connection, site, its_accession, replace(change, amends=amends), its_window)


def orders_by_isolate(connection: Connection, isolate_ids: Collection[int]) -> dict[int, Orders]:
    query = select(isolates.c.id, orders.c.received_at, *_ORDER).where(
        isolates.c.id.in_(isolate_ids),
        orders.c.accession == isolates.c.accession,
        orders.c.site == isolates.c.site,
        isolates.c.first_at.between(orders.c.opens_at, orders.c.closes_at),
    )
    history = defaultdict(list)
    for isolate_id, at, *row in connection.execute(
        query.order_by(orders.c.sent_at.nulls_first(), orders.c.id)
    ):
        order = Order(**dict(zip(_ORDER.keys(), row, strict=True)))
        history[isolate_id].append(Received(order, at))
    return {key: read_orders(history[key]) for key in isolate_ids}


def forget(connection: Connection, before: datetime) -> None:
    """Delete the orders that no isolate shot since then can belong to."""
    connection.execute(delete(orders).where(orders.c.closes_at < before))
