"""Labelled rows, ready to be split: spectra or the lines of a feature table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from maldiwatch.errors import Refusal
from maldiwatch.laboratory.sites import Site
from maldiwatch.models.card import Kind
from maldiwatch.models.recipe import Recipe
from maldiwatch.senders import LOCAL
from maldiwatch.spectra.alignment.landmarks import Landmarks
from maldiwatch.spectra.spectrum import Origin
from maldiwatch.vocabulary.missing import is_missing
from maldiwatch_trainer.datasets.columns import site_column, spans_isolates
from maldiwatch_trainer.datasets.examples import Indices
from maldiwatch_trainer.datasets.grouping import (
    ALIKE,
    Clue,
    Texts,
    as_texts,
    group_rows,
    groups_per_class,
    in_the_gaps,
    numbered,
    strain_clues,
    within_sites,
)
from maldiwatch_trainer.datasets.near_copies import (
    LENIENT,
    STRICT,
    fills_a_class,
    near_copies,
    shared_share,
)
from maldiwatch_trainer.datasets.sources import AlignedRows, Source
from maldiwatch_trainer.datasets.tasks import Task, define_task

FEWEST_ROWS = 6
MOST_COMPARED = 20_000
EVERY_TARGET = "*"


@dataclass(frozen=True)
class Request:
    """Which labels to take from some data, and how."""

    target: str
    labels: Path | None = None
    group: Sequence[str] = ()
    where: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    """Columns of a feature table that are not features."""
    kind: Kind | None = None
    positive: str | None = None
    task: Task | None = None
    """For test data, the task of the model to be tested."""
    shares_labels: bool = False
    """Whether `labels` is the training data's table, whose row numbers are not this table's."""
    features: Sequence[str] = ()
    """For a test table, the columns of the model to be tested."""
    site: Site = field(default_factory=lambda: Site(LOCAL.site))
    """How a laboratory's export is written, and how its samples are named."""
    unique_ids: bool = False
    """Whether the export's ids were never reused, so that its dates need not fit the spectra's."""

    def task_for(self, column: str, labels: Sequence[str], recipe: Recipe) -> Task:
        return self.task or define_task(column, labels, recipe, self.kind, self.positive)


