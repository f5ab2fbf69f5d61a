"""Stores each large population in the form that is searched, and keeps that nearly up to date."""

import itertools
import threading
from datetime import timedelta
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Engine, delete, insert, select, update

from maldiwatch.runtime.polling import poll
from maldiwatch.store.columns import now
from maldiwatch.store.leases import leased
from maldiwatch.store.spectra.clones import NO_THRESHOLD, clones
from maldiwatch.store.spectra.collection import collection, latest_change
from maldiwatch.store.spectra.search_indexes import find_index, indexes, parts
from maldiwatch.store.spectra.sites import sites_in
from maldiwatch_hub.collection.census import Census

if TYPE_CHECKING:
    from maldiwatch_hub.collection.populations import Fit

STORED_FROM = 500
"""Isolates. A search fits and embeds fewer in about a second."""
MOST_MISSING = 200
LIFETIME = timedelta(days=30)
AGAIN_SECONDS = 30.0
THOROUGH_EVERY = 20
"""In one round of so many, a site is looked at for any news, however little."""
LEASE_SECONDS = 1800


class Indexing:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._seen: dict[str, int] = {}
        self._rounds = itertools.count()

    def run(self, stop: threading.Event) -> None:
        def work() -> None:
            # Unlike `idle`, this rest also follows a failure, which may have taken many seconds.
            if not stop.wait(AGAIN_SECONDS):
                self.index_sites(stop)

        poll(work, stop, "indexing")

    def index_sites(self, stop: threading.Event) -> None:
        ignored = MOST_MISSING if next(self._rounds) % THOROUGH_EVERY else 0
        with self._engine.connect() as connection:
            for site in sites_in(connection, collection):
                news = collection.c.site == site, collection.c.change > self._seen.get(site, 0)
                if connection.scalar(select(1).where(*news).offset(ignored).limit(1)):
                    change, census = latest_change(connection, site), Census.take(connection, site)
                    names = census.populations()
                    if all(update_index(connection, census, name, stop) for name in names):
                        gone = indexes.c.site == site, indexes.c.population.not_in(names)
                        connection.execute(delete(indexes).where(*gone))
                        connection.commit()
                        self._seen[site] = change


def update_index(connection: Connection, census: Census, name: str, stop: threading.Event) -> bool:
    """Return false if it was stopped, or another process is at it."""
    if census.size(name) < STORED_FROM and not find_index(connection, census.site, name):
        return True
    with leased(connection, "indexing", LEASE_SECONDS) as mine:
        return mine is not None and _update(connection, census, name, stop)


def _update(connection: Connection, census: Census, name: str, stop: threading.Event) -> bool:
    # Many hubs never need the signal code, which takes time and memory.
    from maldiwatch_hub.collection import populations

    wanted, fit = (
        populations.list_keys(connection, census, name),
        _choose_fit(connection, census, name),
    )
    stored = connection.scalars(select(parts.c.isolates).filter_by(index_id=fit.index_id))
    known = [populations.keys_in(part) for part in stored]
    ids = populations.missing(wanted, known)
    if known and len(ids) < MOST_MISSING:
        return True
    new = []
    for embedded in populations.embed(connection, fit.metric, ids):
        if stop.is_set():
            return False
        new.append(embedded.to_part())
    index_id = fit.index_id
    if index_id is None:
        place = {"site": census.site, "population": name}
        connection.execute(delete(indexes).filter_by(**place))
        row = place | {"fitted_at": now(), "size": len(wanted), "metric": fit.metric.to_dict()}
        index_id = connection.scalar(insert(indexes).returning(indexes.c.id), row)
        blind = update(clones).filter_by(site=census.site, problem=NO_THRESHOLD)
        connection.execute(blind.values(checked=0))
    for part in new:
        connection.execute(insert(parts), {"index_id": index_id, **part})
    connection.commit()
    return True


def _choose_fit(connection: Connection, census: Census, name: str) -> "Fit":
    """The stored one, unless it is old or outgrown, or replicates have since set a threshold."""
    from maldiwatch_hub.collection.populations import Populations, fit_afresh, may_gain_threshold

    index = find_index(connection, census.site, name)
    recent = index and now() - index.fitted_at < LIFETIME
    if not (index and recent and index.size / 2 <= census.size(name) <= index.size * 2):
        return fit_afresh(connection, census, name)
    stored = Populations().fit(connection, census, name)
    if not may_gain_threshold(connection, census, name, stored):
        return stored
    fresh = fit_afresh(connection, census, name)
    return stored if fresh.metric.threshold is None else fresh
