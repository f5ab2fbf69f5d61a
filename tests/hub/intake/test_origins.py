"""One folder with several instruments' runs, and damaged files that say little of themselves."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from sqlalchemy import delete, update

from maldiwatch.broker.heartbeat import Heartbeat
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.files.acquisition import Acquisition
from maldiwatch.models.scoring import score
from maldiwatch.senders import NAME, Sender
from maldiwatch.spectra.quality.surveys import summarise, survey
from maldiwatch.spectra.readers import read_scans
from maldiwatch.store.spectra.instruments import forget_instrument
from maldiwatch.store.spectra.instruments import instruments as listed_instruments
from maldiwatch.store.spectra.records import live_written_times
from maldiwatch.store.spectra.references import add_reference
from maldiwatch.store.spectra.serials import serials
from maldiwatch_cli import simulator
from maldiwatch_hub.drift.job import Drift
from maldiwatch_hub.intake.heartbeats import Health
from support.installation.laboratory import COLI, sqlite_only

BENCH = Sender("north", "bench")


def instruments(lab):
    return [row.instrument for row in lab.rows("results")]


def test_each_serial_number_is_an_instrument_with_its_own_controls(lab):
    lab.add_usual_models()
    first = [lab.result("A260001", serial="1.1"), lab.result("BTS", serial="2.2", flat=True)]
    lab.record(*first)
    for number, serial in enumerate(("1.1", "2.2", "3.3")):
        lab.shoot(f"B26000{number}", serial=serial, run="later")
    lab.record(*first)
    assert instruments(lab) == ["bench", "bench-sn2-2", "bench", "bench-sn2-2", "bench-sn3-3"]
    assert {plate.instrument for plate in lab.rows("plates") if plate.held} == {"bench-sn2-2"}
    assert len(lab.report()) == 3

    lab.shoot("C260001", serial="retired", backfill=True)
    Drift(lab.engine).chart_results()
    Health(lab.engine).record([Message(Kind.HEARTBEAT, BENCH, Heartbeat(sent_at=0).encode())])
    assert sum(bool(row.heard_at) for row in lab.rows("instruments")) == 3
    with lab.engine.begin() as connection:
        assert len(live_written_times(connection, BENCH)) == 5
        forget_instrument(connection, BENCH)
    assert lab.rows("instruments") == []


def test_a_file_without_a_serial_goes_with_its_fid_or_its_run(lab):
    lab.shoot("A260001", serial="1")
    fid = lab.shoot("A260002", serial="2", run="second")
    lab.shoot("A260002", serial=None, run=None, path="/export.mzXML", fid_sha1=fid.fid_sha1)
    lab.shoot("A260003", serial=None, run="second")
    lab.shoot("A260004", serial=None, run=None)
    assert instruments(lab) == ["bench", *["bench-sn2"] * 4]


def test_a_replacements_failed_control_holds_a_file_that_names_no_instrument(lab):
    lab.add_usual_models()
    lab.shoot("BTS", serial="old", run="last")
    lab.shoot("BTS", serial="new", run="first", flat=True)
    lab.shoot("A260001", serial=None, run=None)
    assert lab.report() == []


def test_a_replaced_instrument_leaves_the_page_and_the_alerts_until_it_shoots_again(lab):
    def listed(ledger="first"):
        Drift(lab.engine).chart_results()
        beat = Heartbeat(sent_at=time.time(), ledger=ledger).encode()
        Health(lab.engine).record([Message(Kind.HEARTBEAT, BENCH, beat)])
        return [row.instrument for row in lab.rows("instruments") if row.heard_at]

    def pass_days(days):
        with lab.engine.begin() as connection:
            then = datetime.now(UTC) - timedelta(days=days)
            connection.execute(update(listed_instruments).values(last_result_at=then))

    lab.shoot("A260001", serial="1")
    assert listed() == ["bench"]
    pass_days(8)
    assert listed() == ["bench"]
    lab.shoot("A260002", serial="2")
    assert listed() == listed() == listed("another") == ["bench-sn2"]
    assert [row.action for row in lab.rows("audit")].count("new_ledger") == 1
    lab.shoot("A260003", serial="1")
    assert listed("another") == ["bench", "bench-sn2"]


@sqlite_only
def test_an_upgraded_instrument_keeps_its_name(lab):
    lab.shoot("A260001", serial="1")
    with lab.engine.begin() as connection:
        connection.execute(delete(serials))
    lab.shoot("A260002", serial="2", backfill=True)
    lab.shoot("A260003", serial="1")
    assert instruments(lab) == ["bench", "bench-sn2", "bench"]


def test_any_serial_number_gives_a_name_of_its_own():
    odd = ("a b", "a/b", "Ü" * 255, "9" * 80, "9" * 81)
    names = {Sender("north", "x" * 40).with_serial(serial).instrument for serial in odd}
    assert len(set(filter(NAME.fullmatch, names))) == len(odd)


def acquire(folder, spot, instrument="a", **options):
    rng = np.random.default_rng(0)
    culture = simulator.culture(f"A2600{spot[1:]}", COLI, rng)
    return simulator.acquire(
        folder, spot, culture, simulator.Instrument(instrument), rng, **options
    )


@sqlite_only
def test_no_spectrum_is_charted_against_another_instruments_reference(lab, tmp_path):
    shots = [acquire(tmp_path, f"A{n}", name) for n, name in enumerate("abb", 1)]
    first, second = (summarise(survey(read_scans(shot) * 30), None) for shot in shots[:2])
    lab.record(*(score(shot, [], BENCH, first)[0] for shot in shots[:2]))
    other = Sender("north", instruments(lab)[1])
    with lab.engine.begin() as connection:
        add_reference(connection, other, second)
    lab.record(*score(shots[2], [], BENCH, first, others={other: second}))
    measured = [(row.reference, "likeness" in row.quality) for row in lab.rows("results")]
    assert measured == [(first.id, True), (None, False), (second.id, True)]


@sqlite_only
@pytest.mark.parametrize(
    "kept", [{"data": 999}, {"data": 0}, {"parameters": 0}, {"parameters": 99}]
)
def test_a_damaged_file_of_an_old_run_stays_on_its_plate_and_with_its_isolate(lab, tmp_path, kept):
    long_ago = datetime.now(UTC) - timedelta(days=400)
    good, bad = (
        replace(acquire(tmp_path, spot, at=long_ago), written_at=time.time())
        for spot in ("B6", "A6")
    )
    bad = replace(bad, **{part: getattr(bad, part)[:length] for part, length in kept.items()})
    lab.record(*score(bad, [], BENCH), *score(good, [], BENCH))
    assert {row.outcome: row.spot for row in lab.rows("results")} == {"read": "B6", "refuse": "A6"}
    assert (len(lab.rows("plates")), len(lab.rows("isolates"))) == (1, 1)


@pytest.mark.parametrize(
    ("path", "sample_id", "spot"),
    [
        ("/run/S1_2_B3/0_A6/1/1SLin/fid", "S1_2_B3", "A6"),
        ("/run/S1/0_H12_1SLin/fid", "S1", "H12"),
        ("/exports/260100_0_P24_1_1SLin.mzXML", "260100", "P24"),
        ("/exports/2026_1.mzXML", None, None),
    ],
)
def test_a_refused_file_has_the_place_that_its_path_gives(path, sample_id, spot):
    (result,) = score(Acquisition(path, b"broken"), [])
    assert (result.outcome, result.sample_id, result.spot) == ("refuse", sample_id, spot)
