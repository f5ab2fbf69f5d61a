"""Every model's answer for an isolate: its spots combined, under what is known of its species."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from maldiwatch.isolates.bands import SiteBand
from maldiwatch.isolates.combination import DISAGREE, Answer
from maldiwatch.isolates.species import agree, fits, narrowed, narrowest
from maldiwatch.models.calls import Decision, not_applicable
from maldiwatch.models.card import Card
from maldiwatch.models.file.mixtures import MIXED
from maldiwatch.results import Prediction, Result

SPECIES_UNKNOWN = "species_unknown"
SPECIES_DISPUTED = "species_disputed"
OTHER_SPECIES = "other_species"
MIXED_CULTURE = "mixed"


class Identification(NamedTuple):
    """What an isolate is, by the laboratory's word and a species model's together."""

    names: tuple[str, ...] = ()
    disputed: bool = False
    attempted: bool = False
    """Something has tried to name it, even if it found nothing like it."""
    mixed: bool = False
    """Its spectrum shows a second species, whatever the laboratory calls it."""

    def objection(self, card: Card) -> str | None:
        """Why this model's answer may not be relied on."""
        if self.mixed and not (card.names_species or card.takes_mixtures):
            return MIXED_CULTURE
        if not (card.organism or card.kind == "resistance"):
            return None
        return SPECIES_DISPUTED if self.disputed else _misfit(card.purpose.organism, self.names)


@functools.lru_cache(65536)
def _misfit(applies_to: str, names: tuple[str, ...]) -> str | None:
    if any(fits(applies_to, name) for name in names):
        return None
    # A genus leaves its species open.
    return SPECIES_UNKNOWN if all(agree(applies_to, name) for name in names) else OTHER_SPECIES


def answer_isolate(
    cards: Mapping[str, Card],
    spots: Sequence[Mapping[str, Prediction]],
    laboratory: Collection[str],
    serving: Collection[str],
    bands: Mapping[str, SiteBand],
) -> tuple[dict[str, Answer], Identification]:
    """The answer of each model that has scored a spot, by its hash, and the species they rest on.

    `cards` go newest first. `laboratory` holds the LIS's and Biotyper's names for the isolate.
    `bands` are as they serve on the spots' instruments.
    """
    scored = {key: made for key in cards if (made := [spot[key] for spot in spots if key in spot])}

    def combined(key: str) -> Answer:
        return bands[key].answer(cards[key], scored[key])._replace(band=bands[key].version)

    naming = {key: combined(key) for key in scored if cards[key].names_species}
    identified = identify([naming[key] for key in naming if key in serving], laboratory)
    # A species model in shadow clears no answer. At most it hides those for other organisms.
    guessed = identified if identified.attempted else identify([*naming.values()][:1], ())
    answers = {}
    for key in scored:
        if key in naming:
            answers[key] = _overrule(naming[key], laboratory)
        elif guessed.objection(card := cards[key]) == OTHER_SPECIES:
            answers[key] = for_other_species(card.purpose.organism)
        else:
            answers[key] = _restrict(card, combined(key), identified, guessed)
    return answers, identified


def identify(naming: Sequence[Answer], laboratory: Collection[str]) -> Identification:
    called = [narrowed(answer.label, laboratory) for answer in naming if answer.label]
    names = narrowest([*laboratory, *called])
    mixed = any(answer.reason_code == MIXED_CULTURE for answer in naming)
    split = any(answer.reason_code == DISAGREE.reason_code for answer in naming)
    looked = any(map(_has_looked, naming))
    return Identification(names, split or len(names) > 1, looked or bool(laboratory), mixed)


def withhold_if_mixed(
    result: Result, cards: Mapping[str, Card], serving: Collection[str]
) -> Result:
    """A worker's models answer alone. This is what is left once one of them finds a mixture."""
    made = result.predictions
    if not any(p.reason_code == MIXED_CULTURE and p.model_hash in serving for p in made):
        return result
    predictions = tuple(
        structs.replace(p, **MIXED._asdict(), probabilities={}, peaks=(), absent=())
        if p.model_hash in cards and _needs_pure_culture(cards[p.model_hash], p)
        else p
        for p in made
    )
    return replace(result, predictions=predictions)


def withhold_if_other_species(
    result: Result, cards: Mapping[str, Card], serving: Collection[str]
) -> Result:
    """The same once a serving model names a species that another model is not for."""
    made = [p for p in result.predictions if p.model_hash in cards]
    naming = [p for p in made if p.model_hash in serving and cards[p.model_hash].names_species]
    identified = Identification(narrowest(p.label for p in naming))
    withheld = {
        p.model_hash: structs.replace(
            p, **_not_for(card.purpose.organism)._asdict(), probabilities={}, peaks=(), absent=()
        )
        for p in made
        if _has_looked(p) and identified.objection(card := cards[p.model_hash]) == OTHER_SPECIES
    }
    predictions = tuple(withheld.get(p.model_hash, p) for p in result.predictions)
    return replace(result, predictions=predictions)


@functools.cache
def for_other_species(applies_to: str) -> Answer:
    """What a model for this organism says of an isolate of another."""
    return Answer(**_not_for(applies_to)._asdict(), probabilities={}, spots=0)


def _not_for(applies_to: str) -> Decision:
    reason = f"this is not {applies_to}" if applies_to else "it names no organism"
    return not_applicable(OTHER_SPECIES, reason)


def _needs_pure_culture(card: Card, answer: Answer | Prediction) -> bool:
    return Identification(mixed=True).objection(card) == MIXED_CULTURE and _has_looked(answer)


def _has_looked(answer: Answer | Prediction) -> bool:
    return answer.status != "not_applicable" or answer.reason_code == "novel"


def _overrule(answer: Answer, laboratory: Collection[str]) -> Answer:
    if answer.label is None or len(narrowest([answer.label, *laboratory])) == 1:
        return answer
    withheld = answer.withheld("overruled", "the laboratory's identification differs")
    return withheld._replace(overruled=answer.label)


def _restrict(
    card: Card, answer: Answer, identified: Identification, guessed: Identification
) -> Answer:
    """What is left of an answer that holds only for one organism."""
    objection, applies_to = identified.objection(card), card.purpose.organism
    if objection is None:
        # Silence about an isolate of its own organism could be taken for "unlikely".
        silent = card.organism and answer.reason_code in ("novel", "other_organism")
        return answer._replace(status="no_call") if silent else answer
    if objection == MIXED_CULTURE:
        withheld = Answer("no_call", None, MIXED.reason, objection, {}, 0, band=answer.band)
        return withheld if _needs_pure_culture(card, answer) else answer
    if not answer.probabilities:
        return answer._replace(reason_code=objection)
    if guessed.attempted and guessed.objection(card):
        state = "disputed" if guessed.disputed else "not known"
        return Answer(
            "no_call", None, f"the species is {state}", objection, {}, 0, band=answer.band
        )
    species = applies_to or "the species that the model was trained on"
    namer = "only a model in shadow" if guessed.attempted else "nothing"
    caveat = f"this holds only for {species}, and {namer} has named the species"
    return answer._replace(reason=answer.reason or caveat, reason_code=objection)
