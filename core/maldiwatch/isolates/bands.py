"""A model's band at one site, and the calls that it allows."""

from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, Self

from msgspec.structs import replace

from maldiwatch.isolates.combination import Answer, combine
from maldiwatch.isolates.error_rates import labels_needed
from maldiwatch.models.calls import decide
from maldiwatch.models.card import Band, Card
from maldiwatch.models.ranks import defensible_taxa
from maldiwatch.results import Prediction

BAND_CLOSED = "band_closed"


class Basis(StrEnum):
    """What an open side rests on, or why a side is closed."""

    OWN = "own"
    """The model's own limit, which serves only on the instruments that it was trained on."""
    LOCAL = "local"
    OTHER_INSTRUMENT = "other_instrument"
    WAITING = "waiting"
    """Neither the model's own limit will do, nor are there the labels for another."""
    UNRELIABLE = "unreliable"
    """There are labels enough, and no limit makes four in five of its calls right."""
    FAILING = "failing"
    """The latest labels show more errors than the model's limits allow."""
    NEVER = "never"
    """A marker's negative side."""


_WHY_CLOSED = {
    Basis.NEVER: "{calls} are never made, as a marker only rules in",
    Basis.OTHER_INSTRUMENT: "{calls} wait for {needed} from this site, "
    "as the model is not known to be trained on this instrument",
    Basis.WAITING: "{calls} wait for enough labels from this site to show them right",
    Basis.UNRELIABLE: "{calls} wait until 4 in 5 of them would be right at this site",
    Basis.FAILING: "{calls} have stopped, as the model errs too often at this site: "
    "they wait for {needed} that set a safe band",
}


class Side(NamedTuple):
    basis: Basis
    limit: float | None = None
    """Of a local side."""

    @property
    def open(self) -> bool:
        return self.basis in (Basis.OWN, Basis.LOCAL)


