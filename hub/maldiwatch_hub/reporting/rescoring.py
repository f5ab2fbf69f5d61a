"""Scores archived spectra again. Only an isolate that awaits a model is then reported."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, func, or_, select

from maldiwatch.broker.envelope import Unopened, unpack
from maldiwatch.broker.results import Prediction, Result
from maldiwatch.models.model import Model
from maldiwatch.models.scoring import score
from maldiwatch.senders import Sender
from maldiwatch.store.database import serialise
from maldiwatch.store.models import registry
from maldiwatch.store.spectra import isolates, records
from maldiwatch.store.spectra.peak_lists import add_peak_lists
from maldiwatch.store.spectra.predictions import add_predictions, lacks_prediction
from maldiwatch.store.spectra.records import Record, results
from maldiwatch.store.spectra.references import load_reference
from maldiwatch.vocabulary.groups import includes
from maldiwatch_hub.settings import Conditions

PAGE = 200
TOLERANCE = 1e-4
"""How far a probability may move between processors and still count as the same."""

_OF_THE_SPECTRUM = ("outcome", "reason", "reason_code", "spot", "serial", "fid_sha1", "quality")


@dataclass(frozen=True)
class Rescored:
    record: Record
    result: Result | None
    """None if the original is not in the archive, or held no spectrum."""


class Rescorer:
    def __init__(self, connection: Connection, conditions: Conditions) -> None:
        self._connection, self._conditions = connection, conditions
        self._reference = functools.lru_cache(32)(functools.partial(load_reference, connection))
        self._model = functools.cache(
            lambda key: Model.from_bytes(registry.load_model_bytes(connection, key))
        )
        # A plate's mzXML is one original with a result for each scan.
        self._scans = functools.lru_cache(1)(self._score)

    def score(self, record: Record, model_hashes: Sequence[str]) -> Result | None:
        """Score a result's original again, against the instrument reference that it had."""
        sender = Sender(record.site, record.instrument)
        scans = self._scans(record.acquisition, sender, record.reference, tuple(model_hashes))
        return scans.get(record.scan)

    def _score(
        self, acquisition: str, sender: Sender, reference: str | None, hashes: Sequence[str]
    ) -> dict[int, Result]:
        envelope = records.load_envelope(self._connection, acquisition)
        try:
            original = unpack(envelope or b"")
        except Unopened:
            return {}
        scored = score(
            original,
            [self._model(key) for key in hashes],
            sender=sender,
            reference=self._reference(reference) if reference else None,
            conditions=self._conditions(sender),
        )
        return {result.scan: result for result in scored}


def rescore(
    engine: Engine, hashes: Sequence[str], conditions: Conditions, *where: ColumnElement[bool]
) -> Iterator[Rescored]:
    """Add these models' predictions to the results that lack them. It can be stopped and rerun."""
    lacking = [lacks_prediction(results.c.id, key) for key in hashes]
    with engine.connect() as connection:
        rescorer, after = Rescorer(connection, conditions), 0
        last = connection.scalar(select(func.max(results.c.id))) or 0
        query = select(results).where(*where, or_(*lacking)).order_by(results.c.id).limit(PAGE)
        while page := connection.execute(query.where(results.c.id.between(after + 1, last))).all():
            done = [Rescored(record, rescorer.score(record, hashes)) for record in page]
            _store(connection, done)
            yield from done
            after = page[-1].id


def recompute(
    connection: Connection, result_ids: Sequence[int], conditions: Conditions
) -> Iterator[dict[str, Any]]:
    """Compute each stored prediction again, and say whether it came out the same."""
    rescorer = Rescorer(connection, conditions)
    registered = {model.hash for model in registry.list_models(connection)}
    for record, stored in records.read_results(connection, results.c.id.in_(result_ids)):
        hashes = [p.model_hash for p in stored.predictions if p.model_hash in registered]
        again = rescorer.score(record, hashes)
        fresh = {p.model_hash: p for p in again.predictions} if again else {}
        for before in stored.predictions:
            after = fresh.get(before.model_hash)
            yield {
                "result_id": record.id,
                "model": before.model,
                "model_hash": before.model_hash,
                "same": after and _same(before, after),
                "prediction": after and vars(after),
            }


def _store(connection: Connection, done: Sequence[Rescored]) -> None:
    serialise(connection)
    ids = [item.record.id for item in done]
    # Retention or a corrected sample id may have come between.
    query = select(*results.c["id", "isolate_id"]).where(results.c.id.in_(ids))
    isolate_of = {row.id: row.isolate_id for row in connection.execute(query)}
    scored = [(i.record.id, i.result) for i in done if i.result and i.record.id in isolate_of]
    add_predictions(connection, scored)
    for item in done:
        if item.record.outcome == "refuse" and item.result and item.record.id in isolate_of:
            # A later version may read what an earlier one refused.
            read = {name: getattr(item.result, name) for name in _OF_THE_SPECTRUM}
            records.change(connection, item.record.id, **read)
            add_peak_lists(connection, [(item.record.id, item.result)])
    theirs = isolates.isolates.c.id.in_({isolate_of[result_id] for result_id, _ in scored})
    isolates.wake(connection, theirs, isolates.AWAITING)
    isolates.mark_for_recount(connection, theirs)
    connection.commit()


def _same(before: Prediction, after: Prediction) -> bool:
    # A species that was called before ranks were is called by its group now.
    widened = after.rank and not before.rank and includes(after.label or "", before.label or "")
    return (
        before.status == after.status
        and (before.label == after.label or bool(widened))
        and before.probabilities.keys() == after.probabilities.keys()
        and all(
            abs(p - after.probabilities[k]) <= TOLERANCE for k, p in before.probabilities.items()
        )
    )
