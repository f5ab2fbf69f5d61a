"""An acquisition's message in, its results' message out."""

from collections.abc import Sequence
from dataclasses import replace

from prometheus_client import Counter, Histogram

from maldiwatch.broker.envelope import Unopened, unpack
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.errors import Refusal
from maldiwatch.models.scoring import refused, score
from maldiwatch.models.scoring.requests import score_request
from maldiwatch.results import Result
from maldiwatch.results.messages import encode_results
from maldiwatch.results.rescoring import Reply, Request
from maldiwatch.senders import Sender
from maldiwatch_worker.catalogue import Catalogue
from maldiwatch_worker.settings import WorkerSettings

SPECTRA = Counter("maldiwatch_worker_spectra_total", "Scans read or refused.", ["outcome"])
BATCH_SECONDS = Histogram("maldiwatch_worker_batch_seconds", "The time taken to score a batch.")


class Worker:
    """Keeps nothing from one message to the next, so any number can share a queue."""

    def __init__(self, catalogue: Catalogue, settings: WorkerSettings) -> None:
        self._catalogue, self._settings = catalogue, settings

    def answer(self, messages: Sequence[Message]) -> list[Message]:
        with BATCH_SECONDS.time():
            return [self._answer(message) for message in messages]

    def _answer(self, message: Message) -> Message:
        if message.kind is Kind.RESCORE:
            reply = self._rescore(Request.decode(message.body), message.sender)
            return Message(Kind.BACKFILL_RESULTS, message.sender, reply.encode())
        kind, results = Kind.RESULTS, self._score(message)
        if message.kind is Kind.BACKFILL:
            kind, results = Kind.BACKFILL_RESULTS, [replace(r, backfill=True) for r in results]
        for result in results:
            SPECTRA.labels(result.outcome).inc()
        return Message(kind, message.sender, encode_results(results))

    def _rescore(self, request: Request, sender: Sender) -> Reply:
        try:
            models = self._catalogue.find_models(request.models)
            reference = self._catalogue.find_reference(request.reference)
        except Refusal as refusal:
            failure = refusal.code, refusal.reason
            return Reply(ticket=request.ticket, scans=request.scans, failure=failure)
        return score_request(request, sender, models, reference)

    def _score(self, message: Message) -> list[Result]:
        sender = message.sender
        try:
            acquisition = unpack(message.body)
        except Unopened as refusal:
            return [refused(refusal.acquisition, refusal, sender)]
        return score(
            acquisition,
            self._catalogue.models,
            sender,
            reference=self._catalogue.references.get(sender),
            conditions=self._settings.conditions_for(sender),
            others=self._catalogue.references,
        )
