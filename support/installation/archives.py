"""A database that fills with simulated spectra and their labels, as the trainer finds it."""

import itertools
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from support.installation.laboratory import COLI

QUICK = """
validation.folds = 2
features.width = 12
selection = [{ name = "contrast", per_class = 10 }]
learner = { name = "xgboost", n_estimators = 30, max_depth = 2, min_child_weight = 0.3 }
calls = { very_major = 0.2, major = 0.2 }
"""


class Archive:
    def __init__(self, engine, folder):
        import numpy as np

        self.engine, self.recipe = engine, folder / "quick.toml"
        self.recipe.write_text(QUICK)
        self._rng, self._numbers = np.random.default_rng(5), itertools.count()

    def target(self, **changes):
        usual = {"organism": "E. coli", "target": "CRO", "name": "cro", "new_isolates": 48}
        return usual | {"preset": str(self.recipe)} | changes

    def trainer(self, *targets, **settings):
        """Unless a test asks for references, none is ever due."""
        from maldiwatch_trainer.service.settings import TrainerSettings
        from maldiwatch_trainer.service.trainer import Trainer

        settings = {"reference_spectra": 10_000, "targets": targets} | settings
        return Trainer(self.engine, TrainerSettings(**settings))

    def acquire(self, name=None, species=COLI, *, shift_ppm=0, age=timedelta(), run="run"):
        """One spot, later than the last. Every other isolate is resistant."""
        from maldiwatch_cli import simulator

        number = next(self._numbers)
        at = datetime.now(UTC) - age - timedelta(minutes=1000 - number)
        name, resistant = name or f"A{number:05}", number % 2 == 1
        isolate = simulator.culture(name, species, self._rng, resistant=resistant)
        instrument = simulator.Instrument("a", shift_ppm)
        return isolate, simulator.acquire(
            Path("/", run), "A1", isolate, instrument, self._rng, at=at
        )

    def record(self, acquisition, site="north", backfill=False):
        from dataclasses import replace

        from maldiwatch.broker.envelope import pack
        from maldiwatch.broker.messages import Kind, Message
        from maldiwatch.models.scoring import score
        from maldiwatch.results.messages import encode_results
        from maldiwatch.senders import Sender
        from maldiwatch.store.spectra.references import current_reference
        from maldiwatch_hub.intake.recording import Intake

        sender, intake = Sender(site, "bench"), Intake(self.engine, {})
        with self.engine.connect() as connection:
            scored = score(acquisition, [], sender, current_reference(connection, sender))
        results = [replace(result, backfill=backfill) for result in scored]
        intake.archive([Message(Kind.LIVE, sender, pack(acquisition))])
        intake.record([Message(Kind.RESULTS, sender, encode_results(results))])

    def shoot(self, count=1, site="north", backfill=False, **options):
        shots = [self.acquire(**options) for _ in range(count)]
        for _, acquisition in shots:
            self.record(acquisition, site, backfill)
        return [isolate for isolate, _ in shots]

    def label(self, isolates, site="north", categories="SR", patient=lambda isolate: ""):
        from maldiwatch.labels import Finding, Label
        from maldiwatch.laboratory.reading import Reading
        from maldiwatch.laboratory.sites import Site
        from maldiwatch_hub.labels.intake import store_reading

        findings = [
            Finding(
                sample_id=isolate.sample_id,
                organism=isolate.species,
                patient_id=patient(isolate),
                labels=(
                    Label("species", isolate.species),
                    Label("ceftriaxone", categories[isolate.resistant]),
                ),
            )
            for isolate in isolates
        ]
        store_reading(self.engine, Site(site), Reading(findings), "test")
        return isolates


@pytest.fixture
def archive(engine, tmp_path):
    return Archive(engine, tmp_path)
