"""`models`, `results`, `reports` and `database`, with trained models and simulated spectra."""

import csv
import json
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from msgspec import structs
from sqlalchemy import delete

from maldiwatch.broker.envelope import pack
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.laboratory.hl7.segments import parse
from maldiwatch.models.model import Model
from maldiwatch.models.scoring import score
from maldiwatch.senders import Sender
from maldiwatch.store.models import registry
from maldiwatch.store.spectra import records
from maldiwatch.store.spectra.predictions import add_predictions, delete_predictions
from maldiwatch_cli.main import main
from maldiwatch_hub.intake.recording import Intake
from support.installation.laboratory import COLI, COLI_GROUP
from support.samples.models import simulate
from support.servers.processes import maldiwatch

BENCH = Sender("north", "bench")


@pytest.fixture
def run(lab, tmp_path, monkeypatch, capsys):
    """Runs a command on the laboratory's database. It does so in this process, to save time."""
    lab.configure(lis={"test": True})
    (tmp_path / "maldiwatch.toml").write_text("sites.north.settle_seconds = 0")
    monkeypatch.setattr("maldiwatch.store.database.open_database", lambda _: lab.engine)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["maldiwatch", *map(str, arguments), f"--home={tmp_path}"])
        with pytest.raises(SystemExit) as ended:
            main()
        stdout, stderr = capsys.readouterr()
        assert ended.value.code == status, stderr
        rows = "--json" in arguments and [json.loads(line) for line in stdout.splitlines()]
        return SimpleNamespace(stdout=stdout, stderr=stderr, rows=rows)

    return run


def acquire(lab, folder, model):
    """Two isolates of two spots each; the second is resistant."""
    for _, acquisition in simulate(folder, 2, [COLI], seed=3):
        Intake(lab.engine, {}).archive([Message(Kind.LIVE, BENCH, pack(acquisition))])
        lab.record(*score(acquisition, [Model.load(model)], BENCH))


def test_a_models_life(run, lab, species_model, tmp_path):
    file = shutil.copy(species_model, tmp_path / "m.onnx")
    file.with_suffix(".html").write_text("<p>report")
    first, again = run("models", "add", file, file, "--json").rows
    assert (first, first["state"]) == (again, "shadow")
    with lab.engine.connect() as connection:
        assert registry.load_report(connection, first["hash"]) == "<p>report"
    refused = run("models", "promote", "species", status=2)
    assert "0/0" in refused.stdout
    assert "needs a reason" in refused.stderr
    run("models", "promote", first["hash"][:8], "--reason", "validated on the bench")
    assert run("models", "list", "--json").rows[0]["sites"] == ["north"]
    assert run("models", "compare", "species", "--json").rows[0]["no_call"]["total"] == 0
    run("models", "rollback", f"species@{first['version']}")
    assert "any site" in run("models", "rollback", "species", status=2).stderr
    run("models", "retire", "species", "--reason", "superseded")
    shown = run("models", "show", "species").stdout
    assert all(word in shown for word in ("retired", COLI, "rollback", "validated on the bench"))
    file.write_bytes(b"not a model")
    assert "m.onnx" in run("models", "add", file, status=1).stderr


def test_a_report_is_traced_and_computed_again(run, lab, species_model, tmp_path):
    run("models", "add", species_model)
    run("models", "promote", "species", "--site", "north", "--reason", "a test")
    acquire(lab, tmp_path, species_model)
    message, _ = lab.report()
    (trace,) = run("results", "trace", message.control_id, "--recompute", "--json").rows
    assert [result["path"].split("/")[-5] for result in trace["results"]] == ["T3-0000"] * 2
    assert trace["messages"][0]["statements"][0]["model_hash"] == Model.load(species_model).hash
    assert [check["same"] for check in trace["recomputed"]] == [True, True]
    (same,) = run("results", "trace", parse(message.body)[2].get(3), "--json").rows
    assert same["isolate_id"] == trace["isolate_id"]
    with lab.engine.begin() as connection:
        stored = [(record.id, result) for record, result in records.read_results(connection)]
        delete_predictions(connection, [key for key, _ in stored])
        for key, result in stored:
            tampered = [structs.replace(made, label="tampered") for made in result.predictions]
            add_predictions(connection, [(key, replace(result, predictions=tampered))])
    differing = run("results", "trace", "t3-0000", "--recompute", status=1)
    assert f"|{message.control_id}|T|" in differing.stdout


