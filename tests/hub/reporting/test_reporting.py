from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from maldiwatch.errors import UsageError
from maldiwatch.labels import ANY_TIME, Order
from maldiwatch.laboratory.hl7.segments import parse
from maldiwatch.laboratory.linking import Known
from maldiwatch.store.columns import now
from maldiwatch.store.reporting.orders import add_order
from maldiwatch.store.spectra import isolates
from maldiwatch_hub.actions import promotions
from maldiwatch_hub.actions.isolates import release, release_plate, retract
from maldiwatch_hub.actions.sample_ids import assign, dismiss
from maldiwatch_hub.reporting import facts, queueing, updating
from support.installation.laboratory import COLI, KLEBSIELLA, sqlite_only

RESISTANT = {"SPECIES": COLI, "CRO": "LIKELY"}
SUSCEPTIBLE = {"SPECIES": COLI, "CRO": "UNLIKELY"}
RETRACTED = {"SPECIES": "withdrawn", "CRO": "withdrawn"}


@pytest.fixture
def lab(lab):
    lab.species, lab.cro = lab.add_usual_models()
    return lab


def field(message, name, number):
    return next(segment for segment in parse(message.body) if segment.name == name).get(number)


def renamed(result, sample_id, **changes):
    return replace(result, sample_id=sample_id, sent_at=result.sent_at + 1, **changes)


def time_passes(monkeypatch, **duration):
    for module in (isolates, updating):
        monkeypatch.setattr(module, "now", lambda: now() + timedelta(**duration))


class TestOneReportAnIsolate:
    def test_replicates_settle_into_one_report_of_their_mean(self, lab, monkeypatch):
        lab.configure(settle_seconds=600)
        lab.shoot("A260001-1", cro=0.99)
        lab.shoot("a260001-1", cro=0.61)
        lab.shoot("A260001-1", flat=True)
        assert lab.report() == []
        time_passes(monkeypatch, seconds=601)
        (message,) = lab.report()
        assert message.content["statements"][1]["probability"] == pytest.approx(0.8)
        assert lab.report() == []

    def test_a_stream_of_spots_cannot_put_the_report_off_for_ever(self, lab, monkeypatch):
        lab.configure(settle_seconds=600)
        waits = []
        for shot in range(8):
            time_passes(monkeypatch, seconds=500 * shot)
            lab.shoot("A260001")
            waits.append(len(lab.report()))
        assert waits == [0, 0, 0, 0, 0, 0, 1, 0]

    def test_only_a_changed_answer_is_corrected_and_under_the_same_result_id(self, lab):
        lab.shoot("A260001", cro=0.9)
        (first,) = lab.report()
        lab.shoot("A260001", cro=0.8)
        assert lab.report() == []
        lab.shoot("A260001", cro=0.1)
        (second,) = lab.report()
        said = second.content["statements"][1]
        assert (second.kind, said["value"]) == ("correction", "NOCALL")
        assert "disagree" in said["reason"]
        assert field(first, "OBR", 3) == field(second, "OBR", 3)
        assert field(first, "MSH", 10) != field(second, "MSH", 10)

    @sqlite_only
    def test_a_fid_and_its_export_count_once(self, lab):
        lab.shoot("A260001", cro=0.6, fid_sha1="same", path="/export.mzXML")
        lab.shoot("A260001", cro=0.75, fid_sha1="same")
        assert lab.told() == [RESISTANT]
        assert [answer.spots for answer in lab.rows("answers")] == [1, 1]

    def test_isolates_sites_and_years_stay_apart(self, lab):
        lab.configure("south")
        lab.add_usual_models(promote=["south"])
        lab.shoot("A260001-1", cro=0.1, age=timedelta(days=365))
        lab.shoot("A260001-1", cro=0.9)
        lab.shoot("A260001-2", cro=0.1)
        lab.shoot("A260001-1", cro=0.1, site="south")
        assert lab.told() == [RESISTANT, SUSCEPTIBLE, SUSCEPTIBLE]
        assert len({field(message, "OBR", 3) for message in lab.rows("outbox")}) == 3

    def test_two_hubs_queue_each_report_once(self, lab):
        lab.record(*(lab.result(f"A26{n:04}") for n in range(120)))
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda _: lab.report(), range(3)))
        assert sorted(message.isolate_id for message in lab.rows("outbox")) == [*range(1, 121)]

    def test_an_isolate_that_cannot_be_reported_stops_no_other(self, lab, monkeypatch):
        def compose(isolate, *rest, real=queueing.compose):
            return 1 / 0 if isolate.accession == "A260002" else real(isolate, *rest)

        monkeypatch.setattr(queueing, "compose", compose)
        lab.record(*map(lab.result, ("A260001", "A260002", "A260003")))
        assert [message.isolate_id for message in lab.report()] == [1, 3]
        assert lab.held() == [("isolate", 2, "error")]

    def test_a_queued_message_stays_when_news_of_its_isolate_cannot_be_weighed(
        self, lab, monkeypatch
    ):
        lab.shoot("A260001", cro=0.1)
        lab.report(deliver=False)
        monkeypatch.setattr(updating, "review", lambda *_, **__: 1 / 0)
        lab.shoot("A260001", cro=0.9)
        lab.report()
        assert lab.held() == [("isolate", 1, "error")]
        assert [message.attempts for message in lab.rows("outbox")] == [0]

    @sqlite_only
    def test_the_audit_trail_has_the_spectrum_the_model_and_its_thresholds(self, lab):
        result = lab.shoot("A260001")
        (message,) = lab.report(deliver=False)
        details = lab.rows("audit")[-1].details
        assert (details["acquisitions"], details["control_id"]) == ([result.id], message.control_id)
        assert details["statements"][1]["model_hash"] == lab.cro
        assert details["statements"][1]["thresholds"]["band"]["upper"] == 0.7


