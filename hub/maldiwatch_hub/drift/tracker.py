"""Turns one instrument's results into readings, in a way that the mix of species cannot move.

The reference gives each figure of quality relative to the spectrum's own kind. A model's answers
are likewise compared with its first answers for the same kind on this instrument.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import log2
from typing import Self

from maldiwatch.isolates.controls import MASSES, Check
from maldiwatch.isolates.species import fits
from maldiwatch.models.card import Card
from maldiwatch.results import Prediction, Result
from maldiwatch.store.spectra.drift import Key, Measure
from maldiwatch.store.spectra.instruments import Calibration
from maldiwatch.vocabulary import organism
from maldiwatch_hub.drift.control import RULES, Level, Reading, advance
from maldiwatch_hub.drift.masses import Founder, Masses

MIN_BASELINE, FULL_BASELINE = 40, 300
"""How many readings of a kind are needed before it is charted, and how many fix its baseline."""
POOR_CALIBRATION_PPM = 300
"""Real calibrations of linear instruments leave 26 to 219 ppm."""

_RATIOS = {
    Measure.RESOLUTION: "resolution_ratio",
    Measure.SIGNAL: "height_ratio",
    Measure.SNR: "snr_ratio",
}
_OF_QUALITY = (Measure.MASS_SHIFT, *_RATIOS)


@dataclass
class Tracker:
    origin: str | None = None
    """The reference that the baseline began with. Its refreshes keep its masses and quality."""
    masses: Masses = field(default_factory=Masses)
    levels: dict[str, dict[Measure, Level]] = field(default_factory=dict)
    """By a model's hash, with "" for the instrument itself."""
    baselines: dict[str, dict[str, tuple[int, float]]] = field(default_factory=dict)
    """Likewise. For each measure and kind, the count and mean of its first readings."""
    last_isolate: int | None = None
    calibration: Calibration | None = None
    """The newest so far."""
    unrecognised: int = 0
    """How many good spectra in a row were not recognised."""

    @classmethod
    def start(cls, origin: str, founders: Sequence[Founder]) -> Self:
        return cls(origin, Masses.start(founders))

    def take(
        self, result: Result, cards: Mapping[str, Card], isolate: int | None = None
    ) -> dict[Key, Level]:
        """Move the charts by one live sample, and return those that moved."""
        answers = [(p, cards[p.model_hash]) for p in result.predictions if p.model_hash in cards]
        named = {organism(p.label) for p, card in answers if card.kind == "species" and p.label}
        moved = self._follow_calibration(result)
        if result.reason_code is None:
            self.unrecognised = self.unrecognised + 1 if _is_unrecognised(result, answers) else 0
        readings = {("", measure): reading for measure, reading in self._of_spectrum(result, named)}
        # An isolate's replicate spots say the same thing about a model again.
        if result.reason_code is None and (isolate is None or isolate != self.last_isolate):
            self.last_isolate = isolate
            readings.update(self._of_answers(result, answers, named))
        for (model, measure), reading in readings.items():
            its = self.levels.setdefault(model, {})
            level = advance(RULES[measure], its.get(measure, Level()), reading)
            its[measure] = moved[model, measure] = level
        return moved

    def take_control(self, result: Result, check: Check) -> dict[Key, Level]:
        """A control is no reading, but may be the first sign of a calibration, or bear one out."""
        if (check.outcome, check.subject) == ("passed", MASSES):
            self.unrecognised = 0
        return self._follow_calibration(result)

    def signals(self) -> set[Key]:
        return {
            (model, measure)
            for model, levels in self.levels.items()
            for measure, level in levels.items()
            if level.signal
        }

    def models(self) -> set[str]:
        return self.baselines.keys() - {""}

    def forget(self, model: str) -> None:
        self.levels.pop(model, None)
        del self.baselines[model]

    def _follow_calibration(self, result: Result) -> dict[Key, Level]:
        """A new, good calibration ends a mass signal. One that did not help raises it again."""
        new, last = _calibration_of(result), self.calibration
        if new is None or (last and new.at == last.at):
            return {}
        if last is None or new.at > last.at:
            self.calibration = new
        levels = self.levels.get("", {})
        level = levels.get(Measure.MASS_SHIFT)
        if not (last and new.at > last.at and new.good and level and level.signal):
            return {}
        levels[Measure.MASS_SHIFT] = level._replace(excess=0.0, signal=False)
        return {("", Measure.MASS_SHIFT): levels[Measure.MASS_SHIFT]}

    def _of_spectrum(self, result: Result, named: set[str]) -> Iterator[tuple[Measure, Reading]]:
        if result.outcome == "refuse":
            return
        quality, failed = result.quality, result.reason_code is not None
        if reading := self._against_baseline(("", Measure.FAILED), "", failed):
            yield Measure.FAILED, reading
        shift = quality.get("shift_ppm")
        if result.reference and not failed:
            yield Measure.UNMATCHED, Reading(shift is None)
        if shift is not None:
            # Close species share a kind, and their other peaks pull its fit different ways.
            kind = " ".join([str(quality.get("kind")), *sorted(named)])
            signal = self._signals(("", Measure.MASS_SHIFT))
            under = _calibration_of(result)
            reading = self.masses.take(result.spot, kind, shift, under, signal=signal)
            yield Measure.MASS_SHIFT, reading
        for measure, name in _RATIOS.items():
            if (ratio := quality.get(name) or 0) > 0:
                yield measure, Reading(log2(ratio))

    def _of_answers(
        self, result: Result, answers: Sequence[tuple[Prediction, Card]], named: set[str]
    ) -> Iterator[tuple[Key, Reading]]:
        for answer, card in answers:
            kind = str(result.quality.get("kind"))
            if card.kind == "species" and answer.probabilities:
                # Within a kind, a model is surer of some species than of others.
                kind += f" {max(answer.probabilities, key=answer.probabilities.__getitem__)}"
            for measure, value in _figures(answer, card, named):
                key = answer.model_hash, measure
                if reading := self._against_baseline(key, kind, value):
                    yield key, reading

    def _against_baseline(self, key: Key, kind: str, value: float) -> Reading | None:
        model, measure = key
        baselines, name = self.baselines.setdefault(model, {}), f"{measure} {kind}"
        count, mean = baselines.get(name, (0, 0.0))
        if count < FULL_BASELINE and not self._signals(key):
            baselines[name] = count + 1, mean + (value - mean) / (count + 1)
        return Reading(value, mean, 1 / count) if count >= MIN_BASELINE else None

    def _signals(self, key: Key) -> bool:
        """What is read while this chart or the instrument signals is no baseline."""
        return any(
            level.signal
            for model, measure in (key, *(("", measure) for measure in _OF_QUALITY))
            if (level := self.levels.get(model, {}).get(measure))
        )


