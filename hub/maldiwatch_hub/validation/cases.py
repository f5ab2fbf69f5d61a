"""Reads all that was said about a period's isolates, by the models and by the laboratory."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, Row, Text, func, literal, select, type_coerce

from maldiwatch.isolates.answers import OTHER_SPECIES
from maldiwatch.isolates.lifecycle import State
from maldiwatch.isolates.patients import Orders
from maldiwatch.isolates.reports import Reached, accepted
from maldiwatch.isolates.review import Policy, Status, recount
from maldiwatch.isolates.statements import UNLIKELY, Statement
from maldiwatch.labels import SPECIES
from maldiwatch.laboratory.linking import reports_about
from maldiwatch.models.card import Card
from maldiwatch.store.audit import SYSTEM, audit
from maldiwatch.store.columns import now
from maldiwatch.store.labels.findings import (
    findings,
    labels_by_isolate,
    load_isolates,
    load_reports,
)
from maldiwatch.store.reporting.answers import answers
from maldiwatch.store.reporting.outbox import outbox, to_told
from maldiwatch.store.reporting.patients import patients_of
from maldiwatch.store.spectra.isolates import Isolate, isolates
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.reporting.facts import Batch
from maldiwatch_hub.validation.band_history import BandHistory
from maldiwatch_hub.validation.scope import Scope

BATCH = 500


class Answered(NamedTuple):
    call: str | None
    """As the error rates take it: also one that the laboratory's name has overruled."""
    status: str
    reason_code: str | None
    band: int | None


class Sent(NamedTuple):
    """One model's part of a message that the real LIS accepted."""

    call: str | None
    control_id: str
    at: datetime


class Given(NamedTuple):
    """A final result as the laboratory sent it, which it may since have changed."""

    value: str
    resulted_at: datetime | None
    received_at: datetime


@dataclass
class Case:
    """An isolate. What the models said is by their hashes, and the results are by target."""

    isolate: Isolate
    day: date
    patient: str | None
    retractions: Sequence[Row[Any]]
    """Entries of the audit trail."""
    spots: list[Row[Any]] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    given: dict[str, list[Given]] = field(default_factory=dict)
    answers: dict[str, Answered] = field(default_factory=dict)
    retracted: dict[str, Answered] = field(default_factory=dict)
    """The answers that its retracted spots had."""
    sent: dict[str, list[Sent]] = field(default_factory=dict)
    in_lis: dict[str, str | None] = field(default_factory=dict)

    @property
    def species(self) -> str:
        return self.labels.get(SPECIES, "")


Cases = Mapping[int, Case]


