"""What a site's instruments shot in a period: spots, controls, and the versions that read them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, select

from maldiwatch.isolates.controls import SIGNAL, Check
from maldiwatch.isolates.error_rates import Rate
from maldiwatch.store.spectra.plates import plates
from maldiwatch.store.spectra.records import Role, results
from maldiwatch_hub.validation.scope import Scope


class FailedControl(NamedTuple):
    at: datetime
    instrument: str
    run: str
    name: str | None
    finding: str
    still_held: bool
    released_at: datetime | None


@dataclass
class Shots:
    """One instrument's."""

    spots: int = 0
    """Of samples."""
    backfill: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    plates: set[int] = field(default_factory=set)
    serials: set[str] = field(default_factory=set)
    days: set[date] = field(default_factory=set)
    days_passed: set[date] = field(default_factory=set)
    checks: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """The outcomes of its controls, by what was checked."""

    @property
    def failed(self) -> Rate:
        return Rate(self.failures.total(), self.spots)

    @property
    def days_unchecked(self) -> list[date]:
        """It shot samples, and no control passed."""
        return sorted(self.days - self.days_passed)


class Workload:
    def __init__(self, connection: Connection, scope: Scope) -> None:
        self.instruments: dict[str, Shots] = defaultdict(Shots)
        self.failed_controls: list[FailedControl] = []
        self.software: dict[str, list[date]] = defaultdict(list)
        """The day of each spot that a version read."""
        self.references: dict[tuple[str, str], list[date]] = defaultdict(list)
        """The same by instrument and reference."""
        query = select(
            *results.c["instrument", "serial", "plate_id", "acquired_at", "role", "backfill"],
            *results.c["outcome", "reason_code", "control", "sample_id", "software", "reference"],
            *plates.c["run", "held", "released_at"],
        ).join_from(results, plates)
        query = query.where(
            *scope.covers(results.c.acquired_at, results.c.site),
            results.c.set_aside.is_distinct_from("copy"),
        )
        for spot in connection.execute(query.order_by(results.c.acquired_at)):
            self._add(spot, scope.local(spot.acquired_at).date())

    @property
    def failed(self) -> Rate:
        rates = [shots.failed for shots in self.instruments.values()]
        return Rate(sum(rate.count for rate in rates), sum(rate.total for rate in rates))

    def _add(self, spot: Row[Any], day: date) -> None:
        shots = self.instruments[spot.instrument]
        shots.plates.add(spot.plate_id)
        if spot.serial:
            shots.serials.add(spot.serial)
        self.software[spot.software].append(day)
        self.references[spot.instrument, spot.reference or ""].append(day)
        if spot.role != Role.SAMPLE:
            self._add_control(shots, spot, day)
            return
        shots.spots += 1
        shots.backfill += spot.backfill
        shots.days.add(day)
        if spot.outcome != "read" or spot.reason_code:
            shots.failures[spot.reason_code or spot.outcome] += 1

    def _add_control(self, shots: Shots, spot: Row[Any], day: date) -> None:
        check = Check(*spot.control) if spot.control else Check("unchecked", SIGNAL, "")
        is_blank = spot.role == Role.BLANK
        shots.checks["blank" if is_blank else check.subject][check.outcome] += 1
        if check.outcome == "passed" and not is_blank:
            shots.days_passed.add(day)
        if check.outcome == "failed":
            place = spot.acquired_at, spot.instrument, spot.run, spot.sample_id
            self.failed_controls.append(
                FailedControl(*place, check.without_advice, spot.held, spot.released_at)
            )
