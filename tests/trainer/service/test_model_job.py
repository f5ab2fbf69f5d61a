import threading
from datetime import timedelta

import pytest
from sqlalchemy import update

from maldiwatch.errors import Refusal
from maldiwatch.isolates.combination import Answer
from maldiwatch.labels import Finding, Label
from maldiwatch.laboratory.reading import Reading
from maldiwatch.laboratory.sites import Site
from maldiwatch.models.model import Model
from maldiwatch.spectra.readers import read_scans
from maldiwatch.store.models import registry
from maldiwatch.store.models.trainings import trainings
from maldiwatch.store.reporting.answers import replace_answers
from maldiwatch_hub.actions import promotions
from maldiwatch_hub.actions.sample_ids import assign
from maldiwatch_hub.labels.intake import store_reading
from maldiwatch_trainer.service.retraining import candidates, model_job
from maldiwatch_trainer.service.retraining.archive import load_cases
from maldiwatch_trainer.service.settings import Target
from support.installation.laboratory import COLI, KLEBSIELLA, sqlite_only
from support.samples.exports import mzxml, mzxml_scan


def outcomes(trainer, stop=None):
    return [attempt.outcome for attempt in trainer.work(stop)]


def cases(archive):
    with archive.engine.connect() as connection:
        return load_cases(connection, Target(**archive.target()))


def model_of(archive, attempt):
    with archive.engine.connect() as connection:
        return Model.from_bytes(registry.load_model_bytes(connection, attempt.product))


def card_of(archive, attempt):
    return model_of(archive, attempt).card


def let_time_pass(archive, span):
    with archive.engine.begin() as connection:
        for row in connection.execute(trainings.select()).all():
            this = update(trainings).where(trainings.c.id == row.id)
            connection.execute(this.values(ended_at=row.ended_at - span))


def test_labels_make_a_shadow_and_more_labels_a_rival(archive, lab):
    trainer = archive.trainer(archive.target())
    archive.label(archive.shoot(47))
    assert trainer.work() == []
    assert trainer.waiting["model cro"] == "waits for 1 more labelled isolates"

    archive.label(archive.shoot(1))
    (first,) = trainer.work()
    card = card_of(archive, first)
    assert (card.organism, card.target, card.positive) == (COLI, "ceftriaxone", "R")
    assert [case.seen_by(card) for case in cases(archive)] == [True] * 36 + [False] * 12
    assert first.reason == "trained on 36 isolates, tested on 12: no model serves yet"
    assert lab.rows("promotions") == []
    assert "<html" in lab.rows("model_files")[0].report
    assert trainer.work() == []

    for site in ("north", "south"):
        lab.act(promotions.promote, first.product, site)
    archive.label(archive.shoot(48, "south"), "south")
    (second,) = trainer.work()
    assert second.reason == "trained on 72 isolates, tested on 24: no worse than the serving model"
    overall, north, south = second.figures["comparisons"]
    assert [each["site"] for each in (overall, north, south)] == [None, "north", "south"]
    assert south["serving"]["very_major"]["total"] == 6
    assert overall["candidate"]["no_call"]["count"] < 6
    assert {promotion.model_hash for promotion in lab.rows("promotions")} == {first.product}


@sqlite_only
def test_a_worse_candidate_is_not_registered(archive, lab, resistance_model):
    with lab.engine.begin() as connection:
        serving = registry.add_model(connection, resistance_model.read_bytes(), actor="ada")
    lab.act(promotions.promote, serving.hash, "north")
    isolates = archive.shoot(48)
    archive.label(isolates[:36], categories="RS")
    archive.label(isolates[36:])
    trainer = archive.trainer(archive.target())
    (attempt,) = trainer.work()
    assert attempt.outcome == "worse"
    assert "very major errors overall, against 0" in attempt.reason
    assert len(lab.rows("models")) == 1
    assert trainer.work() == []


@sqlite_only
def test_only_never_promoted_candidates_make_way_for_newer_ones(archive, lab):
    trainer = archive.trainer(archive.target(new_isolates=4, keep=1))
    archive.label(archive.shoot(48))
    (served,) = trainer.work()
    lab.act(promotions.promote, served.product, "north")
    lab.act(promotions.roll_back, served.product, "north")
    for _ in range(2):
        archive.label(archive.shoot(4))
        (newest,) = trainer.work()
    active = {model.hash for model in lab.rows("models") if model.retired_at is None}
    assert (len(lab.rows("models")), active) == (3, {served.product, newest.product})


