"""Whether a control has passed, and which failures no later shot has put right."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from maldiwatch.isolates.answers import MIXED_CULTURE
from maldiwatch.isolates.species import agree
from maldiwatch.models.card import Card
from maldiwatch.results import Prediction, Result
from maldiwatch.vocabulary.control_strains import organism_of_strain

NO_SIGNAL = ("few_peaks", "noisy")
SIGNAL, MASSES = "signal", "masses"
CALIBRANT_TOLERANCE_PPM = 700
"""On a real, well calibrated plate, the spot's place alone moves a mass by up to 570 ppm."""
CALIBRATE = "calibrate the instrument, and check what is on the spot"

_BTS = re.compile(r"(?<![a-z])bts(?![a-z])|test[ _-]*standard", re.IGNORECASE)
_CALIBRANT = re.compile(r"[ck]alib|standard(?![ _-]*(strain|stamm))", re.IGNORECASE)


class Check(NamedTuple):
    outcome: Literal["passed", "failed", "unchecked"]
    """`unchecked`: it gave a good spectrum, and no more is known."""
    subject: str
    """What passed or failed: `signal`, `masses`, or the organism that a strain should be."""
    finding: str

    @property
    def without_advice(self) -> str:
        """What stays true of its spot after the instrument has been calibrated."""
        return self.finding.removesuffix(f": {CALIBRATE}")


class Expectations(NamedTuple):
    """What a site holds its controls to."""

    tolerance_ppm: float
    own_strains: Mapping[str, str]
    cards: Mapping[str, Card]
    """Of the serving models, by hash."""


def check_blank(shot: Result) -> Check:
    if shot.outcome == "refuse":
        return _unusable(shot)
    if shot.outcome == "flat" or shot.reason_code in NO_SIGNAL:
        return Check("passed", SIGNAL, "it gave no spectrum, as a blank should")
    return Check("failed", SIGNAL, "the blank gave a spectrum: it may be contaminated")


def check_control(shot: Result, expected: Expectations) -> Check:
    """Check a calibrant's masses or a strain's species. Its id or type says which it is."""
    if shot.outcome != "read" or shot.reason_code is not None:
        return _unusable(shot)
    names = f"{shot.sample_id or ''} {shot.sample_type or ''}"
    if _BTS.search(names):
        return _check_masses(shot.calibrant_ppm, expected.tolerance_ppm, known=True)
    if organism := organism_of_strain(shot.sample_id or "", expected.own_strains):
        return _check_species(organism, shot.predictions, expected.cards)
    if _CALIBRANT.search(names) and not re.search("atcc|nctc", names, re.IGNORECASE):
        # As a spot's type, "Standard" can also mean an ordinary sample.
        sure = shot.sample_type != "Standard" or _CALIBRANT.search(shot.sample_id or "")
        known = bool(sure and shot.calibrated_at)
        return _check_masses(shot.calibrant_ppm, expected.tolerance_ppm, known=known)
    return _unchecked("its species was not checked: its id names no known strain")


def puts_right(later: Check, failure: Check) -> bool:
    """Only the check that failed can. A good spectrum says nothing of masses or species."""
    if failure.subject == SIGNAL:
        return later.outcome != "failed"
    return later.outcome == "passed" and later.subject == failure.subject


def once_calibrated(failure: Check) -> Check:
    """A failure as it reads after a later, good calibration, which alone does not put it right."""
    advice = "the instrument has been calibrated since, so shoot a calibrant again"
    return failure._replace(finding=failure.finding.replace(CALIBRATE, advice))


def standing_failures(shots: Sequence[Check]) -> list[int]:
    """Of checks in the order of shooting, the places of the failures that still stand."""
    standing: list[int] = []
    for place, check in enumerate(shots):
        standing = [earlier for earlier in standing if not puts_right(check, shots[earlier])]
        if check.outcome == "failed":
            standing.append(place)
    return standing


def _check_masses(error_ppm: float | None, tolerance_ppm: float, *, known: bool) -> Check:
    """`known`: whether the standard that was shot is one of those that were looked for."""
    if error_ppm is None:
        return _unchecked("its masses were not checked: they were not measured")
    if error_ppm <= tolerance_ppm:
        return Check(
            "passed", MASSES, f"three quarters of its masses are within {error_ppm:,.0f} ppm"
        )
    if not known:
        return _unchecked("its masses were not checked: the standard is not known")
    finding = (
        f"the calibrant's masses are off by {error_ppm:,.0f} ppm or more, and {tolerance_ppm:,.0f} "
        f"is allowed: {CALIBRATE}"
    )
    return Check("failed", MASSES, finding)


def _check_species(
    organism: str, predictions: Sequence[Prediction], cards: Mapping[str, Card]
) -> Check:
    # A model that was not trained on the organism may take a good control for a relative.
    able = {
        key
        for key, card in cards.items()
        if card.names_species and any(agree(organism, name) for name in card.classes)
    }
    if not able:
        return _unchecked(f"its species was not checked: no serving model knows {organism}")
    answers = [answer for answer in predictions if answer.model_hash in able]
    if any(answer.reason_code == MIXED_CULTURE for answer in answers):
        return Check("failed", organism, f"it should be pure {organism}, and is a mixed culture")
    names = [answer.label for answer in answers if answer.label]
    if wrong := [name for name in names if not agree(organism, name)]:
        return Check("failed", organism, f"it should be {organism}, and was called {wrong[0]}")
    if names:
        return Check("passed", organism, f"it should be {organism}, and was called {names[0]}")
    why = f"made no call ({answers[0].reason})" if answers else "did not score it"
    return _unchecked(f"its species was not confirmed: the model {why}")


def _unusable(shot: Result) -> Check:
    reason = "no signal at all" if shot.outcome == "flat" else shot.reason
    return Check("failed", SIGNAL, reason or "it gave no usable spectrum")


def _unchecked(why: str) -> Check:
    return Check("unchecked", SIGNAL, f"it gave a good spectrum, but {why}")
