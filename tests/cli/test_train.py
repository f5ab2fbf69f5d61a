import csv
import os

import pytest

from maldiwatch.models.model import Model
from maldiwatch_cli.training_options import with_bar
from support.samples.models import isolate_rows, write_labelled, write_rows
from support.servers.processes import maldiwatch

QUICK = "--preset", "species", "--set", "learner.n_estimators=10"


def test_real_spots_are_named_and_a_plate_of_strangers_is_not(data, unpacked, tmp_path):
    folder, model = unpacked("maldiquant-species"), tmp_path / "species.onnx"
    with (data / "labelled/maldiquant-species/labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    known = sorted({row["sample"] for row in rows})[::2]
    labels = write_rows(tmp_path / "labels.csv", [row for row in rows if row["sample"] in known])
    options = "--labels", labels, "--target", "species", "--preset", "species", "--out", model
    (trained,) = maldiwatch("train", folder, *options, "--json").rows
    assert [trained["cv"][name] for name in ("auc", "accuracy", "mcc", "n")] == [1, 1, 1, 48]
    assert (trained["grouped_by"], trained["simulated"]) == (["sample"], False)
    assert "<img" in model.with_suffix(".html").read_text()

    rest = [row for row in rows if row["sample"] not in known]
    paths = [*(folder / row["path"] for row in rest), unpacked("klebsiella-plate")]
    scored = maldiwatch("score", *paths, "--model", model, "--json").rows
    answers = [row["predictions"][0] for row in scored]
    assert [answer["label"] for answer in answers] == [row["species"] for row in rest] + [None] * 96
    flat = {
        row["spot"]: row["predictions"][0]["status"] for row in scored if row["outcome"] == "flat"
    }
    assert flat == {"D5": "no_call", "D6": "no_call"}


def test_a_published_split_of_compressed_tables(data, tmp_path):
    tables = data / "labelled/wang2021-mrsa"
    options = "--test", tables / "test.csv.xz", "--target", "Label", "--out", tmp_path / "m.onnx"
    (trained,) = maldiwatch("train", tables / "train.csv.xz", *options, *QUICK, "--json").rows
    assert (trained["cv"]["n"], trained["test"]["n"], trained["positive"]) == (3338, 1520, "R")
    for found in (trained["cv"], trained["test"]):
        assert min(found["auc"] - 0.7, found["accuracy"] - 0.65, found["mcc"] - 0.3) > 0


def test_another_learner_does_not_get_the_presets_settings(tmp_path):
    table, out = write_rows(tmp_path / "t.csv", isolate_rows(20)), tmp_path / "m.onnx"
    changes = "--set", "learner.cost=2", "--set", "learner.name=svm"
    maldiwatch("train", table, "--target", "oxacillin", "--out", out, *changes)
    assert Model.load(out).manifest.recipe.learner.model_dump() == {"name": "svm", "cost": 2}


def test_two_runs_write_the_same_model_and_tell_of_a_corrupt_file(tmp_path):
    labels = write_labelled(tmp_path / "run", 12, spots=1)
    corrupt = next((tmp_path / "run").rglob("fid"))
    corrupt.write_bytes(b"cut")
    for run in "12":
        options = "--labels", labels, "--target", "species", "--out", tmp_path / run / "m.onnx"
        environment = os.environ | {"PYTHONHASHSEED": run}
        done = maldiwatch("train", tmp_path / "run", *options, *QUICK, env=environment, status=1)
        assert f"Left out {corrupt}: the fid is truncated" in done.stderr
        assert "Cross-validating" in done.stderr
        assert "Trained on simulated spectra" in done.stderr
        assert "AUC" in done.stdout
    assert (tmp_path / "1/m.onnx").read_bytes() == (tmp_path / "2/m.onnx").read_bytes()


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [(["--where", "oxacillin=R"], 1, "one class"), (["--set", "calls.major=3"], 2, "calls.major")],
)
def test_a_failure_leaves_the_old_model_alone(tmp_path, options, status, cause):
    table, old = write_rows(tmp_path / "t.csv", isolate_rows(20)), tmp_path / "m.onnx"
    old.write_bytes(b"old")
    done = maldiwatch(
        "train", table, "--target", "oxacillin", "--out", old, *options, status=status
    )
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert (old.read_bytes(), len(list(tmp_path.iterdir()))) == (b"old", 2)


def test_a_terminal_gets_a_bar_that_is_not_drawn_for_every_step(monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("maldiwatch_cli.training_options.REDRAW_SECONDS", 3600)
    monkeypatch.setenv("TERM", "xterm")
    assert list(with_bar(range(500), "Reading spectra", 500)) == list(range(500))
    drawn = capsys.readouterr().err
    assert "100%" in drawn
    assert 1 <= drawn.count("Reading spectra") < 5


def test_evaluate_sets_the_band_again_for_other_rates(table_model, tmp_path):
    table, out = write_rows(tmp_path / "t.csv", isolate_rows(300, seed=1)), tmp_path / "local.onnx"
    options = "--model", table_model, "--out", out, "--set", "calls.very_major=0.1"
    (evaluated,) = maldiwatch("evaluate", table, *options, "--json").rows
    assert evaluated["test"]["n"] == evaluated["local"]["n"] == 300
    assert 0.09 < Model.load(out).card.thresholds.band.very_major_bound <= 0.1
    assert "With a local band" in out.with_suffix(".html").read_text()

    done = maldiwatch("evaluate", table, "--model", out, "--report", out, status=2)
    assert "would overwrite the model" in done.stderr


def test_evaluate_replays_a_new_site(table_model, tmp_path):
    table = write_rows(tmp_path / "t.csv", isolate_rows(300, signal=3, seed=1))
    (evaluated,) = maldiwatch("evaluate", table, "--model", table_model, "--replay", "--json").rows
    replay, test = evaluated["replay"], evaluated["test"]
    assert replay["errors"].keys() == test["errors"].keys()
    assert replay["first_call"] >= 100
    assert 0.3 < replay["call_rate"] < 2 / 3
