import pytest
from hypothesis import given
from hypothesis import strategies as st

from maldiwatch.isolates.combination import combine
from maldiwatch.models.calls import decide
from maldiwatch.models.card import Card
from maldiwatch.results import Prediction

CARD = Card(
    name="cro",
    kind="resistance",
    target="ceftriaxone",
    classes=("R", "S"),
    positive="R",
    negative="S",
    thresholds={"band": {"lower": 0.3, "upper": 0.7}},
)
NAMES = {"model": "cro", "model_hash": "abc", "target": "ceftriaxone"}
FLAT = Prediction(**NAMES, status="no_call", reason_code="flat")
NOVEL = Prediction(**NAMES, status="not_applicable", reason_code="novel")
OTHER = Prediction(**NAMES, status="not_applicable", reason_code="polarity")


def spot(resistant):
    chances = {"R": resistant, "S": 1 - resistant}
    return Prediction(**NAMES, probabilities=chances, **decide(CARD, chances)._asdict())


@pytest.mark.parametrize(
    ("spots", "expected"),
    [
        ([spot(0.9), FLAT], ("call", "R", None)),
        ([spot(0.99), spot(0.6)], ("call", "R", None)),
        ([spot(0.75), spot(0.5)], ("no_call", None, "borderline")),
        ([spot(0.01)] * 9 + [spot(0.71)], ("no_call", None, "spots_disagree")),
        ([spot(0.9), NOVEL], ("no_call", None, "spots_disagree")),
        ([spot(0.9), OTHER], ("call", "R", None)),
        ([FLAT, FLAT], ("no_call", None, "flat")),
        ([FLAT, OTHER], ("not_applicable", None, "polarity")),
    ],
)
def test_answers(spots, expected):
    answer = combine(CARD, spots)
    assert (answer.status, answer.label, answer.reason_code) == expected


@given(st.lists(st.floats(0, 1).map(spot) | st.just(FLAT), min_size=1, max_size=6))
def test_a_call_is_one_that_a_spot_made_and_none_contradicts_in_any_order(spots):
    label = combine(CARD, spots).label
    assert label is None or {s.label for s in spots} - {None} == {label}
    assert combine(CARD, spots[::-1]).label == label
