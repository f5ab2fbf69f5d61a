"""All that was said about one isolate, by the models and by the laboratory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, NamedTuple

from sqlalchemy import Row

from maldiwatch.isolates.bands import SiteBand
from maldiwatch.labels import SPECIES
from maldiwatch.store.spectra.isolates import Isolate


class Answered(NamedTuple):
    call: str | None
    """As the error rates take it: also one that the laboratory's name has overruled."""
    status: str
    reason_code: str | None
    band: SiteBand
    """As it served on the isolate's instruments."""
    score: float | None = None
    """What a band is set from. Only an answer that is worked out again has it."""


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

    @property
    def counted_spots(self) -> list[Row[Any]]:
        return [spot for spot in self.spots if spot.set_aside is None]

    @property
    def retracted_spots(self) -> list[Row[Any]]:
        return [spot for spot in self.spots if spot.retracted_at]


Cases = Mapping[int, Case]
