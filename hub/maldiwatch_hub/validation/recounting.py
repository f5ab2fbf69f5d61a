"""Works an isolate's answers out again, under bands of the caller's choice. It stores nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from maldiwatch.isolates.band_setting import score_of
from maldiwatch.isolates.bands import SiteBand
from maldiwatch.isolates.lifecycle import State
from maldiwatch.isolates.patients import Orders
from maldiwatch.isolates.review import Facts, Policy, Status, recount
from maldiwatch.store.columns import now
from maldiwatch_hub.reporting.facts import Batch
from maldiwatch_hub.validation.cases import Answered, Case
from maldiwatch_hub.validation.scope import Scope

Bands = Mapping[str, SiteBand]
"""Of the models whose answers are wanted, by hash."""


class Recount:
    def __init__(self, connection: Connection, scope: Scope, cases: Sequence[Case]) -> None:
        self._batch = Batch(connection, [case.isolate for case in cases])
        self._policy = Policy(scope.settings.max_age, require_order=False, test_lis=None)

    def of_counted(self, case: Case, bands: Bands) -> dict[str, Answered]:
        return self._answer(self._batch.facts(case.isolate, Orders()), bands)

    def of_retracted(self, case: Case, bands: Bands) -> dict[str, Answered]:
        facts = self._batch.facts(case.isolate, Orders())
        spots = [replace(spot, retracted_at=None) for spot in facts.spots if spot.retracted_at]
        found = self._answer(replace(facts, status=Status(state=State.NEW), spots=spots), bands)
        return {key: said for key, said in found.items() if said.status != "not_applicable"}

    def _answer(self, facts: Facts, bands: Bands) -> dict[str, Answered]:
        verdict = recount(replace(facts, kept_bands=bands), self._policy, now())
        serials = {spot.serial for spot in verdict.selection.counted}
        return {
            key: Answered(
                said.label or said.overruled,
                said.status,
                said.reason_code,
                bands[key].on(facts.cards[key], serials),
                score_of(facts.cards[key], said.reason_code, said.probabilities),
            )
            for key, said in verdict.answers.items()
            if key in bands
        }
