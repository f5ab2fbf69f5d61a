"""Brings one site's stored clusters up to date with its collection."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from maldiwatch.clusters.cases import Case
from maldiwatch.clusters.portrait import portray
from maldiwatch.clusters.scan import MIN_PATIENTS, Signal
from maldiwatch.clusters.surveillance import MAX_CASES, Surveillance
from maldiwatch.store import audit
from maldiwatch.store.columns import now
from maldiwatch.store.database import serialise, upsert
from maldiwatch.store.spectra.clusters import SUMMARY, Cluster, State, change, clusters, members
from maldiwatch.store.spectra.peak_lists import UNFILLED, peak_lists
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.collection.reading import Collected, SiteCollection


@dataclass
class Draft:
    """A cluster as it should be stored."""

    species: str
    isolates: set[int]
    news: bool
    """It has gained or lost an isolate, or one of them has changed."""
    id: int | None = None
    signal: Signal | None = None
    portrait: dict[str, Any] | None = None


class SiteTracker:
    def __init__(self, site: str, zone: tzinfo | None) -> None:
        self._site, self._zone = site, zone
        self._collection = SiteCollection(site)
        self._surveillance: dict[str, Surveillance] = {}
        self._changed: set[int] = set()
        """Kept until a look has succeeded."""

    def update(self, connection: Connection) -> None:
        self._changed |= self._collection.refresh(connection)
        populations = self._collection.by_species()
        homes = {each.isolate_id: name for name, its in populations.items() for each in its}
        drafts = self._stored(connection, homes)
        touched = {homes[key] for key in self._changed if key in homes}
        touched |= {draft.species for draft in drafts if draft.news and draft.isolates}
        kept = self._surveillance.keys() & populations.keys()
        self._surveillance = {name: self._surveillance[name] for name in kept}
        # All the arithmetic comes first, because a writer keeps intake waiting.
        for name in sorted(touched):
            known = {d.id: d for d in drafts if d.id and d.species == name}
            drafts += self._review(name, populations[name], known)
        for draft in drafts:
            if draft.news:
                self._store(connection, draft)
        connection.commit()
        self._changed = set()

    def _stored(self, connection: Connection, homes: Mapping[int, str]) -> list[Draft]:
        """Less the members that were retracted, renamed, or found to be of another species."""
        query = select(members, clusters.c.species).join(clusters).filter_by(site=self._site)
        by_cluster = defaultdict(list)
        for member in connection.execute(query):
            by_cluster[member.cluster_id, member.species].append(member)
        drafts, outranked = [], self._outranked_spots(connection)
        for (number, named), stored in by_cluster.items():
            present = [
                key
                for key, checksum in ((member.isolate_id, member.checksum) for member in stored)
                if key in homes and checksum in (*self._checksums(key), *outranked[key])
            ]
            votes = Counter(homes[key] for key in present)
            species = max([named, *votes], key=votes.__getitem__)
            staying = {key for key in present if homes[key] == species}
            news = len(staying) < len(stored) or species != named or bool(staying & self._changed)
            drafts.append(Draft(species, staying, news, number))
        return drafts

    def _checksums(self, isolate_id: int) -> list[int]:
        return [zlib.crc32(peaks) for peaks in self._collection.isolates[isolate_id].stored_peaks]

    def _outranked_spots(self, connection: Connection) -> Mapping[int, list[int]]:
        """Their checksums, by member. One that was backfill and is shot again is still a case."""
        theirs = select(members.c.isolate_id).join(clusters).filter_by(site=self._site)
        query = select(results.c.isolate_id, peak_lists.c.peaks).join_from(results, peak_lists)
        outranked = results.c.set_aside.is_not(None), results.c.retracted_at.is_(None), ~UNFILLED
        checksums = defaultdict(list)
        for key, peaks in connection.execute(
            query.where(results.c.isolate_id.in_(theirs), *outranked)
        ):
            checksums[key].append(zlib.crc32(peaks))
        return checksums

    def _review(
        self, name: str, isolates: Sequence[Collected], known: Mapping[int, Draft]
    ) -> list[Draft]:
        """Let the known clusters of a species grow, and return its new ones."""
        surveillance, moment = self._surveillance.setdefault(name, Surveillance()), now()
        latest = sorted(isolates, key=lambda each: each.acquired_at)[-MAX_CASES:]
        if not surveillance.update(map(self._case, latest), moment):
            return []
        review = surveillance.review({key: d.isolates for key, d in known.items()}, moment)
        for number, joining in review.joining.items():
            known[number].isolates |= joining
            known[number].news |= bool(joining)
        new = [Draft(name, its, True, signal=signal) for its, signal in review.new]
        for draft in (*known.values(), *new):
            if draft.news:
                draft.portrait = portray(
                    surveillance.cases, surveillance.population, draft.isolates
                )
        return new

    def _case(self, isolate: Collected) -> Case:
        return Case(
            isolate.isolate_id,
            isolate.patient,
            isolate.acquired_at.astimezone(self._zone),
            isolate.plate_id,
            isolate.instrument,
            isolate.peak_lists,
            isolate.stored_peaks,
        )

    def _store(self, connection: Connection, draft: Draft) -> None:
        serialise(connection)
        number = draft.id or self._add(connection, draft)
        self._store_members(connection, number, draft.isolates)
        cluster = connection.execute(select(*SUMMARY).filter_by(id=number)).one()
        theirs = [self._collection.isolates[key] for key in draft.isolates]
        patients, times = len({each.patient for each in theirs}), [e.acquired_at for e in theirs]
        state = _next_state(cluster, patients)
        values = {"species": draft.species, "patients": patients, "state": state}
        values |= {"first_at": min(times), "last_at": max(times)} if times else {}
        values |= {"portrait": draft.portrait} if draft.portrait else {}
        change(connection, number, **values)
        if state != cluster.state or not draft.id:
            action = "dissolve" if state == State.DISSOLVED else "raise"
            subject = f"cluster {number}"
            audit.note(
                connection, audit.SYSTEM, action, subject, site=self._site, patients=patients
            )

    def _add(self, connection: Connection, draft: Draft) -> int:
        assert draft.signal
        row = {"site": self._site, "species": draft.species, "state": State.NEW, "found_at": now()}
        row |= {"earlier": draft.signal.earlier, "among": draft.signal.among}
        return int(connection.execute(insert(clusters).returning(clusters.c.id), row).scalar_one())

    def _store_members(self, connection: Connection, number: int, ids: Collection[int]) -> None:
        stored = set(connection.scalars(select(members.c.isolate_id).filter_by(cluster_id=number)))
        connection.execute(delete(members).where(members.c.isolate_id.in_(stored.difference(ids))))
        rows = [
            {"isolate_id": key, "cluster_id": number, "checksum": self._checksums(key)[0]}
            for key in ids
        ]
        upsert(connection, members, rows)


def _next_state(cluster: Cluster, patients: int) -> State:
    """What a person has dealt with comes back once it has doubled."""
    if patients < MIN_PATIENTS:
        return State.DISSOLVED
    if cluster.state == State.DISSOLVED or patients >= 2 * (cluster.patients_seen or 0):
        return State.NEW
    return State(cluster.state)
