"""The serving models' answers, as the statements that a report is made of."""

import re
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from maldiwatch.isolates.answers import OTHER_SPECIES, Identification
from maldiwatch.isolates.bands import band_name
from maldiwatch.isolates.combination import Answer
from maldiwatch.isolates.species import agree
from maldiwatch.models.card import Card
from maldiwatch.models.ranks import probability_of
from maldiwatch.results import Rank
from maldiwatch.vocabulary import antibiotic_code, organism

SPECIES = "SPECIES"
LIKELY, UNLIKELY, NO_CALL = "LIKELY", "UNLIKELY", "NOCALL"
MAX_CODE_LENGTH = 11
"""What is left of a coded element's 20 characters after "MW-MODEL-"."""


@dataclass(frozen=True, kw_only=True)
class Statement:
    """One model's part of a report."""

    code: str
    """What it is about, such as CRO or SPECIES. A report has one statement for each."""
    kind: str
    target: str
    organism: str = ""
    """The species that the model is for, if it is for one."""
    value: str
    """LIKELY, UNLIKELY, NOCALL, or the code of the class that was called."""
    label: str | None = None
    rank: Rank | None = None
    probability: float | None = None
    reason: str | None = None
    marker_mz: float | None = None
    """A marker's call rests on this peak, and has no probability."""
    model: str
    model_hash: str
    thresholds: Mapping[str, Any] = field(default_factory=dict)
    band: str | None = None
    """The name of the band that `thresholds` holds."""

    @property
    def gist(self) -> tuple[str, str, str]:
        return self.code, self.organism, self.value

    @property
    def words(self) -> str:
        """The value, as the LIS and the page show it."""
        if self.value == NO_CALL:
            return "No prediction"
        if self.value not in (LIKELY, UNLIKELY):
            return self.label or ""
        clone = self.label if self.label == self.target else f"{self.target} {self.label}"
        what = "Resistance" if self.kind == "resistance" else clone
        return f"{what} {self.value.lower()}"


def statements_for(
    cards: Mapping[str, Card], answers: Mapping[str, Answer], identified: Identification
) -> tuple[list[Statement], str | None]:
    """What these models have to say, and why any of them that could apply says nothing."""
    objections = {key: identified.objection(cards[key]) for key in cards.keys() & answers.keys()}
    fitting = [key for key, objection in objections.items() if objection != OTHER_SPECIES]
    said, withheld = {}, OTHER_SPECIES if len(fitting) < len(objections) else None
    # A model for the very organism overrides a wider one with the same target.
    for key in sorted(fitting, key=lambda key: _precedence(cards[key], identified)):
        if objection := objections[key]:
            withheld = objection if withheld in (None, OTHER_SPECIES) else withheld
        elif answers[key].status != "not_applicable":
            statement = _statement(key, cards[key], answers[key])
            said[statement.code] = statement
    return sorted(said.values(), key=lambda s: (s.code != SPECIES, s.code)), withheld


def says_the_same(before: Iterable[Statement], after: Iterable[Statement]) -> bool:
    """A probability that moves without changing the call is no reason to trouble a clinician."""
    return {statement.gist for statement in before} == {statement.gist for statement in after}


def only_widens(
    before: Sequence[Statement], after: Sequence[Statement], laboratory: Collection[str]
) -> bool:
    """Whether all that differs is the group of a species that was reported before ranks were.

    An upgrade corrects no such report, unless the laboratory names another of the group.
    """
    if not (before and after and says_the_same(before[1:], after[1:])):
        return False
    old, new = before[0], after[0]
    if old.code != SPECIES or old.rank or not (old.label and new.label and new.rank):
        return False
    return all(agree(old.label, name) for name in (new.label, *laboratory))


def code_for(name: str, length: int = MAX_CODE_LENGTH) -> str:
    """A short code that is the same for ever, and differs between names that start alike."""
    code = re.sub("[^A-Z0-9]+", "-", name.upper()).strip("-")
    if code == name.upper().replace(" ", "-") and 0 < len(code) <= length:
        return code
    return f"{code[: length - 5].rstrip('-') or 'X'}-{zlib.crc32(name.encode()) & 0xFFFF:04X}"


def _precedence(card: Card, identified: Identification) -> tuple[bool, bool, int, str]:
    """Within a group, the model for the species that the group is named for comes first."""
    applies_to = card.purpose.organism
    named_for = " " in applies_to and any(name.startswith(applies_to) for name in identified.names)
    return applies_to in identified.names, named_for, len(applies_to), applies_to


def _statement(model_hash: str, card: Card, answer: Answer) -> Statement:
    target = card.purpose.target if card.kind == "resistance" else card.target
    if card.kind == "species":
        code, target = SPECIES if card.names_species else "SUBSPECIES", "species"
    else:
        code = (card.kind == "resistance" and antibiotic_code(target)) or target
    label, probability = answer.label, None
    if label is None:
        value = NO_CALL
    elif card.positive is None or card.kind == "species":
        probability = probability_of(label, answer.rank, answer.probabilities)
        label = organism(label) if card.kind == "species" else label
        value = code_for(label, 17)
    else:
        value = LIKELY if label == card.positive else UNLIKELY
        label = card.positive
        probability = None if card.marker else answer.probabilities[card.positive]
    return Statement(
        code=code_for(code),
        kind=card.kind,
        target=target,
        organism=card.purpose.organism,
        value=value,
        label=label,
        rank=answer.rank,
        probability=probability,
        reason=answer.reason,
        marker_mz=card.marker.mz if card.marker else None,
        model=card.identifier(model_hash),
        model_hash=model_hash,
        thresholds=card.thresholds.model_dump(),
        band=band_name(answer.band) if card.thresholds.band and not card.marker else None,
    )
