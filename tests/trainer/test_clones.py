"""A clone model is honest about the strains that it never saw."""

import numpy as np
import pytest

from maldiwatch.isolates.combination import combine
from maldiwatch.models.scoring import predict
from maldiwatch.models.scoring.row_scoring import score_rows
from maldiwatch.spectra.readers import read
from maldiwatch.tables import read_table
from maldiwatch_trainer.datasets.dataset import Request
from maldiwatch_trainer.datasets.reading.loading import load_dataset
from maldiwatch_trainer.datasets.tasks import define_task
from maldiwatch_trainer.evaluation import cautions, model_test
from maldiwatch_trainer.training import train
from support.samples.models import quick_recipe, table_dataset, write_rows
from support.simulated.clones import write_strains

RECIPE = quick_recipe(learner__min_child_weight=0.1)


def strain_rows(counts, column="ST", marked=(0,), seed=0):
    """Strain 0 is the clone. Each has half of some rare peaks, and the `marked` have P3000."""
    rng, rows = np.random.default_rng(seed), []
    for strain, count in counts.items():
        heights = np.r_[
            strain in marked, np.ones(90), np.random.default_rng(strain).random(20) < 0.5
        ]
        for _ in range(count):
            measured = heights * rng.lognormal(0, 0.5, len(heights))
            names = {"isolate": f"K{seed}x{len(rows)}", "clone": "no" if strain else "yes"}
            peaks = {f"P{3000 + 50 * at}": round(value, 3) for at, value in enumerate(measured)}
            rows.append(names | {column: f"ST{strain}"} | peaks)
    return rows


KNOWN = {0: 20} | dict.fromkeys(range(1, 10), 5)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    dataset = table_dataset(tmp_path_factory.mktemp("t") / "t.csv", strain_rows(KNOWN), "clone")
    return train(dataset, RECIPE, name="m")


@pytest.mark.parametrize(
    ("column", "target", "request_"),
    [
        ("ST", "clone", {}),
        ("strain", "clone", {}),
        ("strain", "clone", {"group": ["strain"]}),
        ("type", "clone", {}),
        ("MLST", "MLST", {"positive": "ST0"}),
        ("type", "type", {"positive": "ST0"}),
    ],
)
def test_other_strains_stay_whole_and_the_clone_does_not(tmp_path, column, target, request_):
    dataset = table_dataset(tmp_path / "t.csv", strain_rows(KNOWN, column), target, **request_)
    assert dataset.task.kind == "clone"
    assert len(set(dataset.groups[:20])) == 20
    assert [len(set(groups)) for groups in dataset.groups[20:].reshape(9, 5)] == [1] * 9
    assert len(set(dataset.isolates)) == 65
    assert cautions.about_strains(dataset) == []


@pytest.mark.parametrize(
    ("column", "labels", "positive", "kind"),
    [
        ("Label", "ST131 non-ST131", None, "clone"),
        ("type", "ST131 ST73 other", None, "clone"),
        ("ST", "1 5 8", "1", "clone"),
        ("CC", "5 8 22", None, "clone"),
        ("strain", "17 18 19", "17", "clone"),
        ("CC", "1 0", None, "resistance"),
        ("ST", "R S", None, "resistance"),
        ("ST", "1 0", None, "other"),
        ("type", "blood urine stool", "blood", "other"),
        ("genotype", "OXA-48 KPC none", "OXA-48", "other"),
        ("strain", "ESBL non-ESBL", None, "other"),
        ("strain type", "clinical environmental", None, "other"),
    ],
)
def test_the_labels_show_a_clone_where_the_heading_cannot(column, labels, positive, kind):
    assert define_task(column, labels.split(), RECIPE, positive=positive).kind == kind


@pytest.mark.parametrize(
    ("counts", "change", "said"),
    [
        (KNOWN, {"ST": ""}, "No strain is known for 45 of the 45"),
        (KNOWN, {"ST": "sporadic"}, "No strain is known for 45 of the 45"),
        (KNOWN, {"ST": "", "type": "urine"}, "No strain is known for 45 of the 45"),
        ({0: 20, 1: 15, 2: 15}, {}, "Too few other strains in ST"),
    ],
)
def test_it_says_when_strains_cannot_be_left_out(tmp_path, counts, change, said):
    dataset = table_dataset(tmp_path / "t.csv", [r | change for r in strain_rows(counts)], "clone")
    (warning,) = cautions.about_strains(dataset)
    assert warning.startswith(said)


def test_a_new_strain_with_the_clones_marker_gets_no_call(trained, tmp_path):
    model, new = trained.load(), range(10, 20)
    rows = strain_rows({0: 10} | dict.fromkeys(new, 2), marked=(0, *new), seed=1)
    file = write_rows(tmp_path / "new.csv", rows)
    said = [result.predictions[0] for result in score_rows(read_table(file), [model])]
    assert [each.label for each in said[:10]].count("yes") >= 8
    leaning = [each for each in said[10:] if each.probabilities["yes"] > 0.5]
    assert len(leaning) > 10
    assert {(each.status, each.reason_code) for each in leaning} == {("no_call", "unlike_clone")}
    assert combine(model.card, [said[0], leaning[0]]).reason_code == "unlike_clone"

    test = load_dataset(file, model_test.request_for(model, Request("clone")), RECIPE)
    test = model_test.unseen(test, model.card, trained.run.dataset)
    assert [call for _, call in model_test.apply(model, test).calls()] == [p.label for p in said]
    assert "whole strains by ST" in trained.report()


def test_spectra_of_the_clone_are_called_and_those_of_new_strains_are_not(tmp_path):
    recipe = RECIPE.changed({"learner": {"name": "ridge"}, "validation.folds": 3})
    known = write_strains(tmp_path / "A", {0: 9} | dict.fromkeys(range(1, 7), 2))
    export = tmp_path / "export.csv"
    export.write_text((known / "labels.csv").read_text().replace("path,isolate", "Accession,Note"))
    model = train(load_dataset(known, Request("clone", export), recipe), recipe, name="m").load()
    assert model.card.evaluation["validation"].endswith("whole strains by ST")
    new = write_strains(tmp_path / "B", {0: 3} | dict.fromkeys(range(7, 13), 1))
    called = [predict(read(fid), model).label == "yes" for fid in sorted(new.rglob("fid"))]
    assert called == [True] * 3 + [False] * 6


def test_a_model_of_many_types_gives_a_new_one_no_name(tmp_path):
    dataset = table_dataset(tmp_path / "t.csv", strain_rows(dict.fromkeys(range(1, 4), 10)), "ST")
    model = train(dataset, RECIPE, name="m").load()
    file = write_rows(tmp_path / "new.csv", strain_rows({1: 5, 8: 5, 9: 5}, seed=1))
    said = [result.predictions[0].label for result in score_rows(read_table(file), [model])]
    assert said[:5].count("ST1") >= 4
    assert said[5:] == [None] * 10
