"""Gives the trainer's models one view, so that a worker aligns and bins a spectrum once for all.

They are trained weeks apart, so the landmarks are handed down from the newest model to the next.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection, select

from maldiwatch.errors import Refusal
from maldiwatch.models.model import Model
from maldiwatch.models.recipe import Recipe
from maldiwatch.models.views import View
from maldiwatch.spectra.alignment.kinds import find_kinds
from maldiwatch.spectra.alignment.landmarks import Landmarks, Pattern
from maldiwatch.spectra.processing import Processing
from maldiwatch.store.models import registry
from maldiwatch.store.models.trainings import trainings
from maldiwatch_trainer.datasets.dataset import Dataset
from maldiwatch_trainer.datasets.examples import Indices
from maldiwatch_trainer.datasets.spool import Spool
from maldiwatch_trainer.fitting.fold import landmark_sample
from maldiwatch_trainer.panel.shared_features import SharedFeatures
from maldiwatch_trainer.progress import Progress

NEWEST_MODELS = 10
"""So many are looked through, since some may have another recipe's processing."""
SAME_RANGE = 0.02
"""The ends of a mass range that was taken from the data move a little with each calibration."""
FEWEST_STRANGERS, STRANGERS_SHARE = 3, 0.1
"""Of a class, that make a kind of spectrum worth a new set of landmarks."""


def can_share(recipe: Recipe) -> bool:
    """A study may need the spectra as they were read, and ions are chosen fold by fold."""
    return recipe.processing.align and recipe.features.kind != "ions" and not recipe.studies


def newest_view(connection: Connection, processing: Processing, *, own_range: bool) -> View | None:
    """That of the trainer's newest model with this processing.

    Unless the recipe states its `own_range`, nearly the same mass range will do.
    """
    query = select(registry.models.c.hash).join_from(
        trainings, registry.models, trainings.c.product == registry.models.c.hash
    )
    for key in connection.scalars(query.order_by(trainings.c.id.desc()).limit(NEWEST_MODELS)).all():
        with suppress(Refusal):  # A damaged file must not stop the training of its successor.
            view = Model.from_bytes(registry.load_model_bytes(connection, key)).view
            theirs = view.processing
            in_their_range = processing.model_copy(update={"mass_range": theirs.mass_range})
            if in_their_range.model_dump() == theirs.model_dump() and np.allclose(
                theirs.mass_range, processing.mass_range, rtol=0 if own_range else SAME_RANGE
            ):
                return view
    return None


def with_shared_view(
    dataset: Dataset,
    recipe: Recipe,
    known: Landmarks,
    every_species: Callable[[], Dataset],
    progress: Progress,
) -> Dataset:
    """If the known landmarks lack a kind of these spectra, they gain all that the archive has."""
    if not known or _lacks_a_kind(known, dataset):
        with suppress(Refusal):  # No isolate has a species label.
            known = _extended(known, every_species())
        known = _extended(known, dataset)
    view = View(dataset.source.processing, recipe.features, known)
    return replace(dataset, source=SharedFeatures(dataset.source, view, progress))


def _lacks_a_kind(known: Landmarks, dataset: Dataset) -> bool:
    sample = landmark_sample(dataset.labels)
    for label in np.unique(dataset.labels):
        rows = sample[dataset.labels[sample] == label]
        fewest = max(FEWEST_STRANGERS, int(STRANGERS_SHARE * len(rows)))
        if len(find_kinds(_patterns(dataset, rows), known, fewest)) > len(known):
            return True
    return False


def _extended(known: Landmarks, dataset: Dataset) -> Landmarks:
    return find_kinds(_patterns(dataset, landmark_sample(dataset.labels)), known, min_spectra=1)


def _patterns(dataset: Dataset, rows: Indices) -> list[Pattern]:
    assert isinstance(dataset.source, Spool)
    return [dataset.source.patterns[place] for place in dataset.places[rows]]
