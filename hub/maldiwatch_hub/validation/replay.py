"""What models would have called, had a period's isolates come live and their labels soon after.

Backfill and rescoring answer a whole history before any of its labels has set a band.
"""

from collections.abc import Mapping
from dataclasses import replace

from sqlalchemy import Connection

from maldiwatch.isolates.band_setting import DELAY, Labelled, replayed_band
from maldiwatch.isolates.truth import label_call
from maldiwatch_hub.validation.cases import Case, Cases
from maldiwatch_hub.validation.recounting import Recount
from maldiwatch_hub.validation.scope import Scope
from maldiwatch_hub.validation.tally import Tally


class Replay:
    """Give it the batches oldest first. No isolate's label has a part in its own call."""

    def __init__(self, scope: Scope, tallies: Mapping[str, Tally]) -> None:
        self._scope, self._tallies = scope, tallies
        self._labelled: dict[str, list[Labelled]] = {key: [] for key in tallies}
        self._bands = {key: replayed_band(tally.card, ()) for key, tally in tallies.items()}

    def answer(self, connection: Connection, cases: Cases) -> Cases:
        """Those that have a result, each with its replayed answers and no message."""
        wanted = [case for case in cases.values() if self._models_for(case)]
        recount = Recount(connection, self._scope, wanted)
        return {case.isolate.id: self._answer(recount, case) for case in wanted}

    def _models_for(self, case: Case) -> list[str]:
        answered = case.answers | case.retracted
        return [key for key in answered if self._tallies[key].target in case.labels]

    def _answer(self, recount: Recount, case: Case) -> Case:
        bands = {key: self._bands[key] for key in self._models_for(case)}
        answers = recount.of_counted(case, bands)
        retracted = recount.of_retracted(case, bands) if case.retracted else {}
        for key, said in answers.items():
            tally, labelled = self._tallies[key], self._labelled[key]
            outcome = label_call(tally.card, case.labels[tally.target], said.call)
            if outcome and tally.is_tested_by(case, said.reason_code):
                labelled.append(Labelled(*outcome, said.score))
                # To set it after every label would take many minutes for a panel.
                if len(labelled) % DELAY == 0:
                    self._bands[key] = replayed_band(tally.card, labelled)
        return replace(case, answers=answers, retracted=retracted, sent={}, in_lis={})