class TestSampleIds:
    def test_a_spot_without_one_waits_until_it_is_assigned(self, lab):
        lab.shoot(None)
        lab.shoot("see worklist")
        assert lab.told() == []
        assert set(lab.held()) == {("spot", 1, "no_sample_id"), ("spot", 2, "unknown_sample_id")}
        with pytest.raises(UsageError, match="does not fit"):
            lab.act(assign, 1, "no idea")
        lab.act(assign, 1, "A260001")
        lab.act(dismiss, 2)
        assert (lab.told(), lab.held()) == ([RESISTANT], [])

    @sqlite_only
    def test_a_sites_pattern_takes_it_from_the_path(self, lab):
        lab.configure(path_pattern=r"(?P<sample>[^/]+)\.mzXML$")
        export = lab.shoot(None, path="/exports/A260001-2.mzXML")
        (message,) = lab.report()
        assert (field(message, "OBR", 2), field(message, "OBX", 4)) == ("A260001", "2")
        lab.record(export)
        assert (lab.told(), lab.rows("results")[0].sample_id) == ([], "A260001-2")

    def test_an_export_of_a_named_fid_is_not_held(self, lab):
        lab.shoot(None, fid_sha1="same", path="/export.mzXML")
        assert len(lab.held()) == 1
        lab.shoot("A260001", fid_sha1="same")
        assert lab.held() == []

    @pytest.mark.parametrize("order", [1, -1])
    def test_a_late_one_is_taken_whichever_copy_comes_first(self, lab, order):
        early = lab.result(None)
        for copy in [early, renamed(early, "A260001")][::order]:
            lab.record(copy)
        assert (lab.told(), lab.held()) == ([RESISTANT], [])

    def test_a_late_run_name_puts_the_spot_with_its_plates_controls(self, lab):
        early = lab.shoot(None, run="a UUID")
        lab.shoot("BTS", flat=True)
        lab.record(renamed(early, "A260001", run="run"))
        assert (lab.told(), lab.held()) == ([], [("isolate", 1, "failed_control")])
        lab.record(renamed(renamed(early, ""), "A260001", run="copy", path="/copy/fid"))
        assert (lab.told(), [plate.run for plate in lab.rows("plates")]) == ([], ["run"])

    def test_a_corrected_one_retracts_and_reports_again_and_an_old_copy_changes_nothing(self, lab):
        wrong = lab.shoot("A260001")
        lab.report()
        lab.record(renamed(wrong, "A260002"), wrong)
        sent = [(message.kind, field(message, "OBR", 2)) for message in lab.report()]
        assert sent == [("retraction", "A260001"), ("report", "A260002")]
        lab.record(wrong)
        assert lab.report() == []
        lab.record(replace(wrong, sent_at=wrong.sent_at + 2))
        assert lab.told() == [RETRACTED, RESISTANT]

    @sqlite_only
    def test_a_spot_that_leaves_corrects_the_isolate_that_it_spoilt(self, lab):
        lab.shoot("A260001", cro=0.9)
        stray = lab.shoot("A260001", cro=0.1)
        assert lab.told() == [{"SPECIES": COLI, "CRO": "NOCALL"}]
        lab.record(renamed(stray, "A260002"))
        assert lab.told() == [RESISTANT, SUSCEPTIBLE]

    @sqlite_only
    def test_files_that_contradict_a_person_hold_the_spot(self, lab):
        spot = lab.shoot(None)
        lab.act(assign, 1, "A260001")
        lab.report()
        lab.record(spot, renamed(spot, "a260001"))
        assert lab.told() == []
        lab.record(renamed(renamed(spot, ""), "A260009"))
        assert (lab.told(), lab.held()) == ([RETRACTED], [("spot", 1, "disputed_sample_id")])

    @sqlite_only
    def test_a_site_can_require_an_order_which_supplies_the_patient(self, lab):
        lab.configure(require_order=True)
        lab.shoot("A260001-1")
        assert (lab.told(), lab.held()) == ([], [("isolate", 1, "no_order")])
        order = Order(
            sample_id="A260001", specimen_id="SP7", patient_id="77", pid="PID|1||77||Doe^Jo"
        )
        with lab.engine.begin() as connection:
            add_order(connection, "north", "A260001", order, ANY_TIME)
        (message,) = lab.report()
        assert (field(message, "PID", 3), field(message, "SPM", 2), lab.held()) == ("77", "SP7", [])