class LeftOut(NamedTuple):
    path: str
    reason: str
    unreadable: bool = False
    """Otherwise it was read, and is flat, poor or not what the recipe takes."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    source: Source
    places: Indices
    """Where each row is in the source."""
    task: Task
    texts: Texts
    """Each row's class, by name. In test data it can be one that the model does not know."""
    groups: Indices
    """Equal for the rows that no split may part, such as a patient's."""
    replicates: Indices
    """Equal for the rows that are of one isolate, unless their classes or groups differ."""
    columns: Mapping[str, Texts]
    digests: Texts
    grouped_by: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    matching: tuple[str, ...] = ()
    """How the labels were read and joined. These lines quote ids, so no model keeps them."""

    def __len__(self) -> int:
        return len(self.places)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.task.classes

    @cached_property
    def labels(self) -> Indices:
        return class_numbers(self.texts, self.task)

    @cached_property
    def isolates(self) -> Indices:
        """What the service would report on, and so what errors are counted over."""
        keys = zip(self.groups.tolist(), self.replicates.tolist(), self.texts, strict=True)
        return numbered(list(keys))

    @property
    def origins(self) -> list[Origin]:
        return [self.source.origins[place] for place in self.places]

    def aligned(self, landmarks: Landmarks) -> AlignedRows:
        return AlignedRows(self.source, self.places, landmarks)

    def subset(self, rows: Indices) -> Self:
        return replace(
            self,
            places=self.places[rows],
            texts=self.texts[rows],
            groups=self.groups[rows],
            replicates=self.replicates[rows],
            columns={name: values[rows] for name, values in self.columns.items()},
            digests=self.digests[rows],
        )

    def relabelled(self, texts: Sequence[str] | Texts, task: Task) -> Self:
        return replace(self, texts=np.array(texts, object), task=task)

    def warned(self, *warnings: str) -> Self:
        return replace(self, warnings=(*self.warnings, *warnings))

    def grouped(self, named: Sequence[str], found: Sequence[Clue]) -> Self:
        """By the columns that the user named and, where those are empty, by what was found."""
        strains = strain_clues(self.columns, self.labels, self.task)
        named = [name for name in named if name not in (clue.name for clue in strains)]
        if site := site_column(self.columns):
            found = within_sites(found, self.columns[site])
        given = [Clue(n, self.columns[n], one_isolate=not spans_isolates(n)) for n in named]
        copies = Clue("identical copies", self.digests)
        naming = [clue for clue in (*given, *found) if clue.one_isolate]
        alike = self._alike([*naming, copies])
        if any(clue.binding and all(clue.values) for clue in naming):
            # Every isolate has its name, so likeness only decides the folds.
            replicates = self._replicates([*naming, copies])
        else:
            replicates = self._replicates([*naming, copies, *alike])
        clues = [*given, *strains, *in_the_gaps(given, [*found, *alike]), copies]
        grouping = group_rows(clues, self.labels, self.task.fewest_isolates)
        grouped = replace(
            self, groups=grouping.groups, replicates=replicates, grouped_by=grouping.by
        )
        if not grouping.set_aside:
            return grouped
        return grouped.warned(
            f"One {' or '.join(grouping.set_aside)} holds so much of a class that it had to be "
            "split. If that is a single isolate, the figures say nothing about new isolates."
        )

    def _replicates(self, clues: Sequence[Clue]) -> Indices:
        """An id at two sites is two reports. They still share a fold, in case it is one strain."""
        numbers = group_rows(clues, self.labels, self.task.fewest_isolates).groups
        if site := site_column(self.columns):
            return numbered(list(zip(numbers.tolist(), self.columns[site], strict=True)))
        return numbers

    def _alike(self, clues: Sequence[Clue]) -> list[Clue]:
        """What the spectra themselves add to these clues."""
        known = group_rows(clues, self.labels, self.task.fewest_isolates).groups
        named, of_species = shared_share(known) >= STRICT.share, self.task.positive is None
        # The strains of a species are alike too, so there it is the last resort.
        if of_species and (named or known.max() >= MOST_COMPARED):
            return []
        if not all(self.digests):  # rows so sparse that they can be equal by chance
            return []
        sketches = np.array([self.source.sketch(place) for place in self.places])
        other_species = self.texts == self.task.other
        found = near_copies(sketches, known, STRICT if named or of_species else LENIENT)
        alike = (
            np.where(other_species | fills_a_class(numbers, self.labels), "", as_texts(numbers))
            for numbers in found
        )
        return [Clue(ALIKE, values, binding=False, warns=False) for values in alike]

    def trainable(self) -> Self:
        """Without classes too rare to validate, which the model will take for strangers."""
        task, counts = self.task, groups_per_class(self.labels, self.groups, len(self.classes))
        if np.count_nonzero(counts) < 2:
            raise Refusal(
                "one_class",
                f"every usable label of {task.target} is {self.texts[0]}: "
                "that is one class, and training needs two or more",
            )
        rare = {
            name: count
            for name, count in zip(task.classes, counts, strict=True)
            if count < task.fewest_isolates
        }
        kept = tuple(name for name in task.classes if name not in rare)
        shown = ", ".join(f"{name} has {count}" for name, count in list(rare.items())[:10])
        if len(kept) < 2 or (rare and task.positive is not None) or len(self) < FEWEST_ROWS:
            grouped = f", grouped by {' and '.join(self.grouped_by)}" if self.grouped_by else ""
            raise Refusal(
                "too_few_isolates",
                f"too few isolates to train on: each class needs {task.fewest_isolates}, with "
                f"{FEWEST_ROWS} spectra in all ({shown or f'there are {len(self)}'}{grouped})",
            )
        if not rare:
            return self
        common = replace(self, task=replace(task, classes=kept))
        return common.subset(np.flatnonzero(common.labels < len(kept))).warned(
            f"Classes with too few isolates were left out: {shown}."
        )


def class_numbers(texts: Texts, task: Task) -> Indices:
    """Positions in the task's classes. A class that it lacks comes after the last."""
    numbers = {name: number for number, name in enumerate(task.classes)}
    return np.array([numbers.get(text, len(numbers)) for text in texts], np.intp)


def classes_of(labels: Sequence[str], task: Task) -> tuple[list[str | None], tuple[str, ...]]:
    """Each label's class or None, and a warning about those that have none."""
    counts = Counter(labels)
    meanings = {label: task.class_of(label) for label in counts}
    unused = Counter[str]()
    for label, count in counts.items():
        if meanings[label] is None:
            unused["no label" if is_missing(label) else f"the label {label}"] += count
    shown = ", ".join(f"{count} with {what}" for what, count in unused.most_common(5))
    if unused.total() == len(labels):
        raise Refusal("no_labels", f"no row has a usable label of {task.target} ({shown})")
    return [meanings[label] for label in labels], (f"Rows left out: {shown}.",) if unused else ()
