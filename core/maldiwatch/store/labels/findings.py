"""The laboratory's reports as they came, and the labels that they give our isolates."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    ForeignKey,
    Index,
    Table,
    Text,
    delete,
    exists,
    insert,
    select,
)

from maldiwatch.isolates.species import related_names
from maldiwatch.labels import SPECIES, Label
from maldiwatch.laboratory.linking import Known, Report, known_about
from maldiwatch.laboratory.samples import fold
from maldiwatch.store.columns import Json, Serial, Timestamp, Words, now
from maldiwatch.store.database import Rows, insert_new, metadata, serialise
from maldiwatch.store.labels.corrections import flag_models
from maldiwatch.store.labels.label_files import forget_summaries
from maldiwatch.store.models.bands import mark_stale
from maldiwatch.store.spectra import clones, collection
from maldiwatch.store.spectra.isolates import Isolate, isolates, reconsider
from maldiwatch.store.spectra.records import results

findings = Table(
    "findings",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("site", Text, nullable=False),
    Column("origin", Words, nullable=False),  # A file's name, or a message's control id.
    Column("accession", Words, nullable=False),  # From here on, the fields of a `Report`.
    Column("number", Words, nullable=False),
    Column("organism", Words),
    Column("source", Text, nullable=False),
    Column("opens_at", Timestamp, nullable=False),
    Column("closes_at", Timestamp, nullable=False),
    Column("dated", Boolean, nullable=False),
    Column("received_at", Timestamp, nullable=False),
    Column("labels", Json, nullable=False),
    Column("patient_id", Words, nullable=False),
    Index(None, "accession", "site"),
)

labels = Table(
    "labels",
    metadata,
    Column(
        "isolate_id", BigInteger, ForeignKey(isolates.c.id, ondelete="CASCADE"), primary_key=True
    ),
    Column("target", Words, primary_key=True),
    Column("value", Words, nullable=False),
    Column("site", Text, nullable=False),
    Column("organism", Words, nullable=False),  # Empty where the laboratory named none.
    Column("at", Timestamp, nullable=False),  # When the isolate got this value.
    Index(None, "target", "site", "organism", "isolate_id"),
    # It holds all that error rates read, since a rare organism's labels lie among many others.
    Index("labels_latest", "target", "site", "isolate_id", "organism", "value"),
    sqlite_with_rowid=False,
)

_REPORT_FIELDS = tuple(field.name for field in fields(Report))
_SAME_SPECIMEN = (findings.c.accession == isolates.c.accession) & (
    findings.c.site == isolates.c.site
)
_OF_A_WATCHED_CLONE = labels.c.target.startswith(clones.TARGET)


def add_reports(connection: Connection, site: str, reports: Sequence[Report], origin: str) -> int:
    """Store the reports that say something new, link them, and return their number."""
    serialise(connection)
    stored = load_reports(connection, site, {report.accession for report in reports})
    latest = {report.subject: report.labels for known in stored.values() for report in known}
    new = [report for report in reports if latest.get(report.subject) != report.labels]
    if new:
        rows = [_to_row(report) | {"site": site, "origin": origin} for report in new]
        connection.execute(insert(findings), rows)
        changed: dict[str, list[Report]] = {}
        for report in new:
            changed.setdefault(report.accession, stored[report.accession]).append(report)
        _link(connection, site, changed)
    return len(new)


def link_labels(connection: Connection, isolate_ids: Collection[int]) -> None:
    """Call this for isolates that are new, or have gained or lost a spot, in that transaction."""
    query = select(*isolates.c["site", "accession"]).where(isolates.c.id.in_(isolate_ids))
    accessions = defaultdict(set)
    for site, accession in connection.execute(query.where(exists().where(_SAME_SPECIMEN))):
        accessions[site].add(accession)
    for site, wanted in accessions.items():
        _link(connection, site, load_reports(connection, site, wanted))


def label_cases(connection: Connection, site: str, isolate_ids: Collection[int]) -> None:
    """Make these isolates' labels say what people have decided about watched clones."""
    theirs = labels.c.isolate_id.in_(isolate_ids)
    gone = delete(labels).where(theirs, _OF_A_WATCHED_CLONE).returning(labels)
    old = [dict(row) for row in connection.execute(gone).mappings()]
    query = select(labels.c.isolate_id, labels.c.value).where(theirs, labels.c.target == SPECIES)
    named = dict(connection.execute(query).all())
    new = [
        {
            "isolate_id": case.isolate_id,
            "target": f"{clones.TARGET}{case.clone_id}",
            "value": clones.LABELS[case.standing],
            "site": site,
            "organism": named.get(case.isolate_id) or case.species or "",
            "at": case.decided_at,
        }
        for case in clones.cases_of(connection, isolate_ids)
        if case.standing in clones.LABELS
    ]
    insert_new(connection, labels, new)
    if old or new:
        flag_models(connection, _by_isolate(old, isolate_ids), _by_isolate(new, isolate_ids))
        mark_stale(connection, {(site, row["target"], row["organism"]) for row in old + new})


