"""Finds a target's labelled isolates in the database, and their spectra."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby

from sqlalchemy import Connection, Engine, Exists, Subquery, exists, func, select

from maldiwatch.broker.envelope import unpack
from maldiwatch.errors import Refusal
from maldiwatch.files.acquisition import Acquisition
from maldiwatch.isolates.answers import MIXED_CULTURE
from maldiwatch.isolates.species import narrowest
from maldiwatch.labels import SPECIES
from maldiwatch.models.card import MIXTURE_PRESET
from maldiwatch.models.recipe import load_recipe
from maldiwatch.store.labels.findings import labels
from maldiwatch.store.labels.training import USABLE, labelled_isolates, newest_isolates
from maldiwatch.store.models.registry import promotions
from maldiwatch.store.reporting.answers import answers
from maldiwatch.store.reporting.patients import patients_of
from maldiwatch.store.spectra.records import load_envelope, results
from maldiwatch_trainer.datasets.columns import may_hold_strains
from maldiwatch_trainer.service.retraining.cases import Case, Spot
from maldiwatch_trainer.service.settings import Target

Conditions = Mapping[str, Mapping[str, str]]
"""For each site, how its cultures are grown."""


def count_new(connection: Connection, target: Target, since: datetime | None) -> int:
    """The isolates whose label has come or changed since then, counted as far as is needed."""
    query = labelled_isolates(target.target, target.organism)
    query = query.where(*([labels.c.at > since] if since else []))
    new = query.limit(target.new_isolates).subquery()
    return connection.execute(select(func.count()).select_from(new)).scalar_one()


def load_cases(connection: Connection, target: Target) -> list[Case]:
    chosen = newest_isolates(target.target, target.organism, target.max_isolates).subquery()
    query = select(chosen, *results.c[Spot._fields]).join(
        results, results.c.isolate_id == chosen.c.id
    )
    if load_recipe(target.recipe).name != MIXTURE_PRESET:
        query = query.where(~_found_mixed(chosen))
    rows = connection.execute(query.where(USABLE).order_by(chosen.c.id, results.c.id)).all()
    patients, cases = patients_of(connection, chosen), []
    strains = _strains(connection, chosen, target) if target.kind == "clone" else {}
    for _, its_rows in groupby(rows, key=lambda row: row.id):
        first, *_ = shots = list(its_rows)
        specimen = f"specimen {first.site} {first.accession}"
        group = f"patient {patients[first.id]}" if first.id in patients else specimen
        spots = tuple(Spot(*row[-len(Spot._fields) :]) for row in shots)
        typed = tuple(strains.get(first.id, ()))
        cases.append(Case(first.id, first.site, first.first_at, first.value, group, spots, typed))
    if target.target != SPECIES:
        return cases
    # An isolate known only as "Klebsiella" may be of a species that has its own class.
    classes = set(narrowest(case.value for case in cases))
    return [case for case in cases if case.value in classes]


def originals_of(
    engine: Engine, cases: Sequence[Case]
) -> Iterator[tuple[Acquisition, list[tuple[Case, Spot]]]]:
    """Each file once, since a plate's mzXML has a scan for each of many isolates."""
    wanted = defaultdict(list)
    for case in cases:
        for spot in case.spots:
            wanted[spot.acquisition].append((case, spot))
    with engine.connect() as connection:
        for key, spots in wanted.items():
            envelope = load_envelope(connection, key)
            connection.rollback()
            # Retention may have removed it since.
            with suppress(Refusal):
                yield unpack(envelope or b""), spots


def _strains(
    connection: Connection, chosen: Subquery, target: Target
) -> dict[int, list[tuple[str, str]]]:
    theirs = labels.c.isolate_id.in_(select(chosen.c.id)), labels.c.target != target.target
    names = connection.scalars(select(labels.c.target).where(*theirs).distinct()).all()
    query = select(*labels.c["isolate_id", "target", "value"]).order_by(labels.c.target)
    strains = defaultdict(list)
    for isolate_id, name, value in connection.execute(
        query.where(*theirs, labels.c.target.in_([*filter(may_hold_strains, names)]))
    ):
        strains[isolate_id].append((name, value))
    return strains


def _found_mixed(chosen: Subquery) -> Exists:
    """By a species model that serves at its site, or has. Its label is of only one colony."""
    return exists().where(
        answers.c.isolate_id == chosen.c.id,
        answers.c.reason_code == MIXED_CULTURE,
        promotions.c.model_hash == answers.c.model_hash,
        promotions.c.site == answers.c.site,
    )
