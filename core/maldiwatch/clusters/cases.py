"""An isolate as cluster detection sees it, and how patients are counted."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from maldiwatch.similarity.peak_lists import PeakList


class Case(NamedTuple):
    isolate: int
    patient: Hashable
    """Where nobody has named the patient, the specimen stands in."""
    at: datetime
    """When it was first shot, by its site's clock."""
    plate: Hashable
    instrument: Hashable
    spots: Callable[[], Sequence[PeakList]]
    """Called only when its peaks are needed."""
    version: Hashable = None
    """Changes when its spots do."""


def first_of_each_patient(cases: Sequence[Case], places: Iterable[int]) -> list[int]:
    """Of these places among cases in the order of time, each patient's first."""
    return sorted({cases[at].patient: at for at in sorted(places, reverse=True)}.values())