def labels_of(connection: Connection, isolate: Isolate) -> dict[str, str]:
    """The laboratory's results by target, such as {"species": ..., "ceftriaxone": "R"}."""
    return _from_the_laboratory(connection, [isolate.id])[isolate.id]


def labels_by_isolate(
    connection: Connection, isolate_ids: Collection[int]
) -> Mapping[int, dict[str, str]]:
    query = select(*labels.c["isolate_id", "target", "value"]).order_by(*labels.primary_key)
    found: dict[int, dict[str, str]] = defaultdict(dict)
    for isolate_id, target, value in connection.execute(
        query.where(labels.c.isolate_id.in_(isolate_ids))
    ):
        found[isolate_id][target] = value
    return found


def known_of(connection: Connection, wanted: Collection[Isolate]) -> Mapping[int, Known]:
    """By id, what the LIS and Biotyper have said of these isolates."""
    known: dict[int, Known] = defaultdict(Known)
    for site in {isolate.site for isolate in wanted}:
        accessions = {isolate.accession for isolate in wanted if isolate.site == site}
        if reports := load_reports(connection, site, accessions):
            known.update(_known(connection, site, reports))
    return known


def labelled_as(name: str) -> ColumnElement[bool]:
    """A condition on `labels` that every organism which agrees with this one meets."""
    return labels.c.organism.in_(related_names(name)) | labels.c.organism.startswith(
        f"{name} ", autoescape=True
    )


def linked_labels(connection: Connection, prefix: str) -> Iterator[dict[str, Any]]:
    """The labels of the isolates whose accession starts so."""
    names = isolates.c.typed_accession.label("sample_id"), isolates.c.number.label("isolate")
    query = select(labels, *names).join(isolates).order_by(labels.c.isolate_id, labels.c.target)
    query = query.where(isolates.c.accession.startswith(fold(prefix), autoescape=True))
    return map(dict, connection.execute(query.execution_options(yield_per=1000)).mappings())


def forget(connection: Connection, before: datetime) -> None:
    """Delete the reports that came before then, except for specimens that still have isolates."""
    unused = ~exists().where(_SAME_SPECIMEN)
    connection.execute(delete(findings).where(findings.c.received_at < before, unused))
    forget_summaries(connection, before)


def load_reports(
    connection: Connection, site: str, accessions: Collection[str]
) -> Mapping[str, list[Report]]:
    query = select(*findings.c[_REPORT_FIELDS]).order_by(findings.c.id)
    query = query.where(findings.c.accession.in_(accessions), findings.c.site == site)
    found = defaultdict(list)
    for row in connection.execute(query).mappings():
        said = tuple(
            Label(target, value, at and datetime.fromisoformat(at), *rest)
            for target, value, at, *rest in row["labels"]
        )
        found[row["accession"]].append(Report(**{**row, "labels": said}))
    return found


