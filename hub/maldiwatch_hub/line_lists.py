"""A cluster's line list: a row for each of its isolates, for infection control."""

import csv
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, TextIO

from sqlalchemy import Connection, select

from maldiwatch.isolates.patients import patient_or_specimen
from maldiwatch.store.spectra.clusters import Cluster, members
from maldiwatch.store.spectra.collection import COLLECTED, collection
from maldiwatch.store.spectra.isolates import isolates, sample_id_of
from maldiwatch.store.spectra.plates import plates
from maldiwatch.tables.spreadsheets import as_text
from maldiwatch_hub.clocks import Clocks


class Line(NamedTuple):
    cluster: int
    site: str
    species: str | None
    """Its own. The cluster's may be only that of the isolates that look like it."""
    isolate_id: int
    sample_id: str
    patient_id: str | None
    repeat: bool
    """An earlier line is of the same patient, or else of the same specimen."""
    acquired_at: datetime
    instrument: str
    plate_id: int
    plate: str
    indistinguishable: bool | None
    """By MALDI-TOF, from another patient's isolate here. None while replicates cannot say."""


def line_list(connection: Connection, cluster: Cluster, clocks: Clocks) -> list[Line]:
    """Oldest first, with times by the site's clock."""
    names = isolates.c["accession", "typed_accession", "number"]
    query = (
        select(collection, *names, plates.c.run)
        .join_from(members, collection, members.c.isolate_id == collection.c.isolate_id)
        .join(isolates, isolates.c.id == collection.c.isolate_id)
        .join(plates, plates.c.id == collection.c.plate_id)
        .where(members.c.cluster_id == cluster.id, COLLECTED)
        .order_by(collection.c.acquired_at, collection.c.isolate_id)
    )
    matched, lines = cluster.portrait["indistinguishable"], []
    firsts: dict[str, int] = {}
    for row in connection.execute(query):
        first = firsts.setdefault(
            patient_or_specimen(row.patient_id, row.accession), row.isolate_id
        )
        lines.append(
            Line(
                cluster=cluster.id,
                site=cluster.site,
                species=row.species,
                isolate_id=row.isolate_id,
                sample_id=sample_id_of(row),
                patient_id=row.patient_id,
                repeat=first != row.isolate_id,
                acquired_at=clocks.local(row.acquired_at, cluster.site).replace(microsecond=0),
                instrument=row.instrument,
                plate_id=row.plate_id,
                plate=row.run,
                indistinguishable=None if matched is None else row.isolate_id in matched,
            )
        )
    return lines


def write_csv(lines: Sequence[Line], file: TextIO) -> None:
    file.write("\N{BYTE ORDER MARK}")  # Without it, Excel garbles accented letters.
    csv.writer(file).writerows([Line._fields, *(map(as_text, line) for line in lines)])
