"""`similar SAMPLE_ID` and `clones`, with no hub running."""

import json
import threading
from dataclasses import replace

import pytest
from msgspec import structs
from typer.testing import CliRunner

from maldiwatch.errors import Refusal, UsageError
from maldiwatch_cli.commands import clones, similar
from maldiwatch_cli.output.ticker import Ticker
from maldiwatch_hub.actions.clones import watch
from support.installation.laboratory import COLI, Laboratory, sqlite_only

pytestmark = sqlite_only


@pytest.fixture
def run(database_url, tmp_path):
    (config := tmp_path / "settings.toml").write_text(f'database = "{database_url}"')

    def run(command, *words):
        words = [*map(str, words), "--config", str(config)]
        done = CliRunner().invoke(command.app, words, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return list(map(json.loads, done.stdout.splitlines())) if "--json" in words else done.output

    return run


def test_similar_lists_the_nearest_of_one_isolate(ward, run, tmp_path):
    ward.fill(8)
    ward.shoot("A260001", 1)
    ward.shoot("A260002", 1)
    ward.shoot("A260001", 1, site="south")
    ward.lab.shoot("A260003", flat=True)
    with pytest.raises(
        UsageError, match=r"give --site, or name one of isolate:9 \(A260001 at north"
    ):
        run(similar, "a260001")
    first, *rest = run(similar, "a260001", "--site", "north", "--json")
    assert (first["sample_id"], first["indistinguishable"], len(rest)) == ("A260002", True, 8)
    assert run(similar, "isolate:9", "--limit", 1, "--json") == [first]
    assert "Indistinguishable by MALDI-TOF: 1 of the 9 other" in run(similar, "A260002")
    assert run(similar, "A260001", "--site", "south", "--json") == []
    with pytest.raises(Refusal, match="A260003 cannot be compared: it has no good"):
        run(similar, "A260003")
    with pytest.raises(UsageError, match="give --among"):
        run(similar, tmp_path)


def test_a_watch_from_start_to_end(ward, run):
    def standings():
        return {case["sample_id"]: case["standing"] for case in run(clones, "show", 1, "--json")}

    ward.fill(8)
    for name in ("A260001", "A260002"):
        ward.shoot(name, 1)
    assert "Watching clone 1 (ward 4)" in run(clones, "watch", "A260001", "--name", "ward 4")
    ward.shoot("A260003", 1)
    (listed,) = run(clones, "list", "--json")
    assert (listed["members"], listed["undecided"], listed["earlier"]) == (1, 1, 1)
    with pytest.raises(UsageError, match="already a member"):
        run(clones, "confirm", 1, "A260003", "A260001")
    assert standings() == {"A260001": "member", "A260002": "undecided", "A260003": "undecided"}
    run(clones, "confirm", 1, "A260003", "--seen", run(clones, "show", 1, "--json")[0]["seen"])
    run(clones, "add", 1, "A260002")
    run(clones, "remove", 1, "A260001")
    assert standings() == {"A260001": "undecided", "A260002": "member", "A260003": "confirmed"}
    with pytest.raises(Refusal, match="has changed"):
        run(clones, "end", 1, "--reason", "over", "--seen", listed["seen"])
    run(clones, "end", 1, "--reason", "over")
    acts = [entry.action for entry in ward.lab.rows("audit") if entry.subject == "clone 1"]
    assert acts == ["watch", "confirm", "add member", "remove member", "end watch"]


def test_decisions_train_a_clone_model(archive, run):
    """Nothing but the person who starts the watch has named the species."""
    shot = archive.shoot(48)
    first, *alike = (isolate.sample_id for isolate in shot if isolate.resistant)
    run(clones, "watch", first, "--name", "ward 4", "--species", "E. coli")
    run(clones, "confirm", 1, *alike)
    run(clones, "reject", 1, *(isolate.sample_id for isolate in shot if not isolate.resistant))
    target = archive.target(target="watched clone 1", positive="match", name="")
    archive.trainer(target).work()
    (model,) = Laboratory(archive.engine).rows("models")
    assert (model.kind, model.target, model.organism) == ("clone", "watched clone 1", COLI)


def test_with_only_markers_the_ticker_says_what_it_knows(ward, capsys):
    ward.lab.add("psm", "resistance", promote=(), marker={"mz": 2415, "tolerance": 3})
    ticker, stop = Ticker(ward.lab.engine), threading.Event()
    stop.set()

    def shown(name, strain):
        (result,) = ward.results(name, strain, spots=1)
        ward.lab.record(result)
        (marker,) = result.predictions
        unfit = structs.replace(marker, status="not_applicable", label=None, reason_code="novel")
        ticker.show([replace(result, site="north", predictions=(unfit,))])
        ticker.run(stop)
        return capsys.readouterr().out.partition("good spectrum, 60 peaks; ")[2].strip()

    assert shown("A260001", 1) == "nothing to compare it with yet"
    ward.fill(8)
    member = ward.shoot("A260001", 1)
    ward.settle()
    ward.lab.act(watch, [member], "ward 4")
    assert shown("A260002", 2) == "looks like the species of 9 other isolates here"
    assert shown("A260003", 1) == (
        "indistinguishable by MALDI-TOF from 1 of 9 isolates (nearest: A260001), "
        "and from the WATCHED CLONE ward 4"
    )
