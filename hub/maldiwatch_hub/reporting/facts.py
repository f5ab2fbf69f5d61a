"""Reads all that is known about a batch of isolates, in a few queries for them all."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, select

from maldiwatch.isolates.eligibility import Spot
from maldiwatch.isolates.lifecycle import State
from maldiwatch.isolates.patients import Orders
from maldiwatch.isolates.review import Facts, Status
from maldiwatch.store.labels.findings import known_of
from maldiwatch.store.models import registry
from maldiwatch.store.models.bands import current_bands
from maldiwatch.store.models.lists import load_list
from maldiwatch.store.reporting.outbox import messages_by_isolate, to_told
from maldiwatch.store.reporting.site_calls import kept_bands
from maldiwatch.store.spectra.isolates import Isolate
from maldiwatch.store.spectra.plates import plates
from maldiwatch.store.spectra.predictions import predictions_of
from maldiwatch.store.spectra.records import ARCHIVED, results

_SPOTS = (
    select(
        *results.c["isolate_id", "id", "acquisition", "instrument", "serial", "path", "fid_sha1"],
        *results.c["backfill", "acquired_at", "received_at", "written_at", "released_at"],
        (results.c.outcome != "refuse").label("readable"),
        results.c.retracted_at,
        ARCHIVED.label("archived"),
        plates.c.held_at.label("plate_held_at"),
    )
    .join_from(results, plates)
    .order_by(results.c.id)
)


class Batch:
    def __init__(self, connection: Connection, isolates: Sequence[Isolate]) -> None:
        ids = [isolate.id for isolate in isolates]
        self.messages = messages_by_isolate(connection, ids)
        self._spots = load_spots(connection, ids)
        self._known = known_of(connection, isolates)
        self._models = {i.model_list: load_list(connection, i.model_list) for i in isolates}
        self._cards = registry.load_cards(connection)
        self._kept_bands = kept_bands(connection, ids)
        sites = {isolate.site for isolate in isolates}
        self._bands = {site: current_bands(connection, site, self._cards) for site in sites}
        self._serving = {
            site: [promotion.model_hash for promotion in registry.serving(connection, site)]
            for site in sites
        }

    def facts(self, isolate: Isolate, orders: Orders) -> Facts:
        return Facts(
            status=Status(
                state=State(isolate.state),
                reason_code=isolate.reason_code,
                held=isolate.held,
                opened=isolate.opened_at is not None,
                models=self._models[isolate.model_list],
            ),
            spots=self._spots[isolate.id],
            cards=self._cards,
            bands=self._bands[isolate.site],
            kept_bands=self._kept_bands[isolate.id],
            serving=self._serving[isolate.site],
            species=self._known[isolate.id].species,
            tested=self._known[isolate.id].tested_at,
            orders=orders,
            released_at=isolate.released_at,
            told=[to_told(message) for message in self.messages[isolate.id]],
        )


def load_spots(connection: Connection, isolate_ids: Collection[int]) -> Mapping[int, list[Spot]]:
    rows = connection.execute(_SPOTS.where(results.c.isolate_id.in_(isolate_ids))).all()
    predicted, found = predictions_of(connection, [row.id for row in rows]), defaultdict(list)
    for row in rows:
        columns, made = row._asdict(), {p.model_hash: p for p in predicted[row.id]}
        found[columns.pop("isolate_id")].append(Spot(**columns, predictions=made))
    return found
