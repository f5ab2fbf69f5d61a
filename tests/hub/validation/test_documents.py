"""What could make a packet or a summary flatter, one thing at a time."""

from datetime import UTC, date, datetime, timedelta

import pytest
from sqlalchemy import update

from maldiwatch.errors import UsageError
from maldiwatch.isolates.error_rates import Rate, error_rates
from maldiwatch.labels import ANY_TIME, Label
from maldiwatch.laboratory.linking import Report
from maldiwatch.store import audit
from maldiwatch.store.labels.findings import add_reports
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.actions.isolates import retract
from maldiwatch_hub.actions.messages import resend
from maldiwatch_hub.actions.promotions import retire, roll_back
from maldiwatch_hub.validation.criteria import Criterion
from maldiwatch_hub.validation.documents import make_packet, make_summary
from maldiwatch_hub.validation.scope import Scope, days_of
from support.installation.laboratory import COLI, KLEBSIELLA, sqlite_only

pytestmark = sqlite_only

ALWAYS = date(2020, 1, 1), date(2199, 1, 1)


def made(lab, model="cro", days=ALWAYS, make=make_packet):
    """The document, and its first model's figures."""
    lab.report()
    document = make(Scope("north", lab.sites["north"], *days, model), lab.engine, "ada")
    return document.html, document.figures[0]


def fraction(rate):
    return rate["count"], rate["total"]


def listed(figures):
    return [(each["sample_id"], each["kind"], each["fate"]) for each in figures["discrepancies"]]


def work_up(lab, sample_id, result, **given):
    lab.shoot(sample_id, **given)
    lab.report()
    lab.identify(sample_id, COLI, ceftriaxone=result)


def test_a_verdict_needs_the_whole_interval_by_every_way_of_counting(lab):
    def verdict(*counts):
        rates = [error_rates({("R", "S"): bad, ("R", "R"): n - bad}, "R") for bad, n in counts]
        return Criterion("very_major", 0.03).judge(rates)

    # With no error, the upper end is 1 - 0.025 ** (1 / n), which is under 3% from 122 on.
    assert [verdict((0, n)) for n in (0, 121, 122)] == ["too few to say"] * 2 + ["pass"]
    assert [verdict((bad, 100)) for bad in (7, 8)] == ["too few to say", "fail"]
    assert verdict((0, 500), (0, 50)) == "too few to say"
    assert not Criterion("major", 0.03).is_missed(Rate(3, 100))


def test_a_model_that_calls_nothing_does_not_pass(lab):
    lab.add("cro", "resistance", promote=(), limits={"very_major": 0.5, "major": 0.5})
    lab.work_up([(True, 0.5), (False, 0.5)] * 6)
    found = made(lab)[1]["answered"]
    assert (found["verdicts"]["very_major"], found["verdict"]) == ("pass", "too few to say")


def backfill(lab, scores):
    """Two spots of each isolate, recorded newest first, and then all their labels."""
    shots = [
        lab.result(f"K25{n:04}", cro=score, backfill=True, age=timedelta(30, -60 * n))
        for n, (_, score) in enumerate(scores)
        for _ in range(2)
    ]
    lab.record(*reversed(shots))
    lab.report()
    for n, (result, _) in enumerate(scores):
        lab.identify(f"K25{n:04}", COLI, ceftriaxone=result)
    lab.report()


def test_backfill_is_replayed_and_its_no_calls_hide_no_later_error(lab):
    limits = {"very_major": 0.15, "major": 0.15}
    lab.add("cro", "resistance", instruments=["elsewhere"], limits=limits)
    lab.add("species", "species")
    backfill(lab, [("R", 0.95), ("S", 0.05)] * 59 + [("R", 0.01), ("S", 0.05)])
    html, figures = made(lab)
    given, replayed = figures["answered"], figures["replayed"]
    assert set(given["verdicts"].values()) == {"too few to say"}
    # The 41st isolate is the first to have labels, and 20 are too few. From the 61st it has 40.
    assert fraction(replayed["errors"]["no_call"]) == (60, 120)
    assert fraction(replayed["while_open"]["very_major"]) == (1, 30)
    assert replayed["verdicts"]["major"] == "pass"
    assert "K250118" in html
    assert not listed(figures)

    lab.work_up([(True, 0.01)] * 3)
    html, figures = made(lab)
    assert fraction(figures["answered"]["errors"]["very_major"]) == (3, 63)
    assert fraction(figures["answered"]["while_open"]["very_major"]) == (3, 3)
    assert figures["answered"]["verdicts"]["very_major"] == "fail"


