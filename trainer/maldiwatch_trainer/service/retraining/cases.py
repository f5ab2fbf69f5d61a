"""Labelled isolates, and which of them are kept back to test a candidate."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from maldiwatch.models.card import Card

MOST_HELD_OUT = 1000


class Spot(NamedTuple):
    acquisition: str
    scan: int
    fid_sha1: str
    path: str


@dataclass(frozen=True)
class Case:
    """An isolate with a label for the target."""

    id: int
    site: str
    first_at: datetime
    value: str
    group: str
    """Its patient where that is known, and else its specimen."""
    spots: tuple[Spot, ...]
    strains: tuple[tuple[str, str], ...] = ()
    """For a clone, its other labels that name a strain, such as ("mlst", "ST73")."""

    def seen_by(self, card: Card) -> bool:
        return any(card.has_seen(spot.fid_sha1) for spot in self.spots)


def split(
    cases: Sequence[Case], serving: Sequence[Card], share: float
) -> tuple[list[Case], list[Case]]:
    """The cases to train on, and those of the newest patients that no serving model has seen.

    The share is taken of each site and label, so that every one of them is tested.
    """
    groups = defaultdict(list)
    for case in sorted(cases, key=lambda case: (case.first_at, case.id)):
        groups[case.group].append(case)
    share = min(share, MOST_HELD_OUT / max(len(cases), 1))
    sizes = Counter((case.site, case.value) for case in cases)
    room = Counter({stratum: int(share * size) for stratum, size in sizes.items()})
    training: list[Case] = []
    test: list[Case] = []
    for group in reversed(groups.values()):
        needs = Counter((case.site, case.value) for case in group)
        fits = all(room[stratum] >= count for stratum, count in needs.items())
        if fits and not any(case.seen_by(card) for case in group for card in serving):
            room.subtract(needs)
            test += group
        else:
            training += group
    return training, test
