"""Scores an archived original again, alike in a worker, in the hub and in a command."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from maldiwatch.broker.envelope import Unopened, unpack
from maldiwatch.models.model import Model
from maldiwatch.models.scoring import score
from maldiwatch.results import Result
from maldiwatch.results.rescoring import Reply, Request
from maldiwatch.senders import Sender
from maldiwatch.spectra.quality.references import Reference


def score_request(
    request: Request, sender: Sender, models: Sequence[Model], reference: Reference | None
) -> Reply:
    scored = score_original(request.envelope, models, sender, reference, request.conditions)
    # The id was made from the account's name, which is not that of its second instrument.
    asked = [replace(r, id=request.acquisition) for r in scored if r.scan in request.scans]
    return Reply(ticket=request.ticket, scans=request.scans, results=asked)


def score_original(
    envelope: bytes,
    models: Sequence[Model],
    sender: Sender,
    reference: Reference | None,
    conditions: Mapping[str, str] | None,
) -> list[Result]:
    """An envelope with no spectrum in it gives no result."""
    try:
        original = unpack(envelope)
    except Unopened:
        return []
    return score(original, models, sender, reference, conditions)
