"""Writes a marker's recipe as a model file."""

from collections.abc import Iterator

import numpy as np
from onnx import helper

from maldiwatch import vocabulary
from maldiwatch.errors import UsageError
from maldiwatch.models.card import FEWEST_LANDMARKS, Band, Card, Marker, Thresholds
from maldiwatch.models.file.arrays import Packed
from maldiwatch.models.file.drivers import Drivers
from maldiwatch.models.file.manifest import Manifest
from maldiwatch.models.markers.finding import Finding, find_marker
from maldiwatch.models.markers.recipes import MarkerRecipe
from maldiwatch.models.model import Model
from maldiwatch.models.recipe import Calls, Recipe
from maldiwatch.spectra.features import Features
from maldiwatch_trainer.datasets.dataset import Dataset
from maldiwatch_trainer.export.cards import is_simulated, versioned
from maldiwatch_trainer.export.graphs import INPUT, OUTPUT, joined
from maldiwatch_trainer.export.model_file import to_bytes

EVEN, SHOWN = np.array([[0.5, 0.5]], np.float32), np.array([[0, 1]], np.float32)
"""The probabilities without the peak and with it. No mean of these favours the negative class."""
LANDMARKS = 12


def marker_model(
    recipe: MarkerRecipe, spectra: Dataset | None = None, column: str | None = None
) -> bytes:
    """`spectra` of its organism give the landmarks. With a `column`, it takes a table instead."""
    marker = Marker.model_validate(recipe.model_dump())
    if spectra is not None:
        marker = marker.model_copy(update={"landmarks": _landmarks(spectra, recipe)})
    if not (marker.landmarks or column):
        raise UsageError(
            f"{recipe.name}: no landmarks of {recipe.organism} come with maldiwatch. List "
            f"{FEWEST_LANDMARKS} or more m/z that all its spectra show as `landmarks`, or have "
            "them found with `maldiwatch models markers RECIPE --spectra DIR --out M.onnx`"
        )
    negative, positive = (f"not {recipe.positive}", recipe.positive) if recipe.positive else "SR"
    calls = Calls(confidence=0.5)
    # No release is named, as the rule does not depend on one.
    card = Card(
        name=recipe.name,
        kind="clone" if recipe.positive else "resistance",
        target=vocabulary.antibiotic(recipe.target) or recipe.target,
        organism=recipe.organism,
        classes=(negative, positive),
        positive=positive,
        negative=negative,
        intermediate=None if recipe.positive else calls.intermediate,
        thresholds=Thresholds(band=Band(lower=0, upper=0.5)),
        limits=calls.limits,
        takes="table" if column else "spectra",
        polarity="positive",
        simulated=spectra is not None and is_simulated(spectra),
        marker=marker,
    )
    peak = Features(kind="presence" if column else "ions", ions=(marker.mz,))
    manifest = Manifest(
        card=versioned(card),
        recipe=Recipe(name="marker", features=peak, calls=calls),
        columns=(column,) if column else (),
        novelty=None,
        drivers=(Drivers(), Drivers(columns=(0,), mz=(marker.mz,), midpoints=(0.5,), weights=(1,))),
        check_inputs=Packed.of(np.array([[0], [1]])),
        check_probabilities=Packed.of(np.vstack([EVEN, SHOWN])),
    )
    line = helper.make_node("Gemm", [INPUT, "step", "even"], [OUTPUT])
    return to_bytes(joined(1, [line], {"step": SHOWN - EVEN, "even": EVEN}), manifest)


def try_marker(recipe: MarkerRecipe, model: bytes, spectra: Dataset) -> Iterator[str]:
    """What a marker makes of the spectra that gave its landmarks, so that a wrong folder shows."""
    usable = [finding for finding in _findings(model, spectra) if not finding.objection]
    yield (
        f"It applies to {len(usable)} of these {len(spectra)} spectra, and finds its peak in "
        f"{sum(finding.found for finding in usable)}."
    )
    if recipe.landmarks:
        unlike = sum(each.shift_ppm is None for each in _findings(marker_model(recipe), spectra))
        if 2 * unlike > len(spectra):
            yield (
                f"Warning: {unlike} of them lack the known landmarks of {recipe.organism}. If they "
                "are of another organism, so are the spectra that this marker calls."
            )


def _findings(model: bytes, spectra: Dataset) -> list[Finding]:
    card = Model.from_bytes(model).card
    return [find_marker(card, each.peaks) for each in spectra.source.spectra(spectra.places)]


def _landmarks(spectra: Dataset, recipe: MarkerRecipe) -> tuple[float, ...]:
    """The strongest peaks of the commonest kind of spectrum, but never the marker itself."""
    landmarks = spectra.source.landmarks(spectra.places)
    kinds = [warp.kind for warp in spectra.aligned(landmarks).warps if warp.kind is not None]
    ranked = landmarks.kinds[np.bincount(kinds).argmax()].ranked if kinds else ()
    others = [round(float(mz), 1) for mz in ranked if abs(mz - recipe.mz) > recipe.tolerance]
    if len(others) < FEWEST_LANDMARKS:
        raise UsageError(f"these spectra share fewer than {FEWEST_LANDMARKS} peaks")
    return tuple(sorted(others[:LANDMARKS]))
