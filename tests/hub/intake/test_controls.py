"""What a control is checked for, and which plates a failed one holds."""

import itertools
import time
from dataclasses import replace
from datetime import timedelta

import pytest

from maldiwatch.errors import Refusal
from maldiwatch_hub.actions.isolates import plate_token, release_plate
from support.installation.laboratory import COLI, KLEBSIELLA, sqlite_only

OFF = {"calibrant_ppm": 15_000.0}
LISTED = {"calibrated_at": "2027-01-04T08:00:00"}


def ago(minutes):
    return timedelta(minutes=minutes)


def held(lab, site="north"):
    return {plate.run for plate in lab.rows("plates") if plate.held and plate.site == site}


@pytest.fixture(autouse=True)
def models(lab):
    lab.add("species", "species", thresholds={"confidence": 0.8})
    lab.add("cro", "resistance")


@sqlite_only
def test_a_control_passes_only_a_check_that_was_made(lab, client):
    lab.configure(control_strains={"QC-K": "K. pneumoniae", "ATCC 35218": "Klebsiella"})
    lab.add("shadow", "species", promote=())
    cases = [
        ("BTS", {}, "passed", "within 100 ppm"),
        ("BTS", OFF, "failed", "off by 15,000 ppm"),
        ("H12", {"sample_type": "Bts", **OFF}, "failed", "off by"),
        ("BTS", {"calibrant_ppm": None}, "unchecked", "not measured"),
        ("calibrant", OFF | LISTED, "failed", "off by"),
        ("calibrant", OFF, "unchecked", "standard is not known"),
        ("QC1", {"sample_type": "Standard", **OFF, **LISTED}, "unchecked", "standard is not"),
        ("ATCC 25922", {"shadow": 0.01, **OFF}, "passed", f"called {COLI}"),
        ("qc_nctc12241-2", {"species": 0.01}, "failed", f"called {KLEBSIELLA}"),
        ("ATCC 25922", {"species": 0.5}, "unchecked", "made no call"),
        ("ATCC 25922", {"mixed": True}, "failed", "is a mixed culture"),
        ("ATCC 25922", {"predictions": ()}, "unchecked", "did not score it"),
        ("ATCC700603", {"species": 0.01}, "passed", "pneumoniae complex"),
        ("ATCC 29213", {}, "unchecked", "no serving model knows Staphylococcus aureus"),
        ("ATCC 259220", {"sample_type": "Standard", **OFF, **LISTED}, "unchecked", "no known"),
        ("QC-K 4", {}, "failed", f"should be {KLEBSIELLA}"),
        ("ATCC 35218", {"species": 0.01}, "passed", "should be Klebsiella,"),
        ("blank", {"flat": True}, "passed", "no spectrum"),
    ]
    for number, (name, shot, outcome, words) in enumerate(cases, 1):
        lab.shoot(name, **shot)
        control = client.get(f"/api/spots/{number}").json()["spot"]["control"]
        assert (control["outcome"], words in control["finding"]) == (outcome, True), name
        assert ("it passed" in client.get(f"/spots/{number}").text) == (outcome == "passed")


def test_a_failed_daily_control_holds_later_plates_until_one_passes(lab, client):
    lab.shoot("A260001", run="before")
    lab.shoot("BTS", run="daily", **OFF)
    lab.shoot("A260002", run="after")
    lab.shoot("A260003", run="after", site="south")
    lab.shoot("ATCC 25922", run="after")
    assert (len(lab.told()), held(lab), held(lab, "south")) == (1, {"daily", "after"}, set())
    assert lab.held() == [("isolate", 2, "failed_control")]
    assert "off by 15,000 ppm" in client.get("/plates/3").text
    assert "later plates are held" in client.get("/instruments/north/bench").text
    lab.shoot("BTS 2", run="again")
    assert (len(lab.told()), held(lab), lab.held()) == (1, {"daily"}, [])


