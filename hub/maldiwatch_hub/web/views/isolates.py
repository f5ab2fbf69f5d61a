"""An isolate: its spots, its predictions, what the LIS was told, and the laboratory's result."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from maldiwatch.isolates.lifecycle import AWAITING_MODEL, REASONS, State
from maldiwatch.isolates.reports import Delivery, accepted, perhaps_held
from maldiwatch.isolates.statements import Statement
from maldiwatch.labels import SPECIES
from maldiwatch.results import Prediction
from maldiwatch.store.labels.findings import known_of, labels_of
from maldiwatch.store.reporting.answers import Answers, answers_of
from maldiwatch.store.reporting.outbox import latest_of, messages_of, told_about
from maldiwatch.store.reporting.site_calls import kept_bands
from maldiwatch.store.spectra.isolates import Isolate as IsolateRow
from maldiwatch.store.spectra.isolates import isolates, sample_id_of
from maldiwatch.store.spectra.predictions import predictions_of
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.actions.isolates import isolate_token
from maldiwatch_hub.actions.sample_ids import last_assignment
from maldiwatch_hub.web.access import Id, Visitor
from maldiwatch_hub.web.views import Shown, sentence
from maldiwatch_hub.web.views.answers import Answer, Panel, Peaks
from maldiwatch_hub.web.views.audit import Entry, history
from maldiwatch_hub.web.views.clones import Case, cases_of
from maldiwatch_hub.web.views.clusters import Summary, cluster_of
from maldiwatch_hub.web.views.messages import Message, Pause, message, pauses
from maldiwatch_hub.web.views.spots import Spot, describe, held_plates, with_spectra

MOST_PEAKS = 5


class Isolate(Shown):
    id: int
    site: str
    sample_id: str
    first_at: datetime
    state: State
    seen: str
    """Names this state, for an act on the isolate or one of its spots."""
    held: bool
    """It is on the holding list."""
    settling: bool
    """It is waiting for more spots, or for its turn."""
    reason_code: str | None
    reason: str | None
    """Why it, or its latest spot, has not gone to the LIS."""


class Said(Shown):
    """One statement of a report."""

    target: str
    words: str
    probability: float | None
    reason: str | None
    model: str
    model_hash: str


class IsolatePage(Shown):
    isolate: Isolate
    in_lis: list[Said]
    """What the LIS holds: the last report that it accepted."""
    perhaps_in_lis: list[Said]
    """A later report that it was sent and has not accepted, and may have kept."""
    releasable: bool
    """A release could send something."""
    answers: list[Answer]
    """Each model's prediction, from the spots that count. None is a susceptibility result."""
    spots: list[Spot]
    assigned: list[int]
    """The spots whose assignment can be taken back."""
    spectra: list[int]
    """The spots whose spectrum can be drawn."""
    held_plates: list[int]
    """Those of its plates on which a control has failed."""
    species: Sequence[str]
    """What the LIS and Biotyper call it. Several names are a dispute."""
    results: dict[str, str]
    """The laboratory's own results, by antibiotic or clone."""
    latest: Message | None
    """The last message that counts with the site's LIS."""
    clones: list[Case]
    cluster: Summary | None
    messages: list[Message]
    """Newest first."""
    pauses: list[Pause]
    history: list[Entry]


def isolate(visit: Visitor, id: Id) -> IsolatePage:
    """All that is known about an isolate."""
    row, connection = visit.one(isolates, isolates.c.id == id), visit.connection
    records = visit.rows(visit.select(results).filter_by(isolate_id=id).order_by(results.c.id))
    predicted = predictions_of(connection, [record.id for record in records])
    panel, species = Panel(visit, row.site), known_of(connection, [row])[id].species
    labels, sent = labels_of(connection, row), messages_of(connection, id)
    answers, kept = answers_of(connection, [id])[id], kept_bands(connection, [id])[id]
    counted = [p for record in records if not record.set_aside for p in predicted[record.id]]
    test_lis = visit.settings(row.site).test_lis
    told, latest = told_about(connection, id, test_lis), latest_of(sent, test_lis)
    return IsolatePage(
        isolate=summarise(row),
        in_lis=_in_order(accepted(told)),
        perhaps_in_lis=_in_order(perhaps_held(told)),
        releasable=_is_releasable(row, latest and latest.state),
        answers=panel.show(answers, _driving_peaks(answers, counted)),
        spots=[describe(record, predicted[record.id], panel, species, kept) for record in records],
        assigned=[r.id for r in records if r.assigned_id and last_assignment(connection, r)],
        spectra=with_spectra(visit, records),
        held_plates=held_plates(visit, records),
        species=species,
        results={target: value for target, value in labels.items() if target != SPECIES},
        latest=message(latest, row) if latest else None,
        clones=cases_of(visit, id),
        cluster=cluster_of(visit, id),
        messages=[message(each, row) for each in reversed(sent)],
        pauses=[pause for pause in pauses(visit) if pause.site == row.site],
        history=history(visit, [f"isolate {id}", *(f"result {record.id}" for record in records)]),
    )


def summarise(row: IsolateRow) -> Isolate:
    return Isolate.model_validate(
        {
            **row._mapping,
            "sample_id": sample_id_of(row),
            "seen": isolate_token(row),
            "settling": bool(row.due_at or row.recount_at),
            "reason": row.reason_code and sentence(REASONS[row.reason_code]),
        }
    )


def _in_order(statements: Iterable[Statement]) -> list[Said]:
    """As the predictions and the laboratory's results beside them, not by the LIS's codes."""
    ordered = sorted(statements, key=lambda said: (said.kind != "species", said.target))
    return list(map(Said.model_validate, ordered))


def _is_releasable(row: IsolateRow, latest: Delivery | None) -> bool:
    if latest == Delivery.PARKED or row.reason_code == AWAITING_MODEL:
        return False
    unreported = row.state == State.UNREPORTED and row.urgent
    return row.held or unreported or row.state == State.RETRACTED or latest == Delivery.DROPPED


def _driving_peaks(answers: Answers, counted: Sequence[Prediction]) -> dict[str, Peaks]:
    """For each model, the peaks that most of the spots which agree with its answer name."""
    named: dict[str, Counter[float]] = defaultdict(Counter)
    absent: dict[str, set[float]] = defaultdict(set)
    for spot in counted:
        if spot.model_hash in answers and spot.label == answers[spot.model_hash].label:
            named[spot.model_hash].update(spot.peaks)
            absent[spot.model_hash].update(spot.absent)
    most = {key: [mz for mz, _ in peaks.most_common(MOST_PEAKS)] for key, peaks in named.items()}
    return {key: Peaks(its, [mz for mz in its if mz in absent[key]]) for key, its in most.items()}
