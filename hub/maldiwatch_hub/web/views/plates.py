"""Target plates, as maps that fill while the instrument works."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement

from maldiwatch.files.spots import locate, plate_format
from maldiwatch.store.reporting.site_calls import kept_bands
from maldiwatch.store.spectra.plates import get_plate, plates
from maldiwatch.store.spectra.predictions import predictions_of
from maldiwatch.store.spectra.records import Record, Role, results
from maldiwatch_hub.actions.isolates import plate_token
from maldiwatch_hub.intake.controls import failures_holding, failures_on_plate
from maldiwatch_hub.web.access import Before, Id, Name, Visit, Visitor
from maldiwatch_hub.web.views import Shown
from maldiwatch_hub.web.views.answers import Model, Panel
from maldiwatch_hub.web.views.instruments import (
    Control,
    Instrument,
    condition,
    describe_failures,
)
from maldiwatch_hub.web.views.spots import Spot, describe, laboratory_results

MOST_SHOTS = 4 * 384


class Plate(Shown):
    id: int
    site: str
    instrument: str
    run: str
    first_at: datetime
    last_at: datetime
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
    unplaced: list[Spot]
    """Files that name no position, newest first."""
    reshoot: list[str]
    """The positions to shoot again."""
    reshoot_unplaced: list[int]
    """The ids of the unplaced spots to shoot again."""
    covered: list[str]
    """Positions that failed, and whose sample has a good spot elsewhere on the plate."""
    models: list[Model]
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
    visit: Visitor, site: Name = None, instrument: Name = None, before: Before = None
) -> Plates:
    """Plates, by their latest spot."""
    rows, older = visit.newest(plates, *_at(site, instrument), by="last_at", before=before)
    return Plates(plates=list(map(Plate.model_validate, rows)), older=older)


def plate(visit: Visitor, id: Id) -> PlateMap:
    """A plate's spots, with the leading model's answer for each organism and target."""
    return _map(visit, Plate.model_validate(visit.one(plates, plates.c.id == id)))


def _at(site: str | None, instrument: str | None) -> list[ColumnElement[bool]]:
    wanted = {"site": site, "instrument": instrument}
    return [plates.c[column] == name for column, name in wanted.items() if name]


def _map(visit: Visit, plate: Plate) -> PlateMap:
    query = visit.select(results).filter_by(plate_id=plate.id).order_by(results.c.id.desc())
    records = visit.rows(query.limit(MOST_SHOTS + 1))
    shots = defaultdict(list)
    for shot in _describe_all(visit, plate.site, _without_reread(records[:MOST_SHOTS])):
        shots[locate(shot.spot)].append(shot)
    positions = sorted(position for position in shots if position)
    spots = {str(position): _counting(shots[position]) for position in positions}
    failed = {position: spot for position, spot in spots.items() if spot.problem}
    covered = _covered(records, [*spots.values(), *shots[None]])
    answers = (answer for some in shots.values() for shot in some for answer in shot.answers)
    models = {answer.model.hash: answer.model for answer in answers}
    as_shot = sorted(records, key=lambda record: (record.acquired_at, record.id))
    rows, columns = plate_format([place for shot in as_shot if (place := locate(shot.spot))])
    stored = get_plate(visit.connection, plate.id)
    failures = failures_holding(visit.connection, stored) if plate.held else []
    return PlateMap(
        plate=plate,
        seen=plate_token(visit.connection, plate.id),
        failed_controls=describe_failures(visit, failures),
        rows=rows,
        columns=columns,
        spots=spots,
        unplaced=shots[None],
        reshoot=[position for position, spot in failed.items() if spot.id not in covered],
        reshoot_unplaced=[s.id for s in shots[None] if s.problem and s.id not in covered],
        covered=[position for position, spot in failed.items() if spot.id in covered],
        models=sorted(models.values(), key=lambda model: (model.kind != "species", model.name)),
        complete=len(records) <= MOST_SHOTS,
    )


def _describe_all(visit: Visit, site: str, records: Sequence[Record]) -> list[Spot]:
    panel = Panel(visit, site)
    predicted = predictions_of(visit.connection, [record.id for record in records])
    known = laboratory_results(visit, records)
    kept = kept_bands(visit.connection, [record.isolate_id for record in records])
    spots = []
    for record in records:
        given = {prediction.model_hash: prediction for prediction in predicted[record.id]}
        leading = [given[model.hash] for model in panel.leading(given)]
        species = known[record.isolate_id].species
        spots.append(describe(record, leading, panel, species, kept[record.isolate_id]))
    return spots


def _without_reread(records: Sequence[Record]) -> list[Record]:
    """A file that was refused half-written and read later is no problem."""
    read = {(record.path, record.scan) for record in records if record.outcome != "refuse"}
    return [r for r in records if r.outcome != "refuse" or (r.path, r.scan) not in read]


def _counting(shots: Sequence[Spot]) -> Spot:
    """The latest shot. A sample keeps a good spectrum, however a later try turns out."""
    latest, *earlier = sorted(shots, key=lambda shot: (shot.acquired_at, shot.id), reverse=True)
    if latest.problem and latest.role == Role.SAMPLE:
        same = (shot for shot in earlier if shot.sample_id == latest.sample_id)
        return next((shot for shot in same if not shot.problem), latest)
    return latest


def _covered(records: Sequence[Record], spots: Sequence[Spot]) -> set[int]:
    """The spots that need no other try, even if they failed."""
    good = {spot.isolate_id for spot in spots if spot.isolate_id and not spot.problem}
    controls = [record for record in records if record.role != Role.SAMPLE]
    holding = {control.id for control in failures_on_plate(controls)}
    replaced = {control.id for control in controls} - holding
    return replaced | {spot.id for spot in spots if spot.isolate_id in good}
