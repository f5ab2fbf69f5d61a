"""An isolate's nearest at its site, and its peaks beside those of one of them.

It brings the signal code, so that is imported when someone first asks.
"""

import functools
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import FastAPI, Query, Request
from sqlalchemy import Row

from maldiwatch.errors import Refusal
from maldiwatch.store.spectra.clones import WATCHED, Standing, cases_of, clones
from maldiwatch.store.spectra.collection import COLLECTED, any_unfilled, collection
from maldiwatch.store.spectra.isolates import isolates, sample_id_of
from maldiwatch_hub.actions.clones import case_token
from maldiwatch_hub.actions.isolates import isolate_token
from maldiwatch_hub.collection.census import Census
from maldiwatch_hub.web.access import LARGEST_ID, Id, Visit, Visitor
from maldiwatch_hub.web.views import Shown, sentence
from maldiwatch_hub.web.views.spots import Spot

if TYPE_CHECKING:
    from maldiwatch.similarity.metric import Metric
    from maldiwatch_hub.collection.populations import Populations
    from maldiwatch_hub.collection.reading import Collected

NEAREST = 10
MOST_SPOTS, MOST_DIFFERENCES = 3, 12

Other = Annotated[
    int | None,
    Query(ge=1, le=LARGEST_ID, description="The isolate to draw. By default the nearest."),
]


class Neighbour(Shown):
    isolate_id: int
    sample_id: str
    similarity: float
    """From -1 to 1."""
    indistinguishable: bool
    """By MALDI-TOF, which is a reason to type them and never proof."""
    same_patient: bool
    """Or the same specimen, where nobody has named the patient."""
    same_plate: bool
    species: str | None
    acquired_at: datetime
    instrument: str


class Difference(Shown):
    mz: float
    first: float
    """The share of this isolate's spots that have the peak."""
    second: float


class Mirror(Shown):
    isolate_id: int
    sample_id: str
    first: list[tuple[float, float]]
    """The aligned m/z and relative height of this isolate's peaks, in up to three spots."""
    second: list[tuple[float, float]]
    differences: list[Difference]


class Joinable(Shown):
    """A watched clone that the isolate is no member of."""

    id: int
    name: str
    seen: str


class Similar(Shown):
    isolate_id: int
    site: str
    sample_id: str
    seen: str
    problem: str | None = None
    """Why it cannot be compared."""
    species: str | None = None
    population: str | None = None
    """The species, or the group of like spectra, that it was compared within."""
    compared: int = 0
    indistinguishable: int | None = None
    """How many of those are. Null if the site's replicates set no threshold."""
    threshold: float | None = None
    incomplete: bool = False
    """The hub is still picking the peaks of stored spectra."""
    nearest: Sequence[Neighbour] = ()
    mirror: Mirror | None = None
    joinable: list[Joinable] | None = None
    """Null if it is a member of a watched clone already."""


def similar(request: Request, visit: Visitor, id: Id, other: Other = None) -> Similar:
    """The ten nearest isolates of its species at its site."""
    from maldiwatch_hub.collection.searching import list_nearest, read_index, search_from

    row, connection = visit.one(isolates, isolates.c.id == id), visit.connection
    named = {"isolate_id": id, "site": row.site, "sample_id": sample_id_of(row)}
    named["seen"] = isolate_token(row)
    try:
        index = read_index(connection, row)
    except Refusal as refusal:
        return Similar(**named, problem=f"{refusal.reason}.")
    census = Census.take(connection, row.site)
    found = search_from(connection, _populations(request.app), census, index)
    nearest = [Neighbour(**line) for line in list_nearest(connection, found, index, NEAREST)]
    drawn = other or next((neighbour.isolate_id for neighbour in nearest), None)
    return Similar(
        **named,
        species=index.species,
        population=found.population,
        compared=len(found.ids),
        indistinguishable=found.common and found.common[0],
        threshold=found.metric.threshold,
        incomplete=any_unfilled(connection, row.site),
        nearest=nearest,
        mirror=_mirror(visit, found.metric, index, row.site, drawn) if drawn else None,
        joinable=_joinable(visit, row),
    )


def resemblances(visit: Visit, site: str, spots: Sequence[Spot]) -> dict[int, str]:
    """What the site's other isolates say of these spots' isolates."""
    theirs = collection.c.isolate_id.in_({spot.isolate_id for spot in spots})
    rows = visit.rows(visit.select(collection).where(theirs, COLLECTED)) if spots else []
    if not rows:
        return {}
    census = Census.take(visit.connection, site)
    return {
        row.isolate_id: sentence(census.describe((row.group_id, row.species), counted=True))
        for row in rows
    }


@functools.lru_cache(1)
def _populations(app: FastAPI) -> "Populations":
    from maldiwatch_hub.collection.populations import Populations

    return Populations()


def _mirror(
    visit: Visit, metric: "Metric", index: "Collected", site: str, other_id: int
) -> Mirror | None:
    from maldiwatch_hub.collection.reading import read_by_id

    row = visit.one(isolates, isolates.c.id == other_id, isolates.c.site == site)
    if not (other := read_by_id(visit.connection, [other_id]).get(other_id)):
        return None
    sides = index.peak_lists(), other.peak_lists()
    first, second = (
        [
            (round(mz, 1), round(height, 4))
            for peaks in map(metric.columns.align, spots[-MOST_SPOTS:])
            for mz, height in zip(peaks.mz.tolist(), peaks.height.tolist(), strict=True)
        ]
        for spots in sides
    )
    differences = metric.differences(*sides)[:MOST_DIFFERENCES]
    return Mirror(
        isolate_id=other_id,
        sample_id=sample_id_of(row),
        first=first,
        second=second,
        differences=sorted(map(Difference.model_validate, differences), key=lambda each: each.mz),
    )


def _joinable(visit: Visit, isolate: Row[Any]) -> list[Joinable] | None:
    its = {case.clone_id: case for case in cases_of(visit.connection, [isolate.id])}
    if any(case.standing == Standing.MEMBER and not case.ended_at for case in its.values()):
        return None
    watched = visit.rows(visit.select(clones).filter_by(site=isolate.site).where(WATCHED))
    return [Joinable(id=c.id, name=c.name, seen=case_token(its.get(c.id))) for c in watched]
