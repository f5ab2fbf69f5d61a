"""What the service would say of isolates, given the probabilities of their spots."""

from collections.abc import Sequence

import numpy as np

from maldiwatch.isolates.combination import Answer, combine
from maldiwatch.isolates.species import agree
from maldiwatch.models.calls import Decision, decide
from maldiwatch.models.card import Card
from maldiwatch.results import Prediction
from maldiwatch.spectra.spectrum import Floats
from maldiwatch_trainer.datasets.examples import Indices


def answer_isolate(
    card: Card, probabilities: Floats, refusals: Sequence[Decision | None] | None = None
) -> Answer:
    return combine(card, predict_spots(card, probabilities, refusals))


def predict_spots(
    card: Card, probabilities: Floats, refusals: Sequence[Decision | None] | None
) -> list[Prediction]:
    """From a row for each spot. As from a worker, a spot that was refused has no probabilities."""
    spots = []
    for row, refusal in zip(
        probabilities.tolist(), refusals or [None] * len(probabilities), strict=True
    ):
        given = {} if refusal else dict(zip(card.classes, row, strict=True))
        said = (refusal or decide(card, given))._asdict()
        spots.append(Prediction(model="", model_hash="", target="", probabilities=given, **said))
    return spots


def truth_for(card: Card, truth: str, call: str | None) -> str:
    """What a call is compared with. A group or genus that holds the true species is right."""
    return call if call and card.kind == "species" and agree(call, truth) else truth


def rows_of_each(isolates: Indices) -> list[Indices]:
    """In the order of the isolates' numbers."""
    order, sizes = np.argsort(isolates, kind="stable"), np.unique(isolates, return_counts=True)[1]
    return np.split(order, sizes.cumsum())[:-1]
