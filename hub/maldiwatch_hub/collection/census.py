"""Which of a site's isolates are compared with each other: a population for each species.

An isolate that nobody has named goes with the named ones whose spectra are in its group.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Self

from sqlalchemy import ColumnElement, Connection, and_, false, func, select

from maldiwatch.isolates.species import agree
from maldiwatch.store.spectra.collection import COLLECTED, collection
from maldiwatch.vocabulary.groups import look_alike_group

UNNAMED = "Unnamed group "
USUAL_SHARE = 0.25
"""A group with fewer of a species' isolates may hold no more than a few wrong labels."""

Cell = tuple[int, str | None]
"""A group and a species."""


class Census:
    def __init__(self, site: str, counts: Mapping[Cell, int]) -> None:
        self.site, self._counts = site, counts
        self._named: dict[int, Counter[str]] = defaultdict(Counter)
        for (group, species), count in counts.items():
            if species:
                self._named[group][_with_look_alikes(species)] += count

    @classmethod
    def take(cls, connection: Connection, site: str) -> Self:
        cell = collection.c.group_id, collection.c.species
        query = select(*cell, func.count()).where(collection.c.site == site, COLLECTED)
        rows = connection.execute(query.group_by(*cell))
        return cls(site, {(group, species): count for group, species, count in rows})

    def home(self, group: int, species: str | None) -> str:
        """An isolate's population: its species, else its group's commonest, else the group."""
        if species:
            return _with_look_alikes(species)
        named = self._named[group]
        return max(sorted(named), key=named.__getitem__, default=f"{UNNAMED}{group}")

    def describe(self, cell: Cell, *, counted: bool) -> str:
        """What a spectrum's group says of it. `counted`: its own isolate is in the census."""
        others = sum(n for (group, _), n in self._counts.items() if group == cell[0]) - counted
        if cell[1]:
            return f"named {cell[1]}"
        if others < 1:
            return "like no other isolate here so far"
        like = f"looks like the species of {others:,} other isolate{'s' * (others > 1)} here"
        named = self._named[cell[0]].total()
        return f"{like} (of those named, most are {self.home(*cell)})" if named else like

    def populations(self) -> set[str]:
        return {self.home(*cell) for cell in self._counts}

    def size(self, population: str) -> int:
        return sum(self._counts[cell] for cell in self.cells(population))

    def cells(self, population: str) -> list[Cell]:
        """Where close species share a group, its unnamed isolates could be of either."""
        enough = max(USUAL_SHARE * sum(named[population] for named in self._named.values()), 1)
        return [
            (group, species)
            for group, species in self._counts
            if self.home(group, species) == population
            or (species is None and self._named[group][population] >= enough)
        ]

    def members(self, population: str) -> ColumnElement[bool]:
        """A condition on `collection`."""
        cells = self.cells(population)
        group, species = collection.c["group_id", "species"]
        return and_(
            collection.c.site == self.site,
            group.in_({its for its, _ in cells}),
            species.in_({name for _, name in cells if name})
            | (species.is_(None) & group.in_({its for its, name in cells if not name})),
        )

    def rivals(self, cell: Cell) -> ColumnElement[bool]:
        """A condition on `collection`: the look-alikes that are known to be another species."""
        names = {name for _, name in self.cells(self.home(*cell)) if name}
        others = {name for name in names if cell[1] and not agree(name, cell[1])}
        return collection.c.species.in_(others) if others else false()


@functools.lru_cache(4096)
def _with_look_alikes(species: str) -> str:
    """The laboratory says Escherichia coli where a model says Escherichia coli/Shigella."""
    return look_alike_group(species) or species
