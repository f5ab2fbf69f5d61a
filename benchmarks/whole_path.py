"""A hospital's panel from the agent to the LIS, beside MALDIquant's preprocessing alone.

    python -m benchmarks.whole_path [network] [watch] [memory] [idle]

Every model is promoted, and the LIS acknowledges each report over MLLP. Plates are moved into the
watched folder whole. A cost runs from then until the last report has been delivered.
"""

import itertools
import logging
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import numpy as np
from sqlalchemy import func, select

from benchmarks import hospital, peers
from benchmarks.harness import hardware, print_table, scratch
from benchmarks.processes import cpu_seconds, peak_megabytes
from maldiwatch.store.database import open_database, sqlite_url
from maldiwatch.store.reporting.outbox import outbox
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch.store.spectra.records import results
from maldiwatch_cli import simulator
from maldiwatch_cli.demo.lis import Lis
from support.servers.fleet import Fleet
from support.servers.postgresql import Postgresql
from support.servers.processes import COMMAND, free_port, maldiwatch, wait_for
from support.servers.rabbitmq import RabbitMQ

WARM_UP, TIMED, START_SECONDS, IDLE_SECONDS = 384, 1920, 5, 20
TABLE_SIZES = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"
_seeds = itertools.count(1)


def site_settings(lis, name="north"):
    return f"[sites.{name}]\nsettle_seconds = 2\nlis.address = '127.0.0.1:{lis.address.port}'\n"


def shoot(count):
    """A folder of plates that nothing watches yet."""
    folder = scratch() / f"day{(seed := next(_seeds))}"
    for shot in itertools.islice(hospital.workload(folder, seed), count):
        simulator.write(shot)
    return folder


def count(engine, table, *conditions):
    with engine.connect() as connection:
        return connection.scalar(select(func.count()).select_from(table).where(*conditions))


def carry(engine, watched, processes, spectra):
    """Each process's CPU ms for a spectrum."""
    day, recorded = shoot(spectra), count(engine, results) + spectra

    def is_done():
        time.sleep(1)
        return count(engine, results) >= recorded and not (
            count(engine, isolates, isolates.c.due_at.is_not(None))
            or count(engine, outbox, outbox.c.state == "pending")
        )

    before = list(map(cpu_seconds, processes))
    day.rename(watched / day.name)
    wait_for(is_done, 30 + spectra / 20)
    return (1000 * np.subtract(list(map(cpu_seconds, processes)), before) / spectra).tolist()


