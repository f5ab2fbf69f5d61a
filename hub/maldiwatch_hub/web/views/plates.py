"""Target plates, as maps that fill while the instrument works."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import Field
from sqlalchemy import ColumnElement

from maldiwatch.files.spots import Position, plate_format
from maldiwatch.laboratory.samples import MAX_KEY_LENGTH, fold
from maldiwatch.senders import NAME
from maldiwatch.store.spectra.plates import get_plate, plates
from maldiwatch.store.spectra.records import Record, Role, results
from maldiwatch_hub.actions.isolates import plate_token
from maldiwatch_hub.intake.controls import failures_holding
from maldiwatch_hub.web.access import Before, Day, Id, Name, Visit, Visitor
from maldiwatch_hub.web.views import Shown
from maldiwatch_hub.web.views.answers import Model, Panel
from maldiwatch_hub.web.views.clones import Case, flagged
from maldiwatch_hub.web.views.instruments import (
    Control,
    Instrument,
    condition,
    describe_failures,
)
from maldiwatch_hub.web.views.shots import describe_shots
from maldiwatch_hub.web.views.similar import resemblances
from maldiwatch_hub.web.views.spots import Spot

MOST_SHOTS = 4 * 384
FAILED = "reshoot", "refused"


class Plate(Shown):
    id: int
    site: str
    instrument: str
    run: str
    first_at: datetime = Field(validation_alias="first_shot_at")
    last_at: datetime = Field(validation_alias="last_shot_at")
    """When its first and its latest spot were acquired."""
    backfill: bool
    held: bool
    """A control has failed, so nothing from this plate goes to the LIS."""


class PlateMap(Shown):
    plate: Plate
    seen: str
    failed_controls: list[Control]
    """Those that hold it, from this plate or an earlier one."""
    rows: int
    columns: int
    spots: dict[str, Spot]
    """By position, such as "B7": the shot that counts there."""
    displaced: list[Spot]
    """Those of another sample or control, whose position has since been used again."""
    unplaced: list[Spot]
    """Files that name no position, newest first."""
    reshoot_ids: list[int]
    """The spots to shoot again: samples with no good spot, and the controls that hold it."""
    reshoot: list[str]
    """Their positions."""
    reshoot_unplaced: list[int]
    """The ids of the unplaced spots to shoot again."""
    covered: list[str]
    """Positions that failed, and need no other shot."""
    models: list[Model]
    clones: list[Case]
    """Its isolates that match a watched clone, or are of one."""
    resemblances: dict[int, str]
    """By isolate, what is known of those that no model applies to."""
    complete: bool
    """False if only the latest 1,536 shots are here."""


class Bench(Shown):
    instruments: list[Plate]
    """The latest plate of each instrument that has been at work lately."""
    current: PlateMap | None
    condition: Instrument | None
    """Of the current plate's instrument."""


class Plates(Shown):
    plates: list[Plate]
    instruments: list[str]
    """The names that there are to filter by."""
    older: int | None


def bench(visit: Visitor, site: Name = None, instrument: Name = None) -> Bench:
    """An instrument's current plate. With none named, the plate that was started last."""
    recent = visit.newest(plates, ~plates.c.backfill, by="last_at").rows
    latest = {(row.site, row.instrument): row for row in reversed(recent)}
    # Following the latest spot instead would flip between two instruments at work.
    current = max(latest.values(), key=lambda row: row.id, default=None)
    if site or instrument:
        mine = visit.newest(plates, ~plates.c.backfill, *_at(site, instrument), by="last_at")
        current = next(iter(mine.rows), None)
    return Bench(
        instruments=[Plate.model_validate(latest[key]) for key in sorted(latest)],
        current=current and _map(visit, Plate.model_validate(current)),
        condition=current and condition(visit, current.site, current.instrument),
    )


def plate_list(
    visit: Visitor,
    site: Name = None,
    instrument: Annotated[str, Query(pattern=f"^({NAME.pattern})?$")] = "",
    name: Annotated[str, Query(max_length=MAX_KEY_LENGTH, description="Any part of it.")] = "",
    since: Day = None,
    until: Day = None,
    before: Before = None,
) -> Plates:
    """Plates, by when their latest spot was shot. The days are their site's, and both count."""
    wanted = [
        *_at(site, instrument),
        *visit.clocks.on_days(plates.c.last_shot_at, plates.c.site, since, None),
        *visit.clocks.on_days(plates.c.first_shot_at, plates.c.site, None, until),
    ]
    if name := name.strip():
        wanted.append(plates.c.run.icontains(name, autoescape=True))
    rows, older = visit.newest(plates, *wanted, by="last_shot_at", before=before)
    names = visit.select(plates).with_only_columns(plates.c.instrument).distinct()
    return Plates(
        plates=list(map(Plate.model_validate, rows)),
        instruments=sorted(visit.connection.scalars(names)),
        older=older,
    )


def plate(visit: Visitor, id: Id) -> PlateMap:
    """A plate's spots, with the leading model's answer for each organism and target."""
    return _map(visit, Plate.model_validate(visit.one(plates, plates.c.id == id)))


