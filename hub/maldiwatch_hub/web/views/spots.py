"""One shot of one spot: whose it is, what came of it, and whether to shoot it again."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property
from typing import Literal

from maldiwatch.files.spots import Position, locate
from maldiwatch.isolates.answers import MIXED_CULTURE
from maldiwatch.isolates.controls import Check
from maldiwatch.isolates.lifecycle import REASONS
from maldiwatch.results import Outcome, Prediction
from maldiwatch.store.labels.findings import known_of
from maldiwatch.store.reporting.site_calls import Bands, kept_bands
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch.store.spectra.plates import plates
from maldiwatch.store.spectra.predictions import predictions_of
from maldiwatch.store.spectra.records import Record, Role, originals, results
from maldiwatch_hub.actions.sample_ids import last_assignment, spot_token
from maldiwatch_hub.web.access import Id, Visit, Visitor
from maldiwatch_hub.web.views import Shown, sentence
from maldiwatch_hub.web.views.answers import Answer, Line, Panel, in_lines
from maldiwatch_hub.web.views.audit import Entry, history

State = Literal[
    "call",
    "positive",
    "no_call",
    "unscored",
    "control",
    "unchecked",
    "reshoot",
    "refused",
    "retracted",
]


class ControlCheck(Shown):
    outcome: Literal["passed", "failed", "unchecked"]
    """`unchecked`: it gave a good spectrum, and no more is known."""
    finding: str
    """What was checked and found, or why nothing was."""


class Spot(Shown):
    id: int
    site: str
    instrument: str
    plate_id: int
    isolate_id: int | None
    spot: str | None
    sample_id: str | None
    role: Role
    acquired_at: datetime
    outcome: Outcome
    state: State
    """`positive` is a call of resistance or of a clone. `unscored`: no model applies.

    `control` is a control or blank that passed, and `unchecked` one that only gave a good spectrum.
    """
    problem: str | None
    """Why to shoot it again, or why its file was refused."""
    control: ControlCheck | None
    mixed: bool
    """A serving model finds two species in it, and no subculture has been shot yet."""
    hold: str | None
    """Why it is on the holding list."""
    set_aside: str | None
    """Why its isolate's answer does not rest on it."""
    answers: list[Answer]
    """From this spot alone."""
    quality: dict[str, float | None]
    path: str
    scan: int
    acquisition: str
    reference: str | None

    @cached_property
    def position(self) -> Position | None:
        return locate(self.spot)

    @cached_property
    def lines(self) -> list[Line]:
        return [] if self.problem else in_lines(self.answers)

    @cached_property
    def in_words(self) -> str:
        return "".join(f" {line.targets}: {line.words}." for line in self.lines)

    @cached_property
    def only_in_shadow(self) -> bool:
        """No serving model calls resistance or a clone."""
        return not any(a.positive and a.model.standing == "serving" for a in self.answers)

    @cached_property
    def species(self) -> str | None:
        return next((a.words for a in self.answers if a.model.kind == "species" and a.label), None)


class SpotPage(Shown):
    spot: Spot
    seen: str
    assigned: bool
    """Its id is from an assignment that can be taken back."""
    has_spectrum: bool
    held_plates: list[int]
    """Its plate, if a failed control holds it."""
    history: list[Entry]


def spot(visit: Visitor, id: Id) -> SpotPage:
    """One shot, with every model's answer."""
    record = visit.one(results, results.c.id == id)
    predicted = predictions_of(visit.connection, [id])[id]
    its = visit.rows(visit.select(isolates).filter_by(id=record.isolate_id))
    species = known_of(visit.connection, its)[record.isolate_id].species
    kept = kept_bands(visit.connection, [record.isolate_id])[record.isolate_id]
    return SpotPage(
        spot=describe(record, predicted, Panel(visit, record.site), species, kept),
        seen=spot_token(visit.connection, record),
        assigned=bool(last_assignment(visit.connection, record)),
        has_spectrum=id in with_spectra(visit, [record]),
        held_plates=held_plates(visit, [record]),
        history=history(visit, [f"result {id}"]),
    )


def describe(
    record: Record,
    predicted: Sequence[Prediction],
    panel: Panel,
    laboratory: Collection[str],
    kept: Bands,
) -> Spot:
    retracted = bool(record.retracted_at or record.set_aside == "retracted_spot")
    predicted = predicted if record.role == Role.SAMPLE and not retracted else ()
    answers = panel.show_spot(predicted, record.serial, laboratory, kept)
    leading = {model.hash for model in panel.leading({a.model.hash for a in answers})}
    check = record.control and Check(*record.control)
    problem = _problem(record, check)
    mixed = any(a.reason_code == MIXED_CULTURE and a.model.standing == "serving" for a in answers)
    state = _state(record, problem, [a for a in answers if a.model.hash in leading])
    return Spot.model_validate(
        {
            **record._mapping,
            "sample_id": record.assigned_id or record.sample_id,
            "state": "retracted" if retracted else state,
            "problem": problem and sentence(problem),
            "control": check and {"outcome": check.outcome, "finding": sentence(check.finding)},
            "mixed": mixed and not record.set_aside,
            "hold": record.hold and sentence(REASONS[record.hold]),
            "set_aside": record.set_aside and sentence(REASONS[record.set_aside]),
            "answers": answers,
        }
    )


def with_spectra(visit: Visit, records: Sequence[Record]) -> list[int]:
    """Those that were read, and whose original file has arrived and has not been pruned."""
    read = [record for record in records if record.outcome != "refuse"]
    key = originals.c.acquisition
    query = visit.select(originals).where(key.in_({record.acquisition for record in read}))
    kept = set(visit.connection.scalars(query.with_only_columns(key)))
    return [record.id for record in read if record.acquisition in kept]


def held_plates(visit: Visit, records: Sequence[Record]) -> list[int]:
    theirs = plates.c.id.in_({record.plate_id for record in records})
    return [plate.id for plate in visit.rows(visit.select(plates).where(theirs)) if plate.held]


def _problem(record: Record, check: Check | None) -> str | None:
    if check and record.outcome != "refuse":
        return check.without_advice if check.outcome == "failed" else None
    reason: str | None = "no signal at all" if record.outcome == "flat" else record.reason
    return reason


def _state(record: Record, problem: str | None, answers: Sequence[Answer]) -> State:
    if problem:
        return "refused" if record.outcome == "refuse" else "reshoot"
    if record.role != Role.SAMPLE:
        return "control" if Check(*record.control).outcome == "passed" else "unchecked"
    if any(answer.positive for answer in answers):
        return "positive"
    statuses = {answer.status for answer in answers}
    return "no_call" if "no_call" in statuses else "call" if "call" in statuses else "unscored"
