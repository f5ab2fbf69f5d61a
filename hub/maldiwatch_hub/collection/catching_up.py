"""What the hub's jobs would do for the collection, for a command where no hub may be running."""

from collections.abc import Callable

from sqlalchemy import Engine, func, select

from maldiwatch.store.database import serialise
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch.store.spectra.peak_lists import UNFILLED
from maldiwatch_hub.collection.collecting import BATCH, Collecting
from maldiwatch_hub.collection.filling import Filling
from maldiwatch_hub.collection.watching import Watching
from maldiwatch_hub.reporting.updating import recount_isolates
from maldiwatch_hub.settings import Sites

WORTH_SAYING = 1000


def catch_up(engine: Engine, sites: Sites, say: Callable[[str], None]) -> None:
    with engine.connect() as connection:
        unfilled = connection.scalar(select(func.count()).where(UNFILLED)) or 0
    if unfilled >= WORTH_SAYING:
        say(f"Picking the peaks of {unfilled:,} stored spectra first. This is done only once.")
    _choose_spots(engine, sites)
    filling, collecting = Filling(engine), Collecting(engine)
    while filling.fill_page():
        pass
    while collecting.collect_batch():
        pass
    Watching(engine).check_clones()


def _choose_spots(engine: Engine, sites: Sites) -> None:
    """For the isolates that the hub has yet to look at. They stay due, and nothing is reported."""
    due = isolates.c.urgent.in_([True, False]), isolates.c.due_at.is_not(None)
    with engine.connect() as connection:
        ids = connection.scalars(select(isolates.c.id).where(*due)).all()
        for start in range(0, len(ids), BATCH):
            serialise(connection)
            batch = select(isolates).where(isolates.c.id.in_(ids[start : start + BATCH]), *due)
            recount_isolates(connection, sites, connection.execute(batch).all())
            connection.commit()
