"""Describes a plate's shots at a cost that does not grow with the number of models.

Only the models that could apply to a spot are read, and only once while nothing changes for it.
"""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from sqlalchemy import Connection, Engine

from maldiwatch.broker.results import Prediction
from maldiwatch.store.labels.findings import known_of
from maldiwatch.store.reporting.site_calls import Bands, kept_bands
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
    alike = defaultdict(list)
    for record, predicted, kept in _read(connection, panel, records, panel.species_models):
        alike[panel.identify(predicted, record.serial, laboratory[record.id], kept)].append(record)
    for identified, some in alike.items():
        wanted = panel.could_apply(identified)
        for record, predicted, kept in _read(connection, panel, some, wanted):
            yield describe(record, predicted, panel, laboratory[record.id], kept)


def _read(
    connection: Connection, panel: Panel, records: Sequence[Record], models: Collection[str]
) -> Iterator[tuple[Record, list[Prediction], Bands]]:
    """Each shot, with the predictions of those of these models that lead, and its kept bands."""
    predicted = predictions_of(connection, [record.id for record in records], models)
    kept = kept_bands(connection, [record.isolate_id for record in records], models)
    for record in records:
        given = {prediction.model_hash: prediction for prediction in predicted[record.id]}
        yield record, [given[model.hash] for model in panel.leading(given)], kept[record.isolate_id]