class CaseReader:
    def __init__(self, connection: Connection, scope: Scope, cards: Mapping[str, Card]) -> None:
        self._connection, self._scope, self._cards = connection, scope, cards
        self.bands = BandHistory(connection, scope.site, cards)

    def batches(self, *, timed: bool = False) -> Iterator[Cases]:
        """Oldest first. `given` is filled if `timed`, or for a change or a retraction."""
        scope = self._scope
        chosen = select(isolates).where(*scope.covers(isolates.c.first_at, isolates.c.site))
        patients, retractions = (
            patients_of(self._connection, chosen.subquery()),
            self._retractions(),
        )
        found = self._rows(chosen.order_by(isolates.c.first_at, isolates.c.id))
        for start in range(0, len(found), BATCH):
            cases = {
                row.id: Case(
                    row,
                    scope.local(row.first_at).date(),
                    patients.get(row.id),
                    retractions.get(f"isolate {row.id}", ()),
                )
                for row in found[start : start + BATCH]
            }
            self._add_spots(cases)
            for key, said in labels_by_isolate(self._connection, cases.keys()).items():
                cases[key].labels = said
            self._add_given(cases, timed)
            self._add_answers(cases)
            self._add_retracted(cases)
            self._add_messages(cases)
            yield cases

    def _rows(self, query: Executable) -> Sequence[Any]:
        return self._connection.execute(query).all()

    def _retractions(self) -> Mapping[str, list[Row[Any]]]:
        # A partial index serves this only if the planner can see the name.
        by_people = audit.c.actor != literal(SYSTEM, literal_execute=True)
        query = select(audit).filter_by(site=self._scope.site, action="retract").where(by_people)
        found = defaultdict(list)
        for entry in self._rows(query.order_by(audit.c.id)):
            found[entry.subject].append(entry)
        return found

    def _add_spots(self, cases: Cases) -> None:
        query = select(
            *results.c["isolate_id", "id", "instrument", "serial", "acquired_at", "fid_sha1"],
            *results.c["set_aside", "retracted_at"],
        )
        for spot in self._rows(query.where(results.c.isolate_id.in_(cases))):
            cases[spot.isolate_id].spots.append(spot)

    def _add_given(self, cases: Cases, timed: bool) -> None:
        site, accessions = self._scope.site, {case.isolate.accession for case in cases.values()}
        if not timed:
            retracted = {case.isolate.accession for case in cases.values() if case.retractions}
            accessions = self._with_two_values(accessions) | retracted
        reports = load_reports(self._connection, site, accessions)
        for accession, siblings in load_isolates(self._connection, site, reports.keys()).items():
            shot = [isolate for isolate in siblings if isolate.shot]
            for isolate in (isolate for isolate in shot if isolate.id in cases):
                for report in reports_about(isolate, shot, reports[accession]):
                    for label in report.labels if report.source == "laboratory" else ():
                        if label.value:
                            given = Given(label.value, label.resulted_at, report.received_at)
                            cases[isolate.id].given.setdefault(label.target, []).append(given)

    def _with_two_values(self, accessions: set[str]) -> set[str]:
        """Linking reports to isolates is slow, and few specimens' results ever change."""
        query = select(*findings.c["accession", "labels"]).filter_by(site=self._scope.site)
        first: dict[tuple[str, str], str | None] = {}
        return {
            accession
            for accession, said in self._rows(query.where(findings.c.accession.in_(accessions)))
            for label in said
            if first.setdefault((accession, label[0]), label[1]) != label[1]
        }

    def _add_answers(self, cases: Cases) -> None:
        call = func.coalesce(answers.c.label, answers.c.overruled)
        query = select(*answers.c["isolate_id", "model_hash"], call)
        query = query.add_columns(*answers.c["status", "reason_code", "band"])
        query = query.where(answers.c.reason_code.is_distinct_from(OTHER_SPECIES))
        for key, model_hash, *answer in self._rows(query.where(answers.c.isolate_id.in_(cases))):
            if model_hash in self._cards:
                cases[key].answers[model_hash] = Answered(*answer)

    def _add_retracted(self, cases: Cases) -> None:
        """A retraction deletes the stored answer, so it is worked out as it was then."""
        wanted = [case for case in cases.values() if any(s.retracted_at for s in case.spots)]
        if not wanted:
            return
        batch = Batch(self._connection, [case.isolate for case in wanted])
        policy = Policy(self._scope.settings.max_age, require_order=False, test_lis=None)
        for case in wanted:
            facts = batch.facts(case.isolate, Orders())
            spots = [replace(spot, retracted_at=None) for spot in facts.spots if spot.retracted_at]
            then = {key: self.bands.at(key, spots[0].received_at) for key in self._cards}
            before = replace(facts, status=Status(state=State.NEW), spots=spots, kept_bands=then)
            case.retracted = {
                key: Answered(
                    said.label or said.overruled, said.status, said.reason_code, said.band
                )
                for key, said in recount(before, policy, now()).answers.items()
                if key in self._cards and said.status != "not_applicable"
            }

    def _add_messages(self, cases: Cases) -> None:
        query = select(*outbox.c["isolate_id", "control_id", "answered_at", "created_at"])
        query = query.add_columns(*outbox.c["content", "state", "reached"])
        query = query.where(outbox.c.isolate_id.in_(cases), outbox.c.reached == Reached.YES)
        if self._scope.model:
            # Reading messages is the slowest step, and most are about other organisms.
            (key,) = self._cards
            names_it = type_coerce(outbox.c.content, Text).contains(key)
            its = select(outbox.c.isolate_id).where(outbox.c.isolate_id.in_(cases), names_it)
            query = query.where(outbox.c.isolate_id.in_(its.correlate(None)))
        told = defaultdict(list)
        for message in self._rows(query.order_by(outbox.c.id)):
            if not (said := to_told(message)).report.is_for(test_lis=False):
                continue
            told[message.isolate_id].append(said)
            sent = cases[message.isolate_id].sent
            receipt = message.control_id, message.answered_at or message.created_at
            for key, call in self._calls(said.report.statements).items():
                sent.setdefault(key, []).append(Sent(call, *receipt))
        for isolate_id, messages in told.items():
            cases[isolate_id].in_lis = self._calls(accepted(messages))

    def _calls(self, statements: Sequence[Statement]) -> dict[str, str | None]:
        return {
            said.model_hash: card.negative if said.value == UNLIKELY else said.label
            for said in statements
            if (card := self._cards.get(said.model_hash))
        }