@sqlite_only
class TestSpecies:
    def test_another_species_gets_no_resistance_prediction(self, lab):
        lab.shoot("A260001", species=0.05)
        assert lab.told() == [{"SPECIES": KLEBSIELLA}]

    def test_an_unknown_species_withholds_until_the_laboratory_names_it(self, lab):
        lab.act(promotions.roll_back, lab.species, "north")
        lab.shoot("A260001")
        assert (lab.told(), lab.rows("isolates")[0].reason_code) == ([], "species_unknown")
        lab.identify("A260001", COLI, "biotyper")
        assert lab.told() == [{"CRO": "LIKELY"}]

    @pytest.mark.parametrize("source", ["laboratory", "biotyper"])
    def test_a_dispute_withdraws_the_prediction(self, lab, source):
        lab.shoot("A260001")
        lab.report()
        lab.identify("A260001", KLEBSIELLA, source)
        assert lab.told() == [{"SPECIES": "NOCALL", "CRO": "withdrawn"}]

    def test_the_same_call_for_another_species_is_a_correction(self, lab, monkeypatch):
        lab.act(promotions.roll_back, lab.species, "north")
        lab.add("cro-klebsiella", "resistance", organism=KLEBSIELLA)
        lab.shoot("A260001")
        for species in (COLI, KLEBSIELLA):
            monkeypatch.setattr(facts, "known_of", lambda *_, name=species: {1: Known((name,))})
            lab.identify("A260001", species)
            (message,) = lab.report()
            assert f"only if the isolate is {species}.".encode() in message.body

    def test_a_name_that_comes_with_the_test_result_brings_no_late_prediction(self, lab):
        lab.act(promotions.roll_back, lab.species, "north")
        lab.add("cip", "resistance", target="ciprofloxacin")
        lab.record(lab.result("A260001"), lab.result("A260002"))
        assert lab.told() == []
        lab.identify("A260001", COLI, ceftriaxone="S")
        lab.identify("A260002", COLI, ceftriaxone="S", ciprofloxacin="R")
        assert lab.told() == [{"CIP": "LIKELY"}]
        assert lab.rows("isolates")[1].reason_code == "already_tested"
        lab.identify("A260001", COLI, "biotyper")
        lab.identify("A260001", COLI, ceftriaxone="S", ciprofloxacin="S")
        assert lab.told() == []

    def test_the_genus_is_no_dispute_and_may_come_first(self, lab):
        lab.identify("A260001", "Escherichia")
        lab.shoot("A260001")
        assert lab.told() == [RESISTANT]
        assert [label.value for label in lab.rows("labels")] == ["Escherichia"]

    def test_spots_of_two_species_are_a_dispute_whatever_the_lis_says(self, lab):
        lab.identify("A260001", COLI)
        lab.record(lab.result("A260001"), lab.result("A260001", species=0.05))
        assert lab.told() == [{"SPECIES": "NOCALL"}]

    def test_a_failed_spot_is_a_no_call(self, lab):
        lab.identify("A260001", COLI)
        lab.shoot("A260001", flat=True)
        assert lab.told() == [{"SPECIES": "NOCALL", "CRO": "NOCALL"}]

    def test_a_clone_is_reported_for_its_organism(self, lab):
        lab.add("st131", "clone", organism="E. coli")
        lab.shoot("A260001")
        lab.shoot("A260002", species=0.05)
        assert lab.told() == [RESISTANT | {"CLONE": "LIKELY"}, {"SPECIES": KLEBSIELLA}]


