"""From a classifier, the recipe of its features and some local spectra to a model file."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import ModelProto

from maldiwatch import vocabulary
from maldiwatch.errors import Refusal, UsageError
from maldiwatch.models.card import Card, Thresholds
from maldiwatch.models.file.arrays import Packed
from maldiwatch.models.file.clones import CloneTest
from maldiwatch.models.file.drivers import Drivers
from maldiwatch.models.file.manifest import MANIFEST_KEY, Manifest
from maldiwatch.models.file.novelty import Novelty, of_row
from maldiwatch.models.file.runtime import OUTPUT, Runtime
from maldiwatch.models.model import TOLERANCE, Model
from maldiwatch.models.recipe import Recipe
from maldiwatch.models.views import View
from maldiwatch_trainer.calibration.thresholds import NO_CALLS
from maldiwatch_trainer.datasets.dataset import Dataset
from maldiwatch_trainer.datasets.examples import Indices, Matrix
from maldiwatch_trainer.datasets.reading.unlabelled import FEWEST
from maldiwatch_trainer.datasets.tasks import Task
from maldiwatch_trainer.export.cards import describe, versioned
from maldiwatch_trainer.export.model_file import to_bytes
from maldiwatch_trainer.fitting.fold import Fold
from maldiwatch_trainer.fitting.prototypes import find_prototypes, set_limit
from maldiwatch_trainer.wrapping.classes import define_classes, name_scores
from maldiwatch_trainer.wrapping.columns import Edge, locate_bins
from maldiwatch_trainer.wrapping.foreign import Classifier, Outputs, read_onnx


@dataclass(frozen=True, kw_only=True)
class Description:
    """What an ONNX file does not say about itself."""

    name: str
    target: str | None = None
    organism: str | None = None
    positive: str | None = None
    classes: Sequence[str] = ()
    outputs: Outputs | None = None
    output: str | None = None
    columns: Sequence[str] = ()
    """Those that it was trained on, if they are not all the recipe's features."""
    named_by: Edge | None = None


class Wrapped(NamedTuple):
    model: bytes
    card: Card
    warnings: Sequence[str]


