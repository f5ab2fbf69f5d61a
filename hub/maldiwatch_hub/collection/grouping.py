"""Puts a site's isolates in groups by their spectra alone, for want of a species."""

import functools
import struct

import numpy as np
from sqlalchemy import Connection, insert, select

from maldiwatch.errors import Refusal
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.similarity.species import NEAR
from maldiwatch.spectra.alignment.landmarks import MIN_PAIRS, Landmarks, Pattern
from maldiwatch.spectra.processing import LIPIDS
from maldiwatch.store.spectra.collection import exemplars


class Groups:
    """A spectrum unlike every exemplar becomes one, so no group ever changes."""

    def __init__(self, connection: Connection, site: str) -> None:
        self._connection, self._site = connection, site
        query = select(*exemplars.c["group_id", "peaks"]).filter_by(site=site)
        rows = connection.execute(query.order_by(exemplars.c.id)).all()
        self._groups: list[int] = [row.group_id for row in rows]
        self._exemplars: tuple[bytes, ...] = tuple(row.peaks for row in rows)

    def find(self, stored: bytes) -> tuple[int | None, bool]:
        """The group of a spot's peaks, if there is one yet, and whether an exemplar matches it."""
        pattern = PeakList.from_bytes(stored).pattern()
        warp = _landmarks(self._exemplars).match(pattern)
        if warp.kind is not None:
            return self._groups[warp.kind], True
        if warp.likeness < NEAR:
            return None, False
        # One spectrum is a narrow picture of its species, so one that comes near widens it.
        own = Landmarks([pattern])
        overlaps = [own.match(_pattern(exemplar)).likeness for exemplar in self._exemplars]
        return self._groups[np.argmax(overlaps)], False

    def place(self, stored: bytes) -> int:
        """Serialise first."""
        group, matched = self.find(stored)
        group = group or max(self._groups, default=0) + 1
        if matched:
            return group
        row = {"site": self._site, "group_id": group, "peaks": stored}
        self._connection.execute(insert(exemplars), row)
        self._groups.append(group)
        self._exemplars += (stored,)
        return group


def is_comparable(stored: bytes) -> bool:
    """A lipid spectrum of the same isolate is not, nor are bytes that make no sense."""
    try:
        with np.errstate(all="ignore"):
            peaks = PeakList.from_bytes(stored)
    except (Refusal, ArithmeticError, ValueError, TypeError, struct.error):
        return False
    sensible = (
        (peaks.mz >= 1) & (peaks.mz < 1e7) & (peaks.height >= 0) & (peaks.height <= 1)
    ).all()
    return bool(sensible and len(peaks) >= MIN_PAIRS and peaks.mz[-1] > LIPIDS.mass_range[1])


@functools.cache
def warm_up() -> None:
    """Load the compiled loops, which nobody should do while others wait for the database."""
    pattern = Pattern.of_ranked(np.linspace(3000, 9000, 20))
    Landmarks([pattern]).match(pattern)


@functools.lru_cache(128)
def _landmarks(stored: tuple[bytes, ...]) -> Landmarks:
    return Landmarks([_pattern(peaks) for peaks in stored])


@functools.lru_cache(4096)
def _pattern(stored: bytes) -> Pattern:
    return PeakList.from_bytes(stored).pattern()
