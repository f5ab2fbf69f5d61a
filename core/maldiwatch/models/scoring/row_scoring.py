"""Answers for the rows of a feature table."""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from maldiwatch.errors import Refusal
from maldiwatch.models.calls import not_applicable
from maldiwatch.models.file import novelty
from maldiwatch.models.model import Model
from maldiwatch.models.rows import locate, values
from maldiwatch.models.scoring.scope import out_of_scope
from maldiwatch.results import Prediction, Result
from maldiwatch.spectra.spectrum import Origin
from maldiwatch.tables import Table

ID_COLUMNS = "sample_id", "sample", "id", "isolate", "isolate_id", "accession", "name", "strain"


def score_rows(
    table: Table, models: Sequence[Model], conditions: Mapping[str, str] | None = None
) -> Iterator[Result]:
    """A result for each row, whose `scan` is its number from 0. Columns are found by name.

    Raises Refusal if no table model finds its columns.
    """
    located = [_locate(table, model) for model in models]
    if all(isinstance(columns, Refusal) for columns in located):
        faults = [fault for fault in located if isinstance(fault, Refusal)]
        raise min(faults, key=lambda fault: fault.code == "spectrum_model")
    named = table.find(*ID_COLUMNS)
    cultures = {name for model in models for name in model.card.conditions}
    stated = {name: at for name in cultures if (at := table.find(name)) is not None}
    for number, row in enumerate(table.rows):
        known = {**(conditions or {}), **{name: row.cells[at] for name, at in stated.items()}}
        result = Result(
            id=hashlib.sha256(repr((number, row.cells)).encode()).hexdigest()[:32],
            scan=number,
            path=table.name,
            outcome="read",
            sample_id=None if named is None else row.cells[named] or None,
            scored_at=time.time(),
        )
        try:
            line = replace(table, rows=[row])
            answers = [_answer(*pair, line, known) for pair in zip(models, located, strict=True)]
        except Refusal as refusal:
            yield replace(result, outcome="refuse", reason=refusal.reason, reason_code=refusal.code)
        else:
            yield replace(result, predictions=tuple(answers))


def _locate(table: Table, model: Model) -> list[int] | Refusal:
    if model.card.takes != "table":
        return Refusal("spectrum_model", "the model takes spectra, not the rows of a table")
    try:
        return locate(table, model.manifest.columns)
    except Refusal as refusal:
        return refusal


def _answer(
    model: Model, columns: list[int] | Refusal, line: Table, conditions: Mapping[str, str]
) -> Prediction:
    if isinstance(columns, Refusal):
        return model.answer(not_applicable(columns.code, columns.reason))
    if decision := out_of_scope(model.card, Origin(), conditions):
        return model.answer(decision)
    vector = model.view.cells(values(line, columns)[0])
    prediction = model.predict(vector)
    if objection := model.objection(novelty.of_row(vector)):
        refused = objection._replace(status="no_call")
        return model.answer(refused, None, dict(prediction.probabilities))
    return prediction
