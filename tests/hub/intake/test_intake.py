import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs
from prometheus_client import REGISTRY

from maldiwatch.broker.envelope import pack
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.errors import Refusal
from maldiwatch.files.acquisition import Acquisition
from maldiwatch.results import Result
from maldiwatch.results.messages import encode_results
from maldiwatch.senders import Sender
from maldiwatch.store.spectra.records import load_envelope, read_results, sample_starts_with
from maldiwatch_hub.intake.arrivals import acquisition_time, results_in
from maldiwatch_hub.intake.recording import Intake
from support.installation.laboratory import COLI, sqlite_only

BENCH = Sender("north", "bench")


def stored(lab, *conditions):
    with lab.engine.connect() as connection:
        return [result for _, result in read_results(connection, *conditions)]


def test_a_result_reads_back_as_it_came_but_with_the_verified_sender(lab):
    lab.add("cro", "resistance")
    result = lab.shoot("A260001-1", instrument="forged", reference="abc", scored_at=5.5)
    expected = replace(result, site="north", instrument="bench")
    assert json.loads(encode_results(stored(lab))) == json.loads(encode_results([expected]))


def test_the_first_prediction_wins_and_a_new_model_adds_its_own(lab):
    lab.add("cro", "resistance")
    first = lab.result("A260001", cro=0.9)
    lab.record(first, lab.result("A260001", id=first.id, cro=0.1))
    lab.add("species", "species")
    lab.shoot("A260001", id=first.id, cro=0.2)
    (result,) = stored(lab)
    assert [(p.model, p.label) for p in result.predictions] == [("cro", "R"), ("species", COLI)]


def test_originals_are_kept_once_as_they_came(lab):
    acquisition, intake = Acquisition("/a/fid", b"1234", b"acqu"), Intake(lab.engine, {})
    batch = [Message(Kind.LIVE, BENCH, body) for body in (pack(acquisition), b"\0junk") * 2]
    intake.archive(batch)
    intake.archive(batch)
    assert len(lab.rows("originals")) == 2
    with lab.engine.connect() as connection:
        assert load_envelope(connection, acquisition.id(BENCH)) == pack(acquisition)


def test_hubs_that_record_the_same_spots_at_once_make_one_of_everything(lab):
    lab.add("cro", "resistance")
    results = [lab.result(f"A2600{n // 2:02}") for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: [lab.record(result) for result in results], range(4)))
    counts = [len(lab.rows(name)) for name in ("results", "scorings", "isolates", "plates")]
    assert counts == [40, 40, 20, 1]


def test_text_that_no_database_takes_wedges_nothing(lab):
    lab.add_usual_models()
    long = "".join(chr(0x4E00 + n * 7919 % 20000) for n in range(50_000))
    for text in ("A1\0B", "A1\udc80", long, ""):
        names = ("id", "path", "run", "spot", "sample_type", "fid_sha1", "reason", "acquired_at")
        odd = lab.result(text, **dict.fromkeys(names, text), quality={text: 1.0})
        guess = structs.replace(odd.predictions[0], model=text, model_hash=text, label=text)
        lab.record(odd, odd, lab.result("A260001", run=text, predictions=[guess]))
        lab.record(lab.result(None, outcome="refuse", reason_code=text, written_at=1e300))
    assert len(lab.rows("results")) == 12
    assert lab.report() == []
    assert [isolate.reason_code for isolate in lab.rows("isolates")] == ["awaiting_model"]


@sqlite_only
def test_a_prediction_with_odd_text_can_still_be_shown(lab, client):
    lab.add_usual_models()
    odd, result = "A1\udc80\0", lab.result("A260001")
    species, drug = result.predictions
    words = dict.fromkeys(("model", "target", "reason", "reason_code"), odd)
    drug = structs.replace(drug, **words, status="no_call", label=None, probabilities={odd: 1.0})
    stranger = structs.replace(species, model="z", model_hash=odd * 1000, label=odd, members=(odd,))
    result = replace(result, predictions=[species, drug, stranger])
    lab.record(result, result)
    lab.report()
    first, _, last = stored(lab)[0].predictions
    assert (first.reason, last.label, len(last.model_hash)) == ("A1??", "A1??", 255)
    assert [client.get(f"/{page}/1").status_code for page in ("isolates", "plates")] == [200, 200]


@sqlite_only
def test_of_two_predictions_by_one_model_the_first_stays(lab):
    lab.add("cro", "resistance")
    (first,) = lab.result("A260001").predictions
    lab.shoot("A260001", predictions=[first, structs.replace(first, label="S")])
    assert [p.label for p in stored(lab)[0].predictions] == ["R"]


def test_an_undecodable_message_is_a_visible_refusal_beside_its_batch_mates(lab):
    good = encode_results([lab.result("A260001")])
    bad = [b"", b"\xff", b"[]", b"[" * 100_000, good.replace(b'"scan":0', b'"scan":1e30')]
    bad += [good.replace(b'"read"', b'"odd"'), good.replace(b"80.0", b"NaN")]
    Intake(lab.engine, {}).record([Message(Kind.RESULTS, BENCH, body) for body in [*bad, good]])
    assert [result.reason_code for result in stored(lab)] == ["message"] * len(bad) + [None]


def test_a_newer_format_is_left_on_its_queue():
    with pytest.raises(Refusal, match="upgrade the hub"):
        results_in(Message(Kind.RESULTS, BENCH, b'{"format": 99}'))


@given(
    field=st.sampled_from(list(vars(Result(id="", path="", outcome="read")))),
    value=st.recursive(st.none() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3),
)
def test_any_value_in_any_field_gives_one_result_with_a_time(field, value):
    fields = Result(id="a", path="", outcome="read").to_dict() | {field: value}
    body = json.dumps({"format": 1, "results": [fields]}).encode()
    (result,) = results_in(Message(Kind.RESULTS, BENCH, body))
    now = datetime.now(UTC)
    assert acquisition_time(result, None, now) <= now


@sqlite_only
def test_a_time_without_a_zone_is_the_sites(lab):
    lab.configure(timezone="Asia/Taipei")
    lab.shoot("A260001", acquired_at="2020-01-01T08:00:00")
    assert lab.rows("results")[0].acquired_at == datetime(2020, 1, 1, tzinfo=UTC)


def test_a_run_name_that_is_used_again_is_another_plate(lab):
    lab.record(*(lab.result("A260001", age=timedelta(hours=h)) for h in (1, 100, 2, 101)))
    assert [row.plate_id for row in lab.rows("results")] == [1, 2, 1, 2]


def test_search_ignores_case_and_takes_wildcards_as_text(lab):
    lab.record(*map(lab.result, ("ab-100", "AB-101", "AC-100", "A%-100")))
    assert [r.sample_id for r in stored(lab, sample_starts_with("Ab"))] == ["ab-100", "AB-101"]
    assert [r.sample_id for r in stored(lab, sample_starts_with("a%"))] == ["A%-100"]


@sqlite_only
def test_metrics_count_each_result_once(lab):
    refused = lab.result(None, outcome="refuse", reason_code="cut", written_at=time.time() - 50)
    lab.record(refused, refused, site="counted")
    lab.record(refused, site="counted")
    value, site = REGISTRY.get_sample_value, {"site": "counted"}
    labels = site | {"instrument": "bench", "outcome": "refuse", "stream": "live"}
    assert value("maldiwatch_results_total", labels) == 1
    assert value("maldiwatch_refusals_total", site | {"reason": "cut"}) == 1
    assert value("maldiwatch_file_to_result_seconds_sum", site) >= 50