class TestWhatNeverGoesOut:
    @sqlite_only
    def test_controls_and_blanks(self, lab):
        lab.shoot("ATCC25922")
        lab.shoot("A260001", sample_type="Standard")
        lab.shoot("blank1", flat=True)
        assert (lab.told(), lab.held(), lab.rows("isolates")) == ([], [], [])
        assert not lab.rows("plates")[0].held

    @sqlite_only
    def test_shadow_models_and_those_of_other_sites(self, lab):
        lab.add("candidate", "resistance", promote=["south"])
        lab.shoot("A260001", candidate=0.05)
        assert lab.told() == [RESISTANT]
        assert sorted(answer.label for answer in lab.rows("answers")) == [COLI, "R", "S"]

    @sqlite_only
    def test_simulated_models_except_to_a_test_lis(self, lab):
        lab.add("toy", "species", simulated=True)
        lab.shoot("A260001")
        assert lab.told() == []
        lab.configure(lis={"test": True})
        lab.shoot("A260002")
        (message,) = lab.report()
        assert field(message, "MSH", 11) == "T"
        lab.configure()
        lab.identify("A260002", KLEBSIELLA)
        assert lab.told() == []

    def test_backfill_even_when_it_is_seen_again_live(self, lab):
        old = lab.shoot("A260001", backfill=True)
        lab.record(renamed(old, "A260002", backfill=False))
        assert (lab.told(), lab.held(), len(lab.rows("answers"))) == ([], [], 2)
        with pytest.raises(UsageError, match="backfill"):
            lab.act(release, 2)

    @sqlite_only
    def test_backfill_changes_no_live_report(self, lab):
        live = lab.shoot("A260001")
        lab.report()
        lab.shoot("B999999", id=live.id, run="archive", cro=0.05, backfill=True)
        lab.shoot("A260001", cro=0.05, backfill=True)
        lab.act(release, 1)
        assert lab.told() == []

    def test_anything_from_before_there_was_a_lis(self, lab):
        lab.configure(lis=None)
        spot = lab.shoot("A260001")
        assert (lab.told(), lab.held()) == ([], [])
        lab.configure()
        lab.record(spot)
        lab.identify("A260001", COLI)
        assert lab.told() == []

    @sqlite_only
    def test_old_isolates_after_a_promotion_or_rollback(self, lab):
        candidate = lab.add("candidate", "resistance", promote=())
        clone = lab.add("st131", "clone", promote=())
        first = lab.shoot("A260001", candidate=0.05)
        assert lab.told() == [RESISTANT]
        lab.act(promotions.promote, candidate, "north")
        lab.act(promotions.promote, clone, "north")
        lab.record(first)
        lab.identify("A260001", COLI)
        lab.shoot("A260002", candidate=0.05)
        assert lab.told() == [SUSCEPTIBLE | {"CLONE": "LIKELY"}]
        lab.act(promotions.roll_back, candidate, "north")
        lab.identify("A260002", COLI)
        assert lab.told() == []
        lab.act(release, 2)
        assert lab.told() == [RESISTANT | {"CLONE": "LIKELY"}]


