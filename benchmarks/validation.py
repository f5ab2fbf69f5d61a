"""How long a validation packet and a monthly summary take, with 100 models and 30,000 isolates.

The results are made up. The hub reports and labels one day's 96 isolates, of two spots each, and
SQL copies that day. While the page makes a document, another visitor keeps asking for a spot.
"""

import argparse
import random
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

from benchmarks.harness import hardware, print_table, scratch
from benchmarks.page import copy_blocks
from maldiwatch.store.columns import now
from maldiwatch.store.database import open_database, sqlite_url
from support.installation.laboratory import Laboratory
from support.installation.panel import build_panel, work_up_plate
from support.installation.web import client_of, serving
from support.servers.processes import maldiwatch

A_DAY = 96
MODEL = "ecoli-cefepime"


def build(engine, days):
    lab = Laboratory(engine)
    build_panel(lab, isolates=0)
    for _ in range(2):
        work_up_plate(lab, "north", range(A_DAY), random.Random(0))
    copy_blocks(engine, 1, days - 1)


def cpu_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def by_command(home, kind, form):
    names = {"first": "from", "last": "to"}
    options = [f"--{names.get(name, name)}={value}" for name, value in form.items()]
    before = cpu_seconds()
    maldiwatch(kind, *options, "--home", home, "--out", home / f"{kind}.html")
    return cpu_seconds() - before, (home / f"{kind}.html").stat().st_size / 1e6


def by_page(client, kind, form):
    """The CPU seconds of the process that makes it, and the other visitor's median wait in ms."""
    before, waits = cpu_seconds(), []
    with ThreadPoolExecutor(1) as pool:
        made = pool.submit(client.post, f"/api/documents/{kind}", json=form, timeout=600)
        while not made.done():
            waits.append(wait_for_a_page(client))
            time.sleep(0.2)
    made.result().raise_for_status()
    return cpu_seconds() - before, sorted(waits)[len(waits) // 2]


def wait_for_a_page(client):
    started = time.perf_counter()
    client.get("/api/spots/1").raise_for_status()
    return 1000 * (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=313)
    parser.add_argument("--home", type=Path, help="Keep the database here, for the next run.")
    options = parser.parse_args()
    home = options.home or scratch()
    is_new = not (home / "maldiwatch.db").exists()
    engine = open_database(sqlite_url(home / "maldiwatch.db"))
    if is_new:
        build(engine, options.days)
    today = now().date()
    year = {"site": "north", "first": str(today - timedelta(365)), "last": str(today)}
    month = {"site": "north", "month": f"{today - timedelta(31):%Y-%m}"}
    cases = {
        "one model's packet": ("packet", year | {"model": MODEL}),
        "the panel's packet": ("packet", year),
        "the panel's month": ("summary", month),
    }
    with serving(engine, {}) as server, client_of(server) as client:
        idle = sorted(wait_for_a_page(client) for _ in range(9))[4]
        rows = [
            (name, *by_command(home, *case), *by_page(client, *case), idle)
            for name, case in cases.items()
        ]
    columns = ["", "command, CPU s", "MB", "page, CPU s", "another page meanwhile, ms", "idle, ms"]
    print_table(f"{options.days * A_DAY:,} isolates in SQLite, on {hardware()}", columns, rows)


if __name__ == "__main__":
    main()
