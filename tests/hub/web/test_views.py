"""What the page makes of results, as its API gives it."""

import time
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maldiwatch.broker.heartbeat import Heartbeat
from maldiwatch.files.spots import Position, locate, plate_format
from maldiwatch.senders import Sender
from maldiwatch.store.columns import now
from maldiwatch.store.reporting import outbox
from maldiwatch.store.spectra import instruments
from maldiwatch.store.spectra.predictions import predictions_of
from maldiwatch_hub.actions.isolates import retract
from maldiwatch_hub.drift.job import Drift
from maldiwatch_hub.web.charts import lay_out
from maldiwatch_hub.web.formats import abbreviations
from maldiwatch_hub.web.views import shots
from maldiwatch_hub.web.views.instruments import Point
from support.installation.laboratory import COLI, KLEBSIELLA, sqlite_only


def read(client, path, **query):
    return client.get(f"/api/{path}", params=query).raise_for_status().json()


def words(client, isolate=1):
    return [answer["words"] for answer in read(client, f"isolates/{isolate}")["answers"]]


@sqlite_only
def test_a_spot_is_to_be_shot_again_until_its_sample_has_a_good_spectrum(lab, client):
    def to_do():
        plate = read(client, "bench")["current"]
        return plate["reshoot"], plate["covered"]

    lab.shoot("A10001", spot="A1", flat=True)
    lab.shoot("A10001", spot="A2", reason="only 2 peaks", reason_code="few_peaks")
    assert to_do() == (["A1", "A2"], [])
    lab.shoot("A10001", spot="A2")
    assert to_do() == ([], ["A1"])
    lab.shoot("A10001", spot="A2", flat=True)
    assert to_do() == ([], ["A1"])
    lab.shoot("A10002", spot="A2", flat=True)
    assert to_do() == (["A2"], ["A1"])


@sqlite_only
def test_a_control_must_give_a_spectrum_and_a_blank_must_not(lab, client):
    lab.shoot("BTS", spot="A1", flat=True)
    lab.shoot("blank", spot="A2")
    plate = read(client, "plates/1")
    assert (plate["reshoot"], plate["plate"]["held"]) == (["A1", "A2"], True)
    lab.shoot("A10001", spot="B1")
    assert all("A control has failed" in client.get(p).text for p in ("/isolates/1", "/spots/3"))
    lab.shoot("BTS", spot="A3")
    lab.shoot("blank", spot="A2", flat=True)
    plate = read(client, "plates/1")
    assert (plate["reshoot"], plate["plate"]["held"]) == ([], False)
    assert read(client, "isolates/1")["held_plates"] == []


@sqlite_only
def test_files_that_were_refused_or_name_no_position_are_not_lost(lab, client):
    refused = {"outcome": "refuse", "reason": "it is cut short", "reason_code": "truncated"}
    lab.shoot("A10001", spot=None, path="/a/fid", **refused)
    lab.shoot("A10002", spot="Z99")
    assert [s["state"] for s in read(client, "plates/1")["unplaced"]] == ["unscored", "refused"]
    assert "It is cut short." in client.get("/").text
    assert "there is no spectrum" in client.get("/spots/1").text
    lab.shoot("A10001", spot="A1", path="/a/fid")
    assert "It is cut short." not in client.get("/").text
    lab.shoot("A10003", spot=None, flat=True)
    assert read(client, "plates/1")["reshoot_unplaced"] == [4]
    lab.shoot("A10003", spot=None)
    assert read(client, "plates/1")["reshoot_unplaced"] == []


@sqlite_only
def test_resistance_is_shown_only_for_the_models_own_species(lab, client):
    lab.add_usual_models()
    lab.shoot("A10001")
    lab.shoot("A10002", species=0.01)
    lab.report()
    assert words(client) == [COLI, "Resistance likely"]
    assert words(client, 2) == [KLEBSIELLA, "Does not apply"]
    lab.identify("A10001", KLEBSIELLA)
    lab.report()
    assert words(client) == ["No call", "No call"]
    assert read(client, "spots/1")["spot"]["state"] == "no_call"