def _calibration_of(result: Result) -> Calibration | None:
    if result.calibrated_at is None:
        return None
    error_ppm = result.calibration_ppm
    good = bool(result.calibration_accepted) and (error_ppm or 0) <= POOR_CALIBRATION_PPM
    return Calibration(result.calibrated_at, error_ppm, good)


def _is_unrecognised(result: Result, answers: Sequence[tuple[Prediction, Card]]) -> bool:
    """By the reference, or by the species models: a reference may itself have been made far off."""
    novel = [answer.reason_code == "novel" for answer, card in answers if card.names_species]
    unmatched = result.reference is not None and result.quality.get("shift_ppm") is None
    return unmatched or (bool(novel) and all(novel))


def _figures(answer: Prediction, card: Card, named: set[str]) -> Iterator[tuple[Measure, float]]:
    if card.marker:  # How often it calls follows the wards' strains, not the instrument.
        return
    if answer.status == "not_applicable":
        # Declining another organism is right. Declining its own is a no-call.
        if card.organism and any(fits(card.purpose.organism, name) for name in named):
            yield Measure.NO_CALL, 1
        return
    yield Measure.NO_CALL, answer.status == "no_call"
    if answer.probabilities:
        yield Measure.CONFIDENCE, max(answer.probabilities.values())
        if card.positive and card.positive in answer.probabilities:
            yield Measure.SCORE, answer.probabilities[card.positive]
