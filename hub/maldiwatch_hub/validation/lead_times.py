"""By how many hours right predictions reached the LIS before the laboratory's own result."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time
from statistics import quantiles
from typing import Any

from sqlalchemy import Connection, select

from maldiwatch.isolates.reports import Delivery
from maldiwatch.store.audit import audit
from maldiwatch_hub.validation.cases import Case, Cases
from maldiwatch_hub.validation.scope import Scope
from maldiwatch_hub.validation.tally import Tally


@dataclass
class Leads:
    timed: list[float] = field(default_factory=list)
    dated: list[float] = field(default_factory=list)
    """Up to the start of the day, where a result has only a date. The true lead is no shorter."""
    unknown: int = 0

    def to_dict(self) -> dict[str, Any]:
        return {"timed": _spread(self.timed), "dated": _spread(self.dated), "unknown": self.unknown}


class LeadTimes:
    def __init__(self, scope: Scope, tallies: Mapping[str, Tally]) -> None:
        self._scope, self._tallies = scope, tallies
        self.by_model: dict[str, Leads] = defaultdict(Leads)
        self.resistance = Leads()
        """Of all resistance models together."""

    def add(self, connection: Connection, cases: Cases) -> None:
        delivered = _first_deliveries(connection, cases)
        for case in cases.values():
            for key, call in case.in_lis.items():
                tally = self._tallies[key]
                if not tally.is_right(case):
                    continue
                first = next(sent for sent in case.sent[key] if sent.call == call)
                told_at = delivered.get(first.control_id, first.at)
                self._note(self.by_model[key], case, tally.target, told_at)
                if tally.card.kind == "resistance":
                    self._note(self.resistance, case, tally.target, told_at)

    def _note(self, leads: Leads, case: Case, target: str, told_at: datetime) -> None:
        """The first result counts, so that a correction does not lengthen the lead."""
        first = min(case.given.get(target, ()), key=lambda each: each.received_at, default=None)
        if first is None or first.resulted_at is None:
            leads.unknown += 1
            return
        # Midnight is how a bare date is stored. No result is younger than its arrival.
        only_a_date = self._scope.local(first.resulted_at).time() == time.min
        hours = (min(first.resulted_at, first.received_at) - told_at).total_seconds() / 3600
        (leads.dated if only_a_date else leads.timed).append(hours)


def _first_deliveries(connection: Connection, cases: Cases) -> dict[str, datetime]:
    """By control id. The outbox has only the last, which differs once a message is sent again."""
    subjects = [f"isolate {key}" for key in cases]
    query = select(*audit.c["details", "at"]).where(audit.c.subject.in_(subjects))
    query = query.filter_by(action=Delivery.DELIVERED).order_by(audit.c.id.desc())
    return {details["control_id"]: at for details, at in connection.execute(query)}


def _spread(hours: Sequence[float]) -> dict[str, float] | None:
    if not hours:
        return None
    low, median, high = quantiles(hours, method="inclusive") if hours[1:] else [hours[0]] * 3
    return {
        "count": len(hours),
        "lower_quartile": low,
        "median": median,
        "upper_quartile": high,
        "not_ahead": sum(lead <= 0 for lead in hours),
    }