def load_isolates(
    connection: Connection, site: str, accessions: Collection[str]
) -> Mapping[str, list[Isolate]]:
    """By accession. `shot` is false for one whose spots have all been given another id."""
    shot = exists().where(results.c.isolate_id == isolates.c.id).label("shot")
    query = select(*isolates.c["id", "accession", "number", "first_at"], shot)
    found: dict[str, list[Any]] = defaultdict(list)
    for isolate in connection.execute(
        query.where(isolates.c.accession.in_(accessions), isolates.c.site == site)
    ):
        found[isolate.accession].append(isolate)
    return found


def _known(
    connection: Connection, site: str, reports: Mapping[str, Sequence[Report]]
) -> dict[int, Known]:
    known: dict[int, Known] = {}
    for accession, siblings in load_isolates(connection, site, reports.keys()).items():
        shot = [isolate for isolate in siblings if isolate.shot]
        known |= {isolate.id: Known() for isolate in siblings}
        known |= {isolate.id: known_about(isolate, shot, reports[accession]) for isolate in shot}
    return known


def _link(connection: Connection, site: str, reports: Mapping[str, Sequence[Report]]) -> None:
    known = _known(connection, site, reports)
    if not known:
        return
    collection.mark_stale(connection, isolates.c.id.in_(known))
    before = _from_the_laboratory(connection, known.keys())
    after = {key: said.labels for key, said in known.items() if said.labels != before[key]}
    if after:
        _replace(connection, site, after)
        label_cases(connection, site, after)
        flag_models(connection, before, after)
    if news := [key for key, said in known.items() if key in after or _renamed(said, before[key])]:
        reconsider(connection, isolates.c.id.in_(news))


def _renamed(known: Known, before: Mapping[str, str]) -> bool:
    """Whether the species may have changed. A dispute leaves no label to compare with."""
    return known.species != (before.get(SPECIES),)


def _replace(connection: Connection, site: str, after: Mapping[int, Mapping[str, str]]) -> None:
    """A label that stays as it was keeps its time, so that the trainer does not take it for new."""
    same = labels.c["isolate_id", "target", "value", "organism"]
    theirs = labels.c.isolate_id.in_(after), ~_OF_A_WATCHED_CLONE
    old = delete(labels).where(*theirs).returning(labels.c.at, *same)
    times, moment = {tuple(label): at for at, *label in connection.execute(old)}, now()
    rows = [
        dict(zip(same.keys(), label, strict=True), at=times.get(label, moment))
        for key, said in after.items()
        for label in ((key, target, value, said.get(SPECIES, "")) for target, value in said.items())
    ]
    if rows:
        connection.execute(insert(labels).values(site=site), rows)
    # A label that has gone counts too.
    stated = {(site, target, said.get(SPECIES, "")) for said in after.values() for target in said}
    mark_stale(connection, stated | {(site, target, named) for _, target, _, named in times})


def _from_the_laboratory(connection: Connection, ids: Collection[int]) -> dict[int, dict[str, str]]:
    stored = labels_by_isolate(connection, ids)
    return {
        key: {t: value for t, value in stored[key].items() if not t.startswith(clones.TARGET)}
        for key in ids
    }


def _by_isolate(rows: Rows, isolate_ids: Collection[int]) -> dict[int, dict[str, str]]:
    values: dict[int, dict[str, str]] = {key: {} for key in isolate_ids}
    for row in rows:
        values[row["isolate_id"]][row["target"]] = row["value"]
    return values


def _to_row(report: Report) -> dict[str, Any]:
    said = [(x.target, x.value, x.resulted_at, x.corrects, x.status, x.test) for x in report.labels]
    return {name: getattr(report, name) for name in _REPORT_FIELDS} | {"labels": said}
