"""Which isolates are one patient's, so that repeats do not pass for independent evidence."""

from sqlalchemy import Connection, Subquery, select

from maldiwatch.isolates.patients import patient_key
from maldiwatch.store.labels.findings import findings
from maldiwatch.store.reporting.orders import orders


def patients_of(connection: Connection, chosen: Subquery) -> dict[int, str]:
    """By the bare id, because a table does not say who assigned it. Joining too many is safe."""
    return {key: patient_key(named) for key, named in last_named(connection, chosen).items()}


def last_named(connection: Connection, chosen: Subquery) -> dict[int, str]:
    """The patient id in each isolate's latest order, else in its latest report."""
    patients: dict[int, str] = {}
    for table in (findings, orders):
        query = select(chosen.c.id, table.c.patient_id).where(
            table.c.accession == chosen.c.accession,
            table.c.site == chosen.c.site,
            chosen.c.first_at.between(table.c.opens_at, table.c.closes_at),
            table.c.patient_id != "",
        )
        patients.update(connection.execute(query.order_by(table.c.id)).all())
    return patients