def test_rescoring_fills_the_archive_and_changes_no_report(
    run, lab, species_model, resistance_model, tmp_path
):
    run("models", "add", species_model, resistance_model)
    acquire(lab, tmp_path, species_model)
    with lab.engine.begin() as connection:
        records.change(connection, 2, outcome="refuse", reason="an old reader's fault")
        gone = records.get_record(connection, 1).acquisition
        connection.execute(delete(records.originals).filter_by(acquisition=gone))
    run("models", "promote", "species", "--site", "north", "--reason", "a test")
    assert lab.told() == [{"SPECIES": COLI_GROUP}] * 2
    run("models", "promote", "ceftriaxone", "--site", "north", "--reason", "a test")
    done = run("results", "rescore", "--model", "ceftriaxone", "--json")
    assert [row["result_id"] for row in done.rows] == [2, 3, 4]
    assert "1 more" in done.stderr
    assert lab.rows("results")[1].outcome == "read"
    assert sorted(answer.label for answer in lab.rows("answers")) == [
        COLI_GROUP,
        COLI_GROUP,
        "R",
        "S",
    ]
    assert lab.told() == []


def test_results_are_searched_and_exported(run, lab, tmp_path):
    lab.add_usual_models()
    results = [lab.result("A260001"), lab.result("=cmd()\x1b[2J"), lab.result("A260002", flat=True)]
    lab.record(*results, lab.result("B1", acquired_at="2020-01-01T10:00:00+00:00"))
    rows = run("results", "list", "--json").rows
    sent = json.loads(json.dumps(replace(results[0], site="north", instrument="bench").to_dict()))
    assert {name: rows[0][name] for name in sent if name != "predictions"}.items() < sent.items()
    assert {answer["model"]: answer["label"] for answer in rows[0]["predictions"]}["cro"] == "R"
    for options, expected in (
        (["--sample", "a26", "--outcome", "flat"], [3]),
        (["--limit", "2", "--since", "2021-01-01"], [2, 3]),
    ):
        assert [r["result_id"] for r in run("results", "list", *options, "--json").rows] == expected
    table = run("results", "list").stdout
    assert "cro: R" in table
    assert "\x1b" not in table
    run("results", "export", "--out", tmp_path / "all.json")
    assert json.loads((tmp_path / "all.json").read_text()) == rows
    run("results", "export", "--out", tmp_path / "all.csv")
    with (tmp_path / "all.csv").open() as file:
        cells = list(csv.DictReader(file))
    assert (len(cells), cells[2]["sample_id"][:2], cells[0]["label"]) == (8, "'=", "R")


def test_commands_tell_time_by_each_sites_clock_and_name_it(run, lab, tmp_path):
    zones = {"north": "Asia/Tokyo", "south": "America/Lima"}
    (tmp_path / "maldiwatch.toml").write_text(
        "\n".join(f'sites.{site}.timezone = "{zone}"' for site, zone in zones.items())
    )
    for site, zone in zones.items():
        lab.configure(site, timezone=zone)
        lab.shoot("A260001", site=site, acquired_at="2020-01-01T20:00:00+00:00")
    lab.shoot("A260002", acquired_at="2020-01-01T10:00:00")
    lab.add("cro", "resistance", promote=zones)
    table = run("results", "list").stdout
    assert all(text in table for text in ("02 05:00:00 JST", "01 15:00:00 UTC-05", "10:00:00 JST"))
    late = run("results", "list", "--since", "2020-01-02", "--json").rows
    assert [row["acquired_at"] for row in late] == ["2020-01-02T05:00:00+09:00"]
    run("results", "export", "--until", "2020-01-02", "--out", tmp_path / "early.csv")
    with (tmp_path / "early.csv").open() as file:
        times = [row["acquired_at"] for row in csv.DictReader(file)]
    assert times == ["2020-01-01T15:00:00-05:00", "2020-01-01T10:00:00+09:00"]
    for command in (("database", "audit"), ("models", "show", "cro")):
        north, south = (row for row in run(*command).stdout.splitlines() if " promote " in row)
        assert ("JST" in north, "UTC-05" in south) == (True, True)


def test_an_imported_biotyper_report_names_the_species(run, lab, data, tmp_path):
    lab.add("cro", "resistance")
    lab.configure(sample_pattern=(pattern := "(?P<accession>target.)"))
    (tmp_path / "maldiwatch.toml").write_text(f"sites.north.sample_pattern = '{pattern}'")
    # The report finds them unreliable, E. coli and Kosakonia.
    lab.record(*map(lab.result, ("targetA", "targetB", "targetC")))
    assert lab.told() == []
    run("labels", "import", data / "biotyper-reports/biotyper.csv")
    assert lab.told() == [{"CRO": "LIKELY"}]
    reasons = [isolate.reason_code for isolate in lab.rows("isolates")]
    assert reasons == ["species_unknown", None, "other_species"]


