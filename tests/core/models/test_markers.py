"""A marker fires on its peak in its organism, and on nothing else. Its absence is no call."""

import csv
import lzma
import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from maldiwatch.errors import UsageError
from maldiwatch.isolates.combination import combine
from maldiwatch.models.markers.finding import NEEDED_SHARE, SPREAD_PPM
from maldiwatch.models.scoring import predict
from maldiwatch_cli import simulator
from maldiwatch_cli.model_files import open_model
from support.samples.distortions import DRIFTS, drifted
from support.samples.models import simulate
from support.servers.processes import maldiwatch

OWN = 'organism = "E. coli"\ntarget = "CRO"\nmz = 4590\ntolerance = 3\n'


@pytest.fixture(scope="module")
def kpc():
    return open_model(Path("kpc-pkpqil"))[0]


@pytest.fixture(scope="module")
def psm():
    return open_model(Path("psm-mec"))[0]


def with_peak(spectrum, mz, share=0.05):
    peak = share * spectrum.intensity.max() * np.exp(-0.5 * ((spectrum.mz / mz - 1) * 1600) ** 2)
    return replace(spectrum, intensity=spectrum.intensity + peak)


def said(prediction):
    return prediction.label or prediction.reason_code


def test_on_real_spectra_without_the_peak_nothing_is_called(real, kpc, psm):
    # Many of the Klebsiella have a peak of their own inside PSM-mec's window.
    plate, others = real("klebsiella-plate"), real("maldiquant-species")
    assert Counter(said(predict(s, kpc)) for s in plate) == {"marker_absent": 91, "novel": 3}
    assert {said(predict(with_peak(s, 11109), kpc)) for s in others[::4]} == {"novel"}
    assert {said(predict(with_peak(s, 2415), psm)) for s in plate[::4] + others[::4]} == {"novel"}


@pytest.mark.parametrize("shape", DRIFTS)
def test_under_drift_the_peak_is_found_and_its_neighbours_are_not(real, kpc, shape):
    for spectrum in real("klebsiella-plate")[:4]:
        error = 1 + predict(spectrum, kpc).shift_ppm / 1e6

        def answer(mz, ppm, spectrum=spectrum, error=error):
            return said(predict(drifted(with_peak(spectrum, mz * error), ppm, shape), kpc))

        assert {answer(11109, ppm) for ppm in (-600, 0, 600)} == {"R"}
        wrong = (-3000, -1500, -600, 0, 600, 1500, 3000)
        assert "R" not in {answer(mz, ppm) for mz in (11097, 11121) for ppm in wrong}


def test_a_large_mass_error_is_named(real, kpc):
    spectrum = drifted(with_peak(real("klebsiella-plate")[0], 11109), 2500)
    prediction = predict(spectrum, kpc)
    assert (prediction.status, prediction.reason_code) == ("no_call", "mass_error")


