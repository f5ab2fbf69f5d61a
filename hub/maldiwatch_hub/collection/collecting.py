"""Brings the stale isolates of the collection up to date: their spots, species and patient.

The signal code is imported once there is work for it, so that a hub starts quickly.
"""

import functools
import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Engine, Row, func, select

from maldiwatch.isolates.lifecycle import State
from maldiwatch.runtime.polling import poll
from maldiwatch.store.database import serialise, upsert
from maldiwatch.store.spectra.collection import collection, next_change, stale_isolate_ids
from maldiwatch.store.spectra.isolates import Isolate, isolates
from maldiwatch.store.spectra.peak_lists import UNFILLED, count_for, peak_lists
from maldiwatch.store.spectra.records import results
from maldiwatch.store.spectra.references import SOUND
from maldiwatch_hub.collection.facts import identify_all, patient_ids, species_of

BATCH = 100
IDLE_SECONDS = 1.0
OF_FIRST_SPOT = ("plate_id", "instrument", "backfill")
FACTS = ("group_id", "species", "patient_id", "acquired_at", *OF_FIRST_SPOT)

Spots = Mapping[int, Sequence[Row[*tuple[Any, ...]]]]
"""By isolate, in the order in which they were shot."""


class Collecting:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def run(self, stop: threading.Event) -> None:
        poll(lambda: self.collect_batch() == BATCH, stop, "collecting", idle=IDLE_SECONDS)

    def collect_batch(self) -> int:
        """Deal with one batch of the stale isolates, and return their number."""
        with self._engine.connect() as connection:
            if ids := stale_isolate_ids(connection, BATCH):
                from maldiwatch_hub.collection.grouping import warm_up

                warm_up()
                _collect(connection, ids)
                connection.commit()
            return len(ids)


def _collect(connection: Connection, ids: Sequence[int]) -> None:
    serialise(connection)
    ids = _with_former_owners(connection, ids)
    stale = connection.execute(select(isolates).where(isolates.c.id.in_(ids))).all()
    identified = identify_all(connection, stale)
    pure = [i.id for i in stale if i.state != State.RETRACTED and not identified[i.id].mixed]
    spots, patients = _spots_that_count(connection, pure), patient_ids(connection, pure)
    first_shot = _first_shot(connection, pure)
    query = select(collection).where(collection.c.isolate_id.in_(ids))
    before = {row.isolate_id: row._asdict() for row in connection.execute(query)}
    reshot = _with_other_spots(connection, ids, spots)
    groups = {key: row["group_id"] for key, row in before.items() if key not in reshot}
    groups |= _place(connection, [i for i in stale if spots[i.id] and not groups.get(i.id)], spots)
    changes = {site: next_change(connection, site) for site in {i.site for i in stale}}
    rows = []
    for isolate in stale:
        key, facts = isolate.id, dict.fromkeys(FACTS)
        if spots[key]:
            facts |= {name: getattr(spots[key][0], name) for name in OF_FIRST_SPOT}
            facts |= {"group_id": groups[key], "patient_id": patients.get(key)}
            facts |= {"species": species_of(identified[key]), "acquired_at": first_shot[key]}
        if key in reshot or not facts.items() <= before[key].items():
            facts["change"] = changes[isolate.site]
        rows.append(before[key] | facts | {"stale": False})
    upsert(connection, collection, rows)
    count_for(connection, reshot, {spot.id: key for key in reshot for spot in spots[key]})


def _with_former_owners(connection: Connection, ids: Sequence[int]) -> list[int]:
    """A spot that was given another sample id leaves one isolate as it joins the next."""
    query = select(peak_lists.c.counts_for).join_from(results, peak_lists)
    return sorted({*ids, *connection.scalars(query.where(results.c.isolate_id.in_(ids)))} - {None})


def _spots_that_count(connection: Connection, isolate_ids: Collection[int]) -> Spots:
    from maldiwatch_hub.collection.grouping import is_comparable

    query = select(*results.c["id", "isolate_id", *OF_FIRST_SPOT], peak_lists.c.peaks)
    query = query.join_from(results, peak_lists).where(
        results.c.isolate_id.in_(isolate_ids),
        results.c.set_aside.is_(None),
        results.c.retracted_at.is_(None),
        SOUND,
        ~UNFILLED,
    )
    spots = defaultdict(list)
    for spot in connection.execute(query.order_by(results.c.acquired_at, results.c.id)):
        if is_comparable(spot.peaks):
            spots[spot.isolate_id].append(spot)
    return spots


def _first_shot(connection: Connection, isolate_ids: Collection[int]) -> dict[int, datetime]:
    """Also by spots that no longer count: a culture that is shot again is no newer a case."""
    query = select(results.c.isolate_id, func.min(results.c.acquired_at)).where(
        results.c.isolate_id.in_(isolate_ids), results.c.retracted_at.is_(None)
    )
    return dict(connection.execute(query.group_by(results.c.isolate_id)).all())


def _with_other_spots(connection: Connection, ids: Collection[int], spots: Spots) -> set[int]:
    """The isolates that have gained or lost a spot since they were last collected."""
    query = select(*peak_lists.c["counts_for", "result_id"]).where(peak_lists.c.counts_for.in_(ids))
    before = set(connection.execute(query))
    return {key for key, _ in before ^ {(key, spot.id) for key in ids for spot in spots[key]}}


def _place(connection: Connection, wanted: Sequence[Isolate], spots: Spots) -> dict[int, int]:
    """Each isolate's group, by its spot with the most peaks."""
    from maldiwatch_hub.collection.grouping import Groups

    groups_at = functools.cache(functools.partial(Groups, connection))
    richest = {i.id: max((spot.peaks for spot in spots[i.id]), key=len) for i in wanted}
    return {i.id: groups_at(i.site).place(richest[i.id]) for i in wanted}
