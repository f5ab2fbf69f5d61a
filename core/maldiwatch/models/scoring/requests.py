"""Scores an archived original again, alike in a worker, in the hub and in a command."""

from collections.abc import Sequence
from dataclasses import replace

from maldiwatch.broker.envelope import Unopened, unpack
from maldiwatch.broker.rescoring import Reply, Request
from maldiwatch.models.model import Model
from maldiwatch.models.scoring import score
from maldiwatch.senders import Sender
from maldiwatch.spectra.quality.references import Reference


def score_request(
    request: Request, sender: Sender, models: Sequence[Model], reference: Reference | None
) -> Reply:
    reply = Reply(ticket=request.ticket, scans=request.scans)
    try:
        original = unpack(request.envelope)
    except Unopened:
        return reply
    scored = score(original, models, sender, reference, request.conditions)
    # The id was made from the account's name, which is not that of its second instrument.
    asked = [replace(r, id=request.acquisition) for r in scored if r.scan in request.scans]
    return replace(reply, results=asked)
