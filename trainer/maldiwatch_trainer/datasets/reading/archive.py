"""Spectra that were read once, with all their labels, and the data set for any one target."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from maldiwatch import vocabulary
from maldiwatch.files.shots import drop_duplicate_shots
from maldiwatch.models.recipe import Recipe
from maldiwatch.vocabulary.missing import is_missing
from maldiwatch_trainer.datasets.columns import may_hold_strains, organism_column
from maldiwatch_trainer.datasets.dataset import Dataset, LeftOut, Request, classes_of
from maldiwatch_trainer.datasets.examples import Indices
from maldiwatch_trainer.datasets.grouping import (
    Clue,
    Texts,
    as_texts,
    column_clues,
    name_replicates,
    sample_clue,
)
from maldiwatch_trainer.datasets.reading.circumstances import circumstances
from maldiwatch_trainer.datasets.reading.label_tables import FileLabels, rows_where
from maldiwatch_trainer.datasets.sources import Source


@dataclass(frozen=True, eq=False)
class Archive:
    source: Source
    labels: FileLabels
    rows: Indices
    """Each spectrum's row of the labels."""
    digests: Texts
    left_out: tuple[LeftOut, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def targets(self) -> tuple[str, ...]:
        """The columns of results: the species, each drug and each clone."""
        return self.labels.targets

    @cached_property
    def columns(self) -> dict[str, Texts]:
        """A cell for each spectrum, empty where nothing is known.

        An export gives `isolate`, `specimen`, the targets and, where it has them, `patient`,
        `site` and `date`. A table of paths gives its own columns.
        """
        return {name: cells[self.rows] for name, cells in self.labels.columns.items()}

    @cached_property
    def organisms(self) -> Texts:
        """Each spectrum's organism by its accepted name, or nothing."""
        name = organism_column(self.columns)
        cells = self.columns[name] if name else [""] * len(self.rows)
        return np.array(["" if is_missing(c) else vocabulary.organism(c) for c in cells], object)

    def dataset(self, request: Request, recipe: Recipe, organism: str | None = None) -> Dataset:
        """The spectra with a label for the request's target, and of that one of `organisms`."""
        request = self.labels.own_names(request)
        target, places = request.target, rows_where(self.columns, request.where, self.labels.file)
        if organism is not None:
            places = places[self.organisms[places] == organism]
        labels = list(self.columns[target][places])
        task = request.task_for(target, labels, recipe)
        classes, warnings = classes_of(labels, task)
        places = places[[name is not None for name in classes]]
        unwanted = {target}
        if self.labels.by_isolate:
            unwanted |= set(self.targets) - {organism_column(self.columns), *request.group}
        if task.kind == "clone":
            unwanted -= {name for name in self.columns if name != target and may_hold_strains(name)}
            unwanted -= {target} if task.pools_strains else set()
        given = {
            name: cells[places] for name, cells in self.columns.items() if name not in unwanted
        }
        dataset = Dataset(
            source=self.source,
            places=places,
            task=task,
            texts=np.array([name for name in classes if name is not None], object),
            groups=np.arange(len(places)),
            replicates=np.arange(len(places)),
            columns=given | circumstances(given, [self.source.origins[at] for at in places]),
            digests=self.digests[places],
            warnings=(*warnings, *self.warnings),
            left_out=self.left_out,
            matching=self.labels.matching,
        )
        return _each_shot_once(dataset.grouped(request.group, self._clues(dataset, given)))

    def _clues(self, dataset: Dataset, given: Mapping[str, Texts]) -> list[Clue]:
        if self.labels.by_isolate:
            wider = [name for name in ("specimen", "patient") if name in given]
            return [
                Clue("isolate", given["isolate"]),
                *(Clue(n, given[n], one_isolate=False) for n in wider),
            ]
        origins = dataset.origins
        ids = np.array([origin.sample_id or "" for origin in origins], object)
        # Every plate has an A1, so a spot's name says nothing without its sample's.
        named = [o.sample_id and o.spot and repr((o.run, o.sample_id, o.spot)) for o in origins]
        spots = np.array([spot or "" for spot in named], object)
        clues = column_clues(given, dataset.labels, dataset.task)
        samples = sample_clue(ids, spots, dataset.labels, dataset.task)
        rows = as_texts(self.rows[dataset.places])
        folders = Clue("labelled folder", rows, binding=False)
        if name_replicates(clues):
            samples, folders = (replace(c, binding=False, warns=False) for c in (samples, folders))
        return [*clues, samples, Clue("the sample's spot", spots), folders]


def _each_shot_once(dataset: Dataset) -> Dataset:
    """After grouping, in which a copy shows that two names are one isolate."""
    origins, kept = dataset.origins, set[int]()
    for label in set(dataset.texts):
        kept.update(map(id, drop_duplicate_shots(compress(origins, dataset.texts == label))))
    rows = np.flatnonzero([id(origin) in kept for origin in origins])
    if not (copies := len(dataset) - len(rows)):
        return dataset
    note = f"Second copies of a shot, such as a fid's export, left out: {copies}."
    return dataset.subset(rows).warned(note)
