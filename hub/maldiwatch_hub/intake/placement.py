"""Puts spots on their plates and with their isolates, and moves one whose sample id changes."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from maldiwatch.laboratory.samples import fold
from maldiwatch.results import Result
from maldiwatch.store.columns import now
from maldiwatch.store.database import Rows
from maldiwatch.store.labels.findings import link_labels
from maldiwatch.store.spectra import isolates, plates, records
from maldiwatch.store.spectra.records import Record, Role
from maldiwatch.store.spectra.windows import find_or_create
from maldiwatch_hub.intake.controls import apply_controls, judge_plates
from maldiwatch_hub.intake.identity import Identity
from maldiwatch_hub.settings import SiteSettings


def plate_ids(connection: Connection, spots: Rows) -> list[int]:
    """The plate of each new row of `results`."""
    moment = now()
    wanted = [
        {name: spot[name] for name in ("site", "instrument", "backfill")}
        | {"run": spot["run"] or "", "first_at": spot["acquired_at"], "last_at": moment}
        for spot in spots
    ]
    key = ("run", "site", "instrument")
    ids = find_or_create(connection, plates.plates, key, wanted, plates.WINDOW)
    live = {plate for plate, spot in zip(ids, spots, strict=True) if not spot["backfill"]}
    plates.change(connection, live, last_at=moment, backfill=False)
    times = defaultdict(list)
    for plate, spot in zip(ids, spots, strict=True):
        times[plate].append(spot["acquired_at"])
    plates.note_shots(connection, times)
    return ids


def change_run(connection: Connection, record: Record, run: str | None) -> Record:
    (plate_id,) = plate_ids(connection, [{**record._asdict(), "run": run}])
    records.change(connection, record.id, run=run, plate_id=plate_id)
    isolates.wake(connection, isolates.isolates.c.id == record.isolate_id)
    judge_plates(connection, {record.plate_id, plate_id})
    records.delete_empty_plates(connection, plates.plates.c.id == record.plate_id)
    return records.get_record(connection, record.id)


def identity_columns(
    connection: Connection,
    site: SiteSettings,
    spots: Sequence[tuple[Result, Identity, datetime]],
) -> list[dict[str, Any]]:
    """For spots of one site, with their times, the columns of `results` that say whose they are."""
    wanted = [
        {"site": result.site, "accession": name.accession, "first_at": at, **name._asdict()}
        for result, identity, at in spots
        if (name := identity.name)
    ]
    key, window = ("accession", "site", "number"), timedelta(days=site.isolate_days)
    ids = iter(find_or_create(connection, isolates.isolates, key, wanted, window))
    return [
        {
            "role": identity.role,
            "isolate_id": next(ids) if identity.name else None,
            "search_key": identity.sample_id and fold(identity.sample_id),
            # Neither of these has anything to report, so nobody need name them.
            "hold": None if result.backfill or result.outcome == "refuse" else identity.hold,
        }
        for result, identity, _ in spots
    ]


def announce(connection: Connection, site: SiteSettings, spots: Rows) -> None:
    """Let the isolates and plates of these rows of `results` know that they have a new spot."""
    named = [spot for spot in spots if spot["isolate_id"]]
    live = {spot["isolate_id"] for spot in named if not spot["backfill"]}
    if live:
        isolates.reopen(connection, live, timedelta(seconds=site.settle_seconds))
    if rest := {spot["isolate_id"] for spot in named} - live:
        isolates.wake(connection, isolates.isolates.c.id.in_(rest))
    if named:
        link_labels(connection, live | rest)
    apply_controls(connection, site, spots)


def move(
    connection: Connection, site: SiteSettings, record: Record, identity: Identity, **changes: Any
) -> int | None:
    """Give a stored spot another identity, and return the id of its isolate, if it now has one.

    Reporting then corrects what rested on the old identity.
    """
    spot = (records.to_result(record), identity, record.acquired_at)
    (columns,) = identity_columns(connection, site, [spot])
    joined: int | None = columns["isolate_id"]
    records.change(connection, record.id, **columns, **changes)
    # A control is checked again under a new name, unless that name is in doubt.
    recheck = identity.role != Role.SAMPLE and not identity.hold
    if (joined, identity.role) == (record.isolate_id, record.role) and not recheck:
        return joined
    records.change(connection, record.id, set_aside=None, control=None)
    if record.isolate_id:
        isolates.wake(connection, isolates.isolates.c.id == record.isolate_id)
        link_labels(connection, [record.isolate_id])
    announce(connection, site, [{**record._asdict(), **columns}])
    if record.role != Role.SAMPLE:
        judge_plates(connection, [record.plate_id])
    return joined
