"""The audit trail."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

from fastapi import Query
from sqlalchemy import ColumnElement, Row, Table, func, literal

from maldiwatch.laboratory.samples import MAX_KEY_LENGTH, fold
from maldiwatch.store.audit import SYSTEM, about, audit
from maldiwatch.store.columns import Words
from maldiwatch.store.models.registry import identifiers
from maldiwatch.store.spectra.clones import clones
from maldiwatch.store.spectra.isolates import called, isolates, sample_id_of
from maldiwatch.store.spectra.plates import plates
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.settings import every_site
from maldiwatch_hub.web.access import PAGE_LENGTH, Before, Day, Visit, Visitor
from maldiwatch_hub.web.views import Shown

MOST_SPOTS = 2000
"""Of one id, as a control has."""

_NAMED: dict[str, tuple[Table, Callable[[Row[Any]], str]]] = {
    "isolate": (isolates, sample_id_of),
    "result": (results, lambda row: row.assigned_id or row.sample_id),
    "clone": (clones, lambda row: row.name),
    "plate": (plates, lambda row: row.run),
}


class Entry(Shown):
    id: int
    at: datetime
    actor: str
    action: str
    site: str | None
    """Null where it concerns every site. Only users of all sites see those."""
    subject: str
    """Such as "isolate 12" or "model <hash>"."""
    name: str | None
    """What people then called the subject: a sample id, a run, or a model's name and version."""
    other_model: str | None
    """The name and version of the one that a promotion replaced, or a rollback restored."""
    reason: str | None
    details: dict[str, Any]


class Trail(Shown):
    people: bool
    entries: list[Entry]
    older: int | None


def trail(
    visit: Visitor,
    people: bool = False,
    sample: Annotated[str, Query(max_length=MAX_KEY_LENGTH)] = "",
    person: Annotated[str, Query(max_length=MAX_KEY_LENGTH)] = "",
    since: Day = None,
    until: Day = None,
    before: Before = None,
) -> Trail:
    """Who did what, newest first. `people` leaves out what maldiwatch did by itself.

    `sample` is a whole sample id or accession, and `person` a whole name, in any letter case.
    `since` and `until` are days at each entry's site, and both are included.
    """
    conditions = visit.clocks.on_days(audit.c.at, audit.c.site, since, until)
    if person := person.strip():
        conditions.append(func.lower(audit.c.actor) == func.lower(literal(person, Words)))
    if by_people := people or person.lower() not in ("", SYSTEM):
        # A partial index serves this only if the planner can see the name.
        conditions.append(audit.c.actor != literal(SYSTEM, literal_execute=True))
    if fold(sample):
        conditions.append(about(_subjects_of(visit, sample)))
    by = "at" if since or until else "id"
    # The index by time would be searched through years of the hub's own entries.
    few = by == "at" and (by_people or bool(fold(sample)))
    rows, older = visit.newest(audit, *conditions, by=by, before=before, few=few)
    return Trail(people=people, entries=_entries(visit, rows), older=older)


def _subjects_of(visit: Visit, sample_id: str) -> set[str]:
    """A sample's isolates, spots and plates. An isolate stays when its spots get another id."""
    theirs = visit.select(isolates).where(called(sample_id, every_site(visit.configured)))
    ids = {row.id for row in visit.rows(theirs)}
    named = (results.c.search_key == fold(sample_id)) | results.c.isolate_id.in_(ids)
    spots = visit.select(results).where(named).order_by(results.c.id.desc()).limit(MOST_SPOTS)
    subjects = {f"isolate {key}" for key in ids}
    for spot in visit.rows(spots.with_only_columns(*results.c["id", "plate_id"])):
        subjects |= {f"result {spot.id}", f"plate {spot.plate_id}"}
    return subjects


def history(
    visit: Visit, subjects: Collection[str], *where: ColumnElement[bool], most: int = PAGE_LENGTH
) -> list[Entry]:
    query = visit.select(audit).where(about(subjects), *where).order_by(audit.c.id.desc())
    return _entries(visit, visit.rows(query.limit(most)))


def _entries(visit: Visit, rows: Sequence[Row[Any]]) -> list[Entry]:
    subjects = [row.subject.partition(" ") for row in rows]
    names = {f"model {key}": name for key, name in identifiers(visit.connection).items()}
    for kind, (table, name) in _NAMED.items():
        if ids := {int(key) for its, _, key in subjects if its == kind and key.isdecimal()}:
            found = visit.rows(visit.select(table).where(table.c.id.in_(ids)))
            names |= {f"{kind} {row.id}": name(row) for row in found}
    return [
        Entry(**row._asdict(), name=_name_then(row, names), other_model=_other_model(row, names))
        for row in rows
    ]


def _other_model(entry: Row[Any], names: Mapping[str, str]) -> str | None:
    return names.get(f"model {entry.details.get('replaces') or entry.details.get('restores')}")


def _name_then(entry: Row[Any], today: Mapping[str, str]) -> str | None:
    """A spot's id can change, so an entry that states the one it had goes by that."""
    stated: str | None = entry.details.get(
        "after", entry.details.get("sample_id", today.get(entry.subject))
    )
    return stated