def test_the_holding_list_is_worked_through(run, lab):
    lab.add_usual_models()
    lab.record(lab.result(None), lab.result("BTS", flat=True))
    run("reports", "assign", "1", "A260001")
    lab.report()
    held = run("reports", "held", "--json").rows
    assert [(row["kind"], row["id"]) for row in held] == [("plate", 1), ("isolate", 1)]
    run("reports", "release-plate", "1", "--reason", "the BTS had dried out")
    lab.report()
    stale = run("reports", "retract", "1", "--reason", "x", "--seen", held[1]["seen"], status=1)
    assert "has changed since you saw it" in stale.stderr
    (trace,) = run("results", "trace", "A260001", "--json").rows
    done = run("reports", "retract", "1", "--reason", "wrong colony", "--seen", trace["seen"])
    assert "A260001" in done.stderr
    lab.report()
    sent = run("reports", "list", "--site", "north", "--state", "delivered", "--json").rows
    assert [row["kind"] for row in sent if row["sample_id"] == "A260001"] == [
        "report",
        "retraction",
    ]
    assert "no isolate 9" in run("reports", "release", "9", "--reason", "x", status=2).stderr
    assert "but: north" in run("reports", "pause", "nroth", "--reason", "x", status=2).stderr
    assert "wrong colony" in run("database", "audit").stdout


def test_a_home_is_backed_up_restored_and_pruned(run, lab, tmp_path):
    lab.add_usual_models()
    lab.shoot("A260001")
    (folder := tmp_path / "backups").mkdir()
    for name in ("20200101T000000Z", "20200102T000000Z", "before-the-upgrade"):
        (folder / f"maldiwatch-{name}.db").touch()
    run("database", "backup", folder, "--keep", "2")
    kept, backup, other = sorted(folder.iterdir())
    assert ("20200102" in kept.name, "before" in other.name) == (True, True)
    elsewhere = ("--home", tmp_path / "new")
    restored = maldiwatch("database", "restore", backup, *elsewhere)
    assert "north is paused" in restored.stderr
    assert "Deleted 0" in run("database", "prune", "--results-days", "30").stderr
    assert "role" in run("database", "upgrade", "--worker-role", "nobody", status=2).stderr
    assert len(maldiwatch("results", "list", "--json", *elsewhere).rows) == 1


def test_an_id_that_has_a_report_is_assigned_only_with_a_yes(run, lab):
    lab.add_usual_models()
    lab.record(lab.result("A260001"), lab.result(None, cro=0.05))
    lab.report()
    assert "--yes" in run("reports", "assign", "2", "A260001", status=1).stderr
    assert lab.told() == []
    run("reports", "assign", "2", "A260001", "--yes")
    assert lab.told() == [{"SPECIES": COLI, "CRO": "NOCALL"}]
    run("reports", "unassign", "2")
    assert lab.told() == [{"SPECIES": COLI, "CRO": "LIKELY"}]
    assert lab.held() == [("spot", 2, "no_sample_id")]


def test_a_trace_shows_what_the_lis_holds_in_the_reports_words(run, lab):
    lab.add_usual_models()
    lab.shoot("A260001", cro=0.05)
    lab.report()
    told = run("results", "trace", "A260001").stdout.split("In the LIS")[1].split("\n\n")[0]
    assert "Resistance unlikely" in told
    assert "R" not in told.split()


def test_an_export_gives_the_answer_that_was_reported(run, lab, tmp_path):
    lab.add_usual_models()
    lab.record(lab.result("BTS", flat=True), lab.result("A260001"))
    lab.shoot("BTS", run="again")
    lab.shoot("A260001", cro=0.05, run="again")
    lab.report()
    run("results", "export", "--out", tmp_path / "all.csv", "--sample", "A26")
    with (tmp_path / "all.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["model"] == "cro"]
    cells = [(row["label"], row["set_aside"], row["isolate_label"]) for row in rows]
    assert cells == [("R", "failed_control", "S"), ("S", "", "S")]


def test_documents_and_the_export_set_reports_beside_results(run, lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab.configure()
    lab.add_usual_models()
    lab.add("shadow", "resistance", promote=())
    lab.work_up([(False, 0.9), (True, 0.9)])
    run("reports", "retract", "1", "--reason", "wrong")
    lab.report()
    run("results", "export", "--out", "all.csv")
    with (tmp_path / "all.csv").open() as file:
        rows = [list(row.values()) for row in csv.DictReader(file) if row["target"] != "species"]
    assert [row[-4:] for row in rows] == [
        ["Withdrawn", "LIS", "S", COLI],
        ["", "", "S", COLI],
        ["Resistance likely", "LIS", "R", COLI],
        ["", "", "R", COLI],
    ]
    days = "--from", "2020-01-01", "--to", "2199-01-01"
    assert "cannot write" in run("packet", *days, "--out", "no/such.html", status=1).stderr
    assert "is no month" in run("summary", "--month", "2026-13", status=2).stderr
    (line,) = run("packet", *days, "--model", "cro", "--json").rows
    assert line["told"]["errors"]["wrong"]["count"] == 1
    run("summary", "--month", "2026-02")
    assert (tmp_path / "monthly-summary-north-2026-02-01-to-2026-02-28.html").exists()
    actions = [entry.action for entry in lab.rows("audit")]
    assert (actions.count("validation packet"), actions[-1]) == (1, "monthly summary")
