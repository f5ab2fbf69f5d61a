"""Finds the isolates that are indistinguishable from a member of a watched clone."""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, delete, select, update

from maldiwatch.isolates.species import narrowest
from maldiwatch.store.database import serialise, upsert
from maldiwatch.store.spectra import clones
from maldiwatch.store.spectra.clones import Clone, Standing, cases
from maldiwatch.store.spectra.collection import collection, latest_change
from maldiwatch_hub.collection.census import Census
from maldiwatch_hub.collection.populations import Populations
from maldiwatch_hub.collection.reading import Collected, read_by_id, read_isolates
from maldiwatch_hub.collection.searching import search_from

MOST_NEWS = 500
"""With more changed isolates than this, the whole population is searched instead."""
DELAY = timedelta(days=3)
"""What was shot longer before a watch began is history, however late it arrives."""


class Match(NamedTuple):
    similarity: float
    member_id: int


def check_clone(connection: Connection, populations: Populations, clone: Clone) -> None:
    """Compare first, and take the lock only to store what was found."""
    change, member_ids = (
        latest_change(connection, clone.site),
        clones.member_ids(connection, clone.id),
    )
    members, news = read_by_id(connection, member_ids), _news(connection, clone, member_ids)
    census = Census.take(connection, clone.site)
    homes = {key: census.home(*member.cell) for key, member in members.items()}
    fits = {name: populations.fit(connection, census, name) for name in set(homes.values())}
    able = [members[key] for key, name in homes.items() if fits[name].metric.threshold is not None]
    matches: dict[int, Match] = {}
    for member in able:
        for key, similarity in _compare(connection, populations, census, member, news):
            match = Match(similarity, member.isolate_id)
            matches[key] = max(matches.get(key, match), match)
    problem = None if able else clones.NO_THRESHOLD if members else clones.NO_SPECTRUM
    found = read_by_id(connection, list(matches))
    rows = [_row(clone, found[key], members, matches[key]) for key in found]
    lapsed = _lapsed(connection, clone, members, news, found.keys())

    serialise(connection)
    if clones.get_clone(connection, clone.id) == clone:
        _store(connection, clone, rows, lapsed)
        done = update(clones.clones).filter_by(id=clone.id).values(checked=change, problem=problem)
        connection.execute(done)
        connection.commit()


def _news(connection: Connection, clone: Clone, member_ids: Sequence[int]) -> Sequence[int] | None:
    """The isolates that have changed since the last check. None if all need comparing."""
    if not clone.checked or clone.problem:
        return None
    changed = collection.c.site == clone.site, collection.c.change > clone.checked
    news = connection.scalars(
        select(collection.c.isolate_id).where(*changed).limit(MOST_NEWS)
    ).all()
    return news if len(news) < MOST_NEWS and set(news).isdisjoint(member_ids) else None


def _compare(
    connection: Connection,
    populations: Populations,
    census: Census,
    member: Collected,
    news: Sequence[int] | None,
) -> Iterator[tuple[int, float]]:
    """The id and similarity of each isolate that is indistinguishable from this member."""
    name = census.home(*member.cell)
    if news is None:
        found = search_from(connection, populations, census, member)
        metric, ids, similarities = found.metric, found.ids, found.similarities
    else:
        new = read_isolates(connection, collection.c.isolate_id.in_(news))
        cells = census.cells(name)
        others = [each for each in new if each.cell in cells and _could_be(each, member)]
        if not others:
            return
        metric = populations.fit(connection, census, name).metric
        ids = np.array([each.isolate_id for each in others])
        similarities = metric.similarities(member.peak_lists(), [o.peak_lists() for o in others])
    called = metric.indistinguishable(similarities)
    yield from zip(ids[called].tolist(), similarities[called].tolist(), strict=True)


def _could_be(isolate: Collected, member: Collected) -> bool:
    return len(narrowest([isolate.species, member.species])) < 2


def _row(
    clone: Clone, isolate: Collected, members: Mapping[int, Collected], match: Match
) -> dict[str, Any]:
    new = isolate.isolate_id > clone.newest_isolate
    since = clone.started_at - DELAY if new else clone.started_at
    return {
        "clone_id": clone.id,
        "isolate_id": isolate.isolate_id,
        "standing": Standing.UNDECIDED,
        "later": not isolate.backfill and isolate.acquired_at > since,
        "basis": _basis(isolate, members[match.member_id]),
        **match._asdict(),
    }


def _basis(isolate: Collected, member: Collected) -> str:
    return hashlib.sha256(repr((isolate.stored_peaks, member.stored_peaks)).encode()).hexdigest()[
        :16
    ]


def _lapsed(
    connection: Connection,
    clone: Clone,
    members: Mapping[int, Collected],
    news: Sequence[int] | None,
    matching: Collection[int],
) -> list[int]:
    """The undecided matches that no longer hold.

    The threshold moves as the site's isolates come, which alone takes back no flag.
    """
    query = select(cases).where(cases.c.clone_id == clone.id, clones.UNDECIDED)
    query = query if news is None else query.where(cases.c.isolate_id.in_(news))
    doubtful = [case for case in connection.execute(query) if case.isolate_id not in matching]
    found, lapsed = read_by_id(connection, [case.isolate_id for case in doubtful]), []
    for case in doubtful:
        isolate, member = found.get(case.isolate_id), members.get(case.member_id)
        stands = isolate and member and _could_be(isolate, member) and _basis(isolate, member)
        if stands != case.basis:
            lapsed.append(case.isolate_id)
    return lapsed


def _store(
    connection: Connection, clone: Clone, rows: Sequence[dict[str, Any]], lapsed: Sequence[int]
) -> None:
    """What a person has decided stays as it is, and so does a match whose spectra are the same."""
    if not (rows or lapsed):
        return
    its = cases.c.clone_id == clone.id
    before = {case.isolate_id: case for case in connection.execute(select(cases).where(its))}
    new = [
        row
        for row in rows
        if (case := before.get(row["isolate_id"])) is None
        or (case.standing == Standing.UNDECIDED and case.basis != row["basis"])
    ]
    upsert(connection, cases, new)
    if lapsed:
        gone = delete(cases).where(its, cases.c.isolate_id == bindparam("key"))
        connection.execute(gone, [{"key": key} for key in lapsed])
    if new or lapsed:
        clones.change(connection, clone.id)
