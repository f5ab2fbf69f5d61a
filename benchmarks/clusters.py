"""How soon an outbreak is signalled, how often something else is, and what detection costs a hub.

The replays are of Christner's isolates, through the hub's own `Surveillance`. Settings were chosen
on other seeds than these. The hub's isolates are simulated.
"""

import argparse
import base64
import itertools
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import DATA, hardware, print_table, scratch
from maldiwatch.broker.envelope import pack
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.senders import Sender
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.store.database import load_tables, open_database, sqlite_url
from maldiwatch_cli.simulator import SPECIES, Instrument, acquire, culture
from maldiwatch_hub.clusters.job import Clustering
from maldiwatch_hub.intake.recording import Intake
from support.installation.laboratory import Laboratory
from support.installation.wards import Ward
from support.samples import outbreaks
from support.samples.outbreaks import BEFORE, cases_until_signal, signals

DAYS = (14, 60, 365)
"""In which 190 isolates arrive. The replays take them in turn."""
DECOYS = {
    "background alone": (0, outbreaks.background),
    "the outbreak's strain, endemic from the start": (0, outbreaks.endemic),
    "seven isolates of one patient": (BEFORE, outbreaks.one_patient),
    "eight of one strain on one plate": (BEFORE, outbreaks.contaminated, "plate"),
    "the same on one day": (BEFORE, outbreaks.contaminated, "day"),
    "three days of changed spectra": (BEFORE, outbreaks.changed, "days", 0.1),
    "a recalibration": (BEFORE, outbreaks.changed, "calibration", 0.1),
    "a second instrument": (BEFORE, outbreaks.changed, "instrument", 0.1),
}
FIRST_SEED = 9000
PLATE = 48


def replays(count, scenario, *options):
    sets = outbreaks.christner(DATA)
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        yield scenario(sets, DAYS[seed % len(DAYS)], np.random.default_rng(seed), *options)


def detection(count):
    cases = np.array([cases_until_signal(r) or 99 for r in replays(count, outbreaks.outbreak)])
    parts = {f"{days} days": cases[n :: len(DAYS)] for n, days in enumerate(DAYS)} | {"any": cases}
    rows = [
        [name, len(its), *(int((its <= case).sum()) for case in range(4, 8))]
        for name, its in parts.items()
    ]
    print_table("Signalled by the case", ["190 isolates in", "replays", *"4567"], rows)


def false_signals(count):
    rows = []
    for name, (start, scenario, *options) in DECOYS.items():
        number = count if scenario is outbreaks.background else count // 5
        rows.append(
            [name, number, sum(signals(r, start) for r in replays(number, scenario, *options))]
        )
    print_table("Signals with no outbreak", ["arrivals", "replays", "with a signal"], rows)


class Hub:
    """One site with two models and four species, and two spots for each isolate."""

    def __init__(self, stored):
        self.lab = Laboratory(open_database(sqlite_url(scratch() / "hub.db")))
        self.lab.add_usual_models()
        self.job, self.ward = Clustering(self.lab.engine, self.lab.sites), Ward(self.lab)
        self._rng, self._numbers = np.random.default_rng(0), itertools.count()
        isolate = culture("A", SPECIES[0], self._rng)
        self._original = pack(acquire(Path("/run"), "A1", isolate, Instrument("a"), self._rng))
        self.take(self.plate())
        self._store(stored)

    def _spots(self, number):
        isolate, spots = culture("A", SPECIES[number % len(SPECIES)], self._rng), []
        for _ in range(2):
            mz = isolate.mz * self._rng.normal(1, 1e-4, len(isolate.mz))
            heights = (isolate.abundance * self._rng.lognormal(0, 0.2, len(mz)))[mz.argsort()]
            spots.append(PeakList(np.sort(mz), heights / heights.max()).to_bytes())
        return spots

    def plate(self):
        return [
            self.lab.result(
                f"A26{n:06}",
                run=f"R{n // PLATE}",
                species=0.5,
                peak_list=base64.b64encode(peaks).decode(),
            )
            for n in itertools.islice(self._numbers, PLATE)
            for peaks in self._spots(n)
        ]

    def take(self, results):
        senders = (Sender("north", result.id[-12:]) for result in results)
        originals = [Message(Kind.LIVE, sender, self._original) for sender in senders]
        Intake(self.lab.engine, self.lab.sites).archive(originals)
        self.lab.record(*results)
        self.ward.settle()

    def _store(self, count):
        """Two years' isolates, as copies of the first plate's rows. Intake would take minutes."""
        names = "isolates", "results", "peak_lists", "collection"
        first = {name: [row._asdict() for row in self.lab.rows(name)] for name in names}
        rows, pool = {name: [] for name in names}, [self._spots(n) for n in range(4000)]
        for n in range(PLATE, count):
            key, at = n + 1, datetime.now(UTC) - timedelta(730 * (1 - n / count))
            rows["isolates"].append(first["isolates"][0] | {"id": key, "accession": str(n)})
            its = first["collection"][n % len(SPECIES)]
            rows["collection"].append(its | {"isolate_id": key, "acquired_at": at})
            for spot, peaks in enumerate(pool[n % len(pool)], 2 * n + 1):
                rows["results"].append(
                    first["results"][0] | {"id": spot, "scan": spot, "isolate_id": key}
                )
                rows["peak_lists"].append({"result_id": spot, "counts_for": key, "peaks": peaks})
        with self.lab.engine.begin() as connection:
            for name in names:
                connection.execute(load_tables().tables[name].insert(), rows[name])


def cpu_seconds(function, *arguments):
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def cost(stored):
    """A look is offered after each plate. The rest leaves out the page, the LIS and idle loops."""
    hub, running = Hub(stored), threading.Event()
    first, idle = cpu_seconds(hub.job.look), cpu_seconds(hub.job.look)

    def until_a_look():
        spent = []
        while not spent or spent[-1][1] < 50 * idle:
            spent.append((cpu_seconds(hub.take, hub.plate()), cpu_seconds(hub.job.look, running)))
        return np.array(spent)

    # The job starts with some time in hand, which is not its steady state.
    while len(before := until_a_look()) == 1:
        pass
    # A look is paid for by the wait that follows it.
    look, wait = float(before[-1, 1]), until_a_look()
    share = (look + wait[:-1, 1].sum()) / wait[:, 0].sum()
    return [f"{stored:,}", first, 1000 * idle, look, f"{share:.1%}"]


def costs(_):
    columns = [
        "isolates",
        "first look, s",
        "idle look, ms",
        "later look, s",
        "added to the hub",
    ]
    print_table(f"CPU time ({hardware()})", columns, [cost(10_000), cost(100_000)])


def main():
    parts = {part.__name__: part for part in (detection, false_signals, costs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--replays", type=int, default=100)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in [arguments.only] if arguments.only else parts:
            parts[name](arguments.replays)


if __name__ == "__main__":
    main()
