"""From a data set and a recipe to a model file, its figures and its report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto

from maldiwatch.models.card import TESTS, Card
from maldiwatch.models.file.arrays import Packed
from maldiwatch.models.file.manifest import Manifest
from maldiwatch.models.model import Model
from maldiwatch.models.recipe import Part, Recipe
from maldiwatch.spectra.spectrum import Floats
from maldiwatch_trainer.calibration.decision_rule import DecisionRule, fit_decision_rule
from maldiwatch_trainer.datasets.dataset import Dataset
from maldiwatch_trainer.datasets.examples import Matrix
from maldiwatch_trainer.datasets.organisms import of_organism
from maldiwatch_trainer.evaluation import cautions, model_test
from maldiwatch_trainer.evaluation.baselines import baselines
from maldiwatch_trainer.evaluation.chance import NoBetterThanChance, chance_p_value, level
from maldiwatch_trainer.evaluation.held_out import held_out
from maldiwatch_trainer.evaluation.training_run import TrainingRun
from maldiwatch_trainer.evaluation.transfer import plan_transfers, run_transfer
from maldiwatch_trainer.export.cards import card_figures, describe, versioned
from maldiwatch_trainer.export.model_file import check_parity, to_bytes
from maldiwatch_trainer.fitting.clones import find_contrasts
from maldiwatch_trainer.fitting.cross_validation import LearnerScores, cross_validate
from maldiwatch_trainer.fitting.fold import Fold
from maldiwatch_trainer.fitting.interfaces import Augmenter, Learner, RecipePart, Selector, Tuner
from maldiwatch_trainer.fitting.pipeline import Pipeline, fit
from maldiwatch_trainer.fitting.prototypes import find_prototypes
from maldiwatch_trainer.metrics import summary
from maldiwatch_trainer.progress import Progress, silently
from maldiwatch_trainer.report.findings import Findings
from maldiwatch_trainer.report.summary import headline
from maldiwatch_trainer.studies.study import Study

CHECKS = 4
ON_THE_CARD = "headline", *TESTS, "baselines", "optimistic", "validation", "grouped_by", "warnings"
HEADLINE = "auc", "accuracy", "mcc", "n", "isolates", "intervals", "call_rate", "errors"


@dataclass(frozen=True, eq=False, repr=False)
class Trained:
    model: bytes
    card: Card
    figures: dict[str, Any]
    """What `train --json` prints."""
    run: TrainingRun
    findings: Sequence[Findings]

    def __repr__(self) -> str:
        return f"<Trained {self.card.name}: {headline(self.figures)}>"

    def load(self) -> Model:
        return Model.from_bytes(self.model)

    def save(self, path: str | Path) -> None:
        """Write the model file, and its report beside it."""
        Path(path).with_suffix(".html").write_text(self.report(), "utf-8")
        Path(path).write_bytes(self.model)

    def report(self) -> str:
        from maldiwatch_trainer.report.reports import training_report

        return training_report(self.run, self.figures, self.findings)


def train(
    dataset: Dataset,
    recipe: Recipe,
    *,
    name: str,
    organism: str | None = None,
    seed: int = 0,
    test: Dataset | None = None,
    progress: Progress = silently,
    tried: int | None = None,
    look: int = 0,
) -> Trained:
    """Raises Refusal for one class, too few isolates or an export that changes probabilities.

    As one of so many models `tried`, it is also refused if it is no better than chance.
    `look` numbers the attempts at a model that is tried again as labels arrive.
    """
    check_parts(recipe)
    dataset, recipe = (
        of_organism(dataset, organism).trainable(),
        dataset.source.as_processed(recipe),
    )
    card = describe(dataset, recipe, name, organism)
    cv = cross_validate(dataset, recipe, seed, progress)
    if tried:
        p_value = chance_p_value(dataset.subset(cv.rows), cv.probabilities)
        if p_value >= level(tried, look):
            mixed = LearnerScores(dataset, recipe, cv, seed, apart=False)
            figures = held_out(mixed, card, recipe.calls).figures(seed)
            raise NoBetterThanChance(p_value, tried, look, figures)
    scores = LearnerScores(dataset, recipe, cv, seed)
    predictions = held_out(scores, card, recipe.calls)
    for _ in progress(range(1), "Fitting on all the data", 1):
        final, rule, graph, manifest, gap = _final(scores, card)

    tested = None
    if test is not None:
        test = of_organism(test.relabelled(test.texts, dataset.task), card.organism)
        test = model_test.unseen(test, card, dataset)
        tested = model_test.apply(Model.from_bytes(to_bytes(graph, manifest)), test)
    run = TrainingRun(
        dataset=dataset,
        recipe=recipe,
        seed=seed,
        card=rule.card,
        cv=cv,
        final=final,
        rule=rule,
        held_out=predictions,
        test=tested,
        progress=progress,
    )
    figures = _figures(run, scores) | {"export_difference": gap}
    card = rule.card.model_copy(update={"evaluation": _for_card(figures)})
    card = versioned(card, recipe.model_dump_json().encode(), str(seed).encode())
    run = replace(run, card=card)
    findings = [Study.named(part).study(run) for part in recipe.studies]
    figures = card_figures(card) | figures | {found.key: found.fields for found in findings}
    model = to_bytes(graph, manifest.model_copy(update={"card": card}))
    Model.from_bytes(model)
    return Trained(model, card, figures, run, findings)


def check_parts(recipe: Recipe) -> None:
    """Find a misspelt name or setting before any data are read."""
    kinds: list[tuple[type[RecipePart], Sequence[Part]]] = [
        (Tuner, recipe.tuning),
        (Selector, recipe.selection),
        (Augmenter, recipe.augmentation),
        (Learner, [recipe.learner]),
        (Study, recipe.studies),
    ]
    for kind, parts in kinds:
        for part in parts:
            kind.named(part)


def _final(
    scores: LearnerScores, card: Card
) -> tuple[Pipeline, DecisionRule, ModelProto, Manifest, float]:
    dataset, recipe = scores.dataset, scores.recipe
    fold = Fold(dataset, scores.seed, recipe.processing.align)
    final = fit(recipe, fold)
    rule = fit_decision_rule(dataset, scores.like(final), card, recipe.calls)
    graph = rule.calibration.after(final.graph(), len(final.mz))

    def native(matrix: Matrix) -> Floats:
        return rule.calibration(final.probabilities(matrix))

    gap = check_parity(graph, native, fold.examples(final.recipe.features).matrix)
    # Class means, so that the file holds no patient's spectrum.
    checks = final.importance.means[:CHECKS].astype(np.float32)
    prototypes, limits = find_prototypes(fold, final.view), rule.clone_limits
    manifest = Manifest(
        card=rule.card,
        recipe=final.recipe,
        landmarks=final.view.landmarks.to_dict(),
        columns=final.names,
        novelty=prototypes.test(rule.usual_likeness, rule.novelty_limit),
        clones=find_contrasts(fold, final.view).test(limits) if limits else None,
        drivers=tuple(map(final.importance.drivers, range(len(dataset.classes)))),
        check_inputs=Packed.of(checks),
        check_probabilities=Packed.of(native(checks)),
    )
    return final, rule, graph, manifest, gap


def _figures(run: TrainingRun, scores: LearnerScores) -> dict[str, Any]:
    dataset, recipe, final = run.dataset, run.recipe, run.final
    figures: dict[str, Any] = {"cv": run.held_out.figures(run.seed)}
    warnings = [
        *cautions.about_model(run.card, dataset, figures["cv"]["intervals"].get("auc")),
        *cautions.about_data(dataset, run.cv.splits),
        *cautions.about_strains(dataset),
        *cautions.about_band(run.card, recipe.calls),
        *cautions.about_errors(figures["cv"], recipe.calls, "in cross-validation"),
    ]
    if run.test is not None:
        figures["test"] = run.test.figures(run.seed)
        warnings += [f"Test data: {text}" for text in cautions.about_data(run.test.dataset)]
        warnings += cautions.about_errors(figures["test"], recipe.calls, "on the test data")
    for scheme in plan_transfers(dataset, recipe, run.seed):
        if not scheme.splits:
            warnings.append(f"Too few isolates of a class for this test: {scheme.description}.")
            continue
        found = run_transfer(scores, scheme, run.card, run.progress)
        figures[scheme.key] = found.figures(run.seed) | {"validation": scheme.description}
        warnings += cautions.about_errors(
            figures[scheme.key], recipe.calls, TESTS[scheme.key].lower()
        )
    figures = {"headline": _headline(figures, run.cv.scheme), **figures}
    figures["baselines"] = baselines(dataset, run.cv, run.seed, run.progress)
    if recipe.validation.optimistic:
        leaky = cross_validate(dataset, final.recipe, run.seed, run.progress, final.columns)
        figures["optimistic"] = summary(dataset.labels[leaky.rows], leaky.probabilities)
    return figures | {
        "seed": run.seed,
        "validation": run.cv.scheme,
        "grouped_by": list(dataset.grouped_by),
        "features": len(final.mz),
        "selected_features": len(final.columns),
        "important_peaks": final.importance.peaks(final.names, dataset.classes),
        "novelty_limit": run.rule.novelty_limit,
        "chosen": final.notes,
        "folds_chose": dict(Counter(fitted.recipe.learner.name for fitted in run.cv.pipelines)),
        "warnings": warnings,
    }


def _headline(figures: dict[str, Any], scheme: str) -> dict[str, Any]:
    """The test that the model did worst in. The next isolate may be from anywhere, and is later."""
    tests = [key for key in TESTS if key in figures and figures[key]["auc"] is not None] or ["cv"]
    measure = "auc" if len(figures["cv"]["confusion"]) == 2 else "accuracy"
    key = min(tests, key=lambda key: figures[key][measure])
    described = {"cv": scheme, "test": "the test data"}.get(key) or figures[key]["validation"]
    return {"set": key, "validation": described} | {name: figures[key][name] for name in HEADLINE}


def _for_card(figures: dict[str, Any]) -> dict[str, Any]:
    """Without the results by column, whose values may identify someone."""
    kept = {key: figures[key] for key in ON_THE_CARD if key in figures}
    for key in kept.keys() & TESTS:
        kept[key] = {name: v for name, v in kept[key].items() if name not in ("by", "confusion")}
    return kept
