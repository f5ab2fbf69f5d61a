"""The charts' arithmetic, on made-up readings."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maldiwatch.models.calls import decide
from maldiwatch.models.card import Card
from maldiwatch.results import Prediction, Result
from maldiwatch.store.columns import now
from maldiwatch.store.spectra.drift import Measure
from maldiwatch_hub.drift.control import RULES, Level, Reading, advance, point
from maldiwatch_hub.drift.flatness import place
from maldiwatch_hub.drift.tracker import Tracker

COLI = "Escherichia coli"
BAND = {"positive": "R", "negative": "S", "thresholds": {"band": {"lower": 0.3, "upper": 0.7}}}
CARDS = {
    "cro": Card(name="c", kind="resistance", target="c", organism=COLI, classes=("R", "S"), **BAND),
    "id": Card(name="id", kind="species", target="species", classes=(COLI, "Proteus mirabilis")),
}


def answer(key, first):
    names = {"model": key, "model_hash": key, "target": key}
    if first is None:
        return Prediction(**names, status="not_applicable")
    chances = dict(zip(CARDS[key].classes, (first, 1 - first), strict=True))
    return Prediction(**names, probabilities=chances, **decide(CARDS[key], chances)._asdict())


def spot(kind=0, reason_code=None, quality=(), **firsts):
    answers = [answer(key, first) for key, first in firsts.items()]
    facts = {"quality": {"kind": kind, **dict(quality)}, "reason_code": reason_code}
    return Result(id="", path="", outcome="read", predictions=answers, **facts)


def raised(results, tracker=None):
    tracker, found = tracker or Tracker(), set()
    for result in results:
        tracker.take(result, CARDS)
        found |= tracker.signals()
    return found


def follow(measure, values):
    level = Level()
    for value in values:
        yield (level := advance(RULES[measure], level, Reading(value)))


def test_a_few_wild_spots_are_no_drift():
    assert not any(level.signal for level in follow(Measure.MASS_SHIFT, [0] * 50 + [3000] * 4))


def test_a_noisy_instrument_gets_wider_limits():
    noise = np.random.default_rng(0).normal(0, 500, 5000)
    levels = list(follow(Measure.MASS_SHIFT, noise))
    assert not any(level.signal for level in levels)
    assert point(RULES[Measure.MASS_SHIFT], levels[-1], now()).high > 300


def test_a_signal_near_the_limit_does_not_flicker_and_ends_after_recalibration():
    values = [270] * 50 + [200, 260] * 50 + [160] * 50 + [0] * 20
    signals = [level.signal for level in follow(Measure.MASS_SHIFT, values)]
    assert np.count_nonzero(np.diff(signals)) == 2
    assert (signals[199], signals[-1]) == (True, False)


@given(st.sampled_from(list(RULES)), st.lists(st.floats(-20, 20), min_size=12, max_size=80))
def test_a_chart_beyond_its_limits_always_signals(measure, values):
    *_, level = follow(measure, values)
    at = point(RULES[measure], level, now())
    above, below = at.high is not None and at.value > at.high, at.low and at.value < at.low
    assert at.signal or not (above or below)


@pytest.mark.parametrize(
    ("spot", "where"),
    [
        ("A1", (0, 0)),
        ("h12", (7, 11)),
        ("B07", (1, 6)),
        ("P24", (15, 23)),
        ("17", None),
        (None,) * 2,
    ],
)
def test_place(spot, where):
    assert place(spot) == where


def test_a_dome_is_learnt_and_a_step_while_learning_is_not():
    tracker, left = Tracker(), []
    for number in range(700):
        row, column = divmod(number % 96, 12)
        dome = 204 - 15 * (row - 4) ** 2 - 10 * (column - 6) ** 2 + 400 * (250 <= number < 400)
        result = replace(shifted(0, dome), spot=f"{'ABCDEFGH'[row]}{column + 1}")
        left.append(tracker.take(result, {})["", Measure.MASS_SHIFT].last)
    assert np.array(left[100:250]) == pytest.approx(0, abs=20)
    assert np.ptp(left[250:400]) < 40
    assert np.ptp(left[-96:]) < 40
    assert np.mean(left[250:400]) - np.mean(left[200:250]) == pytest.approx(400, abs=20)
    assert tracker.masses.flatness.learnt


def test_a_mix_of_kinds_that_a_model_finds_easy_and_hard_is_no_drift():
    rng = np.random.default_rng(0)
    kinds = [int(rng.random() < share) for share in (0.1, 0.95, 0, 0.5, 1) for _ in range(1000)]
    firsts = [rng.beta(4, 3) if kind else rng.beta(1, 15) for kind in kinds]
    assert raised(spot(kind, cro=first) for kind, first in zip(kinds, firsts, strict=True)) == set()
    assert raised(spot(0, cro=first) for first in firsts) >= {("cro", Measure.NO_CALL)}


@pytest.mark.parametrize(
    ("after", "measures"),
    [
        ((0.4, 0.02, 0.6, 0.02, 0.02, 0.6), {Measure.NO_CALL, Measure.CONFIDENCE}),
        ((0.02, 0.98), {Measure.SCORE}),
        ((0.2, 0.8, 0.2, 0.2, 0.1), {Measure.CONFIDENCE}),
    ],
)
def test_changed_scores_signal(after, measures):
    firsts = [*(0.02, 0.02, 0.02, 0.02, 0.98) * 80, *after * (400 // len(after))]
    assert raised(spot(cro=first) for first in firsts) == {("cro", m) for m in measures}


def test_declining_its_own_organism_is_a_no_call_and_another_is_not():
    usual = [spot(id=0.99, cro=0.02)] * 400
    assert raised(usual + [spot(id=0.01, cro=None)] * 400) == set()
    assert raised(usual + [spot(id=0.99, cro=None)] * 40) == {("cro", Measure.NO_CALL)}


def test_failed_spots_are_the_instrument_s_fault_and_not_the_model_s():
    results = [spot(cro=0.02)] * 400 + [spot(None, "noisy", cro=0.5)] * 30
    assert raised(results) == {("", Measure.FAILED)}


def test_no_baseline_is_learnt_while_the_instrument_drifts():
    tracker = Tracker()
    raised([spot(quality={"shift_ppm": 900})] * 20, tracker)
    raised([spot(quality={"shift_ppm": 900}, cro=0.5)] * 100, tracker)
    assert tracker.baselines["cro"] == {}


def test_replicate_spots_count_once_for_a_model():
    tracker = Tracker()
    for isolate in (1, 1, 1, 2, 2, None, None):
        tracker.take(spot(cro=0.1), CARDS, isolate)
    assert tracker.baselines["cro"]["score 0"] == (4, pytest.approx(0.1))


def shifted(kind, ppm):
    return spot(kind, quality={"shift_ppm": ppm})


def test_a_kind_that_was_founded_off_the_others_is_no_drift_when_it_takes_over():
    tracker, mixed = Tracker(), [shifted(0, 0)] * 9 + [shifted(1, 280)]
    assert raised(mixed * 30 + [shifted(1, 280)] * 200, tracker) == set()
    assert raised([shifted(1, 600)] * 30, tracker) == {("", Measure.MASS_SHIFT)}


def test_a_step_that_every_kind_shows_from_the_start_is_drift():
    assert raised(shifted(number % 4, 300) for number in range(20)) == {("", Measure.MASS_SHIFT)}


def test_the_first_plates_hide_at_most_50_ppm_of_a_ramp():
    tracker = Tracker()
    assert raised((shifted(0, ppm / 2) for ppm in range(2 * 295)), tracker)
    raised([shifted(0, 400)] * 2000, tracker)
    assert tracker.levels[""][Measure.MASS_SHIFT].excess >= 350 - 1e-6
