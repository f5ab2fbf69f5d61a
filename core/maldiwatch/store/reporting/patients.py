"""Which isolates are one patient's, so that repeats do not pass for independent evidence."""

from sqlalchemy import Connection, Subquery, select

from maldiwatch.store.labels.findings import findings
from maldiwatch.store.reporting.orders import orders


def patients_of(connection: Connection, chosen: Subquery) -> dict[int, str]:
    """By the bare id, because a table does not say who assigned it. Joining too many is safe."""
    patients = {}
    for table in (findings, orders):
        query = select(chosen.c.id, table.c.patient_id).where(
            table.c.accession == chosen.c.accession,
            table.c.site == chosen.c.site,
            chosen.c.first_at.between(table.c.opens_at, table.c.closes_at),
            table.c.patient_id != "",
        )
        for isolate_id, patient_id in connection.execute(query.order_by(table.c.id)):
            patients[isolate_id] = patient_id.partition("^")[0].casefold().lstrip("0")
    return patients
