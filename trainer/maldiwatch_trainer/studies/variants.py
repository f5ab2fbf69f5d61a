"""Cross-validates changed copies of the recipe beside it: other learners, or no alignment."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from maldiwatch.models.recipe import Recipe
from maldiwatch_trainer.datasets.columns import find_column
from maldiwatch_trainer.datasets.dataset import Dataset
from maldiwatch_trainer.evaluation.predictions import MOST_VALUES
from maldiwatch_trainer.evaluation.training_run import TrainingRun
from maldiwatch_trainer.fitting.cross_validation import CrossValidation, cross_validate
from maldiwatch_trainer.fitting.interfaces import with_changes
from maldiwatch_trainer.metrics import summary
from maldiwatch_trainer.report.findings import Findings, Table
from maldiwatch_trainer.studies.reruns import in_folds, with_learner
from maldiwatch_trainer.studies.study import Study

UNCHANGED = "this recipe"
HEADINGS = {"n": "Rows", "auc": "AUC", "accuracy": "Accuracy", "mcc": "MCC"}
BINARY_HEADINGS = {"sensitivity": "Sensitivity", "specificity": "Specificity"}


class Variants(Study):
    changes: dict[str, dict[str, dict[str, Any]]]
    """By the variant's name, the recipe's tables and the keys to change in them."""
    by: str | None = None
    """A column by which to split each variant's results."""
    folds: int | None = Field(None, ge=2)
    """Use this many folds in place of the recipe's own validation."""
    search_again: bool = True
    """Otherwise only the learner varies, on the features that each fold has already chosen."""

    @model_validator(mode="after")
    def _same_spectra(self) -> Self:
        if any(set(tables.get("processing", {})) - {"align"} for tables in self.changes.values()):
            raise ValueError("spectra are processed once, so of processing only align can vary")
        others = {table for tables in self.changes.values() for table in tables} - {"learner"}
        if not self.search_again and (others or self.folds):
            raise ValueError("without search_again, only the learner can vary, on the same folds")
        return self

    def study(self, run: TrainingRun) -> Findings:
        recipes = {
            name: recipe
            for name, tables in self.changes.items()
            if (recipe := run.dataset.source.as_processed(_changed(run.recipe, tables)))
            != run.recipe
        }
        if not recipes:
            return Findings("variants", "Variants")
        recipes = {UNCHANGED: run.recipe, **recipes}
        results = {
            name: self._figures(run.dataset, self._validated(run, recipe))
            for name, recipe in run.progress(recipes.items(), "Trying variants", len(recipes))
        }
        return Findings("variants", "Variants", lambda: self._blocks(run, results), results)

    def _validated(self, run: TrainingRun, recipe: Recipe) -> CrossValidation:
        if self.folds is not None:
            return in_folds(run.dataset, recipe, self.folds, run.seed)
        if recipe is run.recipe:
            return run.cv
        if self.search_again:
            return cross_validate(run.dataset, recipe, run.seed)
        return with_learner(run, recipe.learner)

    def _figures(self, dataset: Dataset, cv: CrossValidation) -> dict[str, Any]:
        labels, by = dataset.labels[cv.rows], {}
        if column := find_column(self.by or "", dataset.columns):
            values = dataset.columns[column][cv.rows]
            if 1 < len(distinct := np.unique(values)) <= MOST_VALUES:
                by = {
                    v: summary(labels[values == v], cv.probabilities[values == v]) for v in distinct
                }
        return {**summary(labels, cv.probabilities), "by": by}

    def _blocks(
        self, run: TrainingRun, results: Mapping[str, Mapping[str, Any]]
    ) -> list[str | Table]:
        headings = HEADINGS | (BINARY_HEADINGS if run.card.positive else {})
        parted = any(figures["by"] for figures in results.values())
        rows = [
            [name, *[value] * parted, *(part[key] for key in headings)]
            for name, figures in results.items()
            for value, part in {"all": figures, **figures["by"]}.items()
        ]
        folds = f"the same {self.folds} folds" if self.folds else "the model's own folds"
        kept = "" if self.search_again else ", with the features that those folds chose"
        return [
            f"Each variant was cross-validated on {folds}{kept}. These figures are for the "
            "likeliest class, before calibration and with no no-calls.",
            Table(["Variant", *[str(self.by).capitalize()] * parted, *headings.values()], rows),
        ]


def _changed(recipe: Recipe, tables: Mapping[str, Mapping[str, Any]]) -> Recipe:
    changes = {f"{table}.{key}": v for table, keys in tables.items() for key, v in keys.items()}
    return with_changes(recipe, changes)
