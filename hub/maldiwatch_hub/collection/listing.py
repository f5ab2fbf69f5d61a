"""Watched clones and their isolates, as the page and the command list them."""

from collections import Counter, defaultdict
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from maldiwatch.store.spectra.clones import (
    PROBLEMS,
    TARGET,
    UNCHECKED,
    WATCHED,
    Standing,
    cases,
    clones,
)
from maldiwatch.store.spectra.collection import COLLECTED, collection
from maldiwatch.store.spectra.isolates import isolates, sample_id_of
from maldiwatch_hub.actions.clones import case_token, clone_token

_OF_A_CLONE = ("id", "site", "name", "species", "started_at", "ended_at")
_OF_A_CASE = (
    *("clone_id", "site", "isolate_id", "first_at", "patient_id"),
    *("standing", "later", "similarity"),
)


def list_clones(
    connection: Connection, *conditions: ColumnElement[bool], limit: int
) -> list[dict[str, Any]]:
    """Those being watched come first, and then the newest."""
    query = select(clones, UNCHECKED.label("checking")).where(*conditions).limit(limit)
    rows = connection.execute(query.order_by(~WATCHED, clones.c.id.desc())).all()
    kinds = cases.c.clone_id, cases.c.standing, cases.c.later
    sizes = select(*kinds, func.count()).where(cases.c.clone_id.in_([row.id for row in rows]))
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for key, standing, later, count in connection.execute(sizes.group_by(*kinds)):
        counts[key]["earlier" if standing == Standing.UNDECIDED and not later else standing] += (
            count
        )
    return [
        {name: getattr(row, name) for name in _OF_A_CLONE}
        | {name: counts[row.id][name] for name in ("undecided", "earlier", "confirmed", "rejected")}
        | {
            "members": counts[row.id][Standing.MEMBER],
            "checking": bool(row.checking),
            "problem": None if row.ended_at else PROBLEMS.get(row.problem),
            "target": f"{TARGET}{row.id}",
            "seen": clone_token(row),
        }
        for row in rows
    ]


def list_cases(
    connection: Connection, *conditions: ColumnElement[bool], limit: int
) -> list[dict[str, Any]]:
    """Newest first. The conditions are on `cases` and `clones`."""
    query = (
        select(cases, *clones.c["site", "name", "ended_at"], COLLECTED.label("counts"))
        .add_columns(*isolates.c["typed_accession", "number", "first_at"], collection.c.patient_id)
        .join_from(cases, clones)
        .join(isolates, isolates.c.id == cases.c.isolate_id)
        .outerjoin(collection, collection.c.isolate_id == cases.c.isolate_id)
        .where(*conditions)
        .order_by(isolates.c.first_at.desc(), cases.c.isolate_id.desc(), cases.c.clone_id)
    )
    return [
        {name: getattr(row, name) for name in _OF_A_CASE}
        | {"sample_id": sample_id_of(row), "counts": bool(row.counts), "seen": case_token(row)}
        | {"clone": row.name, "watched": row.ended_at is None}
        for row in connection.execute(query.limit(limit))
    ]
