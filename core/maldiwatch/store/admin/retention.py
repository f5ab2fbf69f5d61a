"""Deletes what a laboratory no longer keeps, in short transactions that intake can get between."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Engine, Select, delete, exists, func, select

from maldiwatch.isolates.reports import UNDELIVERED
from maldiwatch.labels import SPECIES
from maldiwatch.store.database import serialise
from maldiwatch.store.labels import findings
from maldiwatch.store.labels.training import USABLE, newest_isolates
from maldiwatch.store.reporting import orders
from maldiwatch.store.reporting.answers import answers, ruled_out_answers
from maldiwatch.store.reporting.outbox import outbox
from maldiwatch.store.spectra import clones, clusters, collection, search_indexes, tickets
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch.store.spectra.predictions import delete_predictions
from maldiwatch.store.spectra.records import delete_empty_plates, originals, results

BATCH = 500

Keys = Select[Any]


def prune_originals(
    engine: Engine, before: datetime, *, species_isolates: int = 0, dry_run: bool = False
) -> int:
    """Delete the files received before then, except those that training can use.

    Any antibiotic or clone may yet become a target. But a LIS names the species of nearly every
    isolate, so that keeps only the `species_isolates` that a species model is trained on.
    """
    label = findings.labels.c
    tested = exists().where(label.isolate_id == results.c.isolate_id, label.target != SPECIES)
    named = newest_isolates(SPECIES, "", species_isolates).subquery()
    files = originals.alias("files")
    trains = exists().where(
        results.c.acquisition == files.c.acquisition,
        USABLE,
        tested | results.c.isolate_id.in_(select(named.c.id)),
    )
    old = select(files.c.acquisition).where(files.c.received_at < before, ~trains)
    return _count(engine, old) if dry_run else _in_batches(engine, old, _delete_originals)


def prune_results(engine: Engine, before: datetime, *, dry_run: bool = False) -> int:
    """Delete the results received before then, with all that belongs to them.

    An isolate goes whole or not at all, and stays while a message about it is undelivered or
    it is a member of a watched clone.
    """
    later = results.alias("later")
    finished = select(isolates.c.id).where(
        isolates.c.first_at < before,
        isolates.c.due_at.is_(None),
        ~exists().where(later.c.isolate_id == isolates.c.id, later.c.received_at >= before),
        isolates.c.id.not_in(select(outbox.c.isolate_id).where(outbox.c.state.in_(UNDELIVERED))),
        isolates.c.id.not_in(clones.WATCHED_MEMBERS),
    )
    loose = select(results.c.id).where(
        results.c.received_at < before, results.c.isolate_id.is_(None)
    )
    theirs = select(results.c.id).where(results.c.isolate_id.in_(finished))
    count = _count(engine, theirs) + _count(engine, loose)
    if not dry_run:
        _in_batches(engine, finished, _delete_isolates)
        _in_batches(engine, loose, _delete_results)
        _delete_orphans(engine, before)
    return count


def _count(engine: Engine, keys: Keys) -> int:
    with engine.connect() as connection:
        return connection.scalar(select(func.count()).select_from(keys.subquery())) or 0


def _in_batches(
    engine: Engine, keys: Keys, remove: Callable[[Connection, Sequence[Any]], None]
) -> int:
    """Search without the write lock, then check each batch again under it."""
    (key,) = keys.selected_columns
    count, rest = 0, keys
    with engine.connect() as connection:
        while found := connection.scalars(rest.order_by(key).limit(BATCH)).all():
            started = time.monotonic()
            serialise(connection)
            batch = connection.scalars(keys.where(key.in_(found))).all()
            remove(connection, batch)
            connection.commit()
            count, rest = count + len(batch), keys.where(key > found[-1])
            time.sleep(min(time.monotonic() - started, 0.1))
    return count


def _delete_originals(connection: Connection, acquisitions: Sequence[str]) -> None:
    connection.execute(delete(originals).where(originals.c.acquisition.in_(acquisitions)))


def _delete_isolates(connection: Connection, ids: Sequence[int]) -> None:
    _delete_results(connection, select(results.c.id).where(results.c.isolate_id.in_(ids)))
    for table in (answers, ruled_out_answers, outbox):
        connection.execute(delete(table).where(table.c.isolate_id.in_(ids)))
    connection.execute(delete(isolates).where(isolates.c.id.in_(ids)))


def _delete_results(connection: Connection, ids: Sequence[int] | Keys) -> None:
    delete_predictions(connection, ids)
    connection.execute(delete(results).where(results.c.id.in_(ids)))


def _delete_orphans(engine: Engine, before: datetime) -> None:
    unused = select(originals.c.acquisition).where(
        originals.c.received_at < before,
        ~exists().where(results.c.acquisition == originals.c.acquisition),
    )
    _in_batches(engine, unused, _delete_originals)
    with engine.begin() as connection:
        serialise(connection)
        delete_empty_plates(connection)
        findings.forget(connection, before)
        orders.forget(connection, before)
        collection.forget(connection)
        clusters.forget(connection)
        search_indexes.forget(connection, before)
        clones.forget(connection, before)
        tickets.forget_abandoned(connection)
