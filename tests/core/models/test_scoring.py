from dataclasses import replace

import numpy as np
import pytest

from maldiwatch.models import views
from maldiwatch.models.model import Model
from maldiwatch.models.scoring import predict, score, warm_up
from maldiwatch.spectra.readers import read_scans
from maldiwatch.spectra.spectrum import Spectrum
from maldiwatch.vocabulary.groups import look_alike_group
from maldiwatch_cli import simulator
from support.installation.laboratory import COLI, COLI_GROUP
from support.samples.models import simulate


@pytest.fixture(scope="module")
def models(species_model, resistance_model):
    loaded = [Model.load(species_model), Model.load(resistance_model)]
    warm_up(loaded)
    return loaded


@pytest.fixture
def shoot(tmp_path):
    def shoot(shift_ppm=0, *, resistant=True, **options):
        rng = np.random.default_rng(5)
        isolate = simulator.culture("K1", COLI, rng, resistant=resistant)
        instrument = simulator.Instrument("c", shift_ppm)
        return simulator.acquire(tmp_path, "A1", isolate, instrument, rng, **options)

    return shoot


def answers(result):
    return [(p.status, p.label or p.reason_code) for p in result.predictions]


def test_a_resistance_model_answers_only_for_its_own_species(models, tmp_path):
    for isolate, shot in simulate(tmp_path, 8, spots=1):
        species, resistance = answers(score(shot, models)[0])
        assert species == ("call", look_alike_group(isolate.species) or isolate.species)
        if isolate.species != COLI:
            assert resistance == ("not_applicable", "novel")
        else:
            assert resistance in (("call", "SR"[isolate.resistant]), ("no_call", "borderline"))


def test_a_score_depends_on_neither_its_batch_nor_the_other_models(models, tmp_path):
    shots = [shot for _, shot in simulate(tmp_path, 3, [COLI])]
    together = [score(shot, models)[0].predictions for shot in shots]
    alone = [tuple(score(s, [m])[0].predictions[0] for m in models) for s in reversed(shots)]
    assert together == alone[::-1]


def test_models_share_their_processing(models, shoot, monkeypatch):
    calls, process = [], views.process
    monkeypatch.setattr(views, "process", lambda *given: calls.append(1) or process(*given))
    assert len(score(shoot(), models * 5)[0].predictions) == 10
    assert len(calls) == 1


@pytest.mark.parametrize("shift_ppm", [-900, 900])
def test_a_mass_error_is_measured_and_undone(models, shoot, shift_ppm):
    true, shifted = (score(shoot(ppm), models)[0] for ppm in (0, shift_ppm))
    assert answers(shifted) == answers(true) == [("call", COLI_GROUP), ("call", "R")]
    for before, after in zip(true.predictions, shifted.predictions, strict=True):
        assert after.shift_ppm - before.shift_ppm == pytest.approx(shift_ppm, rel=0.1)


def test_the_peaks_that_drove_a_call_are_those_that_resistance_planted(models, shoot):
    resistant, susceptible = (
        simulator.culture("K1", COLI, np.random.default_rng(5), resistant=flag).mz
        for flag in (True, False)
    )
    said = score(shoot(), models)[0].predictions[1]
    named, own = said.peaks[:3], resistant if said.label == "R" else susceptible
    assert [mz in said.absent for mz in named] == [abs(own - mz).min() > 4 for mz in named]
    assert sorted(named) == pytest.approx(np.setxor1d(resistant, susceptible), abs=4)


def test_a_failed_spot_is_a_no_call_and_a_corrupt_one_is_refused(models, shoot):
    (flat,) = score(shoot(failed=True), models)
    assert (flat.outcome, answers(flat)) == ("flat", [("no_call", "flat")] * 2)
    (cut,) = score(replace(shoot(), data=b"1234"), models)
    assert (cut.outcome, cut.reason_code, cut.sample_id) == ("refuse", "truncated", "K1")


def test_noise_gets_no_call(models, shoot):
    noise = np.random.default_rng(0).poisson(100, len(shoot().data) // 4).astype("<i4")
    (result,) = score(replace(shoot(), data=noise.tobytes()), models)
    assert [prediction.status for prediction in result.predictions] == ["no_call"] * 2


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda s: replace(s, origin=replace(s.origin, polarity="negative")), "polarity"),
        (lambda s: replace(s, origin=replace(s.origin, mode="reflector")), "mode"),
        (lambda s: Spectrum(s.mz[:9000], s.intensity[:9000]), "mass_range"),
        (lambda s: Spectrum(s.mz[::400], s.intensity[::400], centroided=True), "peak_list"),
    ],
)
def test_a_spectrum_acquired_otherwise_is_not_applicable(models, shoot, change, code):
    prediction = predict(change(read_scans(shoot())[0]), models[0])
    assert (prediction.status, prediction.reason_code) == ("not_applicable", code)
    assert not prediction.probabilities


@pytest.mark.parametrize(("age", "answer"), [("24 hours", "R"), ("", "R"), ("48 h", "condition")])
def test_only_a_known_mismatch_of_culture_is_not_applicable(models, shoot, age, answer):
    (result,) = score(shoot(), models, conditions={"Culture age (h)": age})
    assert [word for _, word in answers(result)] == [COLI_GROUP, answer]


def test_a_table_model_and_a_failing_one_leave_the_others_their_answers(models, shoot, table_model):
    broken = replace(models[0], runtime=None)
    (result,) = score(shoot(), [Model.load(table_model), broken, models[0]])
    assert answers(result) == [
        ("not_applicable", "table_model"),
        ("no_call", "model"),
        ("call", COLI_GROUP),
    ]