@sqlite_only
@pytest.mark.parametrize("hours", [float("inf"), 1e30])
def test_a_failed_control_holds_plates_where_no_spectrum_is_too_old(lab, hours):
    lab.configure(max_age_hours=hours)
    lab.shoot("BTS", run="daily", **OFF)
    lab.shoot("A260002", run="after")
    assert (lab.told(), held(lab)) == ([], {"daily", "after"})


@sqlite_only
@pytest.mark.parametrize(("mended", "expected"), [(False, {"daily", "after"}), (True, {"daily"})])
def test_the_order_of_arrival_makes_no_difference(lab, mended, expected):
    shots = [
        lab.result("BTS", run="before", age=ago(50)),
        lab.result("BTS", run="daily", age=ago(30), **OFF),
        lab.result("A260002", run="after", age=ago(20)),
        *[lab.result("BTS", run="again", age=ago(10))] * mended,
    ]
    for number, order in enumerate(itertools.permutations(shots)):
        for shot in order:
            lab.record(replace(shot, id=f"{number}{shot.id}"), site=f"s{number}")
        assert held(lab, f"s{number}") == expected


@sqlite_only
def test_a_wrong_species_stands_until_that_species_is_confirmed(lab):
    lab.shoot("ATCC 25922", run="daily", species=0.01)
    lab.shoot("ATCC 25922", run="daily", species=0.5)
    lab.shoot("BTS", run="after")
    assert held(lab) == {"daily", "after"}
    lab.shoot("ATCC 25922", run="daily")
    assert held(lab) == set()


@sqlite_only
@pytest.mark.parametrize(
    ("name", "shot"),
    [
        ("BTS", {"backfill": True, **OFF}),
        ("BTS", {"age": timedelta(days=9), **OFF}),
        ("BTS", {"outcome": "refuse", "reason_code": "corrupt"}),
        ("blank", {}),
    ],
)
def test_some_failures_say_nothing_of_the_instrument_today(lab, name, shot):
    lab.shoot(name, run="own", **shot)
    lab.shoot("A260001", run="after")
    assert held(lab) == {"own"}


@sqlite_only
def test_backfill_and_exports_clear_nothing_and_backfill_is_not_held(lab):
    good = lab.shoot("BTS", run="before")
    lab.shoot("BTS", run="daily", **OFF)
    lab.shoot("BTS", run="daily", backfill=True)
    export = {"path": "/BTS.mzXML", "acquired_at": None, "written_at": None}
    lab.record(replace(good, id="export", run="after", **export))
    lab.shoot("A260001", run="archive", backfill=True)
    assert held(lab) == {"daily", "after"}


@sqlite_only
def test_a_release_frees_one_plate_or_all_that_its_control_holds(lab):
    lab.shoot("BTS", run="daily", **OFF)
    lab.shoot("A260001", run="one")
    lab.shoot("A260002", run="two")
    assert "still holds" in lab.act(release_plate, 2)
    lab.shoot("A260003", run="one")
    assert held(lab) == {"daily", "two"}
    lab.act(release_plate, 1)
    lab.shoot("A260004", run="three")
    assert (held(lab), len(lab.told())) == (set(), 4)


@sqlite_only
def test_a_release_does_not_accept_a_failure_that_the_person_has_not_seen(lab):
    lab.shoot("BTS", run="daily", age=ago(30), **OFF)
    lab.shoot("A260001", run="one")
    with lab.engine.connect() as connection:
        seen = plate_token(connection, 2)
    lab.shoot("ATCC 25922", run="daily", age=ago(20), species=0.01)
    with pytest.raises(Refusal):
        lab.act(release_plate, 2, seen=seen)


@sqlite_only
def test_a_control_that_is_renamed_is_checked_again(lab):
    shot = lab.shoot("ATCC 25922", run="daily", species=0.01)
    lab.shoot("A260001", run="after")
    lab.record(replace(shot, sample_id="A260009", namings=["a copy, in doubt"]))
    assert len(held(lab)) == 2
    for name, expected in (("ATCC 700603", 0), ("ATCC 35218", 2), ("A260002", 0)):
        lab.record(replace(shot, sample_id=name, sent_at=time.time()))
        assert len(held(lab)) == expected
