"""What the demo shows, in order. It only writes files and sends HL7, and waits for the outcome."""

import itertools
import textwrap
import threading
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import numpy as np
from sqlalchemy import Connection, Engine, select

from maldiwatch.errors import Refusal
from maldiwatch.results import Result
from maldiwatch.store.models import registry
from maldiwatch.store.models.registry import Registered
from maldiwatch.store.reporting import performance
from maldiwatch.store.spectra import drift
from maldiwatch.store.spectra.clusters import clusters
from maldiwatch.store.spectra.references import current_reference_ids
from maldiwatch_cli import simulator
from maldiwatch_cli.demo.cultures import send_results
from maldiwatch_cli.demo.lis import Lis
from maldiwatch_cli.demo.models import ACTOR, ORGANISM
from maldiwatch_cli.output.ticker import Ticker
from maldiwatch_cli.simulator import ANTIBIOTIC, SPECIES, Bench, Isolate
from maldiwatch_hub.actions import promotions
from maldiwatch_hub.actions.acting import Act
from maldiwatch_hub.actions.readiness import MIN_LABELS, Readiness
from maldiwatch_hub.clocks import Clocks
from maldiwatch_hub.line_lists import Line, line_list

SITE = "demo"
NEW_ISOLATES = 100
DRIFT_PPM = 500
OUTBREAK_DAYS, WORKLOAD_DAYS = 7, 21
PATIENCE_SECONDS = 600

T = TypeVar("T")


class _Interrupted(Exception):
    pass