def _at(site: str | None, instrument: str | None) -> list[ColumnElement[bool]]:
    wanted = {"site": site, "instrument": instrument}
    return [plates.c[column] == name for column, name in wanted.items() if name]


def _map(visit: Visit, plate: Plate) -> PlateMap:
    query = visit.select(results).filter_by(plate_id=plate.id).order_by(results.c.id.desc())
    records = visit.rows(query.limit(MOST_SHOTS + 1))
    shots = describe_shots(visit, Panel(visit, plate.site), _without_reread(records[:MOST_SHOTS]))
    stored = get_plate(visit.connection, plate.id)
    failures = failures_holding(visit.connection, stored) if plate.held else []
    holding = {failure.id for failure in failures}
    unplaced = [shot for shot in shots if not shot.position]
    placed = sorted((shot for shot in shots if shot.position), key=_as_shot)
    spots, displaced = _lay_out(placed, holding)
    shown = [*spots.values(), *displaced, *unplaced]
    wanting = holding | _samples_to_shoot(visit, shown)
    places = sorted({spot.position for spot in shown if spot.position and spot.id in wanting})
    answers = (answer for spot in shown if not spot.problem for answer in spot.answers)
    models = {a.model.hash: a.model for a in answers if a.status != "not_applicable"}
    rows, columns = plate_format([shot.position for shot in placed if shot.position])
    return PlateMap(
        plate=plate,
        seen=plate_token(visit.connection, plate.id),
        failed_controls=describe_failures(visit, failures),
        rows=rows,
        columns=columns,
        spots=spots,
        displaced=displaced,
        unplaced=unplaced,
        reshoot_ids=sorted(wanting),
        reshoot=list(map(str, places)),
        reshoot_unplaced=[spot.id for spot in unplaced if spot.id in wanting],
        covered=[
            position
            for position, spot in spots.items()
            if spot.state in FAILED and spot.id not in wanting
        ],
        models=sorted(models.values(), key=lambda model: (model.kind != "species", model.name)),
        clones=flagged(visit, {spot.isolate_id for spot in shown if spot.isolate_id}),
        resemblances=resemblances(visit, plate.site, [s for s in shown if s.state == "unscored"]),
        complete=len(records) <= MOST_SHOTS,
    )


def _without_reread(records: Sequence[Record]) -> list[Record]:
    """A file that was refused half-written and read later is no problem."""
    read = {(record.path, record.scan) for record in records if record.outcome != "refuse"}
    return [r for r in records if r.outcome != "refuse" or (r.path, r.scan) not in read]


def _as_shot(spot: Spot) -> tuple[datetime, int]:
    return spot.acquired_at, spot.id


def _lay_out(shots: Sequence[Spot], holding: Collection[int]) -> tuple[dict[str, Spot], list[Spot]]:
    """Of shots in their order, the one that counts at each position, and those it displaced."""
    at: dict[Position, dict[object, Spot]] = defaultdict(dict)
    for shot in shots:
        if position := shot.position:
            whose = shot.role, shot.isolate_id or fold(shot.sample_id or "")
            earlier = at[position].pop(whose, None)
            at[position][whose] = _counting(earlier, shot, holding) if earlier else shot
    spots, displaced = {}, []
    for position in sorted(at):
        *others, spots[str(position)] = at[position].values()
        # Nobody can say whose a nameless failure was, so the next shot there is taken to be its.
        displaced += [
            spot for spot in others if spot.sample_id or not spot.problem or spot.id in holding
        ]
    return spots, displaced


def _counting(earlier: Spot, later: Spot, holding: Collection[int]) -> Spot:
    """A sample keeps a good spectrum, and a control a failure that has not been put right."""
    if later.role != Role.SAMPLE:
        return earlier if earlier.id in holding and later.id not in holding else later
    return earlier if later.problem and earlier.state not in (*FAILED, "retracted") else later


def _samples_to_shoot(visit: Visit, spots: Sequence[Spot]) -> set[int]:
    """The failed spots whose isolate has no good one on this plate, nor since on another."""
    good = {spot.isolate_id for spot in spots if spot.state not in (*FAILED, "retracted")} - {None}
    failed = [
        spot
        for spot in spots
        if spot.role == Role.SAMPLE and spot.state in FAILED and spot.isolate_id not in good
    ]
    theirs = results.c.isolate_id.in_({spot.isolate_id for spot in failed} - {None})
    usable = (
        results.c.outcome == "read",
        results.c.reason.is_(None),
        results.c.retracted_at.is_(None),
    )
    others = visit.rows(visit.select(results).where(theirs, *usable)) if failed else []
    return {spot.id for spot in failed if not any(_replaces(other, spot) for other in others)}


def _replaces(good: Record, failed: Spot) -> bool:
    since = good.acquired_at > failed.acquired_at or (good.id > failed.id and not good.backfill)
    return bool(since and good.isolate_id == failed.isolate_id)
