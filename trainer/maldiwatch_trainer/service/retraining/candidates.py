"""Trains a candidate from the archive, and tries it beside the serving models."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Engine

from maldiwatch import vocabulary
from maldiwatch.errors import Refusal
from maldiwatch.isolates.combination import combine
from maldiwatch.isolates.truth import class_of, label_call
from maldiwatch.labels import SPECIES
from maldiwatch.models.card import Card
from maldiwatch.models.model import Model
from maldiwatch.models.recipe import Recipe
from maldiwatch.models.scoring import score
from maldiwatch.models.views import View
from maldiwatch.results import Prediction
from maldiwatch.spectra.alignment.landmarks import Landmarks
from maldiwatch.store.models import registry
from maldiwatch_trainer.datasets.dataset import Dataset
from maldiwatch_trainer.datasets.grouping import numbered
from maldiwatch_trainer.datasets.reading.preparation import scans_of, spread, suited
from maldiwatch_trainer.datasets.reading.spectra import Labelled, from_acquisitions
from maldiwatch_trainer.fitting.fold import landmark_sample
from maldiwatch_trainer.service.jobs import T, until
from maldiwatch_trainer.service.retraining.archive import Conditions, load_cases, originals_of
from maldiwatch_trainer.service.retraining.cases import Case, split
from maldiwatch_trainer.service.retraining.comparison import (
    FEWEST,
    Comparison,
    PairedAnswers,
    compare,
    too_small,
)
from maldiwatch_trainer.service.retraining.shared_views import (
    can_share,
    newest_view,
    with_shared_view,
)
from maldiwatch_trainer.service.settings import Target
from maldiwatch_trainer.training import Trained, train

_UNTESTABLE = Refusal(
    "too_few_isolates",
    "too few recent isolates are new to the serving model: a comparison needs "
    f"{FEWEST} of each class, or {2 * FEWEST} for a model of many classes",
)


@dataclass(frozen=True, eq=False)
class Candidate:
    trained: Trained
    isolates: int
    comparisons: Sequence[Comparison]
    faults: Sequence[str]

    @property
    def verdict(self) -> str:
        overall = self.comparisons[0]
        tested = f"trained on {self.isolates} isolates, tested on {overall.candidate.no_call.total}"
        passed = "no worse than the serving model" if overall.serving else "no model serves yet"
        return f"{tested}: {'; '.join(self.faults) or passed}"

    @property
    def figures(self) -> dict[str, Any]:
        comparisons = [comparison.to_dict() for comparison in self.comparisons]
        return {"isolates": self.isolates, "comparisons": comparisons}


def make_candidate(
    engine: Engine,
    target: Target,
    recipe: Recipe,
    conditions: Conditions,
    stop: threading.Event,
    tried: int | None = None,
    look: int = 0,
) -> Candidate:
    with engine.connect() as connection:
        cases, serving = load_cases(connection, target), _serving(connection, target)
    training, test = split(cases, [model.card for model in serving.values()], target.held_out)
    contested = any(case.site in serving for case in cases)
    if contested and sum(case.site in serving for case in test) < 2 * FEWEST:
        raise _UNTESTABLE
    recipe, landmarks = _suited_and_shared(engine, recipe, training)

    def progress(steps: Iterable[T], description: str, total: int) -> Iterable[T]:
        return until(stop, steps)

    def dataset(some: Sequence[Case], of: Target = target) -> Dataset:
        items = until(stop, _labelled(engine, some, conditions))
        return from_acquisitions(items, of.target, recipe, of.kind, of.positive)

    def every_species() -> Dataset:
        with engine.connect() as connection:
            named = load_cases(connection, species := Target(target=SPECIES))
        sample = landmark_sample(numbered([case.value for case in named]))
        return dataset([named[row] for row in sample], species)

    learnt = dataset(training)
    if can_share(recipe):
        learnt = with_shared_view(learnt, recipe, landmarks, every_species, progress)
    trained = train(
        learnt,
        recipe,
        name=target.model_name,
        organism=target.organism or None,
        test=dataset(test) if test else None,
        progress=progress,
        tried=tried,
        look=look,
    )
    model = Model.from_bytes(trained.model)
    trials = list(_trials(engine, test, model, serving, conditions, stop))
    comparisons = compare(trials, model.card.positive)
    if contested and too_small(comparisons[0]):
        raise _UNTESTABLE
    # With one site, its figures are the overall ones.
    judged = comparisons[: 1 if len(comparisons) == 2 else None]
    faults = [fault for comparison in judged for fault in comparison.faults(recipe.calls)]
    return Candidate(trained, len(training), comparisons, faults)


def _suited_and_shared(
    engine: Engine, recipe: Recipe, cases: Sequence[Case]
) -> tuple[Recipe, Landmarks]:
    """The recipe with a processing that suits these spectra, and the landmarks in use with it."""
    scans = (scan for file, _ in originals_of(engine, spread(cases)) for scan in scans_of(file))
    processing = suited(recipe.processing, scans)
    with engine.connect() as connection:
        own_range = not recipe.processing.takes_range_from_data
        view = newest_view(connection, processing, own_range=own_range)
    view = view or View(processing, recipe.features, Landmarks())
    return recipe.model_copy(update={"processing": view.processing}), view.landmarks


def _serving(connection: Connection, target: Target) -> dict[str, Model]:
    """By site."""
    hashes = {
        promotion.site: promotion.model_hash
        for promotion in registry.serving(connection)
        if (promotion.organism, promotion.target) == (target.organism, target.target)
    }
    files = {key: registry.load_model_bytes(connection, key) for key in set(hashes.values())}
    loaded = {key: Model.from_bytes(onnx) for key, onnx in files.items()}
    return {site: loaded[key] for site, key in hashes.items()}


def _labelled(engine: Engine, cases: Sequence[Case], conditions: Conditions) -> Iterator[Labelled]:
    for acquisition, spots in originals_of(engine, cases):
        for case, spot in spots:
            columns = {"site": case.site, "patient": case.group, **conditions.get(case.site, {})}
            columns |= dict(case.strains)
            yield Labelled(acquisition, case.value, str(case.id), columns, spot.scan)


def _trials(
    engine: Engine,
    cases: Sequence[Case],
    candidate: Model,
    serving: Mapping[str, Model],
    conditions: Conditions,
    stop: threading.Event,
) -> Iterator[PairedAnswers]:
    """Score the spots and answer for their isolates, as a worker and the hub would."""
    scored: dict[Case, list[dict[str, Prediction]]] = defaultdict(list)
    for acquisition, spots in until(stop, originals_of(engine, cases)):
        site = spots[0][0].site
        models = [candidate, serving[site]] if site in serving else [candidate]
        results = score(acquisition, models, conditions=conditions.get(site))
        for case, spot in spots:
            scored[case] += [
                {prediction.model_hash: prediction for prediction in result.predictions}
                for result in results
                if result.scan == spot.scan and result.predictions
            ]
    ours = candidate.card
    for case, predicted in scored.items():
        if not (predicted and (own := label_call(ours, case.value, _call(candidate, predicted)))):
            continue
        rival = None
        if incumbent := serving.get(case.site):
            call = _respelt(_call(incumbent, predicted), incumbent.card, ours)
            rival = label_call(ours, case.value, call)
        yield PairedAnswers(case.site, own, rival)


def _call(model: Model, spots: Sequence[Mapping[str, Prediction]]) -> str | None:
    return combine(model.card, [spot[model.hash] for spot in spots]).label


def _respelt(call: str | None, theirs: Card, ours: Card) -> str | None:
    """One model's class as another spells it, such as "R" for "resistant"."""
    if call is None:
        return None
    if theirs.positive and ours.positive:
        return ours.positive if call == theirs.positive else ours.negative
    return class_of(ours, vocabulary.organism(call) if ours.kind == "species" else call)
