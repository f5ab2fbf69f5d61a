"""From probabilities to a call, or to the reason for making none."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from maldiwatch.models.card import Band, Card
from maldiwatch.models.ranks import Taxon, defensible_taxa, probability_of
from maldiwatch.results import Rank, Status

UNLIKE_CLONE = "unlike_clone"


class Decision(NamedTuple):
    status: Status
    label: str | None = None
    reason: str | None = None
    reason_code: str | None = None
    rank: Rank | None = None
    members: tuple[str, ...] = ()


def stated_probability(value: float) -> float:
    """No model is certain, so rounding must not say so."""
    return min(max(value, 0.01), 0.99)


def probability_in_words(value: float) -> str:
    stated = stated_probability(value)
    bound = "< " if value < stated else "> " if value > stated else ""
    return f"{bound}{stated:.2f}"


def no_call(code: str, reason: str) -> Decision:
    return Decision("no_call", None, reason, code)


def not_applicable(code: str, reason: str) -> Decision:
    return Decision("not_applicable", None, reason, code)


def decide(card: Card, probabilities: Mapping[str, float]) -> Decision:
    """The answer for one spectrum, or for the mean probabilities of an isolate's spots."""
    thresholds = card.thresholds
    if card.other is not None and 1 - probabilities[card.other] < thresholds.organism:
        return not_applicable("other_organism", f"not {card.organism or 'the target organism'}")
    if thresholds.band and card.positive is not None:
        decision = _by_band(card, thresholds.band, probabilities[card.positive])
        if card.names_species and decision.label:
            return _call_taxon(defensible_taxa(card, decision.label)[0])
        return decision
    likeliest = max(card.classes, key=probabilities.__getitem__)
    if card.names_species:
        for taxon in defensible_taxa(card, likeliest):
            if probability_of(taxon.name, taxon.rank, probabilities) >= thresholds.confidence:
                return _call_taxon(taxon)
    elif probabilities[likeliest] >= thresholds.confidence:
        return Decision("call", likeliest)
    return no_call(
        "borderline",
        f"the likeliest class has probability {probabilities[likeliest]:.3f}, "
        f"and a call needs {thresholds.confidence:.3f}",
    )


def leaning_class(card: Card, probabilities: Sequence[float]) -> int:
    """The number of the class that the band calls, or else of the likeliest."""
    band = card.thresholds.band
    if band and card.positive is not None:
        probability = probabilities[card.classes.index(card.positive)]
        if called := _by_band(card, band, probability).label:
            return card.classes.index(called)
    return probabilities.index(max(probabilities))


def _call_taxon(taxon: Taxon) -> Decision:
    return Decision("call", taxon.name, rank=taxon.rank, members=taxon.members)


def _by_band(card: Card, band: Band, probability: float) -> Decision:
    if probability > band.upper:
        return Decision("call", card.positive)
    if card.marker:
        reason = f"no marker peak at m/z {card.marker.mz:,g}, which rules nothing out"
        return no_call("marker_absent", reason)
    if probability < band.lower:
        return Decision("call", card.negative)
    if card.wrapped and (band.lower, band.upper) == (0, 1):
        reason = f"probability {probability:.3f}, and no band has been set from labels yet"
        return no_call("borderline", reason)
    return no_call(
        "borderline",
        f"probability {probability:.3f} is inside the no-call band, "
        f"{band.lower:.3f} to {band.upper:.3f}",
    )