@sqlite_only
def test_a_candidate_does_not_speak_over_the_serving_model(lab, client):
    lab.add_usual_models()
    lab.add("candidate", "resistance", promote=())
    lab.shoot("A10001", cro=0.05, candidate=0.95)
    lab.report()
    assert read(client, "plates/1")["spots"]["H12"]["state"] == "call"
    assert words(client) == [COLI, "Resistance unlikely", "Resistance likely"]


def test_a_candidate_stands_beside_the_incumbent_on_the_same_isolates(lab, client):
    def shoot(sample_id, truth, **given):
        lab.shoot(sample_id, **given)
        lab.identify(sample_id, COLI, ceftriaxone=truth)
        lab.report()

    def counts(rated):
        return [
            (rated["rates"][k]["count"], rated["rates"][k]["total"])
            for k in ("very_major", "major")
        ]

    lab.add_usual_models()
    shoot("A10001", "R", cro=0.05)
    candidate = lab.add("candidate", "resistance", promote=())
    shoot("A10002", "R", cro=0.05, candidate=0.95)
    shoot("A10003", "S", cro=0.05, candidate=0.95)
    assert counts(read(client, "models")["purposes"][1][0]) == [(2, 2), (0, 1)]
    serving, proposed = read(client, f"models/{candidate}")["comparison"]
    assert (counts(serving), counts(proposed)) == ([(1, 1), (0, 1)], [(0, 1), (1, 1)])
    assert read(client, "isolates/2")["results"] == {"ceftriaxone": "R"}


def test_search_ignores_case_and_tells_whether_the_lis_has_the_report(lab, client):
    lab.add_usual_models()
    for sample_id in ("Ab10001-1", "AB10001-2", "AB20001", "AC10001"):
        lab.shoot(sample_id)
    first = min(lab.report(deliver=False), key=lambda message: message.isolate_id)
    with lab.engine.begin() as connection:
        outbox.change(connection, first.id, state="parked")
    found = read(client, "search", q=" ab1")["isolates"]
    deliveries = {isolate["sample_id"]: isolate["delivery"] for isolate in found}
    assert deliveries == {"Ab10001-1": "parked", "AB10001-2": "pending"}
    assert "Not delivered" in client.get("/search?q=ab10001-1").text
    assert read(client, "search", q="A%")["isolates"] == []


def test_older_pages_give_each_plate_once(lab, client):
    for site in ("north", "south"):
        lab.record(*(lab.result("A10001", run=f"run {n}") for n in range(55)), site=site)
    pages = [read(client, "plates")]
    while before := pages[-1]["older"]:
        pages.append(read(client, "plates", before=before))
    assert [len(page["plates"]) for page in pages] == [50, 50, 10]
    assert {plate["id"] for page in pages for plate in page["plates"]} == set(range(1, 111))


def test_the_bench_warns_of_drift_and_of_an_agent_in_trouble(lab, client):
    def beat(**state):
        with lab.engine.begin() as connection:
            heartbeat = Heartbeat(**{"sent_at": time.time(), **state})
            instruments.note_heartbeats(connection, {Sender("north", "bench"): heartbeat})
        return " ".join(read(client, "bench")["condition"]["troubles"])

    def shoot(shift):
        lab.record(
            *(lab.result("A10001", spot=None, quality={"shift_ppm": shift}) for _ in range(30))
        )
        Drift(lab.engine).chart_results()

    shoot(0)
    assert beat(backlog=3) == ""
    assert "No drift" in client.get("/instruments").text
    assert "waited 10 minutes" in beat(backlog=3, backlog_seconds=600)
    assert "cannot read the data folder" in beat(folder_ok=False)
    assert "clock is 2 hours slow" in beat(sent_at=time.time() - 9000)
    with lab.engine.begin() as connection:
        connection.execute(
            instruments.instruments.update(), {"heard_at": now() - timedelta(hours=1)}
        )
    assert "Its agent is silent" in client.get("/").text

    shoot(600)
    assert "Calibrate the instrument" in client.get("/").text
    (chart,) = read(client, "instruments/north/bench")["charts"]
    first, *_, last = chart["points"]
    assert (first["signal"], last["signal"], last["value"] > last["high"]) == (False, True, True)