def test_a_packet_of_good_days_says_that_the_model_has_failed_since(lab):
    lab.add_usual_models()
    backfill(lab, [("R", 0.95), ("S", 0.05)])
    days = ALWAYS[0], datetime.now(UTC).date() - timedelta(7)
    html, figures = made(lab, days=days)
    assert "fails here now" not in html
    assert figures["replayed"] is None
    lab.work_up([(True, 0.01)] * 5)
    assert "fails here now" in made(lab, days=days)[0]
    brief = "5 calls by 1 resistance model: <b>5 proved wrong</b>, of 5 counted"
    assert brief in " ".join(made(lab, None, make=make_summary)[0].split())


def test_each_models_packet_has_a_file_name_of_its_own(lab):
    keys = [lab.add("cro", "resistance", version=version, promote=()) for version in "12"]
    scopes = [Scope("north", lab.sites["north"], *ALWAYS, model) for model in (None, *keys)]
    assert [make_packet(scope, lab.engine, "ada").file_name for scope in scopes] == [
        f"validation-packet-north-{model}2020-01-01-to-2199-01-01.html"
        for model in ("", f"{keys[0][:8]}-", f"{keys[1][:8]}-")
    ]


def test_a_marker_is_judged_on_ruling_in_alone(lab):
    marker = {"marker": {"mz": 2415, "tolerance": 3}}
    lab.add("cro", "resistance", thresholds={"band": {"lower": 0, "upper": 0.5}}, **marker)
    lab.add("species", "species")
    for n, (result, peak) in enumerate([("R", 1), ("R", 0), ("R", 0), ("S", 0)]):
        work_up(lab, f"A26000{n}", result, cro=peak)
    html, figures = made(lab)
    assert figures["told"]["verdicts"].keys() == {"major", "positive_predictive"}
    assert "Positive isolates found</th><td><span>1/3 = " in html
    assert not listed(figures)


def test_a_clone_model_is_judged_on_the_laboratorys_typing(lab):
    lab.add("st131", "clone")
    for n, (clone, score) in enumerate([("ST131", 0.1), ("ST73", 0.9), ("ST73", 0.1)]):
        lab.shoot(f"A26000{n}", st131=score)
        lab.report()
        lab.identify(f"A26000{n}", COLI, clone=clone)
    html, figures = made(lab, "st131")
    errors = figures["told"]["errors"]
    assert (fraction(errors["very_major"]), fraction(errors["major"])) == ((1, 1), (1, 2))
    assert "False negatives" in html


@pytest.mark.parametrize("promote", [("north",), ()], ids=["serving", "shadow"])
def test_a_retraction_hides_no_error(lab, promote):
    lab.add_usual_models(promote=promote)
    work_up(lab, "A260001", "R", cro=0.02)
    lab.shoot("A260001", cro=0.99)
    lab.act(retract, 1, reason="<i>looks bad</i>")
    html, figures = made(lab)
    assert fraction(figures["answered"]["errors"]["very_major"]) == (1, 1)
    assert fraction(figures["told"]["errors"]["very_major"]) == (len(promote), len(promote))
    assert listed(figures) == [("A260001", "very_major", "withdrawn")]
    assert "after the result came</b>: “<bdi>&lt;i&gt;looks bad" in html


def test_a_species_call_that_the_laboratory_overruled_is_an_error(lab):
    lab.add_usual_models()
    lab.shoot("A260001")
    lab.report()
    lab.identify("A260001", KLEBSIELLA, ceftriaxone="R")
    assert listed(made(lab, "species")[1]) == [("A260001", "wrong", "corrected")]
    figures = made(lab)[1]
    assert listed(figures) == [("A260001", "other_species", "withdrawn")]
    assert fraction(figures["told"]["errors"]["wrong"]) == (0, 0)


def test_a_result_that_was_changed_to_agree_is_listed(lab):
    lab.add_usual_models()
    work_up(lab, "A260001", "S")
    lab.identify("A260001", COLI, ceftriaxone="R")
    html, figures = made(lab)
    assert fraction(figures["told"]["errors"]["wrong"]) == (0, 1)
    assert listed(figures) == [("A260001", "result_changed", "stands")]
    assert "R (was S)" in html


@pytest.mark.parametrize(("rule", "wrong"), [("R", (0, 1)), ("S", (1, 1)), ("exclude", (0, 0))])
def test_training_isolates_are_left_out_and_an_i_follows_the_model(lab, rule, wrong):
    lab.add("cro", "resistance", promote=(), trained_on=["a" * 16], intermediate=rule)
    work_up(lab, "A260001", "R", fid_sha1="a" * 40)
    work_up(lab, "A260002", "I")
    found = made(lab)[1]["answered"]
    assert (found["trained_on"], found["not_judged"]) == (1, rule == "exclude")
    assert fraction(found["errors"]["wrong"]) == wrong