def check_reports(lis):
    if len(lis.messages) < (expected := (WARM_UP + TIMED) // 2):
        raise SystemExit(f"the LIS has {len(lis.messages)} reports for {expected} isolates")


def table_sizes(engine):
    with engine.connect() as connection:
        return dict(connection.exec_driver_sql(TABLE_SIZES).all())


def start_servers(stack, settings):
    node, database = (stack.enter_context(closing(kind())) for kind in (RabbitMQ, Postgresql))
    fleet = Fleet(scratch(), node.new_broker(), database.new_database(), settings)
    return stack.enter_context(closing(fleet)), node.process, database.process


def network(stack, models=50):
    lis, files = stack.enter_context(Lis()), hospital.panel()[: models + 1]
    fleet, *servers = start_servers(stack, site_settings(lis))
    fleet.run("models", "add", *files)
    fleet.run("models", "promote", *files, "--site", "north", "--reason", "a benchmark")
    fleet.run("references", "build", shoot(WARM_UP), "--site", "north")
    fleet.add("hub")
    fleet.add("worker")
    watched = fleet.add_agent("north.bench")
    fleet.wait()
    processes = [*map(fleet.services.get, ("north.bench", "worker", "hub")), *servers]
    carry(fleet.engine, watched, processes, WARM_UP)
    before, told = table_sizes(fleet.engine), len(lis.messages)
    costs = carry(fleet.engine, watched, processes, TIMED)
    check_reports(lis)
    grown = {
        name: (size - before[name]) / TIMED / 1000
        for name, size in table_sizes(fleet.engine).items()
        if size > before[name] and name != "originals"
    }
    columns = "agent", "worker", "hub", "RabbitMQ", "PostgreSQL", "reports"
    print_table(
        f"CPU ms a spectrum, {models} models", columns, [[*costs, len(lis.messages) - told]]
    )
    sizes = [*sorted(grown.items(), key=lambda item: -item[1])[:7], ("all", sum(grown.values()))]
    print_table("The database beyond the original files", ("table", "kB a spectrum"), sizes)
    return sum(costs)


def watch(stack, models=25):
    lis, files = stack.enter_context(Lis()), hospital.panel()[: models + 1]
    home, watched = scratch(), scratch()
    (config := home / "settings.toml").write_text(site_settings(lis, "local"))
    where = "--home", home, "--config", config
    maldiwatch("models", "add", *files, *where)
    maldiwatch("models", "promote", *files, "--site", "local", "--reason", "a benchmark", *where)
    maldiwatch("references", "build", shoot(WARM_UP), "--site", "local", *where)
    command = [*COMMAND, "watch", watched, "--port", str(free_port()), *where]
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    stack.callback(process.terminate)
    time.sleep(START_SECONDS)  # What is there before the first start is backfill.
    engine = open_database(sqlite_url(home / "maldiwatch.db"))
    carry(engine, watched, [process], WARM_UP)
    (cost,) = carry(engine, watched, [process], TIMED)
    check_reports(lis)
    row = [cost, len(lis.messages), peak_megabytes(process)]
    print_table(f"`watch`, {models} models", ("CPU ms a spectrum", "reports", "peak MB"), [row])
    return cost


def memory(stack, models=100):
    fleet, *_ = start_servers(stack, "")
    fleet.run("models", "add", *(files := hospital.panel()[: models + 1]))
    fleet.add("hub")
    fleet.add("worker")
    watched = fleet.add_agent("north.bench")
    fleet.wait()
    (cost,) = carry(fleet.engine, watched, [fleet.services["worker"]], TIMED // 2)
    stored = sum(file.stat().st_size for file in files) / 1e6
    row = [len(files), stored, cost, peak_megabytes(fleet.services["worker"])]
    print_table("A worker", ("models", "their files, MB", "CPU ms a spectrum", "peak MB"), [row])


def idle(stack):
    lis, rows = stack.enter_context(Lis()), []
    fleet, _, database = start_servers(stack, "")
    for sites in (2, 100):
        fleet.settings = "".join(site_settings(lis, f"site{n}") for n in range(sites))
        fleet.add("hub")
        fleet.wait()
        time.sleep(START_SECONDS)
        processes = fleet.services["hub"], database
        before = list(map(cpu_seconds, processes))
        time.sleep(IDLE_SECONDS)
        used = np.subtract(list(map(cpu_seconds, processes)), before)
        rows.append([sites, *(100 * used / IDLE_SECONDS).tolist()])
        fleet.remove("hub")
    print_table("An idle hub, % of a core", ("sites", "hub", "PostgreSQL"), rows)


def main():
    logging.getLogger("pika").setLevel(logging.CRITICAL)
    print(hardware(), flush=True)
    costs = {}
    for part in (network, watch, memory, idle):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with ExitStack() as stack:
                costs[part.__name__] = part(stack)
    if costs := {name: ms for name, ms in costs.items() if ms}:
        peers.prepare(folder := scratch())
        peer, _ = peers.theirs(["Rscript", peers.HERE / "peers_maldiquant.R"], folder)[
            "fid", "plain"
        ]
        rows = [[name, ms, peer, peer / ms] for name, ms in costs.items()]
        columns = "path", "CPU ms a spectrum", "MALDIquant, not aligned", "times as fast"
        print_table("In all", columns, rows)


if __name__ == "__main__":
    main()