@sqlite_only
def test_an_archive_is_no_current_plate_but_its_links_work(lab, client):
    lab.shoot("A10001", backfill=True)
    assert read(client, "bench")["current"] is None
    assert read(client, "plates")["plates"][0]["backfill"]
    assert client.get("/instruments/north/bench").status_code == 200
    assert client.get("/instruments/north/other").status_code == 404


@pytest.mark.parametrize(
    ("spots", "size"),
    [
        ("A1 a02", (8, 12)),
        ("A8 B1", (6, 8)),
        ("A1 A2 F1 F2 A8 F8", (8, 12)),
        ("H1 I1", (16, 24)),
        ("H12:0", (8, 12)),
        ("L4", (12, 4)),
        ("A13", (16, 24)),
    ],
)
def test_the_plates_format_follows_from_its_spots(spots, size):
    assert plate_format([locate(spot) for spot in spots.split()]) == size


@given(st.sets(st.builds(Position, st.integers(1, 16), st.integers(1, 24))))
def test_every_spot_lies_on_its_plate(positions):
    rows, columns = plate_format(positions)
    assert all(p.row <= rows and p.column <= columns and locate(str(p)) == p for p in positions)


def test_no_two_species_share_their_letters():
    letters = abbreviations([COLI, "Enterococcus faecium", "Enterococcus faecalis", COLI])
    assert list(letters.values()) == ["Efa1", "Efa2", "Eco"]


VALUES = st.integers(-5000, 5000).map(lambda thousandths: thousandths / 1000)
LIMITS = {name: st.none() | VALUES for name in ("centre", "low", "high")}


@given(st.lists(st.builds(Point, at=st.just(now()), value=VALUES, **LIMITS), min_size=1))
def test_a_control_chart_stays_in_its_frame(points):
    layout = lay_out(points)
    assert all(0 <= x <= 100 and 0 <= y <= 100 for line in layout.lines.values() for x, y in line)
    assert len(layout.signals) == sum(point.signal for point in points)
    drawn = [(point.value, -y) for point, (_, y) in zip(points, layout.lines["value"], strict=True)]
    assert [up for _, up in sorted(drawn)] == sorted(up for _, up in drawn)


@sqlite_only
def test_search_tells_a_rejected_retraction_from_one_that_waits(lab, client):
    lab.add_usual_models()
    lab.add("st131", "clone", target="ST131", organism=COLI)
    lab.shoot("A260001")
    lab.report()
    assert "<dt>ST131</dt>" in client.get("/isolates/1").text
    lab.act(retract, 1)
    assert "To be withdrawn" in client.get("/search?q=A260001").text
    lab.deliver("AE", "No such order")
    assert "Not withdrawn" in client.get("/search?q=A260001").text


def test_a_plate_is_unpacked_once_and_reads_the_same_before_it_is_reported(
    lab, client, monkeypatch
):
    lab.add_usual_models()
    lab.add("kp", "resistance", organism=KLEBSIELLA)
    lab.shoot("A260001", spot="A1")
    lab.shoot("A260002", spot="A2", species=0.01)

    def answers():
        spots = client.get("/api/plates/1").json()["spots"]
        return {at: spot["answers"] for at, spot in spots.items()}

    def counting(connection, ids, models):
        unpacked.extend(ids)
        return predictions_of(connection, ids, models)

    before, unpacked = answers(), []
    lab.report()
    shots._described.cache_clear()
    monkeypatch.setattr(shots, "predictions_of", counting)
    assert answers() == before
    assert [[a["model"]["name"] for a in its] for its in before.values()] == [
        ["species", "cro"],
        ["species", "kp"],
    ]
    assert sorted(unpacked) == [1, 2]
