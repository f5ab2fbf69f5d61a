"""Reads a period's isolates as cases."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Executable, Row, Text, func, literal, select, type_coerce

from maldiwatch.isolates.answers import OTHER_SPECIES
from maldiwatch.isolates.bands import SiteBand
from maldiwatch.isolates.reports import Reached, accepted
from maldiwatch.isolates.statements import UNLIKELY, Statement
from maldiwatch.laboratory.linking import reports_about
from maldiwatch.models.card import Card
from maldiwatch.store.audit import SYSTEM, audit
from maldiwatch.store.labels.findings import (
    findings,
    labels_by_isolate,
    load_isolates,
    load_reports,
)
from maldiwatch.store.reporting.answers import answers
from maldiwatch.store.reporting.outbox import outbox, to_told
from maldiwatch.store.reporting.patients import patients_of
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.validation.band_history import BandHistory
from maldiwatch_hub.validation.cases import Answered, Case, Cases, Given, Sent
from maldiwatch_hub.validation.recounting import Recount
from maldiwatch_hub.validation.scope import Scope

BATCH = 500


class CaseReader:
    def __init__(self, connection: Connection, scope: Scope, cards: Mapping[str, Card]) -> None:
        self._connection, self._scope, self._cards = connection, scope, cards
        self.bands = BandHistory(connection, scope.site, cards)
        self._band_on = cache(self._find_band)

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
            *results.c["set_aside", "received_at", "retracted_at"],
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
        query = query.where(answers.c.isolate_id.in_(cases))
        serials = {
            key: frozenset(spot.serial for spot in case.counted_spots)
            for key, case in cases.items()
        }
        for key, model_hash, label, status, reason_code, version in self._rows(query):
            if model_hash in self._cards:
                band = self._band_on(model_hash, version, serials[key])
                cases[key].answers[model_hash] = Answered(label, status, reason_code, band)

    def _find_band(self, key: str, version: int | None, serials: frozenset[str | None]) -> SiteBand:
        return self.bands.version(key, version).on(self._cards[key], serials)

    def _add_retracted(self, cases: Cases) -> None:
        """A retraction deletes the stored answer, so it is worked out as it was then."""
        wanted = [case for case in cases.values() if case.retracted_spots]
        if not wanted:
            return
        recount = Recount(self._connection, self._scope, wanted)
        for case in wanted:
            came = min(spot.received_at for spot in case.retracted_spots)
            then = {key: self.bands.at(key, came) for key in self._cards}
            case.retracted = recount.of_retracted(case, then)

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