@dataclass(frozen=True, eq=False)
class Wrapper:
    """It is opened before any spectrum is read, so that most mistakes show at once."""

    recipe: Recipe
    described: Description
    classifier: Classifier
    columns: Indices
    table_model: Model | None

    @classmethod
    def open(cls, path: Path, recipe: Recipe, described: Description) -> "Wrapper":
        original, features = read_onnx(path), recipe.features
        if not (width := len(features.mz(recipe.processing))):
            raise UsageError(f"recipe {recipe.name} leaves its ions open: set features.ions")
        table_model, names, output = None, described.columns, described.output
        if any(entry.key == MANIFEST_KEY for entry in original.metadata_props):
            table_model, output = Model.from_bytes(path.read_bytes()), OUTPUT
            _check_table_model(table_model, recipe, described)
            names = table_model.manifest.columns
        elif not described.target:
            raise UsageError("say what it predicts with --target: an antibiotic, species or clone")
        columns = locate_bins(names, recipe, described.named_by) if names else np.arange(width)
        binary = features.kind == "presence"
        classifier = Classifier.of(original, columns, width, output, binary=binary)
        return cls(recipe, described, classifier, columns, table_model)

    def wrap(self, spectra: Dataset) -> Wrapped:
        """The landmarks align its features only if the recipe says so, as it did in training."""
        fold = Fold(spectra, seed=0)
        view = View(self.recipe.processing, self.recipe.features, fold.aligned.landmarks)
        matrix = fold.aligned.matrix(view)
        task, graph = self._graph(matrix)
        card, runtime = self._card(spectra, task), Runtime(graph.SerializeToString())
        probabilities = runtime.probabilities(matrix)
        # A mean, so that the file holds no patient's spectrum.
        check = matrix.mean(axis=0, keepdims=True)
        manifest = Manifest(
            card=card,
            recipe=self.recipe,
            landmarks=view.landmarks.to_dict(),
            novelty=self._novelty(spectra, view, card, probabilities),
            clones=self._clones(),
            drivers=self._drivers(card),
            check_inputs=Packed.of(check),
            check_probabilities=Packed.of(runtime.probabilities(check)),
        )
        card = versioned(card, hashlib.sha256(to_bytes(graph, manifest)).digest())
        model = to_bytes(graph, manifest.model_copy(update={"card": card}))
        Model.from_bytes(model)
        return Wrapped(model, card, self._warnings(card, matrix, probabilities))

    def _graph(self, matrix: Matrix) -> tuple[Task, ModelProto]:
        classifier, described = self.classifier, self.described
        scores = classifier.scores(matrix)
        count, outputs = scores.shape[1], classifier.outputs(scores, described.outputs)
        if self.table_model:
            task, classes = Task.of(self.table_model.card), np.eye(count, dtype=bool)
            if described.target:  # A table's heading, such as "Label", need not name the drug.
                drug = vocabulary.antibiotic(described.target)
                task = replace(task, target=drug or described.target)
        else:
            # A single score that was picked from several outputs could be any class's.
            stored = () if count == 1 and described.output else classifier.labels
            labels = name_scores(count, stored, described.classes)
            target = described.target or ""
            task, classes = define_classes(target, labels, described.positive, self.recipe)
        return task, classifier.graph(outputs, count, classes)

    def _card(self, spectra: Dataset, task: Task) -> Card:
        """It keeps nothing of how the classifier did elsewhere, or on a table's rows."""
        before = self.table_model and self.table_model.card
        organism = self.described.organism or (before.organism if before else None)
        if task.kind == "resistance" and not organism:
            raise UsageError("say which species it is for with --organism")
        if task.kind == "resistance" and not vocabulary.antibiotic(task.target):
            raise UsageError(
                f"{task.target} is no antibiotic that labels name: give it as --target"
            )
        card = describe(
            spectra.relabelled(spectra.texts, task), self.recipe, self.described.name, organism
        )
        band = None if task.positive is None else NO_CALLS
        confidence = self.recipe.calls.confidence
        changes = {
            "thresholds": Thresholds(band=band, confidence=confidence, organism=confidence),
            "simulated": card.simulated or bool(before and before.simulated),
            "wrapped": True,
        }
        return card.model_copy(update={**changes, "instruments": (), "trained_on": ()})

    def _novelty(self, spectra: Dataset, view: View, card: Card, answers: Matrix) -> Novelty:
        """Its limit comes from how like the others each fifth of the samples is."""
        fingerprints = spectra.aligned(view.landmarks).fingerprints(view)
        likeness = np.empty((len(spectra), 1))
        for part in range(FEWEST):
            held = spectra.groups % FEWEST == part
            others = _fold(spectra.subset(np.flatnonzero(~held)), view)
            unseen = [fingerprints[row] for row in np.flatnonzero(held)]
            likeness[held] = find_prototypes(others, view).likeness(unseen)
        usual, limit = set_limit(likeness, spectra.labels, self.recipe.calls)
        if card.names_species:  # The test for a mixed culture needs each species apart.
            named = [card.classes[at] for at in answers.argmax(axis=1)]
            spectra = spectra.relabelled(named, Task("", "species", tuple(sorted(set(named)))))
        prototypes = find_prototypes(_fold(spectra, view), view)
        return prototypes.test(usual.repeat(len(spectra.classes)), limit)

    def _clones(self) -> CloneTest | None:
        if self.table_model is None or (clones := self.table_model.manifest.clones) is None:
            return None
        return clones.model_copy(update={"columns": tuple(self.columns.tolist())})

    def _drivers(self, card: Card) -> tuple[Drivers, ...]:
        if self.table_model is None:
            return (Drivers(),) * len(card.classes)
        return tuple(
            each.model_copy(update={"columns": tuple(self.columns[list(each.columns)].tolist())})
            for each in self.table_model.manifest.drivers
        )

    def _warnings(self, card: Card, matrix: Matrix, probabilities: Matrix) -> list[str]:
        warnings, advice = [], f"Check that {self.recipe.name} makes the features it was trained on"
        if np.ptp(probabilities, axis=0).max() < TOLERANCE:
            warnings.append(f"It gives all these spectra the same probabilities. {advice}.")
        if model := self.table_model:
            unlike = sum(bool(model.objection(of_row(row))) for row in matrix[:, self.columns])
            if 2 * unlike > len(matrix):
                warnings.append(
                    f"{unlike} of these {len(matrix)} spectra are unlike the rows of its table. "
                    f"{advice}, and that they are of its organism."
                )
        if card.kind == "clone" and self._clones() is None:
            warnings.append(
                "It has no isolates of the clone to compare a spectrum with, so it may call a new "
                "strain the clone. With typed isolates, train a model instead."
            )
        if self.recipe.processing.align:
            warnings.append(
                f"Recipe {self.recipe.name} aligns its features to these spectra. If it was "
                "trained on features that were not aligned, give --set processing.align=false."
            )
        if card.simulated:
            warnings.append("It rests on simulated spectra, so it never reports to a real LIS.")
        return warnings


def _fold(spectra: Dataset, view: View) -> Fold:
    fold = Fold(spectra, seed=0)
    fold.aligned = spectra.aligned(view.landmarks)
    return fold


def _check_table_model(model: Model, recipe: Recipe, described: Description) -> None:
    if model.card.takes != "table":
        raise Refusal("model", "it is a maldiwatch model that scores spectra already")
    if described.positive or described.classes or described.columns:
        raise UsageError("it knows its classes and columns: leave out those options")
    if model.view.features.kind == "presence" != recipe.features.kind:
        raise UsageError(
            f"it takes the presence of peaks, which recipe {recipe.name} does not give"
        )
