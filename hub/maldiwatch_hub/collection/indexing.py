"""Stores each large population in the form that is searched, and keeps that nearly up to date."""

import threading
from datetime import timedelta

from sqlalchemy import Connection, Engine, delete, insert, select

from maldiwatch.runtime.polling import poll
from maldiwatch.store.columns import now
from maldiwatch.store.leases import leased
from maldiwatch.store.spectra.collection import collection, latest_change
from maldiwatch.store.spectra.search_indexes import find_index, indexes, parts
from maldiwatch.store.spectra.sites import sites_in
from maldiwatch_hub.collection.census import Census

STORED_FROM = 500
"""Isolates. A search fits and embeds fewer in about a second."""
MOST_MISSING = 200
LIFETIME = timedelta(days=30)
AGAIN_SECONDS = 30.0
LEASE_SECONDS = 1800


class Indexing:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._seen: dict[str, int] = {}

    def run(self, stop: threading.Event) -> None:
        def work() -> None:
            if not stop.wait(AGAIN_SECONDS):
                self.index_sites(stop)

        poll(work, stop, "indexing")

    def index_sites(self, stop: threading.Event) -> None:
        with self._engine.connect() as connection:
            for site in list(sites_in(connection, collection)):
                news = collection.c.site == site, collection.c.change > self._seen.get(site, 0)
                if connection.scalar(select(1).where(*news).offset(MOST_MISSING).limit(1)):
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

    wanted, fit, known = populations.list_keys(connection, census, name), None, []
    if index := find_index(connection, census.site, name):
        fit = populations.Populations().fit(connection, census, name)
        stored = connection.scalars(select(parts.c.isolates).filter_by(index_id=index.id))
        known = [populations.keys_in(part) for part in stored]
        # Without a threshold it is fitted again sooner, since replicates may have come.
        growth = 1 + populations.REFIT_SHARE if fit.metric.threshold is None else 2
        outgrown = not index.size / 2 <= len(wanted) <= index.size * growth
        if outgrown or now() - index.fitted_at > LIFETIME:
            fit, known = None, []
    fit = fit or populations.fit_afresh(connection, census, name)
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
    for part in new:
        connection.execute(insert(parts), {"index_id": index_id, **part})
    connection.commit()
    return True
