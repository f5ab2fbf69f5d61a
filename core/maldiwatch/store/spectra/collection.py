"""What is known of each isolate that can be compared with others, kept ready for searches.

Whatever may change that marks the isolate stale, and the hub then collects it again.
"""

from collections.abc import Sequence

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    ForeignKey,
    Index,
    LargeBinary,
    Table,
    Text,
    delete,
    exists,
    func,
    select,
    text,
    true,
)

from maldiwatch.isolates.lifecycle import State
from maldiwatch.store.columns import Serial, Timestamp, Words, now
from maldiwatch.store.database import dialect_insert, metadata, partial_index
from maldiwatch.store.spectra.isolates import Isolate, isolates
from maldiwatch.store.spectra.peak_lists import UNFILLED, peak_lists
from maldiwatch.store.spectra.records import results

exemplars = Table(
    "exemplars",  # The spectra by which a site's isolates are put in groups, as if by species.
    metadata,
    Column("id", Serial, primary_key=True),
    Column("site", Text, nullable=False, index=True),
    Column("group_id", BigInteger, nullable=False),  # From 1 at each site.
    Column("peaks", LargeBinary, nullable=False),
)

collection = Table(
    "collection",
    metadata,
    Column(
        "isolate_id",
        Serial,
        ForeignKey(isolates.c.id, ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    Column("site", Text, nullable=False),
    Column("stale", Boolean, nullable=False),
    Column("change", BigInteger, nullable=False, server_default="0"),  # Rises with each commit.
    Column("group_id", BigInteger),  # This and the rest are null while none of its spots counts.
    Column("species", Words),  # The laboratory's name for it, else a model's.
    Column("patient_id", Words),
    Column("acquired_at", Timestamp),  # When it was first shot.
    Column("plate_id", BigInteger),  # This and the rest are of its first spot that counts.
    Column("instrument", Text),
    Column("backfill", Boolean),
    Index(None, "site", "change"),
    Index("collection_census", "site", "group_id", "species", "change", "isolate_id"),
    partial_index("collection_stale", "isolate_id", where="stale"),
)

COLLECTED = collection.c.group_id.is_not(None)
# A partial index serves this only if it is spelt as there.
STALE = text("stale")


def mark_stale(connection: Connection, *conditions: ColumnElement[bool]) -> None:
    """The conditions are on `isolates`."""
    chosen = select(*isolates.c["id", "site"], true()).where(*conditions)
    marking = dialect_insert(connection, collection).from_select(
        ["isolate_id", "site", "stale"], chosen
    )
    connection.execute(
        marking.on_conflict_do_update(index_elements=["isolate_id"], set_={"stale": True})
    )


def stale_isolate_ids(connection: Connection, limit: int) -> Sequence[int]:
    """Newest first, so that today's isolates do not wait for an archive."""
    key = collection.c.isolate_id
    return connection.scalars(select(key).where(STALE).order_by(key.desc()).limit(limit)).all()


def latest_change_at(site: ColumnElement[str] | str) -> ColumnElement[int]:
    return select(func.max(collection.c.change)).where(collection.c.site == site).scalar_subquery()


def latest_change(connection: Connection, site: str) -> int:
    return connection.scalar(select(latest_change_at(site))) or 0


def latest_changes(connection: Connection) -> dict[str, int]:
    """Of each site that has collected an isolate, without reading the collection."""
    sites = select(exemplars.c.site).distinct().subquery()
    latest = select(func.max(collection.c.change)).where(collection.c.site == sites.c.site)
    rows = connection.execute(select(sites.c.site, latest.scalar_subquery()))
    return {site: change or 0 for site, change in rows}


def next_change(connection: Connection, site: str) -> int:
    """By the clock, so that no number comes twice though its row was pruned. Serialise first."""
    return max(latest_change(connection, site) + 1, int(now().timestamp() * 1e6))


def count_collected(connection: Connection, site: str) -> int:
    return connection.scalar(select(func.count()).where(collection.c.site == site, COLLECTED)) or 0


def forget(connection: Connection) -> None:
    """Delete what is left of the isolates that have been pruned."""
    in_group = collection.c.site == exemplars.c.site, collection.c.group_id == exemplars.c.group_id
    connection.execute(delete(exemplars).where(~exists().where(*in_group)))


def why_not_collected(connection: Connection, isolate: Isolate) -> str | None:
    """Why an isolate cannot be compared with others, if it cannot."""
    if isolate.state == State.RETRACTED:
        return "a person has retracted it"
    row = connection.execute(select(collection).filter_by(isolate_id=isolate.id)).first()
    if row and row.group_id:
        return None
    if row.stale if row else isolate.due_at:
        return "its spots are still arriving, or have yet to be compared"
    its = select(results.c.id).filter_by(isolate_id=isolate.id)
    if connection.scalar(select(1).where(peak_lists.c.result_id.in_(its), UNFILLED).limit(1)):
        return "its peaks have yet to be picked from its original files"
    return (
        "it has no good protein spectrum of a pure culture, on a plate that no failed control "
        "holds, or else its original files were pruned before their peaks were kept"
    )


def any_unfilled(connection: Connection, site: str) -> bool:
    """Whether some of the site's stored spectra still lack their peaks."""
    unfilled = select(peak_lists.c.result_id).join(results).where(UNFILLED)
    # The `concat` keeps the planner on the short index of those that are unfilled.
    return bool(connection.scalar(unfilled.where(results.c.site.concat("") == site).limit(1)))
