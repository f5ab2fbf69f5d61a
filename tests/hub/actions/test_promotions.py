import re

import pytest
from sqlalchemy import insert

from maldiwatch.errors import UsageError
from maldiwatch.store.columns import now
from maldiwatch.store.labels.findings import labels
from maldiwatch.store.models import registry
from maldiwatch_hub.actions import promotions
from maldiwatch_hub.actions.readiness import MIN_LABELS
from support.installation.laboratory import COLI, KLEBSIELLA, sqlite_only
from support.servers.processes import maldiwatch


def serving(lab, site="north"):
    with lab.engine.connect() as connection:
        return [lab.cards[p.model_hash].name for p in registry.serving(connection, site)]


def test_one_model_serves_for_each_site_organism_and_target(lab):
    lab.add("old", "resistance", promote=["north", "south"])
    lab.add("klebsiella", "resistance", organism=KLEBSIELLA)
    lab.add("new", "resistance", organism="E. coli", target="CRO")
    assert (serving(lab), serving(lab, "south")) == (["klebsiella", "new"], ["old"])


def test_rollbacks_go_back_through_the_promotions_past_retired_models(lab):
    first, second, third = (lab.add(name, "resistance") for name in ("first", "second", "third"))
    with pytest.raises(UsageError, match="roll it back first"):
        lab.act(promotions.retire, third)
    with pytest.raises(UsageError, match="does not serve"):
        lab.act(promotions.roll_back, second, "north")
    lab.act(promotions.retire, second)
    assert lab.act(promotions.roll_back, third, "north").startswith("first 1 now serves")
    assert lab.act(promotions.roll_back, first, "north").startswith("No model now serves")
    assert serving(lab) == []
    assert [(entry.actor, entry.action, entry.reason) for entry in lab.rows("audit")[-3:]] == [
        ("ada", action, "a test") for action in ("retire", "rollback", "rollback")
    ]


@sqlite_only
def test_a_retired_model_stays_retired_when_it_is_added_again(lab):
    key = lab.add("cro", "resistance", promote=())
    lab.act(promotions.retire, key)
    with pytest.raises(UsageError, match="retired"):
        lab.add("cro", "resistance")
    with lab.engine.connect() as connection:
        assert registry.active_model_hashes(connection) == []
        lab.act(promotions.reinstate, key)
        assert registry.active_model_hashes(connection) == [key]
    # The made-up model's file is no graph, so adding it again also counts as mending it.
    assert [entry.action for entry in lab.rows("audit")] == ["add", "retire", "mend", "reinstate"]


def test_promotion_needs_a_reason_until_the_site_has_enough_labels_of_both_kinds(lab):
    key, enough = lab.add("cro", "resistance", promote=()), MIN_LABELS
    lab.record(*(lab.result(f"A26{n:04}", cro=0.9 if n < enough - 1 else 0.1) for n in range(70)))
    lab.report()
    said = {"target": "ceftriaxone", "site": "north", "organism": COLI}
    for value, numbers in (("R", range(enough)), ("S", range(enough, 70))):
        with pytest.raises(UsageError, match=f"needs a reason.* 0 {value} isolates"):
            lab.act(promotions.promote, key, "north", reason=None)
        with lab.engine.begin() as connection:
            rows = [{"isolate_id": n + 1, "value": value, **said} for n in numbers]
            connection.execute(insert(labels).values(at=now()), rows)
    lab.act(promotions.promote, key, "north", reason=None)
    very_major, major = map(lab.rows("audit")[-1].details["rates"].get, ("very_major", "major"))
    assert (very_major["count"], very_major["total"], major["total"]) == (1, 30, 40)
    with pytest.raises(UsageError, match="needs a reason"):
        lab.act(promotions.promote, key, "south", reason=None)


@sqlite_only
def test_a_resistance_model_must_name_its_organism_and_its_resistant_class(lab):
    with pytest.raises(UsageError, match="names no organism"):
        lab.add("any", "resistance", organism=None)
    with pytest.raises(UsageError, match="the resistant one"):
        lab.add("sir", "resistance", positive=None, negative=None, thresholds={})


@sqlite_only
def test_a_table_model_is_registered_but_never_serves(lab):
    key = lab.add("panel", "species", takes="table", promote=())
    with pytest.raises(UsageError, match="feature table"):
        lab.act(promotions.promote, key, "north")


@sqlite_only
def test_a_model_is_found_by_name_version_or_hash(lab):
    first, second = (lab.add("cro", "resistance", version=v, promote=()) for v in "12")
    only = lab.add("species", "species")
    with lab.engine.connect() as connection:
        found = [registry.find_model(connection, n).hash for n in ("species", "cro@2", first[:8])]
        assert found == [only, second, first]
        assert [registry.find_model(connection, n).hash for n in ("cro 2", "2")] == [second] * 2
        with pytest.raises(UsageError, match=r"could mean cro 1 .* cro 2"):
            registry.find_model(connection, "cro")
        with pytest.raises(UsageError, match="no registered model"):
            registry.find_model(connection, first[:2])


@sqlite_only
def test_the_command_gives_each_model_its_own_seen_and_names_all_it_refuses(lab, tmp_path):
    (config := tmp_path / "hub.toml").write_text(f"database = '{lab.engine.url}'")
    lab.add("old", "resistance")
    lab.add_usual_models(promote=())
    lab.add("any", "resistance", organism=None, promote=())

    def models(*words, status=0):
        return maldiwatch("models", *words, "--site", "north", "--config", config, status=status)

    refused = models("promote", "cro", "any", status=2).stderr
    assert re.search("none of the 2 .*cro 1 at north needs a reason.*any 1 names no", refused, re.S)
    seen = {row["model"]: row["seen"] for row in models("compare", "cro", "species", "--json").rows}
    tokens = "--seen", seen["cro@1"], "--seen", seen["species@1"]
    done = models("promote", "cro", "species", *tokens, "--reason", "validated").stderr
    assert serving(lab) == ["cro", "species"]
    assert (done.count("no LIS"), done.count("No species model")) == (1, 0)