class SiteBand(NamedTuple):
    """A model without a positive class has no limits to set: both sides are its own, or failing."""

    negative: Side
    positive: Side
    version: int | None = 0
    """0 until the site's labels change it. None for an answer from before sites had bands."""

    @property
    def fails(self) -> bool:
        """The site's labels show that the model cannot keep to its limits and still call."""
        bases = {self.negative.basis, self.positive.basis}
        silent = not (self.negative.open or self.positive.open)
        return Basis.FAILING in bases or (silent and Basis.UNRELIABLE in bases)

    @property
    def is_own(self) -> bool:
        return self.negative.basis == self.positive.basis == Basis.OWN

    def closes(self, earlier: Self) -> bool:
        sides = (earlier.negative, self.negative), (earlier.positive, self.positive)
        return any(before.open and not after.open for before, after in sides)

    def on(self, card: Card, serials: Collection[str | None]) -> Self:
        """As it serves for spots from the instruments with these serial numbers."""
        at_home = all(serial in card.instruments for serial in serials)
        if at_home or card.marker or card.thresholds.band is None or self.version is None:
            return self
        negative, positive = (
            Side(Basis.OTHER_INSTRUMENT) if side.basis == Basis.OWN else side
            for side in (self.negative, self.positive)
        )
        return self._replace(negative=negative, positive=positive)

    def applied_to(self, card: Card, closed: tuple[float, float] = (0, 1)) -> Card:
        """The card with this band in place of its own. `closed` are the limits of closed sides."""
        own = card.thresholds.band
        if own is None or self.is_own:
            return card
        # Where an own limit and a local one cross, what lies between them gets no call.
        lower, upper = sorted(
            [
                _limit(self.negative, own.lower, closed[0]),
                _limit(self.positive, own.upper, closed[1]),
            ]
        )
        thresholds = card.thresholds.model_copy(update={"band": Band(lower=lower, upper=upper)})
        return card.model_copy(update={"thresholds": thresholds})

    def side_of(self, card: Card, label: str | None) -> Side:
        return self.positive if _is_positive(card, label) else self.negative

    def why_closed(self, card: Card, label: str | None, *, name: bool = True) -> str | None:
        """Why nothing is called `label`, and what that waits for."""
        side = self.side_of(card, label)
        if side.open:
            return None
        if card.thresholds.band is None and side.basis == Basis.FAILING:
            return "too many of the model's calls are wrong at this site, so it has stopped calling"
        other, rate = card.positive, card.limits.very_major
        if _is_positive(card, label):
            other, rate = card.negative, card.limits.major
        calls, labels = f"{label} calls", f"{other} labels"
        if not (name and label):
            calls, labels = "such calls" if label else "its calls", "labels"
        needed = f"{labels_needed(rate)} or more {labels}"
        return _WHY_CLOSED[side.basis].format(calls=calls, needed=needed)

    def in_words(self, card: Card) -> str:
        if (band := self.applied_to(card).thresholds.band) is None:
            return self.why_closed(card, None) or "the site's labels show no excess of wrong calls"
        if card.marker:
            found = f"{card.positive} is called where a spot shows m/z {card.marker.mz:,g}"
            found = self.why_closed(card, card.positive) or found
            return f"{self.why_closed(card, card.negative)}; {found}"
        sides = [
            (card.negative, self.negative, f"under {band.lower:.6g}"),
            (card.positive, self.positive, f"over {band.upper:.6g}"),
        ]
        source = {Basis.OWN: "on its training instruments", Basis.LOCAL: "by this site's labels"}
        return "; ".join(
            self.why_closed(card, label) or f"{label} is called {limit}, {source[side.basis]}"
            for label, side, limit in sides
        )

    def describe(self, card: Card) -> dict[str, Any]:
        """For the audit trail, the page and the commands. A closed side's limit is 0 or 1."""
        band = self.applied_to(card).thresholds.band
        return {
            "version": self.version,
            "lower": band and band.lower,
            "upper": band and band.upper,
            "negative": self.negative.basis,
            "positive": self.positive.basis,
            "fails": self.fails,
            "words": self.in_words(card),
        }

    def answer(self, card: Card, spots: Sequence[Prediction]) -> Answer:
        """The spots combined under this band."""
        if self.is_own or not any(map(_rests_on_band, spots)):
            return combine(card, spots)
        if card.thresholds.band is None:
            answer = combine(card, spots)
            if answer.label is None:
                return answer
            # Its would-be calls still count in its error rates, or it could never recover.
            return self._withhold(card, answer, answer.label)._replace(overruled=answer.label)
        # A spot on a closed side makes no call, but can still contradict the others.
        banded = self.applied_to(card, card.limits.widest)
        answer = combine(banded, [_decide_again(banded, spot) for spot in spots])
        if not _rests_on_band(answer):
            return answer
        leans_positive = answer.probabilities[card.positive or ""] > 0.5
        label = answer.label or (card.positive if leans_positive else card.negative)
        if not self.side_of(card, label).open:
            return self._withhold(card, answer, label)
        said = decide(self.applied_to(card), answer.probabilities)
        return answer if answer.label or said.label else answer._replace(reason=said.reason)

    def call(self, card: Card, spot: Prediction) -> Prediction:
        """A worker knows only the model's own band. This is what the site makes of its answer."""
        if self.is_own or not _rests_on_band(spot):
            return spot
        said = self.answer(card, [spot])
        return replace(
            spot,
            status=said.status,
            label=said.label,
            rank=said.rank,
            members=tuple(said.members),
            reason=said.reason,
            reason_code=said.reason_code,
        )

    def _withhold(self, card: Card, answer: Answer, label: str | None) -> Answer:
        # A clinician reads it, so it must not say which call was withheld.
        return answer.withheld(BAND_CLOSED, self.why_closed(card, label, name=False))


BEFORE_BANDS = SiteBand(Side(Basis.OWN), Side(Basis.OWN), None)


def band_name(version: int | None) -> str:
    return f"site band {version}" if version else "the model's own band"


def _is_positive(card: Card, label: str | None) -> bool:
    """A species model may call its positive class by the name of that one's group."""
    if card.names_species and card.positive is not None:
        return label in (card.positive, defensible_taxa(card, card.positive)[0].name)
    return label == card.positive


def _limit(side: Side, own: float, closed: float) -> float:
    if side.limit is not None:
        return side.limit
    return own if side.open else closed


def _rests_on_band(said: Prediction | Answer) -> bool:
    return said.status == "call" or said.reason_code == "borderline"


def _decide_again(card: Card, spot: Prediction) -> Prediction:
    if not _rests_on_band(spot):
        return spot
    return replace(spot, **decide(card, spot.probabilities)._asdict())
