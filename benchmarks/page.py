"""How long each page and a scrape take with 10,000 results stored, and with 1,000,000.

The results are made up. The hub records, labels and reports a first thousand at two sites, and
SQL copies those. Three spots in a hundred are held and one message in a hundred is parked, and
nobody attends to them. A third site stays small: finding few rows among many is the hard case.

Then the CPU that the bench page takes with 2 models and with 100, and while it is left open.
"""

import argparse
import gc
import html
import re
import time
from contextlib import ExitStack
from datetime import timedelta

import numpy as np
from sqlalchemy import Text, cast, func, insert, literal, select, true, update

from benchmarks.harness import hardware, print_table, scratch
from maldiwatch.broker.envelope import pack
from maldiwatch.broker.heartbeat import INTERVAL, Heartbeat
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.senders import Sender
from maldiwatch.store import audit
from maldiwatch.store.columns import Timestamp
from maldiwatch.store.database import is_sqlite, load_tables, open_database, sqlite_url
from maldiwatch.store.spectra import drift
from maldiwatch_cli import simulator
from maldiwatch_hub.drift.job import Drift
from maldiwatch_hub.intake.heartbeats import Health
from maldiwatch_hub.intake.recording import Intake
from maldiwatch_hub.monitoring.scrape import Scrape
from maldiwatch_hub.web.news import OLDEST_SECONDS
from support.installation.laboratory import COLI, GOOD, Laboratory
from support.installation.panel import build_panel
from support.installation.web import SECRET, client_of, grant, proxy_settings, serving
from support.servers.postgresql import Postgresql

