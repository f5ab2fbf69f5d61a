"""The LIS, the page and the error rates tell one story about an isolate."""

import threading
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import update

from maldiwatch.broker.envelope import pack
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.errors import Refusal
from maldiwatch.models.model import Model
from maldiwatch.models.scoring import score
from maldiwatch.senders import Sender
from maldiwatch.store.models import registry
from maldiwatch.store.reporting.performance import performance
from maldiwatch.store.spectra.records import originals
from maldiwatch.vocabulary import organism
from maldiwatch.vocabulary.groups import look_alike_group
from maldiwatch_hub.actions import promotions
from maldiwatch_hub.actions.isolates import release, release_plate, retract
from maldiwatch_hub.intake.recording import Intake
from maldiwatch_hub.reporting.completion import Completion
from support.installation.laboratory import COLI, COLI_GROUP, KLEBSIELLA, sqlite_only
from support.samples.models import simulate

CLOACAE = "Enterobacter cloacae"


def page(client, isolate=1):
    """The serving models' answers, and what the page says that the LIS holds."""
    shown = client.get(f"/api/isolates/{isolate}").raise_for_status().json()
    serving = [a["words"] for a in shown["answers"] if a["model"]["standing"] == "serving"]
    return serving, [said["words"] for said in shown["in_lis"]]


def rates(lab, model):
    with lab.engine.connect() as connection:
        found = performance(connection, model, "north")
    return {name: (rate.count, rate.total) for name, rate in vars(found).items()}


@pytest.mark.parametrize("spoilt_by", ["a failed control", "age", "a species model in shadow"])
def test_a_spot_that_the_lis_never_heard_of_counts_nowhere(lab, client, spoilt_by):
    _, cro = lab.add_usual_models()
    if spoilt_by == "a failed control":
        lab.record(lab.result("BTS", flat=True, run="bad"), lab.result("A260001", run="bad"))
        lab.shoot("BTS")
    elif spoilt_by == "age":
        lab.shoot("A260001", age=timedelta(days=5), run="old")
    else:
        lab.add("shadow", "species", classes=(KLEBSIELLA, COLI), promote=())
    lab.shoot("A260001", cro=0.05)
    assert lab.told() == [{"SPECIES": COLI, "CRO": "UNLIKELY"}]
    lab.identify("A260001", COLI, ceftriaxone="R")
    assert lab.told() == []
    assert page(client) == ([COLI, "Resistance unlikely"],) * 2
    assert rates(lab, cro)["very_major"] == (1, 1)


@sqlite_only
def test_a_species_model_in_shadow_neither_disputes_nor_clears_a_prediction(lab, client):
    lab.add("shadow", "species", classes=(KLEBSIELLA, COLI), promote=())
    lab.add("cro", "resistance")
    lab.record(lab.result("A260001"), lab.result("A260002", shadow=0.05))
    assert lab.told() == []
    lab.identify("A260001", COLI)
    assert lab.told() == [{"CRO": "LIKELY"}]
    assert page(client) == (["Resistance likely"],) * 2


@sqlite_only
@pytest.mark.parametrize(
    ("called", "written"),
    [
        (CLOACAE, "Enterobacter cloacae complex"),
        ("Enterobacter hormaechei", "E. cloacae complex"),
        (KLEBSIELLA, "Klebsiella pneumoniae complex"),
        (COLI, "Escherichia coli (ESBL negative)"),
        (COLI, "Escherichia sp."),
        (COLI, "Escherichia coli/Shigella"),
    ],
)
def test_a_wider_or_wordier_name_is_agreement(lab, called, written):
    species = lab.add("species", "species", classes=(called, "Proteus mirabilis"))
    cro = lab.add("cro", "resistance", organism=called)
    lab.shoot("A260001")
    assert lab.told() == [{"SPECIES": look_alike_group(called), "CRO": "LIKELY"}]
    lab.identify("A260001", organism(written), ceftriaxone="S")
    assert lab.told() == []
    assert (rates(lab, species)["wrong"], rates(lab, cro)["major"]) == ((0, 1), (1, 1))


