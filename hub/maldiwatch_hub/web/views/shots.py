"""Describes a plate's shots at a cost that does not grow with the number of models.

Only the models that could apply to a spot are read, and only once while nothing changes for it.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import Engine

from maldiwatch.broker.results import Prediction
from maldiwatch.laboratory.linking import Known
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
    scored = count_rows(visit.connection, [record.id for record in records])
    # All that a description rests on. An isolate keeps its bands until it or the panel changes.
    grounds = {
        r.id: (
            r,
            scored[r.id],
            known[r.isolate_id].species,
            changes.get(r.isolate_id),
            panel.state,
        )
        for r in records
    }
    kept = _described(visit.connection.engine, records[0].plate_id)
    spots = {key: spot for key, (then, spot) in list(kept.items()) if then == grounds.get(key)}
    for spot in _describe(visit, panel, [r for r in records if r.id not in spots], known):
        spots[spot.id], kept[spot.id] = spot, (grounds[spot.id], spot)
    return [spots[record.id] for record in records]


@functools.lru_cache(PLATES_KEPT)
def _described(database: Engine, plate_id: int) -> dict[int, tuple[object, Spot]]:
    return {}


def _describe(
    visit: Visit, panel: Panel, records: Sequence[Record], known: Mapping[int, Known]
) -> Iterator[Spot]:
    if not records:
        return
    connection, naming = visit.connection, panel.species_models
    named = predictions_of(connection, [record.id for record in records], naming)
    naming_bands = kept_bands(connection, [record.isolate_id for record in records], naming)
    alike = defaultdict(list)
    for record in records:
        species, bands = known[record.isolate_id].species, naming_bands[record.isolate_id]
        alike[
            panel.identify(_leading(panel, named[record.id]), record.serial, species, bands)
        ].append(record)
    for identified, some in alike.items():
        wanted = panel.could_apply(identified)
        predicted = predictions_of(connection, [record.id for record in some], wanted)
        kept = kept_bands(connection, [record.isolate_id for record in some], wanted)
        for record in some:
            leading, species = (
                _leading(panel, predicted[record.id]),
                known[record.isolate_id].species,
            )
            yield describe(record, leading, panel, species, kept[record.isolate_id])


def _leading(panel: Panel, predicted: Sequence[Prediction]) -> list[Prediction]:
    given = {prediction.model_hash: prediction for prediction in predicted}
    return [given[model.hash] for model in panel.leading(given)]
