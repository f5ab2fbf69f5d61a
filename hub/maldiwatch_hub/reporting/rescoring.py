"""Finds the archived spectra that a model has not seen, and scores them in this process."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import structs
from sqlalchemy import ColumnElement, Connection, func, or_, select

from maldiwatch.models.model import Model
from maldiwatch.models.scoring.requests import score_original, score_request
from maldiwatch.results import Prediction, Result
from maldiwatch.results.rescoring import Reply, Request
from maldiwatch.senders import Sender
from maldiwatch.spectra.quality.references import Reference
from maldiwatch.store.models import registry
from maldiwatch.store.spectra import records
from maldiwatch.store.spectra.predictions import lacks_prediction
from maldiwatch.store.spectra.records import ARCHIVED, Record, results
from maldiwatch.store.spectra.references import load_reference
from maldiwatch.store.spectra.rescored import store_rescored
from maldiwatch.vocabulary.groups import includes
from maldiwatch_hub.settings import Conditions

PAGE = 200
TOLERANCE = 1e-4
"""How far a probability may move between processors and still count as the same."""

_SCORED_TOGETHER = "acquisition", "site", "instrument", "reference"
"""A plate's mzXML is one original with a result for each scan."""


class Job(NamedTuple):
    sender: Sender
    request: Request


class Unscored:
    """The results that lack one of these models' predictions, of those stored by now."""

    def __init__(
        self, connection: Connection, hashes: Sequence[str], *where: ColumnElement[bool]
    ) -> None:
        self._connection, self._hashes = connection, hashes
        last = connection.scalar(select(func.max(results.c.id))) or 0
        lacking = or_(*(lacks_prediction(results.c.id, key) for key in hashes))
        self._where = *where, lacking, results.c.id <= last

    def count(self) -> tuple[int, int]:
        """How many have their original in the archive, and how many have not."""
        query = select(func.count().filter(ARCHIVED), func.count()).select_from(results)
        archived, every = self._connection.execute(query.where(*self._where)).one()
        return archived, every - archived

    def jobs(self, conditions: Conditions) -> Iterator[Job]:
        """Read as they are wanted, so what another command has done meanwhile is left out."""
        for _, together in groupby(self._records(), attrgetter(*_SCORED_TOGETHER)):
            yield _job(self._connection, list(together), self._hashes, conditions)

    def _records(self) -> Iterator[Record]:
        query = select(*results.c["id", "scan", *_SCORED_TOGETHER]).where(*self._where, ARCHIVED)
        query, after = query.order_by(results.c.id).limit(PAGE), 0
        while page := self._connection.execute(query.where(results.c.id > after)).all():
            yield from page
            after = page[-1].id


def _job(
    connection: Connection, together: Sequence[Record], hashes: Sequence[str], grown: Conditions
) -> Job:
    first = together[0]
    sender = Sender(first.site, first.instrument)
    request = Request(
        acquisition=first.acquisition,
        scans=[record.scan for record in together],
        models=hashes,
        reference=first.reference,
        conditions=grown(sender),
        envelope=records.load_envelope(connection, first.acquisition) or b"",
    )
    return Job(sender, request)


def load_model(connection: Connection, model_hash: str) -> Model:
    return Model.from_bytes(registry.load_model_bytes(connection, model_hash))


def score_here(
    connection: Connection,
    jobs: Iterable[Job],
    models: Sequence[Model],
    map_: Callable[..., Iterator[Reply]] = map,
) -> Iterator[list[Reply]]:
    """Score jobs, and give the replies as they are stored. `map_` may fork."""
    load = functools.lru_cache(32)(functools.partial(load_reference, connection))

    def answer(task: tuple[Job, Reference | None]) -> Reply:
        job, reference = task
        return score_request(job.request, job.sender, models, reference)

    # A forked process must not use the connection, so each job takes its reference along.
    tasks = ((job, load(key) if (key := job.request.reference) else None) for job in jobs)
    replies = map_(answer, tasks)
    while page := _next_page(replies):
        store_rescored(connection, [result for reply in page for result in reply.results])
        connection.commit()
        yield page


def _next_page(replies: Iterator[Reply]) -> list[Reply]:
    page, scans = [], 0
    while scans < PAGE and (reply := next(replies, None)):
        page.append(reply)
        scans += len(reply.scans)
    return page


class Rescorer:
    """Scores single results again, and stores nothing."""

    def __init__(self, connection: Connection, conditions: Conditions) -> None:
        self._connection, self._conditions = connection, conditions
        self._reference = functools.lru_cache(32)(functools.partial(load_reference, connection))
        self._model = functools.cache(functools.partial(load_model, connection))
        self._scans = functools.lru_cache(1)(self._score)

    def score(self, record: Record, model_hashes: Sequence[str]) -> Result | None:
        """Score a result's original again, against the instrument reference that it had."""
        sender = Sender(record.site, record.instrument)
        scans = self._scans(record.acquisition, sender, record.reference, tuple(model_hashes))
        return scans.get(record.scan)

    def _score(
        self, acquisition: str, sender: Sender, reference: str | None, hashes: Sequence[str]
    ) -> dict[int, Result]:
        scored = score_original(
            records.load_envelope(self._connection, acquisition) or b"",
            [self._model(key) for key in hashes],
            sender=sender,
            reference=self._reference(reference) if reference else None,
            conditions=self._conditions(sender),
        )
        return {result.scan: result for result in scored}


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
                "prediction": after and structs.asdict(after),
            }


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
