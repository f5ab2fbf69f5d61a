"""What a new site would get from a model, as its labels arrive and set the band."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from maldiwatch.isolates.band_setting import Labelled, replayed_band, score_of, set_band
from maldiwatch.isolates.bands import SiteBand
from maldiwatch.isolates.error_rates import ErrorRates, Rate, error_rates
from maldiwatch.models.card import Card
from maldiwatch.results import Prediction
from maldiwatch_trainer.calibration.isolate_calls import truth_for

NEW_INSTRUMENT = (None,)


class Replay(NamedTuple):
    rates: ErrorRates
    band: SiteBand
    """The one that the last isolate was called under."""
    first_call: int | None
    """The number of the first isolate that got a call, counted from 1."""

    def figures(self, card: Card) -> dict[str, Any]:
        isolates = self.rates.no_call.total
        return {
            "isolates": isolates,
            "call_rate": Rate(self.rates.wrong.total, isolates).rate,
            "errors": self.rates.to_dict(),
            "first_call": self.first_call,
            "band": self.band.on(card, NEW_INSTRUMENT).describe(card) | {"version": None},
        }


def replay(card: Card, isolates: Iterable[tuple[str, Sequence[Prediction]]]) -> Replay:
    """From each isolate's true class and its spots, in order."""
    history: list[Labelled] = []
    calls, band = [], set_band(card, ())
    for truth, spots in isolates:
        band = replayed_band(card, history)
        answer = band.on(card, NEW_INSTRUMENT).answer(card, spots)
        call = answer.label or answer.overruled
        truth = truth_for(card, truth, call)
        calls.append((truth, answer.label))
        # A model is judged on its own organism, and to leave another uncalled is right.
        if truth != card.other:
            score = score_of(card, answer.reason_code, answer.probabilities)
            history.append(Labelled(truth, call, score))
    first_call = next((number for number, (_, call) in enumerate(calls, 1) if call), None)
    counted = [call for call in calls if call != (card.other, None)]
    return Replay(error_rates(counted, card.positive), band, first_call)
