"""From recorded results and labels to stored charts."""

from dataclasses import replace

import pytest
from msgspec import structs
from sqlalchemy import update

from maldiwatch.senders import Sender
from maldiwatch.spectra.alignment.landmarks import Landmarks
from maldiwatch.spectra.quality.references import Reference
from maldiwatch.store.columns import now
from maldiwatch.store.database import exclusive
from maldiwatch.store.models.registry import models
from maldiwatch.store.spectra import drift
from maldiwatch.store.spectra.drift import Measure
from maldiwatch.store.spectra.references import add_reference
from maldiwatch_hub.drift.job import Drift
from maldiwatch_hub.drift.lineage import founders
from support.installation.laboratory import COLI, GOOD, sqlite_only

BENCH = Sender("north", "bench")


def add(lab, spectra=5, previous=None):
    reference = Reference(Landmarks(), (), spectra, previous)
    with lab.engine.begin() as connection:
        add_reference(connection, BENCH, reference)
    return reference.id


def run(lab, reference, shift, count, sample="A{}", site="north", **given):
    quality = {**GOOD, "kind": 0, "shift_ppm": shift, "resolution_ratio": 1}
    given = {"quality": quality, "reference": reference, "spot": None, **given}
    results = [lab.result(sample.format(number), **given) for number in range(count)]
    lab.record(*results, site=site)
    return results


def charts(lab, site="north"):
    """As a hub that has just started leaves them."""
    job = Drift(lab.engine)
    while job.chart_results():
        pass
    job.chart_errors()
    with lab.engine.connect() as connection:
        return {chart.measure: chart for chart in drift.list_charts(connection, [site])}


def points(lab, chart):
    with lab.engine.connect() as connection:
        return drift.points_of(connection, chart)


def audited(lab):
    return [(e.action, e.details["measure"]) for e in lab.rows("audit") if "drift" in e.action]


def test_a_step_is_charted_signalled_and_audited_until_it_ends(lab):
    reference = add(lab)
    run(lab, reference, 0, 40)
    run(lab, reference, 0, 40, site="south")
    assert not charts(lab)[Measure.MASS_SHIFT].signal
    run(lab, reference, 300, 25)
    chart = charts(lab)[Measure.MASS_SHIFT]
    assert (chart.readings, chart.centre, chart.low, chart.high) == (65, 0, -200, 200)
    assert chart.value == pytest.approx(263, abs=1)
    past = points(lab, chart)
    assert [point.readings for point in past] == [10, 20, 30, 40, 50, 54, 60, 65]
    assert chart.signal_since == next(point.at for point in past if point.signal)
    with lab.engine.connect() as connection:
        assert drift.signals(connection) == [chart]
        assert drift.signals(connection, ["south"]) == []
    run(lab, reference, 0, 20)
    assert charts(lab)[Measure.MASS_SHIFT].signal_since is None
    assert audited(lab) == [("drift signal", "mass_shift"), ("drift ended", "mass_shift")]


@sqlite_only
def test_backfill_redeliveries_and_controls_leave_the_charts_alone(lab):
    lab.add_usual_models()
    reference = add(lab)
    live = run(lab, reference, 100, 60)
    before = charts(lab)
    assert Measure.SCORE in before
    lab.record(*live, *(replace(result, quality={"shift_ppm": 900}) for result in live))
    run(lab, reference, 900, 60, "B{}", backfill=True, cro=0.5)
    run(lab, reference, 900, 60, "BTS {}", cro=0.5)
    assert charts(lab) == before


@sqlite_only
def test_restarts_and_the_size_of_a_page_change_nothing(lab):
    lab.add_usual_models()
    for number in range(140):
        for site in ("north", "south"):
            given = {"spot": f"{'ABCDEFGH'[number // 12 % 8]}{number % 12 + 1}", "site": site}
            run(lab, None, number * 37 % 200, 1, f"A{number}", cro=number % 7 / 7, **given)
        if number % 9 == 0:
            Drift(lab.engine).chart_results()
    in_pieces = charts(lab)
    with lab.engine.begin() as connection:
        for table in (
            drift.drift_cursor,
            drift.drift_states,
            drift.drift_charts,
            drift.drift_points,
        ):
            connection.execute(table.delete())
    assert charts(lab) == in_pieces


@sqlite_only
def test_a_refresh_keeps_a_signal_and_a_fresh_reference_starts_anew(lab):
    first = add(lab)
    run(lab, first, 300, 30)
    run(lab, add(lab, 7, add(lab, 6, first)), 300, 1)
    chart = charts(lab)[Measure.MASS_SHIFT]
    assert (chart.signal, chart.readings) == (True, 31)
    run(lab, add(lab, 8), 0, 1)
    chart = charts(lab)[Measure.MASS_SHIFT]
    assert (chart.signal, chart.readings, len(points(lab, chart))) == (False, 1, 1)