@sqlite_only
def test_a_species_model_needs_no_organism(archive):
    archive.label(archive.shoot(12) + archive.shoot(12, species=KLEBSIELLA))
    archive.label(archive.shoot(4, species="Klebsiella"))
    target = archive.target(organism="", target="Species", name="", new_isolates=24)
    (attempt,) = archive.trainer(target).work()
    card = card_of(archive, attempt)
    assert (card.name, card.kind, card.classes) == ("species", "species", (COLI, KLEBSIELLA))


@sqlite_only
def test_each_scan_of_a_plates_export_learns_its_own_label(archive, lab):
    isolates, shots = zip(*(archive.acquire() for _ in range(24)), strict=True)
    spectra = [read_scans(shot)[0] for shot in shots]
    archive.record(mzxml(*(mzxml_scan(each.mz, each.intensity) for each in spectra)))
    for record, isolate in zip(lab.rows("results"), isolates, strict=True):
        lab.act(assign, record.id, isolate.sample_id, only_this_spot=True, confirmed=True)
    archive.label(isolates)
    (attempt,) = archive.trainer(archive.target(new_isolates=24)).work()
    card = card_of(archive, attempt)
    assert (len(card.trained_on), card.evaluation["cv"]["auc"]) == (18, pytest.approx(1, abs=0.1))


def test_controls_held_plates_and_other_species_are_no_cases(archive):
    wanted = archive.label(archive.shoot(2), patient=lambda _: "007^HOSPITAL")
    archive.label(archive.shoot(name="QC 1") + archive.shoot(name="ATCC 25922"))
    archive.label(archive.shoot(species=KLEBSIELLA))
    archive.label(archive.shoot(run="held") + archive.shoot(name="BLANK", run="held"))
    archive.shoot()
    found = cases(archive)
    assert [case.spots[0].path.split("/")[2] for case in found] == [i.sample_id for i in wanted]
    assert [case.group for case in found] == ["patient 7"] * 2


def test_a_mixed_culture_is_a_case_only_for_lipid_a(archive, lab):
    lab.add("species", "species")
    lab.add("shadow", "species", promote=())
    isolates = archive.label(archive.shoot(3))
    species, shadow = lab.cards
    with archive.engine.begin() as connection:
        for isolate, model in zip(lab.rows("isolates"), (species, shadow), strict=False):
            mixed = Answer("no_call", None, None, "mixed", {}, 0)
            replace_answers(connection, [(isolate, {model: mixed})])
        lipid_cases = load_cases(connection, Target(**archive.target(preset="lipid-a")))
    assert [case.id for case in cases(archive)] == [2, 3]
    assert len(lipid_cases) == len(isolates)


def test_a_label_that_comes_again_is_not_new_and_a_corrected_one_is(archive):
    trainer = archive.trainer(archive.target(new_isolates=2))
    isolates = archive.label(archive.shoot(2))
    assert outcomes(trainer) == ["refused"]
    archive.label(isolates)
    assert outcomes(trainer) == []
    archive.label(isolates, categories="RS")
    assert outcomes(trainer) == ["refused"]


def test_a_failing_target_rests_and_stops_no_other(archive, monkeypatch):
    def make_candidate(engine, target, *_):
        raise KeyError("A00001") if target.name == "broken" else Refusal("few", "too few")

    monkeypatch.setattr(candidates, "make_candidate", make_candidate)
    archive.label(archive.shoot(1))
    targets = [archive.target(name=name, new_isolates=1) for name in ("broken", "other")]
    first, second = archive.trainer(*targets).work()
    assert (first.outcome, first.reason, second.outcome) == ("failed", "KeyError", "refused")
    for minutes, expected in [(0, []), (1, ["failed"]), (3, []), (1, ["failed"])]:
        let_time_pass(archive, timedelta(minutes=minutes))
        assert outcomes(archive.trainer(*targets)) == expected