class Story:
    def __init__(
        self,
        engine: Engine,
        benches: Sequence[Bench],
        lis: Lis,
        ticker: Ticker,
        rng: np.random.Generator,
    ) -> None:
        self._engine, self._benches, self._lis = engine, benches, lis
        self._ticker, self._rng = ticker, rng
        self._numbers = itertools.count(1001)
        self._scored: set[str] = set()
        self._hurrying = False

    @property
    def _shot(self) -> int:
        return sum(bench.shots for bench in self._benches)

    def show(self, results: Sequence[Result]) -> None:
        if not self._hurrying:
            self._ticker.show(results)
        self._scored.update(result.id for result in results)

    def tell(self, labels_port: int, page: str | None, stop: threading.Event) -> None:
        """With a page to look at, the instruments go on working after the end."""
        self._stop, self._labels_port = stop, labels_port
        with suppress(_Interrupted):
            self._first_plates()
            candidate = self._retraining()
            self._promotion(candidate)
            self._drift()
            self._outbreak(page)
            self._say(f"Done: {self._shot} spots, {len(self._lis.messages)} messages to the LIS.")
            if page:
                self._say(f"The instruments go on. The page is at {page} and Ctrl-C stops it.")
                self._routine()

    def _first_plates(self) -> None:
        self._say("Two instruments start their plates, with two spots for each isolate.")
        for number, isolate in enumerate(self._cultures(8)):
            for spot in range(2):
                self._shoot(isolate, 0.2, failed=(number, spot) == (4, 0))
        self._until(lambda _: len(self._lis.messages) >= 8, "the reports")
        message = next(m for m in self._lis.messages if b"MW-LIKELY" in m).decode()
        self._say("The LIS has one report for each isolate, the one with a failed spot too:")
        self._ticker.write(textwrap.indent(message.strip().replace("\r", "\n"), "    "))

    def _retraining(self) -> Registered:
        self._say("A month goes by. The LIS sends back each culture's susceptibility, by HL7.")
        known = self._until(registry.active_model_hashes, "the models")
        mixed = self._cultures(10 * len(SPECIES))
        self._hurry([*mixed, *self._cultures(NEW_ISOLATES - 10, ORGANISM)])
        self._say(f"With {NEW_ISOLATES} new labels for {ORGANISM}, the trainer sets to work.")
        (candidate,) = self._until(
            lambda connection: [m for m in registry.list_models(connection) if m.hash not in known],
            "a candidate",
        )
        name = registry.identifier(candidate)
        self._say(f"Its candidate {name} runs in shadow: the LIS hears nothing of it.")
        return candidate

    def _promotion(self, candidate: Registered) -> None:
        self._hurry(self._cultures(2 * MIN_LABELS, ORGANISM))
        rates = self._until(
            lambda connection: (
                (local := performance.performance(connection, candidate.hash, SITE))
                and not Readiness(connection, {}, SITE).shortfall(candidate, local)
                and local
            ),
            "the candidate's error rates",
        )
        assert rates
        self._ticker.write(f"    very major errors {rates.very_major}")
        self._ticker.write(f"    major errors      {rates.major}")
        self._ticker.write(f"    no-calls          {rates.no_call}")
        with self._engine.begin() as connection:
            promotions.promote(Act(connection, {}, ACTOR), candidate.hash, SITE)
        self._say("On those local figures a person promotes it.")
        self._report_by(candidate)
        with self._engine.begin() as connection:
            promotions.roll_back(Act(connection, {}, ACTOR), candidate.hash, SITE)
            restored = registry.incumbent(connection, candidate, SITE)
            assert restored
            earlier = registry.find_model(connection, restored.model_hash)
        self._say("One more audited action rolls it back.")
        self._report_by(earlier)

    def _report_by(self, model: Registered) -> None:
        (isolate,) = self._cultures(1, ORGANISM)
        self._work([isolate], pause=0.2)
        name = registry.identifier(model)
        words = isolate.sample_id.encode(), name.encode()
        self._until(
            lambda _: any(all(word in sent for word in words) for sent in self._lis.messages),
            f"a report by {name}",
        )
        self._ticker.write(f"    The LIS's report on {isolate.sample_id} is by {name}.")

    def _drift(self) -> None:
        self._until(lambda c: len(current_reference_ids(c)) == len(self._benches), "the references")
        self._hurry(self._cultures(60))
        bench = self._benches[-1]
        was = bench.instrument
        bench.instrument = replace(was, shift_ppm=was.shift_ppm + DRIFT_PPM)
        self._say(f"{was.name} slips by {DRIFT_PPM} ppm. Alignment keeps its calls right.")
        self._work(self._cultures(4), pause=0.2)
        self._hurry(self._cultures(30))
        for chart in self._until(drift.signals, "a drift signal"):
            title, unit = drift.TITLES[chart.measure]
            self._say(f"Drift signal at {chart.instrument}. {title}: {chart.value:.3g} {unit}.")

    def _outbreak(self, page: str | None) -> None:
        self._say(f"Three weeks of {SPECIES[1]}. In the last, one strain reaches a patient a day.")
        (strain,) = self._cultures(1, SPECIES[1])
        self._hurrying = True
        for days in range(WORKLOAD_DAYS, 0, -1):
            todays = self._cultures(4, strain.species)
            if days <= OUTBREAK_DAYS:
                todays[-1] = simulator.subculture(strain, todays[-1].sample_id, self._rng)
            self._change_plates()
            at = datetime.now(UTC) - timedelta(days=days)
            self._work(todays, pause=0, at=at)
            send_results(self._labels_port, todays, at)
        self._hurrying = False
        lines = self._until(_first_cluster, "a cluster")
        self._say(f"Told nothing of that, the hub raises a cluster of {len(lines)} isolates:")
        for line in lines:
            self._ticker.write(f"    {line.acquired_at:%d %b}  {line.sample_id}  {line.patient_id}")
        if page:
            self._ticker.write("    Its timeline, heat map and peaks are on the page, at Clusters.")

    def _change_plates(self) -> None:
        for bench in self._benches:
            bench.change_plate()

    def _routine(self) -> None:
        self._change_plates()
        while True:
            for isolate in self._cultures(4 * len(SPECIES)):
                failures = self._rng.choice(3, p=(0.8, 0.1, 0.1))
                for spot in range(2):
                    self._shoot(isolate, 1, failed=spot < failures)

    def _cultures(self, count: int, species: str | None = None) -> list[Isolate]:
        """Every species in turn, unless one is named. Half of the isolates are resistant."""
        kinds = [species] if species else SPECIES
        return [
            simulator.culture(
                f"D27{next(self._numbers)}",
                kinds[number % len(kinds)],
                self._rng,
                resistant=number // len(kinds) % 2 == 0,
            )
            for number in range(count)
        ]

    def _shoot(
        self, isolate: Isolate, pause: float, failed: bool = False, at: datetime | None = None
    ) -> None:
        # Not in turn, or each instrument would only ever see half of the species.
        bench = self._benches[zlib.crc32(isolate.sample_id.encode()) // 7 % len(self._benches)]
        bench.shoot(isolate, failed, at)
        if self._stop.wait(pause):
            raise _Interrupted

    def _work(self, isolates: Sequence[Isolate], pause: float, at: datetime | None = None) -> None:
        for isolate in isolates:
            self._shoot(isolate, pause, at=at)
            self._shoot(isolate, pause, at=at)
        self._until(lambda _: len(self._scored) >= self._shot, "the results")

    def _hurry(self, isolates: Sequence[Isolate]) -> None:
        """Shoot without a line for each spot, and send the laboratory's results."""
        self._hurrying = True
        self._work(isolates, pause=0)
        self._hurrying = False
        send_results(self._labels_port, isolates)
        self._ticker.write(f"    ... {len(isolates)} more isolates, and their {ANTIBIOTIC} results")

    def _until(self, look: Callable[[Connection], T], what: str) -> T:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with self._engine.connect() as connection:
                if found := look(connection):
                    return found
            if self._stop.wait(0.1):
                raise _Interrupted
        self._say(f"The demo has waited in vain for {what}.")
        raise Refusal("demo", f"waited in vain for {what}")

    def _say(self, text: str) -> None:
        self._ticker.write(f"\n{text}")


def _first_cluster(connection: Connection) -> list[Line]:
    """Once the LIS has named its patients."""
    cluster = connection.execute(select(clusters).order_by(clusters.c.id)).first()
    lines = line_list(connection, cluster, Clocks({})) if cluster else []
    return lines if all(line.patient_id for line in lines) else []
