"""Counts one model's calls against the laboratory's results, isolate by isolate."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from functools import cache, partial
from typing import Any, NamedTuple

from sqlalchemy import Row

from maldiwatch.isolates.bands import Basis, SiteBand
from maldiwatch.isolates.truth import is_judged, label_call
from maldiwatch.models.card import Card
from maldiwatch.store.spectra.isolates import sample_id_of
from maldiwatch_hub.validation.cases import Case, Sent
from maldiwatch_hub.validation.counts import Call, Counts
from maldiwatch_hub.validation.criteria import has_sides


class Discrepancy(NamedTuple):
    kind: str
    """very_major, major or wrong. Else other_species, result_changed or no_result."""
    sample_id: str
    day: date
    instruments: Sequence[str]
    call: str
    result: str | None
    earlier_results: Sequence[str]
    sent: Sent | None
    fate: str
    """What became of the call: it stands, or was corrected or withdrawn."""
    retractions: Sequence[Row[Any]]
    result_came: datetime | None
    trained_on: bool


class Tally:
    """An isolate counts by its first wrong call, which no later act hides; else by its last."""

    def __init__(self, model_hash: str, card: Card) -> None:
        self.hash, self.card, self.target = model_hash, card, card.purpose.target
        self.told, self.answered = Counts(card), Counts(card)
        self.unanswered = 0
        """Isolates of its organism that have a result and no answer."""
        self.before_labels = 0
        """Those with a result that it answered under a first band, which waited for labels."""
        self.no_call_reasons: Counter[str | None] = Counter()
        self.band_versions: set[int | None] = set()
        self.discrepancies: list[Discrepancy] = []
        self.is_judged = cache(partial(is_judged, card))
        self._outcome = cache(partial(label_call, card))

    @property
    def has_unsent_answers(self) -> bool:
        answered, told = self.answered, self.told
        return (answered.isolates, answered.called) != (told.isolates, told.called)

    @property
    def needs_replay(self) -> bool:
        return self.before_labels > self.answered.counted.total() / 2

    def add(self, case: Case) -> None:
        key, result = self.hash, case.labels.get(self.target)
        sent, stored = case.sent.get(key, ()), case.answers.get(key)
        answers = [each for each in (case.retracted.get(key), stored) if each]
        if not (sent or answers):
            self.unanswered += result is not None
            return
        told = [message.call for message in sent]
        judged = self.is_judged(case.species, None if sent else answers[-1].reason_code)
        if not sent and not (judged and (result or answers[-1].status != "not_applicable")):
            return
        calls = told + [answer.call for answer in answers]
        trained_on = self.has_seen(case)
        if sent:
            standing = [case.in_lis[key]] if key in case.in_lis else []
            self._count(self.told, case, told, standing, judged, trained_on)
        standing = [stored.call] if stored else []
        self._count(self.answered, case, calls, standing, judged, trained_on)
        if answers:
            self.band_versions.add(answers[-1].band.version)
            if judged and result and not trained_on:
                self.before_labels += self._awaits_labels(answers[-1].band)
        if calls[-1] is None:
            self.no_call_reasons[answers[-1].reason_code if answers else None] += 1
        if found := self._find_discrepancy(case, calls, judged):
            self._list(case, *found, trained_on)

    def has_seen(self, case: Case) -> bool:
        digests = (spot.fid_sha1 for spot in case.spots)
        return bool(self.card.trained_on) and any(map(self.card.has_seen, filter(None, digests)))

    def is_tested_by(self, case: Case, reason_code: str | None) -> bool:
        return self.is_judged(case.species, reason_code) and not self.has_seen(case)

    def is_right(self, case: Case) -> bool:
        """Whether the LIS holds a counted call of this model's, and was never told a wrong one."""
        result, call = case.labels.get(self.target), case.in_lis.get(self.hash)
        if not (result and call and self._outcome(result, call)):
            return False
        wrong = self._first_wrong(result, [message.call for message in case.sent[self.hash]])
        return not wrong and self.is_tested_by(case, None)

    def _count(
        self,
        counts: Counts,
        case: Case,
        calls: Sequence[Call],
        standing: Sequence[Call],
        judged: bool,
        trained_on: bool,
    ) -> None:
        result, patient = case.labels.get(self.target), case.patient or (case.isolate.accession,)
        counts.isolates += 1
        counts.called += any(calls)
        if not judged:
            counts.other_species += 1
        elif trained_on:
            counts.trained_on += 1
            counts.patients.add(patient)
        elif result is None:
            counts.no_result += 1
        elif self._outcome(result, None) is None:
            counts.not_judged += 1
        else:
            wrong = self._first_wrong(result, calls)
            pair = result, wrong or calls[-1]
            counts.counted[pair] += 1
            if wrong or self._could_err(case, result):
                counts.at_risk[pair] += 1
            counts.without_patient += case.patient is None
            if patient not in counts.patients:
                counts.patients.add(patient)
                counts.firsts[pair] += 1
            if standing:
                counts.standing[result, standing[0]] += 1
            if wrong and not self._first_wrong(result, standing):
                counts.taken_back += 1

    def _awaits_labels(self, band: SiteBand) -> bool:
        if band.version != 0 or self.card.thresholds.band is None:
            return False
        waiting = Basis.WAITING, Basis.OTHER_INSTRUMENT
        return band.negative.basis in waiting or band.positive.basis in waiting

    def _could_err(self, case: Case, result: str) -> bool:
        """Whether the band was open to the call that would have been wrong."""
        said = case.answers.get(self.hash) or case.retracted.get(self.hash)
        outcome = self._outcome(result, None)
        if not (said and outcome and self.card.thresholds.band):
            return True
        is_positive = outcome.truth == self.card.positive
        return (said.band.negative if is_positive else said.band.positive).open

    def _first_wrong(self, result: str, calls: Iterable[Call]) -> Call:
        for call in calls:
            if call and (outcome := self._outcome(result, call)) and outcome.call != outcome.truth:
                return call
        return None

    def _find_discrepancy(
        self, case: Case, calls: Sequence[Call], judged: bool
    ) -> tuple[str, str] | None:
        """Its kind, and the call."""
        result, sent = case.labels.get(self.target), case.sent.get(self.hash, ())
        if judged and result and (wrong := self._first_wrong(result, calls)):
            return self._kind_of_error(wrong), wrong
        for given in case.given.get(self.target, ()) if judged else ():
            if wrong := self._first_wrong(given.value, calls):
                return "result_changed", wrong
        if judged and result:
            return None
        for call in filter(None, (message.call for message in sent)):
            if not judged:
                return "other_species", call
            if call != case.in_lis.get(self.hash):
                return "no_result", call
        return None

    def _kind_of_error(self, call: str) -> str:
        if not has_sides(self.card):
            return "wrong"
        return "major" if call == self.card.positive else "very_major"

    def _list(self, case: Case, kind: str, call: str, trained_on: bool) -> None:
        key = self.hash
        result = case.species if kind == "other_species" else case.labels.get(self.target)
        given = case.given.get(self.target, ())
        earlier = {each.value for each in given if each.value != case.labels.get(self.target)}
        sent = next((message for message in case.sent.get(key, ()) if message.call == call), None)
        left = case.in_lis if sent else {key: a.call for key, a in case.answers.items()}
        fate = "withdrawn" if key not in left else "stands" if left[key] == call else "corrected"
        self.discrepancies.append(
            Discrepancy(
                kind=kind,
                sample_id=sample_id_of(case.isolate),
                day=case.day,
                instruments=sorted({spot.instrument for spot in case.spots}),
                call=call,
                result=result,
                earlier_results=sorted(earlier),
                sent=sent,
                fate=fate,
                retractions=case.retractions,
                result_came=min((each.received_at for each in given), default=None),
                trained_on=trained_on,
            )
        )


class Panel:
    """Gives each isolate to the tallies of the models that have to do with it."""

    def __init__(self, cards: Mapping[str, Card]) -> None:
        self.tallies = {key: Tally(key, card) for key, card in cards.items()}
        self.isolates = self.unsettled = 0
        self._for_species = cache(
            lambda name: [key for key, card in cards.items() if card.purpose.organism in ("", name)]
        )

    def add(self, cases: Iterable[Case]) -> None:
        for case in cases:
            self.isolates += bool(case.spots)
            self.unsettled += bool(case.isolate.due_at or case.isolate.recount_at)
            for key in {
                *case.answers,
                *case.retracted,
                *case.sent,
                *self._for_species(case.species),
            }:
                self.tallies[key].add(case)