def test_a_message_that_the_lis_rejected_was_not_told(lab):
    lab.add_usual_models()
    lab.shoot("A260001")
    lab.report(deliver=False)
    lab.deliver("AE")
    html, figures = made(lab)
    assert (figures["told"]["isolates"], figures["answered"]["isolates"]) == (0, 1)
    assert "has not accepted 1 message" in html


def test_the_days_are_the_sites_and_include_both_ends(lab):
    lab.configure(timezone="Asia/Tokyo")
    lab.add_usual_models()
    times = "02-28T23:59:59", "03-01T00:00:00", "03-31T23:59:59", "04-01T00:00:00"
    for n, time in enumerate(times):
        lab.shoot(f"A26000{n}", acquired_at=f"2022-{time}+09:00")
    lab.shoot("A260009", site="south", acquired_at="2022-03-15T12:00:00+09:00")
    html, figures = made(lab, days=days_of("2022-03"))
    assert figures["answered"]["isolates"] == 2
    assert "Asia/Tokyo" in html
    for make in (make_packet, make_summary):
        html, figures = made(lab, None, days_of("2022-05"), make)
        assert "No isolate is recorded" in html
        assert figures["answered"]["verdict"] == "too few to say"
    for days in (ALWAYS[::-1], (date.min, date.max)):
        with pytest.raises(UsageError):
            made(lab, days=days)


def test_the_panel_keeps_a_model_that_has_left_and_says_what_was_pruned(lab):
    _, cro = lab.add_usual_models()
    work_up(lab, "A260001", "S")
    lab.act(roll_back, cro, "north")
    lab.act(retire, cro)
    assert "A260001" in made(lab, None)[0]
    with lab.engine.begin() as connection:
        audit.note(connection, "ada", "prune", "results", days=30, count=5)
    assert "have been pruned" in made(lab)[0]
    assert "pruned" not in made(lab, days=(datetime.now(UTC).date(), ALWAYS[1]))[0]


def test_reproducibility_takes_no_credit_for_two_no_calls(lab):
    lab.add_usual_models()
    for n, scores in enumerate([(0.9, 0.8), (0.9, 0.5), (0.9, 0.1), (0.5, 0.5)]):
        lab.record(*(lab.result(f"A26000{n}", cro=score) for score in scores))
    lab.record(lab.result("A260007", age=timedelta(1)), lab.result("A260007", cro=0.1))
    lab.record(lab.result("A260008"), lab.result("A260008"))
    with lab.engine.begin() as connection:
        connection.execute(update(results).filter_by(id=12).values(instrument="second"))
    found = made(lab)[1]["reproducibility"]
    assert {across: [*map(fraction, its.values())] for across, its in found.items()} == {
        "spots": [(1, 3), (1, 3)],
        "days": [(0, 1), (1, 1)],
        "instruments": [(1, 1), (0, 1)],
    }


def test_controls_and_failed_spots(lab):
    lab.add_usual_models()
    lab.shoot("BTS", run="<b>", flat=True)
    lab.record(lab.result("A260001", flat=True), lab.result("A260002"))
    html, _ = made(lab, make=make_summary)
    for words in ("1/2 = ", "&lt;b&gt;", "no signal at all", "is held", "On <b>1</b> of them no"):
        assert words in html


def test_hours_ahead_run_from_the_first_delivery_to_the_results_own_time(lab):
    lab.configure(timezone="UTC")
    lab.add_usual_models()
    lab.record(*(lab.result(f"A26000{n}") for n in range(5)))
    first = lab.report()[0]
    told = next(entry.at for entry in lab.rows("audit") if entry.action == "delivered")
    lab.act(resend, first.control_id)
    lab.deliver()
    midnight = told.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(2)
    given = [("R", told + timedelta(hours=20)), ("R", midnight), ("R", None), ("S", midnight)]
    for n, (value, at) in enumerate(given):
        report = Report(
            **{"accession": f"A26000{n}", "number": "", "organism": COLI, "source": "laboratory"},
            **{"opens_at": ANY_TIME[0], "closes_at": ANY_TIME[1], "dated": True},
            received_at=told + timedelta(9),
            labels=(Label("ceftriaxone", value, at),),
        )
        with lab.engine.begin() as connection:
            add_reports(connection, "north", [report], "test")
    hours = made(lab, make=make_summary)[1]["hours_ahead"]
    assert (hours["timed"]["count"], hours["timed"]["median"]) == (1, 20)
    assert (hours["dated"]["count"], hours["unknown"]) == (1, 1)
    assert hours["dated"]["median"] == pytest.approx(
        (midnight - told) / timedelta(hours=1), abs=0.1
    )
