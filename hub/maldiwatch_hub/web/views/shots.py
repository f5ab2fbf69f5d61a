"""Describes a plate's shots at a cost that does not grow with the number of models.

Only the models that could apply to a spot are read, and only once while nothing changes for it.
"""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from sqlalchemy import Connection, Engine

from maldiwatch.results import Prediction
from maldiwatch.store.labels.findings import known_of
from maldiwatch.store.reporting.site_calls import kept_bands
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch.store.spectra.predictions import count_rows, predictions_of
from maldiwatch.store.spectra.records import Record
from maldiwatch_hub.web.access import Visit
from maldiwatch_hub.web.views.answers import Panel
from maldiwatch_hub.web.views.spots import Spot, describe

PLATES_KEPT = 64


def describe_shots(visit: Visit, panel: Panel, records: Sequence[Record]) -> list[Spot]:
    """The shots of one plate, each with the leading model's answer for each of its targets."""
    if not records:
        return []
    theirs = isolates.c.id.in_({record.isolate_id for record in records})
    rows = visit.rows(visit.select(isolates).where(theirs))
    known, changes = known_of(visit.connection, rows), {row.id: row.changes for row in rows}
    species = {record.id: known[record.isolate_id].species for record in records}
    scored = count_rows(visit.connection, species.keys())
    # All that a description rests on. An isolate keeps its bands until it or the panel changes.
    grounds = {
        r.id: (r, scored[r.id], species[r.id], changes.get(r.isolate_id), panel.state)
        for r in records
    }
    kept = _described(visit.connection.engine, records[0].plate_id)
    spots = {key: spot for key, (then, spot) in list(kept.items()) if then == grounds.get(key)}
    if new := [record for record in records if record.id not in spots]:
        for spot in _describe(visit.connection, panel, new, species):
            spots[spot.id], kept[spot.id] = spot, (grounds[spot.id], spot)
    return [spots[record.id] for record in records]


@functools.lru_cache(PLATES_KEPT)
def _described(database: Engine, plate_id: int) -> dict[int, tuple[object, Spot]]:
    return {}


def _describe(
    connection: Connection,
    panel: Panel,
    records: Sequence[Record],
    laboratory: Mapping[int, Collection[str]],
) -> Iterator[Spot]:
    """`laboratory` has its names for each shot's isolate, by the shot's id."""
    kept = kept_bands(connection, [record.isolate_id for record in records])
    # Unpacking is the dearest step. The models that answered for its isolate mostly spare a second.
    likely = {r.id: panel.species_models.union(kept[r.isolate_id]) for r in records}
    read, wanted = _read(connection, likely), {}
    for r in records:
        naming = _leading(panel, read[r.id], panel.species_models)
        identified = panel.identify(naming, r.serial, laboratory[r.id], kept[r.isolate_id])
        wanted[r.id] = panel.could_apply(identified)
    read |= _read(connection, {key: its for key, its in wanted.items() if not its <= likely[key]})
    for r in records:
        predicted = _leading(panel, read[r.id], wanted[r.id])
        yield describe(r, predicted, panel, laboratory[r.id], kept[r.isolate_id])


def _read(
    connection: Connection, models: Mapping[int, frozenset[str]]
) -> dict[int, list[Prediction]]:
    """By shot, the predictions of the models that are given for it."""
    alike, read = defaultdict(list), dict[int, list[Prediction]]()
    for key, its in models.items():
        alike[its].append(key)
    for its, keys in alike.items():
        predicted = predictions_of(connection, keys, its)
        read |= {key: predicted[key] for key in keys}
    return read


def _leading(
    panel: Panel, predicted: Sequence[Prediction], models: Collection[str]
) -> list[Prediction]:
    given = {each.model_hash: each for each in predicted if each.model_hash in models}
    return [given[model.hash] for model in panel.leading(given)]