class TestHolds:
    def test_an_old_spectrum_waits_for_a_person(self, lab):
        lab.shoot("A260001", age=timedelta(hours=73))
        lab.shoot("A260002", age=timedelta(hours=71))
        assert (lab.told(), lab.held()) == ([RESISTANT], [("isolate", 1, "too_old")])
        with pytest.raises(UsageError, match="needs a reason"):
            lab.act(release, 1, reason=" ")
        lab.act(release, 1)
        assert (lab.told(), lab.held()) == ([RESISTANT], [])

    @sqlite_only
    def test_the_age_limit_is_the_sites(self, lab):
        lab.configure(max_age_hours=float("inf"))
        lab.shoot("A260001", acquired_at="2014-04-09T10:00:00+02:00")
        assert lab.told() == [RESISTANT]

    @sqlite_only
    def test_days_later_a_report_is_put_right_but_gains_nothing(self, lab, monkeypatch):
        lab.shoot("A260001")
        lab.shoot("A260002", species=0.5, predictions=lab.result("").predictions[1:])
        lab.report()
        time_passes(monkeypatch, days=5)
        lab.identify("A260001", KLEBSIELLA)
        lab.identify("A260002", COLI)
        assert lab.told() == [{"SPECIES": "NOCALL", "CRO": "withdrawn"}]
        assert lab.held() == [("isolate", 2, "too_old")]

    @pytest.mark.parametrize(
        ("control", "shot"),
        [("BTS", {"flat": True}), ("QC1", {"reason_code": "noisy"}), ("blank", {})],
    )
    def test_a_failed_control_holds_its_plate_and_retracts_what_went(self, lab, control, shot):
        lab.shoot("A260001")
        lab.report()
        lab.shoot(control, **shot)
        lab.shoot("A260002")
        lab.record(lab.result("BTS", run="another"), lab.result("A260003", run="another", cro=0.1))
        assert lab.told() == [RETRACTED, SUSCEPTIBLE]
        assert {entry[1:] for entry in lab.held()} == {(1, "failed_control"), (2, "failed_control")}
        lab.act(release_plate, 1)
        lab.shoot("ATCC25922")
        assert (lab.told(), lab.held()) == ([RESISTANT, RESISTANT], [])

    @sqlite_only
    def test_a_control_that_is_shot_again_and_passes_frees_its_plate(self, lab):
        lab.shoot("BTS", flat=True)
        lab.shoot("A260001")
        lab.shoot("ATCC25922")
        assert lab.told() == []
        lab.shoot("BTS")
        assert (lab.told(), lab.held()) == ([RESISTANT], [])

    @sqlite_only
    def test_an_isolate_from_a_held_plate_can_be_shot_on_another(self, lab):
        lab.shoot("BTS", flat=True)
        lab.shoot("A260001", cro=0.9)
        lab.record(lab.result("BTS", run="again"), lab.result("A260001", cro=0.1, run="again"))
        assert (lab.told(), lab.held()) == ([SUSCEPTIBLE], [])

    def test_a_retraction_outlasts_a_mistake_in_the_settings(self, lab, monkeypatch, caplog):
        lab.shoot("A260001")
        lab.report()
        lab.sites = {"nroth": lab.sites["north"]}
        lab.act(retract, 1)
        assert lab.told() == []
        assert "no [sites.north]" in caplog.text
        lab.configure()
        time_passes(monkeypatch, minutes=6)
        assert lab.told() == [RETRACTED]

    def test_a_retraction_stands_until_a_person_releases_the_isolate(self, lab):
        lab.shoot("A260001")
        lab.report()
        lab.act(retract, 1)
        assert (lab.told(), lab.held()) == ([RETRACTED], [])
        lab.shoot("A260001")
        assert (lab.told(), lab.held()) == ([], [("isolate", 1, "retracted")])
        lab.act(release, 1)
        assert (lab.told(), lab.held()) == ([RESISTANT], [])
