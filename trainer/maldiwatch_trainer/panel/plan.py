"""What a panel considers: the species, and each organism with each of its targets."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from maldiwatch import __version__, vocabulary
from maldiwatch.errors import Refusal
from maldiwatch.isolates.species import narrowest
from maldiwatch.labels import SPECIES
from maldiwatch.models.recipe import Recipe
from maldiwatch.vocabulary.missing import is_missing
from maldiwatch_trainer.datasets.columns import organism_column
from maldiwatch_trainer.datasets.dataset import Dataset, Request
from maldiwatch_trainer.datasets.grouping import groups_per_class
from maldiwatch_trainer.datasets.reading.archive import Archive
from maldiwatch_trainer.panel.pairs import model_name, why_not_tried


@dataclass(frozen=True, eq=False)
class Entry:
    organism: str
    """Empty for the species model."""
    target: str
    recipe: Recipe
    dataset: Dataset | None = None
    """None if it is not tried, for the `reason`."""
    reason: str | None = None
    counts: dict[str, int] = field(default_factory=dict)
    """The isolates of each class, in which a patient counts once."""

    @property
    def name(self) -> str:
        return model_name(self.organism, self.target)

    def digest(self, *shared: object) -> str:
        """Of all that shapes its model, so that a finished one need not be trained again."""
        data: list[object] = [self.reason, self.counts]
        if rows := self.dataset:
            cells = rows.digests, rows.texts, rows.groups, rows.isolates, *rows.columns.values()
            data += [rows.task, *(each.tolist() for each in cells)]
        described = __version__, self.recipe.model_dump_json(), data, shared
        return hashlib.sha256(repr(described).encode()).hexdigest()


def plan_panel(
    archive: Archive,
    request: Request,
    recipe: Recipe,
    species_recipe: Recipe,
    targets: Sequence[str] = (),
    organism: str | None = None,
) -> list[Entry]:
    """With `organism`, only its pairs. It also stands for a name that the labels do not give."""
    species = organism_column(archive.columns)
    named = (archive.labels.own_names(replace(request, target=name)).target for name in targets)
    columns = list(dict.fromkeys(named)) or archive.targets
    entries = []
    if species and species in columns and not organism:
        entries.append(_species(archive, replace(request, target=species), species_recipe))
    for column in columns:
        if column != species:
            entries += _pairs(archive, replace(request, target=column), recipe, organism)
    if not entries:
        raise Refusal("no_labels", f"{archive.labels.file} has no results for a panel to learn")
    names = [entry.name for entry in entries]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise Refusal("labels", f"two columns would both give {twice}: choose with --target")
    return sorted(
        entries, key=lambda entry: (entry.target != SPECIES, entry.organism, entry.target)
    )


def _species(archive: Archive, request: Request, recipe: Recipe) -> Entry:
    entry = Entry("", SPECIES, archive.source.as_processed(recipe))
    try:
        dataset = archive.dataset(replace(request, kind="species", positive=None), recipe)
        # An isolate known only as "Klebsiella" may be of a species that has its own class.
        names = narrowest(dataset.classes)
        kept = tuple(name for name in dataset.classes if vocabulary.organism(name) in names)
        dataset = dataset.relabelled(dataset.texts, replace(dataset.task, classes=kept))
        dataset = dataset.subset(np.flatnonzero(dataset.labels < len(kept)))
        entry = replace(entry, counts=_counts(dataset))
        return replace(entry, dataset=dataset.trainable())
    except Refusal as refusal:
        return replace(entry, reason=refusal.reason)


def _pairs(archive: Archive, request: Request, recipe: Recipe, only: str | None) -> Iterator[Entry]:
    cells, only = archive.columns[request.target], only and vocabulary.organism(only)
    tested = {cell for cell in set(cells) if not is_missing(cell)}
    target = vocabulary.antibiotic(request.target) or request.target
    for named in sorted(set(archive.organisms[[cell in tested for cell in cells]])):
        organism = named if archive.organisms.any() else only or ""
        if only and organism != only:
            continue
        entry = Entry(organism, target, archive.source.as_processed(recipe))
        try:
            dataset = archive.dataset(request, recipe, named)
        except Refusal as refusal:
            yield replace(entry, reason=refusal.reason)
            continue
        counts = _counts(dataset)
        reason = why_not_tried(organism, target, counts)
        if dataset.task.positive is None:
            reason = "its labels are neither S and R, nor yes and no"
        yield replace(entry, dataset=None if reason else dataset, reason=reason, counts=counts)


def _counts(dataset: Dataset) -> dict[str, int]:
    # A clone's groups are whole strains.
    units = dataset.isolates if dataset.task.kind == "clone" else dataset.groups
    counts = groups_per_class(dataset.labels, units, len(dataset.classes))
    return dict(zip(dataset.classes, counts.tolist(), strict=True))