BLOCK, SMALL, REPEATS = 1000, 10_000, 7
MODELS, SHOTS, OPEN_PAGES = (2, 100), 21, 20
SITES = {"west": 96, "north": BLOCK // 2, "south": BLOCK // 2}
COPIED = ["plates", "isolates", "results", "scorings", "answers", "ruled_out_answers"]
COPIED += ["findings", "labels", "outbox", "audit"]
IDS = {"id", "plate_id", "isolate_id", "result_id"}
NAMES = {"acquisition", "fid_sha1", "search_key", "sample_id", "run", "control_id", "subject"}
NAMES |= {"accession", "typed_accession"}
STRIDE = 2 * BLOCK
"""Each copy's ids lie this far beyond those of the one before."""
TABLES = load_tables().tables


def seed(lab):
    """Record the first results, and return the addresses to time, by user."""
    for site in SITES:
        lab.configure(site)
    lab.add_usual_models(promote=SITES)
    candidate = lab.add("candidate", "resistance", promote=())
    rng = np.random.default_rng(0)
    culture, instrument = simulator.culture("A", COLI, rng), simulator.Instrument("a")
    original = simulator.acquire(scratch(), "A1", culture, instrument, rng)
    for site, count in SITES.items():
        sender, ids = Sender(site, "bench"), [f"A{n // 2:05}" for n in range(count)]
        Intake(lab.engine, lab.sites).archive([Message(Kind.LIVE, sender, pack(original))])
        shots = [
            lab.result(
                sample_id if n % 100 != 99 else None,
                age=timedelta(days=5 if n % 100 in (96, 97) else 0),
                run=f"R{n // 96}" if n % 100 not in (96, 97) else "old",
                spot=simulator.SPOTS[n % 96],
                quality=GOOD | {"shift_ppm": rng.normal(0, 60), "resolution_ratio": 1.0},
                **({} if n else {"id": original.id(sender)}),
            )
            for n, sample_id in enumerate(ids)
        ]
        lab.record(*shots, site=site)
        for accession in sorted(set(ids)):
            lab.identify(accession, COLI, site=site, ceftriaxone="RS"[rng.integers(2)])
    deliver(lab)
    while Drift(lab.engine).chart_results():
        pass
    first = {row.site: row for row in reversed(lab.rows("results"))}
    return {
        "everywhere": {"scrape": "/metrics", **addresses(first["north"], candidate)},
        "north": addresses(first["north"], candidate),
        "west": addresses(first["west"], candidate),
    }


def deliver(lab):
    messages, outbox = lab.report(deliver=False), TABLES["outbox"]
    with lab.engine.begin() as connection:
        connection.execute(update(outbox).values(state="delivered", ack_code="AA"))
        parked = update(outbox).where(outbox.c.id % 100 == 0)
        connection.execute(parked.values(state="parked", ack_code="AE"))
        for message in messages:
            subject = f"isolate {message.isolate_id}"
            audit.note(connection, audit.SYSTEM, "delivered", subject, site=message.site)


def addresses(spot, model):
    a_day = "since={0}&until={0}".format(spot.acquired_at.date() - timedelta(7))
    return {
        "bench": "/",
        "today": "/today",
        "plates": "/plates",
        "plates, a day": f"/plates?{a_day}",
        "plates, an instrument": "/plates?instrument=bench",
        "plates, a name that none has": "/plates?name=zz",
        "a plate of 96": f"/plates/{spot.plate_id}",
        "search, one id": "/search?q=A00001",
        "search, all ids": "/search?q=1",
        "isolate": f"/isolates/{spot.isolate_id}",
        "spot": f"/spots/{spot.id}",
        "spectrum": f"/api/spots/{spot.id}/spectrum",
        "holding list": "/holding",
        "parked messages": "/parked",
        "instruments": "/instruments",
        "an instrument": f"/instruments/{spot.site}/bench",
        "panel": "/panel",
        "models": "/models",
        "a model": f"/models/{model}",
        "audit trail": "/audit",
        "audit trail, people": "/audit?people=true",
        "audit trail, a sample": "/audit?sample=A00001",
        "audit trail, a person": "/audit?person=ada",
        "audit trail, a day": f"/audit?{a_day}",
        "audit trail, a person's years": "/audit?person=ada&since=2020-01-01",
        "audit trail, a sample's years": "/audit?sample=A00001&since=2020-01-01",
    }


def copy_blocks(engine, first, last):
    """Copy number k lies k days back, and its names start with 1000 + k."""
    numbers = select(literal(first).label("k")).cte("numbers", recursive=True)
    numbers = numbers.union_all(select(numbers.c.k + 1).where(numbers.c.k < last))
    k = numbers.c.k

    def copied(column):
        if column.name in IDS:
            return column + k * STRIDE
        if column.name in NAMES:
            return cast(1000 + k, Text).concat(column)
        if not isinstance(column.type, Timestamp):
            return column
        if is_sqlite(engine):
            return func.datetime(column, cast(-k, Text).concat(" days"))
        return column.op("-")(literal(timedelta(days=1)).op("*")(k))

    with engine.begin() as connection:
        # The copies' keys are right by construction, and checking them would double the wait.
        if is_sqlite(engine):
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        else:
            connection.exec_driver_sql("SET LOCAL session_replication_role = replica")
        for table in map(TABLES.get, COPIED):
            key, results = next(iter(table.primary_key)), TABLES["results"]
            large = select(results.c.id).where(results.c.id < STRIDE, results.c.site != "west")
            rows = select(*map(copied, table.c)).select_from(numbers.join(table, true()))
            rows = rows.where(
                key < STRIDE, table.c.site != "west" if "site" in table.c else key.in_(large)
            )
            if table.name == "audit":
                rows = rows.where(table.c.actor == audit.SYSTEM)
            connection.execute(insert(table).from_select(table.c, rows))
        drift.move_cursor(connection, connection.scalar(select(func.max(results.c.id))))
        stored = connection.scalar(select(func.count()).select_from(results))
    if not is_sqlite(engine):
        # As autovacuum would have, over the years. SQLite gets no statistics in service either.
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
    return stored


def best_ms(clients, address):
    """The sizes take turns, so that a busy machine slows both alike."""

    def once(client):
        started = time.perf_counter()
        answer = client.get(address).raise_for_status()
        assert 'source_up{source="database"} 0' not in answer.text
        return 1000 * (time.perf_counter() - started)

    return np.min([list(map(once, clients)) for _ in range(REPEATS)], axis=0).tolist()


def measure(name, urls, large):
    with ExitStack() as stack:
        clients, sizes = [], []
        for url, size in zip(urls, (SMALL, large), strict=True):
            lab = Laboratory(open_database(url))
            stack.callback(lab.engine.dispose)
            wanted = seed(lab)
            for user in wanted:
                grant(lab, user, **{user: "approver"})
            sizes.append(copy_blocks(lab.engine, 1, size // BLOCK - 1))
            options = {"collectors": [Scrape(lab.engine)], "proxy": proxy_settings(scratch())}
            server = stack.enter_context(serving(lab.engine, lab.sites, **options))
            clients.append(client_of(server, host="localhost", **{"x-proxy-secret": SECRET}))
        worst = {}
        for user, its in wanted.items():
            for client in clients:
                client.headers["x-remote-user"] = user
            for page, address in its.items():
                few, many = best_ms(clients, address)
                worst[page] = max(worst.get(page, (0,)), (many / few, few, many, user))
    rows = [[page, few, many, ratio, user] for page, (ratio, few, many, user) in worst.items()]
    columns = ["page", *(f"{size:,} results" for size in sizes), "ratio", "worst for a user of"]
    print_table(f"{name}: ms for a request, the best of {REPEATS} ({hardware()})", columns, rows)


def hub_cpu(work):
    """The seconds that the process's other threads, which are the server's, spend meanwhile."""
    before = time.process_time() - time.thread_time()
    work()
    return time.process_time() - time.thread_time() - before


def full_plate(lab, models):
    if models == 100:
        build_panel(lab, isolates=96)
        return
    lab.add_usual_models()
    lab.record(
        *(lab.result(f"P26{n:05}", run="plate 1", spot=simulator.SPOTS[n]) for n in range(96))
    )
    lab.report()
    for n in range(96):
        lab.identify(f"P26{n:05}", COLI, ceftriaxone="R")
    lab.report()
    Drift(lab.engine).chart_results()


def bench_ms(lab, client):
    return 1000 * hub_cpu(lambda: client.get("/").raise_for_status())


def bench_ms_after_shot(lab, client, number):
    lab.shoot(f"N26{number:05}", run="plate 1", spot=simulator.SPOTS[number])
    lab.report()
    return bench_ms(lab, client)


def keep_open(lab, client, seconds):
    """Ask each second for so many pages, as `live.js` does, while the agent's heart beats."""
    stamps = dict.fromkeys((f"/?tab={n}" for n in range(OPEN_PAGES)), "")

    def ask(address):
        answer = client.get(address, headers={"if-none-match": stamps[address]})
        if answer.status_code != 304:
            stamps[address] = html.unescape(re.search('data-stamp="(.*?)"', answer.text)[1])

    def wait():
        for second in range(seconds):
            if second % INTERVAL == 0:
                beat(lab)
            for address in stamps:
                due = time.monotonic() + 1 / OPEN_PAGES
                ask(address)
                time.sleep(max(due - time.monotonic(), 0))

    beat(lab)
    for address in stamps:
        ask(address)
    return hub_cpu(wait) / seconds


def beat(lab):
    body = Heartbeat(sent_at=time.time()).encode()
    Health(lab.engine).record([Message(Kind.HEARTBEAT, Sender("north", "bench"), body)])


def measure_bench(name, urls):
    with ExitStack() as stack:
        hubs, first = [], []
        for url, models in zip(urls, MODELS, strict=True):
            lab = Laboratory(open_database(url))
            stack.callback(lab.engine.dispose)
            client = stack.enter_context(
                client_of(stack.enter_context(serving(lab.engine, lab.sites)))
            )
            # The templates are compiled at their first use.
            lab.shoot("W260001", run="warm")
            bench_ms(lab, client)
            full_plate(lab, models)
            gc.collect()
            first.append(bench_ms(lab, client))
            hubs.append((lab, client))
        # The two take turns, so that a busy machine slows both alike.
        later = np.median(
            [[bench_ms_after_shot(*hub, n) for hub in hubs] for n in range(SHOTS)], axis=0
        )
        share = keep_open(*hubs[-1], OLDEST_SECONDS)
    rows = [["first drawing", *first], [f"after a shot, median of {SHOTS}", *later.tolist()]]
    columns = ["", *(f"{count} models" for count in MODELS), "ratio"]
    title = f"{name}: the hub's CPU in ms for a bench page of 96 spots ({hardware()})"
    print_table(title, columns, [[*row, row[2] / row[1]] for row in rows])
    print(f"{OPEN_PAGES} open pages with no news take {share:.1%} of a core.")


def measure_all(name, new_database, options):
    if not options.bench:
        measure(name, [new_database() for _ in range(2)], options.stored)
    measure_bench(name, [new_database() for _ in range(2)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stored", type=int, default=1_000_000, help="The large size.")
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    parser.add_argument("--bench", action="store_true", help="Only the CPU of the bench page.")
    options = parser.parse_args()
    if options.only != "postgresql":
        measure_all("SQLite", lambda: sqlite_url(scratch() / "hub.db"), options)
    if options.only != "sqlite":
        server = Postgresql()
        try:
            measure_all("PostgreSQL", server.new_database, options)
        finally:
            server.close()


if __name__ == "__main__":
    main()
