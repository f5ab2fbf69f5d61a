"""One model's answer for an isolate, from its answers for the isolate's spots."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from maldiwatch.isolates.species import narrowest
from maldiwatch.models.calls import UNLIKE_CLONE, Decision, decide, no_call
from maldiwatch.models.card import Card
from maldiwatch.models.file.mixtures import MIXED
from maldiwatch.results import Prediction, Rank, Status

DISAGREE = no_call("spots_disagree", "the isolate's spots disagree")


class Answer(NamedTuple):
    status: Status
    label: str | None
    reason: str | None
    reason_code: str | None
    probabilities: Mapping[str, float]
    spots: int
    """How many spots the probabilities are the mean of."""
    rank: Rank | None = None
    members: Sequence[str] = ()
    overruled: str | None = None
    """What it called, where the laboratory's own name or its errors have made that a no-call."""
    band: int | None = None
    """The version of the site's band that it was given under."""

    def withheld(self, code: str, reason: str | None) -> "Answer":
        return self._replace(**Decision("no_call", None, reason, code)._asdict())


def combine(card: Card, spots: Sequence[Prediction]) -> Answer:
    """Decide on the mean of the spots that could be scored, unless two of them contradict.

    A failed spot says nothing about the isolate, so it neither votes nor spoils the others.
    """
    # A spot that looks pure may only have missed the second species.
    if any(spot.reason_code == MIXED.reason_code for spot in spots):
        return _answer(MIXED, {}, 0)
    scored = [spot for spot in spots if spot.probabilities.keys() == set(card.classes)]
    if not scored:
        # A good spectrum that the model does not apply to says more than a failed one.
        told = min(spots, key=lambda spot: spot.status != "not_applicable")
        status: Status = "not_applicable" if told.status == "not_applicable" else "no_call"
        return Answer(status, None, told.reason, told.reason_code, {}, 0)
    mean = {name: fmean([spot.probabilities[name] for spot in scored]) for name in card.classes}
    # A good spectrum unlike any that the model knows is another organism, not a failed spot.
    if any(spot.reason_code == "novel" for spot in spots):
        return _answer(DISAGREE, mean, len(scored))
    if unlike := next((spot for spot in spots if spot.reason_code == UNLIKE_CLONE), None):
        return _answer(no_call(UNLIKE_CLONE, unlike.reason or ""), mean, len(scored))
    return _answer(_decide(card, scored, mean), mean, len(scored))


def _answer(decision: Decision, probabilities: Mapping[str, float], spots: int) -> Answer:
    status, label, reason, code, rank, members = decision
    return Answer(status, label, reason, code, probabilities, spots, rank, members)


def _decide(card: Card, scored: Sequence[Prediction], mean: Mapping[str, float]) -> Decision:
    called = [spot for spot in scored if spot.status != "no_call"]
    if len({spot.label for spot in called}) > 1 and not _name_one_organism(card, called):
        return DISAGREE
    if all(spot.status == "no_call" for spot in scored):
        return Decision("no_call", None, scored[0].reason, scored[0].reason_code)
    return decide(card, mean)


def _name_one_organism(card: Card, spots: Sequence[Prediction]) -> bool:
    """A species agrees with its genus. The look-alikes may have changed since a spot was called."""
    names = (decide(card, spot.probabilities).label for spot in spots)
    return card.names_species and len(narrowest(names)) == 1
