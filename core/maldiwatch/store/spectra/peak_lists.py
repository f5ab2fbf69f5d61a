"""The aligned peaks of each good spectrum, as the bytes of a `PeakList`."""

import base64
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    ForeignKey,
    LargeBinary,
    Table,
    bindparam,
    update,
)

from maldiwatch.results import Result
from maldiwatch.store.columns import Serial
from maldiwatch.store.database import insert_new, metadata, partial_index
from maldiwatch.store.spectra.records import results

peak_lists = Table(
    "peak_lists",
    metadata,
    Column(
        "result_id",
        Serial,
        ForeignKey(results.c.id, ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    Column("counts_for", BigInteger, index=True),  # The isolate that it stands for, if it does.
    Column("peaks", LargeBinary),  # Null until they have been picked from the original.
    partial_index("peak_lists_unfilled", "result_id", where="peaks IS NULL"),
)

UNFILLED = peak_lists.c.peaks.is_(None)


def add_peak_lists(connection: Connection, scored: Sequence[tuple[int, Result]]) -> None:
    """By result id. A good spectrum whose message has no peaks is left to be filled in."""
    rows = [
        {"result_id": result_id, "peaks": peaks_in(result)}
        for result_id, result in scored
        if result.outcome == "read" and not result.reason_code
    ]
    insert_new(connection, peak_lists, rows)


def peaks_in(result: Result) -> bytes | None:
    try:
        return base64.b64decode(result.peak_list or "", validate=True) or None
    except ValueError:
        return None


def count_for(
    connection: Connection, isolate_ids: Collection[int], counted: Mapping[int, int]
) -> None:
    """Have these isolates rest on just the spots in `counted`, which gives each one's isolate."""
    theirs = peak_lists.c.counts_for.in_(isolate_ids)
    connection.execute(update(peak_lists).where(theirs).values(counts_for=None))
    if rows := [{"spot": spot, "counts_for": isolate} for spot, isolate in counted.items()]:
        connection.execute(update(peak_lists).filter_by(result_id=bindparam("spot")), rows)
