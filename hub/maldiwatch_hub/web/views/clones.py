"""Watched clones, their members and their matches."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, true

from maldiwatch.store.spectra.clones import (
    MEMBER,
    UNDECIDED,
    WATCHED,
    Standing,
    cases,
    clones,
    member_ids,
)
from maldiwatch.store.spectra.collection import COLLECTED, collection
from maldiwatch_hub.collection.census import Census
from maldiwatch_hub.collection.listing import list_cases, list_clones
from maldiwatch_hub.web.access import Id, Visit, Visitor
from maldiwatch_hub.web.views import Shown
from maldiwatch_hub.web.views.audit import Entry, history

MOST_LISTED = 200
LATER = UNDECIDED & cases.c.later


class Clone(Shown):
    id: int
    site: str
    name: str
    species: str | None
    started_at: datetime
    ended_at: datetime | None
    seen: str
    members: int
    undecided: int
    """Matches that came live during the watch, and raise the alert."""
    earlier: int
    """Undecided matches from before the watch, or from backfill."""
    confirmed: int
    rejected: int
    checking: bool
    """The hub has yet to compare it with the latest isolates."""
    problem: str | None
    """Why nothing can match it."""
    target: str
    """Of its labels, for the trainer."""


class Case(Shown):
    """An isolate's standing with a clone."""

    clone_id: int
    clone: str
    watched: bool
    site: str
    isolate_id: int
    sample_id: str
    first_at: datetime
    patient_id: str | None
    standing: Standing
    later: bool
    similarity: float | None
    """To the nearest member, when it matched."""
    counts: bool
    """False if it was retracted or held, or its spots were given another sample id."""
    seen: str


class Clones(Shown):
    clones: list[Clone]
    undecided: list[Case]
    """The matches that raise the alert."""


class ClonePage(Shown):
    clone: Clone
    compared: int
    """How many isolates of its species the site has, its members included."""
    members: list[Case]
    undecided: list[Case]
    earlier: list[Case]
    decided: list[Case]
    history: list[Entry]


def clone_list(visit: Visitor) -> Clones:
    """The watched clones, and the matches that wait for a person."""
    listed = list_clones(visit.connection, _mine(visit), limit=MOST_LISTED)
    return Clones(clones=[Clone(**row) for row in listed], undecided=_cases(visit, WATCHED, LATER))


def clone(visit: Visitor, id: Id) -> ClonePage:
    """One clone, with the newest 200 isolates of each standing."""
    site = visit.one(clones, this := clones.c.id == id).site
    census, members = Census.take(visit.connection, site), member_ids(visit.connection, id)
    rows = visit.rows(
        visit.select(collection).where(collection.c.isolate_id.in_(members), COLLECTED)
    )
    return ClonePage(
        clone=Clone(**list_clones(visit.connection, this, limit=1)[0]),
        compared=sum(map(census.size, {census.home(row.group_id, row.species) for row in rows})),
        members=_cases(visit, this, MEMBER),
        undecided=_cases(visit, this, LATER),
        earlier=_cases(visit, this, UNDECIDED, ~cases.c.later),
        decided=_cases(visit, this, ~MEMBER, ~UNDECIDED),
        history=history(visit, [f"clone {id}"]),
    )


def cases_of(visit: Visit, isolate_id: int) -> list[Case]:
    """What lapsed with an ended watch is left out."""
    return _cases(visit, cases.c.isolate_id == isolate_id, WATCHED | ~UNDECIDED)


def flagged(visit: Visit, isolate_ids: Collection[int]) -> list[Case]:
    """Those that the bench should know of."""
    alike = cases.c.standing != Standing.REJECTED
    return _cases(visit, cases.c.isolate_id.in_(isolate_ids), WATCHED, alike, limit=2000)


def _cases(visit: Visit, *conditions: ColumnElement[bool], limit: int = MOST_LISTED) -> list[Case]:
    listed = list_cases(visit.connection, _mine(visit), *conditions, limit=limit)
    return [Case(**row) for row in listed]


def _mine(visit: Visit) -> ColumnElement[bool]:
    return true() if visit.sees_everything else clones.c.site.in_(visit.sites)
