"""Every model's answer for a spectrum: whether it applies, knows the like, and makes a call."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from maldiwatch.errors import Refusal
from maldiwatch.models.calls import Decision, no_call, not_applicable
from maldiwatch.models.markers.finding import find_marker
from maldiwatch.models.model import Model
from maldiwatch.models.scoring.scope import out_of_scope
from maldiwatch.models.views import Sight
from maldiwatch.results import Prediction

FLAT = Refusal("flat", "the spectrum is flat: the spot gave no signal")

log = logging.getLogger(__name__)


class Case(NamedTuple):
    sight: Sight
    fault: Refusal | None
    """Why no call may rest on the spectrum."""
    conditions: Mapping[str, str] | None


Step = Callable[[Model, Case], Prediction | None]
"""Gives the answer, or leaves it to a later step."""


def answer(case: Case, models: Sequence[Model]) -> tuple[Prediction, ...]:
    """Step by step, not model by model, which keeps each step's code in the processor's cache."""
    answers: list[Prediction | None] = [None] * len(models)
    for step in (_screen, _find_marker, _recognise, _predict):
        pairs = zip(answers, models, strict=True)
        answers = [done or _guarded(step, model, case) for done, model in pairs]
    return tuple(filter(None, answers))


def _guarded(step: Step, model: Model, case: Case) -> Prediction | None:
    """One model's failure must not cost the others their answers."""
    try:
        return step(model, case)
    except Refusal as refusal:
        return model.answer(no_call(refusal.code, refusal.reason))
    except Exception:
        log.exception("model %s failed on a spectrum", model.identifier)
        return model.answer(no_call("model", "the model failed on this spectrum"))


def _screen(model: Model, case: Case) -> Prediction | None:
    decision = _objection(model, case)
    return model.answer(decision) if decision else None


def _objection(model: Model, case: Case) -> Decision | None:
    card, spectrum, fault = model.card, case.sight.spectrum, case.fault
    if card.takes == "table":
        return not_applicable("table_model", "the model takes the rows of a table, not spectra")
    if fault is not FLAT:
        if decision := out_of_scope(card, spectrum.origin, case.conditions):
            return decision
        if mismatch := model.view.processing.mismatch(spectrum):
            return not_applicable(mismatch.code, mismatch.reason)
    return no_call(fault.code, fault.reason) if fault else None


def _find_marker(model: Model, case: Case) -> Prediction | None:
    if model.card.marker is None:
        return None
    processed, _ = case.sight.processed(model.view.processing, model.view.keys[0])
    objection, shift_ppm, found = find_marker(model.card, processed.peaks)
    if objection:
        return model.answer(objection, shift_ppm)
    return model.predict(np.array([found], np.float32), shift_ppm)


def _recognise(model: Model, case: Case) -> Prediction | None:
    warp, fingerprint = case.sight.aligned(model.view)
    objection = model.objection(fingerprint)
    return model.answer(objection, warp.shift_ppm) if objection else None


def _predict(model: Model, case: Case) -> Prediction:
    warp, fingerprint = case.sight.aligned(model.view)
    return model.predict(case.sight.vector(model.view), warp.shift_ppm, fingerprint)
