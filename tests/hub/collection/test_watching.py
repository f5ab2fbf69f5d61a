import threading
from datetime import UTC, datetime, timedelta

import pytest

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.store.admin.retention import prune_results
from maldiwatch.store.spectra.clones import get_clone
from maldiwatch_hub.actions import clones, isolates, sample_ids
from maldiwatch_hub.collection import indexing, populations
from maldiwatch_hub.collection.listing import list_cases, list_clones
from maldiwatch_hub.collection.matching import check_clone
from maldiwatch_hub.collection.populations import Populations
from maldiwatch_hub.monitoring.gauges import from_database
from support.installation.laboratory import COLI, KLEBSIELLA, sqlite_only

STRAIN, CLONE = 1, 1


@pytest.fixture
def member(ward):
    """Clone 1 is watched, among eight other isolates."""
    ward.fill(8)
    member = ward.shoot("A260001", STRAIN)
    ward.settle()
    ward.lab.act(clones.watch, [member], "Mrs Doe's strain", COLI)
    ward.settle()
    return member


def cases(ward):
    ward.settle()
    with ward.lab.engine.connect() as connection:
        return {case["isolate_id"]: case for case in list_cases(connection, limit=99)}


def standings(ward):
    return {key: case["standing"] for key, case in cases(ward).items()}


def gauge(ward, name):
    ward.settle()
    family = {f.name: f for f in from_database(ward.lab.engine)}[f"maldiwatch_watched_clone_{name}"]
    return {tuple(sample.labels.values()): sample.value for sample in family.samples}


def labels(ward):
    return {r.isolate_id: r.value for r in ward.lab.rows("labels") if r.target == "watched clone 1"}


def test_only_a_later_live_match_raises_the_alert(ward, member):
    assert gauge(ward, "matches") == {("north", "1"): 0}
    archived = ward.shoot("A260002", STRAIN, backfill=True)
    copied_in = ward.shoot("A260003", STRAIN, age=timedelta(days=30))
    ward.shoot("A260004", STRAIN, site="south")
    ward.shoot("A260005", 2)
    assert gauge(ward, "matches") == {("north", "1"): 0}
    live = ward.shoot("A260006", STRAIN)
    assert gauge(ward, "matches") == {("north", "1"): 1}
    later = {key: case["later"] for key, case in cases(ward).items() if key != member}
    assert later == {archived: False, copied_in: False, live: True}
    ward.lab.act(clones.end_watch, CLONE)
    ward.shoot("A260007", STRAIN)
    assert (gauge(ward, "matches"), len(cases(ward))) == ({}, 4)


def test_decisions_label_isolates_and_can_be_undone(ward, member):
    lab, (one, two) = ward.lab, (ward.shoot(f"A26001{n}", STRAIN) for n in range(2))
    ward.settle()
    lab.act(clones.confirm, CLONE, one)
    lab.act(clones.reject, CLONE, two)
    lab.act(clones.reject, CLONE, never_matched := 1)
    decided = {member: "match", one: "match", two: "other", never_matched: "other"}
    assert (labels(ward), gauge(ward, "matches")) == (decided, {("north", "1"): 0})
    lab.identify("A260010", COLI, ceftriaxone="R")
    ward.shoot("A260011", STRAIN)
    assert (standings(ward)[two], labels(ward)) == ("rejected", decided)
    lab.act(clones.undo, CLONE, two)
    lab.act(clones.undo, CLONE, never_matched)
    assert standings(ward) == {member: "member", one: "confirmed", two: "undecided"}
    assert labels(ward) == {member: "match", one: "match"}
    assert {row.organism for row in lab.rows("labels")} == {COLI}
    assert gauge(ward, "matches") == {("north", "1"): 1}


@sqlite_only
def test_the_bench_flags_a_match_until_it_is_rejected(ward, member, client):
    match = ward.shoot("A260002", STRAIN, run="today", spot="B7")
    ward.shoot("A260003", 3, KLEBSIELLA, run="today", spot="B8")
    seen = cases(ward)[match]["seen"]
    bench = client.get("/").text
    assert "B7, A260002: No model applies. Matches a watched clone." in " ".join(bench.split())
    assert "Looks like the species of 9 other isolates here." in bench
    assert "Like no other isolate here so far." in bench
    for address in (f"/isolates/{match}", "/clones", "/clones/1", "/today"):
        assert "Mrs Doe&#39;s strain" in client.get(address).text
    client.post("/api/clones/1/reject", json={"isolate_id": match, "seen": seen}).raise_for_status()
    assert "watched clone" not in client.get("/").text


@sqlite_only
def test_nothing_about_a_clone_goes_to_the_lis(ward, member):
    ward.lab.add_usual_models()
    match = ward.shoot("A260002", STRAIN)
    (report,) = ward.settle()
    assert b"clone" not in report.body.lower()
    for action in (clones.confirm, clones.undo, clones.add_member, clones.remove_member):
        ward.lab.act(action, CLONE, match)
        assert ward.settle() == []