def test_psm_mec_on_simulated_spectra_with_the_real_landmarks(psm, tmp_path):
    from maldiwatch.spectra.readers import read_scans

    rng, instrument = np.random.default_rng(0), simulator.Instrument("a", 500)

    def spot(*ions):
        isolate = simulator.culture("A", "Staphylococcus aureus", rng)
        mz = np.r_[psm.card.marker.landmarks, ions]
        isolate = replace(isolate, mz=mz, abundance=np.full(len(mz), 0.5))
        (scan,) = read_scans(simulator.acquire(tmp_path, "A1", isolate, instrument, rng))
        return predict(scan, psm)

    # The doubly charged ion of the landmark at 4,814 is the nearest neighbour.
    found, absent = spot(2407.7, 2415), [spot(2407.7, 2422) for _ in range(20)]
    assert (found.label, found.peaks) == ("R", (2415,))
    assert {(p.status, p.reason_code, p.probabilities["S"]) for p in absent} == {
        ("no_call", "marker_absent", 0.5)
    }
    assert combine(psm.card, absent).reason_code == "marker_absent"
    assert combine(psm.card, [*absent, found]).label == "R"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("mz = 4590", "mass = 4590", "mz: Field required; mass: Extra inputs"),
        ("4590", "45900", "mz: Input should be less than 20000"),
        ("4590", "4365", "one of the landmarks"),
        ("= 3", "= 500", "tolerance: Input should be less than or equal to 30"),
        ("= 3", "= 3\nlandmarks = [5000, 6000]", "6 or more different"),
        ("= 3", "= 0.003", "tolerance: Input should be greater than or equal to 0.5"),
        ("= 3", "= 3\nlandmarks = [4.3, 5.1, 6.2, 7.2, 8.1, 9.5]", "landmarks.0: .* than 2000"),
        ('"CRO"', '"ceftriaxnoe"', "own.toml: ceftriaxnoe is not a known antibiotic"),
        ('"CRO"', '"CRO"\npositive = "R"', "leave out `positive`"),
        ('"CRO"', '"Species"\npositive = "Shigella"', "cannot name the species"),
        ('"CRO"', "CRO", r"own.toml: Invalid value \(at line 2"),
        ("E. coli", "Bacteroides fragilis", "no landmarks of Bacteroides fragilis"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_cause(tmp_path, old, new, cause):
    (tmp_path / "own.toml").write_text(OWN.replace(old, new))
    with pytest.raises(UsageError, match=cause):
        open_model(tmp_path / "own.toml")


def test_a_misspelt_organism_is_pointed_out(tmp_path):
    own = OWN + "landmarks = [3000, 4000, 5000, 6000, 7000, 8000]"
    (tmp_path / "right.toml").write_text(own.replace("E. coli", "Bacteroides fragilis"))
    (tmp_path / "wrong.toml").write_text(own.replace("E. coli", "Bacteroides fragillis"))
    told = maldiwatch("models", "add", *tmp_path.glob("*.toml"), "--home", tmp_path).stderr
    assert told.count("Warning") == 1 and "spelling of Bacteroides fragillis" in told


def test_a_laboratory_finds_the_landmarks_of_its_own_marker(tmp_path):
    (tmp_path / "own.toml").write_text(OWN)
    resistant, out = {}, tmp_path / "own.onnx"
    for isolate, acquisition in simulate(tmp_path / "run", 10, ["Escherichia coli"], spots=1):
        simulator.write(acquisition)
        resistant[isolate.sample_id] = "R" if isolate.resistant else None
    options = "--spectra", tmp_path / "run", "--out", out
    told = maldiwatch("models", "markers", tmp_path / "own.toml", *options).stderr
    found = list(resistant.values()).count("R")
    assert f"applies to 10 of these 10 spectra, and finds its peak in {found}." in told
    # The simulator's E. coli has other peaks than a real one.
    assert "10 of them lack the known landmarks of Escherichia coli" in told
    rows = maldiwatch("score", tmp_path / "run", "--model", out, "--json").rows
    assert {row["sample_id"]: row["predictions"][0]["label"] for row in rows} == resistant
    assert open_model(out)[0].card.simulated


def test_psm_mec_in_the_table_of_wangs_second_hospital(data):
    options = "--model", "psm-mec", "--target", "Label", "--column", "P2420", "--json"
    (figures,) = maldiwatch("evaluate", data / "labelled/wang2021-mrsa/test.csv.xz", *options).rows
    counts = {k: (rate["count"], rate["total"]) for k, rate in figures["test"]["errors"].items()}
    assert (counts["positive_predictive"], counts["major"]) == ((96, 101), (5, 788))
    assert (counts["very_major"], counts["negative_predictive"]) == ((0, 732), (0, 0))


@pytest.mark.parametrize(("table", "share"), [("train", 0.94), ("test", 0.85)])
def test_real_staphylococcus_aureus_has_psm_mecs_landmarks(data, psm, table, share):
    def bins(mz):
        return {f"P{math.ceil(mz * (1 + side * SPREAD_PPM / 1e6) / 10)}0" for side in (-1, 1)}

    landmarks = [bins(mz) for mz in psm.card.marker.landmarks]
    with lzma.open(data / f"labelled/wang2021-mrsa/{table}.csv.xz", "rt") as file:
        shown = [
            np.mean([any(row.get(name) == "1" for name in names) for names in landmarks])
            for row in csv.DictReader(file)
        ]
    assert np.mean(np.array(shown) >= NEEDED_SHARE) == pytest.approx(share, abs=0.005)
