"""Simulated strains on the bench of a `Laboratory`, scored as a worker would with no model."""

import functools
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from support.installation.laboratory import COLI


@functools.cache
def _shot(strain, species, number):
    from maldiwatch.models.scoring import score
    from maldiwatch_cli.simulator import Instrument, acquire, culture

    isolate = culture("X", species, own := np.random.default_rng(strain))
    # With six proteins of its own, no strain passes for another.
    mz, abundance = (
        np.r_[isolate.mz, own.uniform(3000, 11000, 6)],
        np.r_[isolate.abundance, [1] * 6],
    )
    isolate = replace(isolate, mz=mz, abundance=abundance)
    rng = np.random.default_rng([strain, number])
    return score(acquire(Path("/run"), "A1", isolate, Instrument("a"), rng), [])[0]


class Ward:
    def __init__(self, lab):
        self.lab, self._shots = lab, {}

    def results(self, sample_id, strain, species=COLI, *, spots=2, **given):
        """A strain is any number."""
        results = []
        for _ in range(spots):
            self._shots[strain, species] = number = self._shots.get((strain, species), 0) + 1
            peaks = _shot(strain, species, number).peak_list
            results.append(self.lab.result(sample_id, **{"peak_list": peaks, **given}))
        return results

    def shoot(self, *culture, site="north", **given):
        """Return the isolate's id."""
        self.lab.record(*self.results(*culture, **given), site=site)
        return self.lab.rows("results")[-1].isolate_id

    def fill(self, count, species=COLI, *, prefix="B", **given):
        """So many isolates, each of a strain of its own."""
        return [self.shoot(f"{prefix}26{n:04}", 1000 + n, species, **given) for n in range(count)]

    def order(self, accession, patient, site="north", **kind):
        from maldiwatch.labels import ANY_TIME, Order
        from maldiwatch.store.reporting.orders import add_order

        named = {"patient_id": f"{patient}^H", "pid": f"PID|1||{patient}"}
        order = Order(sample_id=accession, sent_at=datetime.now(UTC), **named, **kind)
        with self.lab.engine.begin() as connection:
            add_order(connection, site, accession, order, ANY_TIME)

    def settle(self, deliver=True):
        """Let the hub's jobs catch up, each started anew. Return the messages for the LIS."""
        from maldiwatch_hub.collection.collecting import Collecting
        from maldiwatch_hub.collection.watching import Watching

        sent = self.lab.report(deliver)
        while Collecting(self.lab.engine).collect_batch():
            pass
        Watching(self.lab.engine).check_clones()
        return sent


@pytest.fixture
def ward(lab):
    return Ward(lab)