@sqlite_only
def test_a_match_follows_its_spots(ward, member):
    lab, match = ward.lab, ward.shoot("A260002", STRAIN)
    assert standings(ward)[match] == "undecided"
    lab.act(isolates.retract, match)
    assert match not in standings(ward)
    lab.act(isolates.release, match)
    assert standings(ward)[match] == "undecided"
    lab.act(sample_ids.assign, lab.rows("results")[-1].id, "A260003", confirmed=True)
    renamed = lab.rows("isolates")[-1].id
    assert standings(ward) == {member: "member", renamed: "undecided"}
    ward.shoot("A260003", 2, spots=4)
    assert standings(ward) == {member: "member"}
    other_species = ward.shoot("A260004", STRAIN)
    assert other_species in standings(ward)
    lab.identify("A260001", COLI)
    lab.identify("A260004", KLEBSIELLA)
    assert standings(ward) == {member: "member"}


@sqlite_only
def test_matches_follow_the_members(ward, member):
    lab, (second, its_twin) = ward.lab, (ward.shoot(f"A26001{n}", 2) for n in range(2))
    ward.settle()
    with pytest.raises(UsageError, match="last member"):
        lab.act(clones.remove_member, CLONE, member)
    lab.act(clones.add_member, CLONE, second)
    assert standings(ward) == {member: "member", second: "member", its_twin: "undecided"}
    lab.act(clones.remove_member, CLONE, second)
    assert (standings(ward), labels(ward)) == ({member: "member"}, {member: "match"})


@sqlite_only
def test_a_watch_that_can_match_nothing_says_so(ward):
    lab, member = ward.lab, ward.shoot("A260001", STRAIN, spots=1)
    ward.settle()
    lab.act(clones.watch, [member], "ward 4")
    early = ward.shoot("A260002", STRAIN, spots=1)
    assert (gauge(ward, "blind"), early in cases(ward)) == ({("north", "1"): 1}, False)
    ward.fill(8)
    assert (gauge(ward, "blind"), cases(ward)[early]["later"]) == ({("north", "1"): 0}, True)
    lab.act(isolates.retract, member)
    assert (gauge(ward, "blind"), early in cases(ward)) == ({("north", "1"): 1}, False)
    with lab.engine.connect() as connection:
        assert "retracted" in list_clones(connection, limit=1)[0]["problem"]


def test_a_few_replicates_give_a_stored_population_its_threshold(ward, monkeypatch):
    monkeypatch.setattr(indexing, "STORED_FROM", 5)
    monkeypatch.setattr(populations, "FITTED_ON", 8)
    member = ward.shoot("A260001", STRAIN, spots=1)
    ward.fill(14, spots=1)

    def blind():
        ward.settle()
        indexing.Indexing(ward.lab.engine).index_sites(threading.Event())
        return gauge(ward, "blind")["north", "1"]

    ward.settle()
    ward.lab.act(clones.watch, [member], "ward 4")
    assert blind()
    ward.fill(5, spots=1)  # A second spot for each of the oldest.
    assert not blind()


def test_a_colleague_or_another_hub_comes_between(ward, member):
    lab, match = ward.lab, ward.shoot("A260002", STRAIN)
    seen = cases(ward)[match]["seen"]
    ward.shoot("A260002", STRAIN, spots=1)
    reshot = cases(ward)[match]["seen"]
    with pytest.raises(Refusal, match="has changed"):
        lab.act(clones.confirm, CLONE, match, seen=seen)
    ward.shoot("A260003", STRAIN)
    ward.settle()
    lab.act(clones.reject, CLONE, match, seen=reshot)
    with pytest.raises(Refusal, match="has changed"):
        lab.act(clones.confirm, CLONE, match, seen=reshot)
    with pytest.raises(UsageError, match="already rejected"):
        lab.act(clones.confirm, CLONE, match)

    lab.act(clones.add_member, CLONE, 1)
    with lab.engine.connect() as connection:
        read_by_a_slow_hub = get_clone(connection, CLONE)
        lab.act(clones.end_watch, CLONE)
        before = lab.rows("clones"), lab.rows("clone_cases")
        check_clone(connection, Populations(), read_by_a_slow_hub)
    assert (lab.rows("clones"), lab.rows("clone_cases")) == before


@sqlite_only
def test_what_cannot_be_a_member(ward, member):
    lab = ward.lab
    lab.shoot("A260002", flat=True)
    flat, elsewhere = lab.rows("isolates")[-1].id, ward.shoot("A260003", STRAIN, site="south")
    klebsiella = ward.shoot("A260004", 3, KLEBSIELLA)
    lab.identify("A260004", KLEBSIELLA)
    ward.settle()
    reasons = {flat: "no good", elsewhere: "one site", klebsiella: "one species", member: "already"}
    for isolate_id, reason in reasons.items():
        with pytest.raises(UsageError, match=reason):
            lab.act(clones.add_member, CLONE, isolate_id)
    for name, reason in ((" mrs  doe's STRAIN", "has that name"), (" ", "needs a name")):
        with pytest.raises(UsageError, match=reason):
            lab.act(clones.watch, [1], name)


def test_pruning_keeps_the_members_until_the_watch_ends(ward, member):
    ward.shoot("A260002", STRAIN)
    ward.settle()
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    prune_results(ward.lab.engine, tomorrow)
    assert standings(ward) == {member: "member"}
    ward.lab.act(clones.end_watch, CLONE)
    prune_results(ward.lab.engine, tomorrow)
    assert ward.lab.rows("clones") == ward.lab.rows("isolates") == []
