"""How long `maldiwatch similar SAMPLE_ID` and the page take among a site's stored isolates.

    python -m benchmarks.collection [ISOLATES...]

All are of one species, with one spot each but for a few replicates. The database is SQLite.
"""

import resource
import sys
import threading
import time
from datetime import UTC, datetime

import numpy as np
from sqlalchemy import insert, true, update
from threadpoolctl import threadpool_limits

from benchmarks.harness import hardware, print_table, scratch, unpacked
from benchmarks.similarity import varied
from maldiwatch.files.folders import find
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.spectra import process, read_all
from maldiwatch.store.database import open_database, sqlite_url
from maldiwatch.store.spectra.collection import collection, mark_stale
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch.store.spectra.peak_lists import peak_lists
from maldiwatch.store.spectra.plates import plates
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.collection.collecting import Collecting
from maldiwatch_hub.collection.indexing import Indexing
from support.installation.web import client_of, serving
from support.servers.processes import maldiwatch


def store(engine, real, count):
    rng, at = np.random.default_rng(0), datetime.now(UTC)
    place = {"site": "north", "instrument": "bench", "backfill": True}
    spot = place | {"scan": 0, "plate_id": 1, "role": "sample", "acquired_at": at, "quality": {}}
    spot |= {"received_at": at, "path": "", "outcome": "read", "software": ""}
    owners = sorted([*range(1, count + 1), *range(1, count + 1, 50)])
    with engine.begin() as connection:
        connection.execute(insert(plates), place | {"run": "", "first_at": at, "last_at": at})
        connection.execute(
            insert(isolates).values(site="north", number="", first_at=at),
            [{"accession": f"A{n}", "typed_accession": f"A{n}"} for n in range(1, count + 1)],
        )
        connection.execute(
            insert(results).values(spot),
            [{"acquisition": str(n), "isolate_id": owner} for n, owner in enumerate(owners)],
        )
        peaks = (varied(real[owner % len(real)], rng).to_bytes() for owner in owners)
        rows = [{"result_id": n, "peaks": each} for n, each in enumerate(peaks, 1)]
        connection.execute(insert(peak_lists), rows)
        mark_stale(connection, true())


def prepare(engine):
    while Collecting(engine).collect_batch():
        pass
    with engine.begin() as connection:
        connection.execute(update(collection).values(species="Klebsiella pneumoniae"))
    Indexing(engine).index_sites(threading.Event())


def cpu_seconds(work):
    """Of this process and of the commands that it runs."""

    def spent():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    work()
    return spent() - before


def measure(real, count):
    (home := scratch() / str(count)).mkdir()
    engine = open_database(sqlite_url(home / "maldiwatch.db"))
    store(engine, real, count)
    times = [
        cpu_seconds(lambda: prepare(engine)),
        cpu_seconds(lambda: maldiwatch("similar", "A1", "--home", home)),
    ]
    with serving(engine, {}) as server, client_of(server) as client:
        client.get("/isolates/1")
        first, *later = (
            cpu_seconds(lambda at=f"/isolates/{n}/similar": client.get(at).raise_for_status())
            for n in range(1, 7)
        )
    return [count, *times, first, np.median(later)]


def main():
    print(hardware())
    spectra = read_all(find([unpacked("klebsiella-plate")]))
    real = [PeakList.of(process(each)) for each in spectra if not each.flat]
    with threadpool_limits(1):
        rows = [measure(real, int(count)) for count in sys.argv[1:] or (10_000, 100_000)]
    headings = ["isolates", "the hub, once", "the command", "the page, at first", "the page, later"]
    print_table("CPU seconds", headings, rows)


if __name__ == "__main__":
    main()
