"""What the hub spends on a spectrum and on a report, with a small archive and one ten times it.

Spectra are real. Their predictions, by five models, are made up: the hub only stores them.
"""

import argparse
import time
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest

from msgspec import structs
from sqlalchemy import func, select

from benchmarks.harness import hardware, print_table, scratch, unpacked
from maldiwatch.broker.envelope import pack, unpack
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.files.folders import collect, find
from maldiwatch.models.scoring import score
from maldiwatch.results.messages import encode_results
from maldiwatch.senders import Sender
from maldiwatch.store.admin.backups import back_up
from maldiwatch.store.database import is_sqlite, open_database, sqlite_url
from maldiwatch.store.reporting import outbox
from maldiwatch.store.spectra.records import read_results
from maldiwatch_cli.demo.lis import Lis
from maldiwatch_hub.intake.recording import Intake
from maldiwatch_hub.lis.delivery import Dispatcher
from maldiwatch_hub.reporting.job import Reporting
from support.installation.laboratory import Laboratory
from support.servers.postgresql import Postgresql
from support.servers.processes import running

BENCH, BATCH, TIMED = Sender("north", "bench"), 64, 640
STORING = (
    "archive an original",
    "record a result",
    "combine and queue a report",
    "deliver a report",
)


def realistic(result, envelope):
    """With a real spot's path and quality, and the peaks and digits that models give."""
    (real,) = score(unpack(envelope), [], BENCH)
    chance, peaks = 0.9512345678901234, (4365.3, 5381.9, 6255.1, 7274.6, 9742.2)
    predictions = [
        structs.replace(
            p,
            peaks=peaks,
            shift_ppm=-123.4,
            probabilities=dict(zip_longest(p.probabilities, (chance, 1 - chance), fillvalue=0.0)),
        )
        for p in result.predictions
    ]
    return replace(result, path=real.path, quality=real.quality, predictions=predictions)


class Trial:
    def __init__(self, url, lis, spectra):
        self.lab, self.spectra, self.count = Laboratory(open_database(url)), spectra, 0
        self.lab.configure(lis={"address": lis.address})
        self.lab.add("species", "species")
        for drug in ("ceftriaxone", "ciprofloxacin", "gentamicin", "meropenem"):
            self.lab.add(drug, "resistance", target=drug)
        self.intake = Intake(self.lab.engine, self.lab.sites)
        self.template, self.costs, self.sizes = realistic(self.lab.result(""), spectra[0]), {}, {}

    def results(self, count, **changes):
        """Two spots for each isolate, and 96 on a plate."""
        for n in range(self.count, self.count + count):
            key = f"{hash(str(n)) % 2**64:032x}"
            names = {"id": key, "fid_sha1": key, "sample_id": f"A{n // 2:08}", "run": f"R{n // 96}"}
            yield Message(
                Kind.RESULTS, BENCH, encode_results([replace(self.template, **names, **changes)])
            )
        self.count += count

    def fill(self, total):
        while self.count < total:
            self.intake.record(list(self.results(1000, backfill=True)))
        while Reporting(self.lab.engine, {}).report_due():
            pass

    def measure(self):
        originals = [
            Message(Kind.LIVE, Sender("north", f"i{self.count + n}"), self.spectra[n % 96])
            for n in range(TIMED)
        ]
        self.feed("archive an original", self.intake.archive, originals, BATCH)
        self.feed("record a result", self.intake.record, list(self.results(TIMED)), BATCH)
        self.feed("record a lone result", self.intake.record, list(self.results(64)), 1)
        isolates = (TIMED + 64) // 2
        with self.timing("combine and queue a report", isolates):
            while Reporting(self.lab.engine, self.lab.sites).report_due():
                pass
        started = time.monotonic()
        with self.timing("deliver a report", isolates):
            self.deliver()
        self.costs["deliver a report, by the clock"] = (
            1000 * (time.monotonic() - started) / isolates
        )
        with self.timing("read a result", TIMED), self.lab.engine.connect() as connection:
            assert len(list(read_results(connection, after=self.count - TIMED))) == TIMED
        with self.timing("back up a result", self.count):
            back_up(self.lab.engine, scratch() / "backup.db")
        return dict(self.costs), dict(self.sizes)

    def feed(self, name, handler, messages, batch):
        with self.timing(name, len(messages)):
            for start in range(0, len(messages), batch):
                handler(messages[start : start + batch])

    def deliver(self):
        waiting, engine = select(func.count()).select_from(outbox.outbox), self.lab.engine
        with running(Dispatcher(engine, self.lab.sites).run), engine.connect() as connection:
            while connection.scalar(waiting.filter_by(state="pending")):
                time.sleep(0.02)

    @contextmanager
    def timing(self, name, count):
        size, started = self.size(), time.process_time()
        yield
        self.costs[name] = 1000 * (time.process_time() - started) / count
        self.sizes[name] = (self.size() - size) / count / 1000

    def size(self):
        pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        tables = "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables"
        with self.lab.engine.connect() as connection:
            return connection.exec_driver_sql(pages if is_sqlite(connection) else tables).scalar()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stored", type=int, default=3000, help="The small archive's results.")
    small = parser.parse_args().stored
    spectra = [pack(collect(path)) for path in find([unpacked("klebsiella-plate")])]
    server, columns = Postgresql(), {}
    try:
        urls = {"SQLite": sqlite_url(scratch() / "hub.db"), "PostgreSQL": server.new_database()}
        for name, url in urls.items():
            with Lis() as lis:
                trial = Trial(url, lis, spectra)
                for stored in (small, 10 * small):
                    trial.fill(stored)
                    columns[f"{name}, {stored:,}"] = trial.measure()
            trial.lab.engine.dispose()
    finally:
        server.close()
    rows = [[step, *(costs[step] for costs, _ in columns.values())] for step in trial.costs]
    print_table(f"The hub's CPU ms, by results stored ({hardware()})", ["step", *columns], rows)
    rows = [[step, *(sizes[step] for _, sizes in columns.values())] for step in STORING]
    print_table("The database's growth in kB, indexes included", ["step", *columns], rows)


if __name__ == "__main__":
    main()
