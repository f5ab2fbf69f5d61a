import numpy as np

from maldiwatch.models.recipe import load_recipe
from maldiwatch_trainer.fitting.fold import Fold
from maldiwatch_trainer.fitting.pipeline import fit
from maldiwatch_trainer.training import train
from support.samples.models import isolate_rows, table_dataset

RECIPE = load_recipe("resistance").changed({"learner.num_parallel_tree": 2})


def test_a_difference_spread_over_many_peaks_goes_to_ridge(tmp_path):
    rows = isolate_rows(60, signal=0, width=200)
    for row in rows[1::2]:
        row |= {name: float(row[name]) + 0.3 for name in row if name.startswith("P")}
    dataset = table_dataset(tmp_path / "t.csv", rows)
    trained = train(dataset, RECIPE.changed({"validation.folds": 2}), name="m")
    assert trained.figures["chosen"]["ridge-rival"]["learner"] == "ridge"
    assert trained.figures["cv"]["auc"] > 0.9
    assert trained.figures["export_difference"] < 1e-4

    swapped = RECIPE.changed({"learner": {"name": "svm"}})
    assert fit(swapped, Fold(dataset, 0)).recipe.learner.name == "svm"


def test_one_marker_among_noise_stays_with_the_trees(tmp_path):
    dataset = table_dataset(tmp_path / "t.csv", isolate_rows(80, signal=3, width=600))
    fitted = fit(RECIPE, Fold(dataset.subset(np.arange(80)), 0))
    assert fitted.recipe.learner.name == "pooled-trees"


def test_where_the_folds_disagree_the_calibration_is_the_final_learners_own(tmp_path):
    dataset = table_dataset(tmp_path / "t.csv", isolate_rows(60, signal=2.5, width=60))
    trained = train(dataset, RECIPE, name="m")
    assert len(trained.figures["folds_chose"]) == 2
    alone = train(dataset, trained.run.final.recipe.changed({"tuning": []}), name="m")
    assert trained.card.thresholds == alone.card.thresholds
    assert trained.run.rule.calibration.slope == alone.run.rule.calibration.slope
    assert (trained.run.held_out.scores != alone.run.held_out.scores).any()
