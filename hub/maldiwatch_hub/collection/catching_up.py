"""What the hub's jobs would do for the collection, for a command where no hub may be running."""

from collections.abc import Callable

from sqlalchemy import Engine, func, select

from maldiwatch.store.spectra.peak_lists import UNFILLED
from maldiwatch_hub.collection.collecting import Collecting
from maldiwatch_hub.collection.filling import Filling
from maldiwatch_hub.collection.watching import Watching

WORTH_SAYING = 1000


def catch_up(engine: Engine, say: Callable[[str], None]) -> None:
    with engine.connect() as connection:
        unfilled = connection.scalar(select(func.count()).where(UNFILLED)) or 0
    if unfilled >= WORTH_SAYING:
        say(f"Picking the peaks of {unfilled:,} stored spectra first. This is done only once.")
    filling, collecting = Filling(engine), Collecting(engine)
    while filling.fill_page():
        pass
    while collecting.collect_batch():
        pass
    Watching(engine).check_clones()