@sqlite_only
def test_a_species_that_the_laboratory_overrules_is_still_the_models_error(lab, client):
    species, cro = lab.add_usual_models()
    lab.shoot("A260001", species=0.05, cro=0.05)
    lab.report()
    lab.identify("A260001", COLI, ceftriaxone="R")
    assert lab.told() == [{"SPECIES": "NOCALL"}]
    assert page(client) == (["No call", "No call"], ["No prediction"])
    assert rates(lab, species)["wrong"] == (1, 1)
    assert (rates(lab, cro)["very_major"], rates(lab, cro)["no_call"]) == ((0, 1), (1, 1))


def test_what_is_retracted_or_on_a_failed_plate_is_in_no_error_rate(lab):
    _, cro = lab.add_usual_models()
    lab.record(lab.result("A260001"), lab.result("A260002", run="bad"))
    lab.report()
    lab.act(retract, 1, reason="wrong patient")
    lab.shoot("BTS", flat=True, run="bad")
    for accession in ("A260001", "A260002"):
        lab.identify(accession, COLI, ceftriaxone="S")
    lab.report()
    assert rates(lab, cro)["major"] == (0, 0)
    lab.act(release_plate, 2)
    lab.report()
    assert rates(lab, cro)["major"] == (1, 1)


@sqlite_only
def test_a_failed_control_counts_where_there_is_no_lis_too(lab):
    lab.configure(lis=None)
    _, cro = lab.add_usual_models()
    lab.shoot("A260001")
    lab.identify("A260001", COLI, ceftriaxone="S")
    lab.report()
    assert rates(lab, cro)["major"] == (1, 1)
    lab.shoot("BTS", flat=True)
    lab.report()
    assert rates(lab, cro)["major"] == (0, 0)


@sqlite_only
def test_an_export_cannot_carry_its_fid_past_a_failed_control(lab):
    lab.add_usual_models()
    lab.record(lab.result("BTS", flat=True), lab.result("A260001", fid_sha1="same"))
    lab.shoot("A260001", fid_sha1="same", path="/export.mzXML", run=None)
    assert (lab.told(), lab.held()) == ([], [("isolate", 1, "failed_control")])


@sqlite_only
@pytest.mark.parametrize(
    ("written", "agrees"),
    [
        ("Gram negative rods", True),
        ("Enterobacterales", True),
        ("Coliform", True),
        ("Presumptive E. coli", True),
        ("Gram-positive cocci", False),
        ("Probable Klebsiella pneumoniae", False),
    ],
)
def test_a_first_look_disputes_only_what_it_excludes(lab, written, agrees):
    lab.add_usual_models()
    lab.shoot("A260001")
    lab.report()
    lab.identify("A260001", organism(written))
    assert lab.told() == ([] if agrees else [{"SPECIES": "NOCALL", "CRO": "withdrawn"}])


@sqlite_only
def test_the_page_claims_no_more_than_is_known_of_the_lis(lab, client):
    lab.configure(lis={"test": True})
    lab.add_usual_models()
    lab.shoot("A260001")
    lab.report(deliver=False)
    lab.deliver(None)
    assert "It may show a report" in client.get("/isolates/1").text
    lab.deliver()
    lab.configure()
    assert page(client)[1] == []


class TestAfterTheLaboratorysOwnResult:
    @pytest.fixture(autouse=True)
    def models(self, lab):
        lab.add_usual_models()

    def test_a_prediction_that_was_queued_is_not_sent(self, lab):
        lab.shoot("A260001", cro=0.05)
        lab.report(deliver=False)
        lab.identify("A260001", COLI, ceftriaxone="R")
        assert lab.deliver() == []
        assert lab.told() == [{"SPECIES": COLI}]

    @sqlite_only
    def test_one_that_went_unanswered_is_withdrawn(self, lab):
        lab.shoot("A260001", cro=0.05)
        lab.report(deliver=False)
        lab.deliver(None)
        lab.identify("A260001", COLI, ceftriaxone="R")
        assert lab.told() == [{"SPECIES": COLI, "CRO": "withdrawn"}]

    @sqlite_only
    def test_shooting_it_again_hides_no_error(self, lab, client):
        lab.shoot("A260001", cro=0.05)
        lab.report()
        lab.identify("A260001", COLI, ceftriaxone="R")
        lab.shoot("A260001", cro=0.95)
        assert lab.told() == []
        assert page(client) == ([COLI, "Resistance unlikely"],) * 2
        assert rates(lab, list(lab.cards)[1])["very_major"] == (1, 1)

    @sqlite_only
    def test_a_later_spot_brings_none(self, lab):
        lab.identify("A260001", COLI, ceftriaxone="R")
        lab.shoot("A260001", cro=0.05)
        assert lab.told() == [{"SPECIES": COLI}]


