import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maldiwatch.results import Prediction, Result
from maldiwatch.results.messages import decode_results, encode_results
from maldiwatch.results.rescoring import Reply
from maldiwatch.store.columns import storable

PIECES = ["\\", "u0000", "ud800", "\0", "\udc80", "\ud83d ", "\U0001f9eb", "é", '"', "\n", "a"]
NO_NAMES = {"namings": [], "renamed_from": []}
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def result_with(text, chance=0.25):
    made = Prediction("m", "hash", "target", "no_call", reason=text, probabilities={text: chance})
    return Result(id="a", path=text, outcome="read", predictions=(made,), **NO_NAMES)


@given(texts)
def test_text_arrives_as_it_was_sent_but_for_what_no_database_takes(text):
    sent, expected = result_with(text), [result_with(storable(text))]
    released = json.dumps({"format": 1, "results": [sent.to_dict()]}).encode()
    assert decode_results(encode_results([sent])) == decode_results(released) == expected
    assert Reply.decode(Reply(ticket="t", scans=[0], results=[sent]).encode()).results == expected


@given(st.floats(0, 1))
def test_a_probability_keeps_every_digit(chance):
    body = encode_results([result_with("R", np.float64(chance))])
    assert json.loads(body)["results"][0]["predictions"][0]["probabilities"] == {"R": chance}
    assert decode_results(body) == [result_with("R", chance)]


@pytest.mark.parametrize("body", [b"", b"[]", b'{"format":1}', b'{"format":1,"results":[{}]}'])
def test_a_body_that_makes_no_sense_is_a_value_error(body):
    with pytest.raises(ValueError, match=r"truncated|Expected|missing"):
        decode_results(body)
