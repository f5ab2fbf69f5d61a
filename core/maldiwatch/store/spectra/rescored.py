"""Adds what a second scoring found to the results that are stored. It makes no new result."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from maldiwatch.results import Result
from maldiwatch.store.database import serialise
from maldiwatch.store.spectra import isolates, records
from maldiwatch.store.spectra.peak_lists import add_peak_lists
from maldiwatch.store.spectra.predictions import add_predictions
from maldiwatch.store.spectra.records import Record, results

_OF_THE_SPECTRUM = ("outcome", "reason", "reason_code", "spot", "serial", "fid_sha1", "quality")


def store_rescored(connection: Connection, rescored: Sequence[Result]) -> None:
    """Only an isolate that awaits a model is then reported. The others are counted again."""
    serialise(connection)
    found = with_records(connection, rescored)
    add_predictions(connection, [(record.id, result) for record, result in found])
    for record, result in found:
        if record.outcome == "refuse":
            # A later version may read what an earlier one refused.
            read = {name: getattr(result, name) for name in _OF_THE_SPECTRUM}
            records.change(connection, record.id, **read)
            add_peak_lists(connection, [(record.id, result)])
    theirs = isolates.isolates.c.id.in_({record.isolate_id for record, _ in found})
    isolates.wake(connection, theirs, isolates.AWAITING)
    isolates.mark_for_recount(connection, theirs)


def with_records(connection: Connection, rescored: Sequence[Result]) -> list[tuple[Record, Result]]:
    """Each after its stored row, unless retention has come between."""
    query = select(results).where(results.c.acquisition.in_({result.id for result in rescored}))
    stored = {(row.site, row.acquisition, row.scan): row for row in connection.execute(query)}
    return [(row, r) for r in rescored if (row := stored.get((r.site, r.id, r.scan)))]