def test_a_crash_while_registering_leaves_nothing(archive, lab, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    archive.label(archive.shoot(24))
    trainer = archive.trainer(archive.target(new_isolates=24))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(model_job.ModelJob, "_retire_superseded", crash)
        trainer.work()
    assert lab.rows("models") == lab.rows("model_files") == lab.rows("audit") == []
    assert trainer.work() == []
    assert trainer.waiting["model cro"] == "pauses after a failure: the trainer was cut off"
    let_time_pass(archive, timedelta(minutes=1))
    assert outcomes(trainer) == ["registered"]


def test_a_second_trainer_leaves_a_job_to_the_first(archive, lab, monkeypatch):
    archive.label(archive.shoot(1))
    first, second = (archive.trainer(archive.target(new_isolates=1)) for _ in range(2))
    meanwhile = []

    def make_candidate(*_):
        meanwhile.append((second.work(), second.waiting["model cro"]))
        raise Refusal("few", "too few")

    monkeypatch.setattr(candidates, "make_candidate", make_candidate)
    assert outcomes(first) == ["refused"]
    assert meanwhile == [([], "another trainer has it")]
    assert second.work() == []


@sqlite_only
def test_a_stop_leaves_the_job_for_the_next_start(archive, monkeypatch):
    archive.label(archive.shoot(2))
    trainer, stop = archive.trainer(archive.target(new_isolates=2)), threading.Event()
    monkeypatch.setattr(candidates, "load_cases", lambda *given: stop.set() or load_cases(*given))
    assert outcomes(trainer, stop) == ["stopped"]
    assert outcomes(trainer) == ["refused"]


@sqlite_only
def test_with_no_targets_it_trains_each_pair_that_has_enough_labels(archive):
    archive.label(archive.shoot(6, species=KLEBSIELLA))
    archive.label(archive.shoot(40))
    trainer = archive.trainer()
    assert trainer.work() == []
    assert trainer.waiting["model escherichia-coli-ceftriaxone"].startswith("waits for 60 more")
    assert "model species" in trainer.waiting
    assert not any("klebsiella" in job for job in trainer.waiting)

    archive.label(archive.shoot(60))
    assert archive.trainer(panel=False).work() == []
    assert outcomes(trainer) == ["registered", "registered"]


@sqlite_only
def test_its_models_share_one_view_until_a_new_species_comes(archive):
    def views():
        attempts = archive.trainer(*targets).work()
        return [model_of(archive, attempt).view for attempt in attempts]

    targets = [
        archive.target(organism=organism, name=organism, new_isolates=16)
        for organism in (COLI, KLEBSIELLA, "Proteus mirabilis")
    ]
    archive.label(archive.shoot(16) + archive.shoot(16, species=KLEBSIELLA))
    first, second = views()
    archive.label(archive.shoot(16, shift_ppm=300))
    (later,) = views()
    assert first.keys == second.keys == later.keys

    archive.label(archive.shoot(16, species="Proteus mirabilis"))
    (wider,) = views()
    assert len(wider.landmarks) > len(first.landmarks)


@sqlite_only
def test_each_further_look_at_a_pair_must_beat_chance_by_more(archive, monkeypatch):
    found = [Target(**archive.target(new_isolates=2))]
    monkeypatch.setattr("maldiwatch_trainer.service.trainer.find_targets", lambda _: found)
    for count, level in (16, "0.025"), (2, "0.0083"):
        isolates = archive.shoot(count)
        archive.label(isolates[: count // 2])
        archive.label(isolates[count // 2 :], categories="RS")
        (attempt,) = archive.trainer().work()
        assert attempt.reason.endswith(f"it must be under {level}")


@sqlite_only
def test_a_clones_folds_leave_out_the_strains_of_another_label(archive):
    isolates = archive.shoot(32)
    findings = [
        Finding(
            sample_id=isolate.sample_id,
            organism=COLI,
            labels=(
                Label("clone", "yes" if isolate.resistant else "no"),
                Label("mlst", "ST131" if isolate.resistant else f"ST{number // 2 % 6}"),
            ),
        )
        for number, isolate in enumerate(isolates)
    ]
    store_reading(archive.engine, Site("north"), Reading(findings), "test")
    (attempt,) = archive.trainer(archive.target(target="clone", new_isolates=32)).work()
    model = model_of(archive, attempt)
    assert "mlst" in model.card.evaluation["grouped_by"]
    assert "whole strains" in model.card.evaluation["validation"]
    assert model.manifest.clones