def test_the_founders_are_the_samples_just_before_the_reference(lab):
    for spot in ("A1", "A2", "A3"):
        lab.shoot(f"S{spot}", spot=spot)
    lab.shoot("BTS", spot="H12")
    of_these, of_files = add(lab, 2), add(lab, 50)
    lab.shoot("S4", spot="A4")
    with lab.engine.connect() as connection:
        assert founders(connection, BENCH, of_these) == [("A3", None), ("A2", None)]
        assert founders(connection, BENCH, of_files) == []


@sqlite_only
def test_a_chart_s_past_is_bounded_and_a_retired_model_s_goes(lab, monkeypatch):
    monkeypatch.setattr(drift, "KEPT_POINTS", 3)
    lab.add("cro", "resistance", promote=())
    run(lab, None, 0, 100)
    assert [point.readings for point in points(lab, charts(lab)[Measure.SCORE])] == [40, 50, 60]
    with lab.engine.begin() as connection:
        connection.execute(update(models).values(retired_at=now()))
    assert Measure.SCORE not in charts(lab)
    run(lab, None, 0, 1)
    charts(lab)
    assert {row.model_hash for row in lab.rows("drift_points")} == {""}


def test_only_one_hub_charts_at_a_time(lab):
    run(lab, None, 0, 1)
    with lab.engine.connect() as connection, exclusive(connection, "drift"):
        assert not Drift(lab.engine).chart_results()
    assert Drift(lab.engine).chart_results()


def label(lab, numbers, value, prefix="A"):
    for number in numbers:
        lab.identify(f"{prefix}{number}", COLI, ceftriaxone=value)


def test_errors_signal_as_labels_arrive_and_end_when_they_are_corrected(lab):
    stated = {"cv": {"errors": {"very_major": {"count": 2, "total": 100}}}}
    lab.add("cro", "resistance", evaluation=stated)
    run(lab, None, 0, 20, "R{}", cro=0.9)
    run(lab, None, 0, 10, "S{}", cro=0.1)
    run(lab, None, 0, 10, "B{}", cro=0.1, backfill=True)
    lab.report()
    label(lab, range(20), "R", "R")
    label(lab, range(10), "R", "B")
    label(lab, range(2), "R", "S")
    chart = charts(lab)[Measure.VERY_MAJOR]
    assert (chart.value, chart.centre, chart.signal) == (2 / 22, 0.02, False)
    label(lab, range(2, 10), "R", "S")
    chart = charts(lab)[Measure.VERY_MAJOR]
    assert (chart.value, chart.high, chart.signal) == (10 / 30, 3 / 30, True)
    label(lab, range(10), "S", "S")
    found = charts(lab)
    assert (found[Measure.VERY_MAJOR].value, found[Measure.MAJOR].readings) == (0, 10)
    assert len(points(lab, charts(lab)[Measure.VERY_MAJOR])) == 3
    assert audited(lab) == [("drift signal", "very_major"), ("drift ended", "very_major")]


@sqlite_only
def test_a_species_model_is_charted_by_its_wrong_calls(lab):
    lab.add("species", "species")
    run(lab, None, 0, 10, species=0.05)
    lab.report()
    label(lab, range(10), "S")
    chart = charts(lab)[Measure.WRONG]
    assert (chart.model, chart.value, chart.signal) == ("species", 1, True)


def calibration(hour, ppm=100.0):
    at = f"2027-01-04T{hour:02}:00:00"
    return {"calibrated_at": at, "calibration_accepted": True, "calibration_ppm": ppm}


@sqlite_only
def test_the_advice_to_calibrate_goes_once_it_is_followed_well(lab, client):
    def page():
        charts(lab)
        return client.get("/instruments/north/bench").text

    reference = add(lab)
    run(lab, reference, 0, 30, **calibration(6))
    run(lab, reference, 400, 20, **calibration(6))
    assert "Calibrate the instrument" in page()
    lab.shoot("BTS", **calibration(7, ppm=450.0))
    assert "was poor" in page()
    assert charts(lab)[Measure.MASS_SHIFT].signal
    lab.shoot("BTS", **calibration(8))
    lab.shoot("BTS", **calibration(5))
    assert "Calibrate the instrument" not in page()
    shown = client.get("/api/instruments/north/bench").json()["instrument"]["calibration"]
    assert shown == {"at": "2027-01-04T08:00:00", "error_ppm": 100, "good": True}
    run(lab, reference, 700, 20, **calibration(8))
    assert "Calibrate the instrument" in page()


@sqlite_only
@pytest.mark.parametrize("by", ["the reference", "the species model"])
def test_an_instrument_on_which_nothing_is_recognised_is_not_free_of_drift(lab, client, by):
    def page():
        charts(lab)
        return client.get("/instruments").text

    lab.add("species", "species")
    reference = add(lab)
    (answer,) = run(lab, reference, 0, 20)[0].predictions
    assert "No drift" in page()
    novel = structs.replace(answer, status="not_applicable", label=None, reason_code="novel")
    if by == "the reference":
        run(lab, reference, None, 10)
    else:
        run(lab, reference, 0, 10, predictions=(novel,))
    assert "No drift" not in page()
    assert "latest 10 good spectra were not recognised" in page()
    lab.shoot("BTS")
    assert "No drift" in page()