class TestAModelThatHasMissedASpot:
    @pytest.fixture
    def shot(self, lab, species_model, resistance_model, tmp_path):
        """An isolate that a worker without the resistance model has scored."""
        with lab.engine.begin() as connection:
            for file in (species_model, resistance_model):
                registry.add_model(connection, file.read_bytes(), actor="ada")
        lab.configure(lis={"test": True})
        lab.act(promotions.promote, "species", "north")
        bench = Sender("north", "bench")
        for _, acquisition in simulate(tmp_path, 1, [COLI], seed=3):
            Intake(lab.engine, {}).archive([Message(Kind.LIVE, bench, pack(acquisition))])
            lab.record(*score(acquisition, [Model.load(species_model)], bench))

    def complete(self, lab):
        Completion(lab.engine, lambda _: None).complete(threading.Event())
        return lab.told()

    def test_the_isolate_waits_in_sight_and_is_completed(self, lab, client, shot):
        lab.act(promotions.promote, "ceftriaxone", "north")
        assert (lab.told(), lab.held()) == ([], [("isolate", 1, "awaiting_model")])
        assert "Waiting for a model" in client.get("/isolates/1").text
        assert (self.complete(lab), lab.held()) == (
            [{"SPECIES": COLI_GROUP, "CRO": "UNLIKELY"}],
            [],
        )

    @sqlite_only
    def test_so_is_one_that_was_held_when_the_model_was_promoted(self, lab, shot):
        lab.configure(lis={"test": True}, require_order=True)
        assert (lab.told(), lab.held()) == ([], [("isolate", 1, "no_order")])
        lab.act(promotions.promote, "ceftriaxone", "north")
        assert "Nothing new is sent until" in lab.act(release, 1)
        assert self.complete(lab) == [{"SPECIES": COLI_GROUP, "CRO": "UNLIKELY"}]

    @sqlite_only
    def test_only_that_model_is_loaded_and_only_once(self, lab, shot, monkeypatch):
        lab.act(promotions.promote, "ceftriaxone", "north")
        assert lab.told() == []
        with lab.engine.begin() as connection:
            connection.execute(update(originals).values(envelope=b"damaged"))
        loaded, load = [], Model.from_bytes
        monkeypatch.setattr(Model, "from_bytes", lambda b: loaded.append(load(b)) or loaded[-1])
        completion = Completion(lab.engine, lambda _: None)
        for _ in range(3):
            completion.complete(threading.Event())
        assert [model.card.name for model in loaded] == ["ceftriaxone"]

    @sqlite_only
    def test_a_damaged_model_holds_it_until_it_is_rolled_back(self, lab, shot):
        lab.act(promotions.promote, "ceftriaxone", "north")
        with lab.engine.begin() as connection:
            connection.execute(update(registry.model_files).values(onnx=b"damaged"))
        assert (lab.told(), self.complete(lab)) == ([], [])
        with pytest.raises(Refusal, match="cannot be released"):
            lab.act(release, 1)
        lab.act(promotions.roll_back, "ceftriaxone", "north")
        assert (lab.told(), lab.held()) == ([{"SPECIES": COLI_GROUP}], [])

    @sqlite_only
    def test_one_for_another_organism_holds_nothing_up(self, lab):
        lab.add_usual_models()
        result = lab.result("A260001", species=0.05)
        lab.record(replace(result, predictions=result.predictions[:1]))
        assert lab.told() == [{"SPECIES": KLEBSIELLA}]

    @sqlite_only
    def test_what_was_said_is_withdrawn_without_waiting(self, lab):
        lab.add_usual_models()
        lab.shoot("A260001")
        lab.report()
        result = lab.result("A260001", species=0.05)
        lab.record(replace(result, predictions=result.predictions[:1]))
        assert lab.told() == [{"SPECIES": "NOCALL", "CRO": "withdrawn"}]
