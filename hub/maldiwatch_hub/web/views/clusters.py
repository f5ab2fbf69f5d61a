"""The clusters that the hub has noticed."""

import io
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from fastapi import Response
from sqlalchemy import select

from maldiwatch.store.spectra import clusters as store
from maldiwatch.store.spectra.clones import Standing, cases_of
from maldiwatch.store.spectra.clusters import NEW, SUMMARY, State, clusters
from maldiwatch.store.spectra.collection import COLLECTED, collection
from maldiwatch.store.spectra.isolates import isolates, sample_id_of
from maldiwatch_hub.actions.clusters import cluster_token
from maldiwatch_hub.line_lists import Line, line_list, write_csv
from maldiwatch_hub.web.access import PAGE_LENGTH, Before, Id, Visit, Visitor
from maldiwatch_hub.web.views import Shown, audit

FEWEST_BARS, MOST_BARS = 14, 42
LONGEST = 200


class Summary(Shown):
    id: int
    site: str
    species: str
    state: State
    found_at: datetime
    first_at: datetime
    last_at: datetime
    patients: int
    """Where nobody has named the patient, each specimen counts as one."""
    earlier: int
    """How many patients had its pattern before it began."""
    among: int
    """How many had its species by then, each counted once a month."""


class ClusterList(Shown):
    clusters: list[Summary]
    """The first page starts with those that wait for a person."""
    older: int | None


class Case(Shown):
    isolate_id: int
    sample_id: str
    patient_id: str | None
    repeat: bool
    acquired_at: datetime
    instrument: str
    plate_id: int
    plate: str
    indistinguishable: bool | None
    """By MALDI-TOF, from another patient's isolate here. Null while replicates cannot say."""


class Bar(Shown):
    start: date
    patients: int
    """Whose first isolate came in these days."""


class HeatRow(Shown):
    isolate_id: int
    sample_id: str
    member: bool
    similarities: list[float]
    """To the isolate of each row."""


class Peak(Shown):
    mz: float
    first: float
    """The share of the cluster's isolates that have it."""
    second: float
    """The share of the species' others that do."""


class Cluster(Summary):
    seen: str
    isolates: int
    unnamed: int
    """How many of its patients are only specimens."""
    identified: bool
    """The laboratory or a model has named the species of one of its isolates."""
    cases: list[Case]
    """The latest 200, oldest first. The line list has all."""
    timeline: list[Bar]
    heat_map: list[HeatRow]
    threshold: float | None
    peaks: list[Peak]
    clone_id: int | None
    """The watched clone that its first isolate is a member of."""
    history: list[audit.Entry]


def cluster_list(visit: Visitor, before: Before = None) -> ClusterList:
    """The clusters of the user's sites, newest first."""
    query = visit.select(clusters).with_only_columns(*SUMMARY).order_by(clusters.c.id.desc())
    new = [] if before else visit.rows(query.where(NEW).limit(LONGEST))
    rest = query.where(~NEW).limit(PAGE_LENGTH + 1)
    if before:
        rest = rest.where(clusters.c.id < visit.one(clusters, clusters.c.id == before).id)
    rows = visit.rows(rest)
    return ClusterList(
        clusters=[Summary.model_validate(row) for row in (*new, *rows[:PAGE_LENGTH])],
        older=rows[PAGE_LENGTH - 1].id if len(rows) > PAGE_LENGTH else None,
    )


def cluster(visit: Visitor, id: Id) -> Cluster:
    """A cluster with its cases, timeline, heat map and distinguishing peaks."""
    row = visit.one(clusters, clusters.c.id == id)
    lines = line_list(visit.connection, row, visit.clocks)
    firsts = [line for line in lines if not line.repeat]
    watched = cases_of(visit.connection, [line.isolate_id for line in firsts[:1]])
    return Cluster(
        **Summary.model_validate(row).model_dump(exclude={"patients"}),
        patients=len(firsts),
        seen=cluster_token(row),
        isolates=len(lines),
        unnamed=sum(not line.patient_id for line in firsts),
        identified=any(line.species for line in lines),
        cases=[Case.model_validate(line) for line in lines[-LONGEST:]],
        timeline=_timeline([line.acquired_at.date() for line in firsts]),
        heat_map=_heat_map(visit, row, lines),
        threshold=row.portrait["threshold"],
        peaks=row.portrait["peaks"],
        clone_id=next(
            (c.clone_id for c in watched if c.standing == Standing.MEMBER and not c.ended_at), None
        ),
        history=audit.history(visit, [f"cluster {id}"]),
    )


def cluster_of(visit: Visit, isolate_id: int) -> Summary | None:
    query = select(*SUMMARY).join(store.members).filter_by(isolate_id=isolate_id)
    rows = visit.rows(query.where(clusters.c.state != State.DISSOLVED))
    return Summary.model_validate(rows[0]) if rows else None


def line_list_csv(visit: Visitor, id: Id) -> Response:
    """A row for each of a cluster's isolates."""
    row, text = visit.one(clusters, clusters.c.id == id), io.StringIO()
    write_csv(line_list(visit.connection, row, visit.clocks), text)
    named = {"content-disposition": f'attachment; filename="cluster-{id}.csv"'}
    return Response(text.getvalue(), media_type="text/csv", headers=named)


def _timeline(days: Sequence[date]) -> list[Bar]:
    """By the day, else by as few weeks as fit."""
    if not days:
        return []
    span = (days[-1] - days[0]).days + 1
    width = timedelta(1 if span <= MOST_BARS else 7 * -(-span // (7 * MOST_BARS)))
    counts = Counter((day - days[0]) // width for day in days)
    bars = range(min(max(counts) + 1 - FEWEST_BARS, 0), max(counts) + 1)
    return [Bar(start=days[0] + bar * width, patients=counts[bar]) for bar in bars]


def _heat_map(visit: Visit, row: store.Cluster, lines: Sequence[Line]) -> list[HeatRow]:
    """Less the isolates that were retracted or renamed since it was drawn."""
    drawn, members = row.portrait["isolates"], {line.isolate_id for line in lines}
    query = select(isolates).join(collection).where(isolates.c.id.in_(drawn), COLLECTED)
    names = {isolate.id: sample_id_of(isolate) for isolate in visit.rows(query)}
    kept = [at for at, key in enumerate(drawn) if key in names]
    return [
        HeatRow(
            isolate_id=drawn[at],
            sample_id=names[drawn[at]],
            member=drawn[at] in members,
            similarities=[row.portrait["similarities"][at][other] for other in kept],
        )
        for at in kept
    ]
