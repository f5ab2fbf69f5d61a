"""Stores a small simulated laboratory as this version leaves it, for later versions to open.

Run once for each release, and never again for that one: python -m tests.core.store.releases.make
"""

import lzma
import sqlite3
import tempfile
from dataclasses import replace
from pathlib import Path

from maldiwatch import __version__
from maldiwatch.broker.envelope import pack
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.labels import ANY_TIME, Order
from maldiwatch.models.model import Model
from maldiwatch.models.scoring import score
from maldiwatch.senders import Sender
from maldiwatch.spectra.quality.surveys import build_reference
from maldiwatch.spectra.readers import read_scans
from maldiwatch.store.database import open_database, sqlite_url
from maldiwatch.store.models import registry
from maldiwatch.store.reporting import outbox
from maldiwatch.store.reporting.orders import add_order
from maldiwatch.store.schema import REVISIONS
from maldiwatch.store.spectra.references import add_reference
from maldiwatch_hub.actions import promotions
from maldiwatch_hub.drift.job import Drift
from maldiwatch_hub.intake.recording import Intake
from maldiwatch_trainer.datasets.reading.spectra import Labelled, from_acquisitions
from maldiwatch_trainer.training import train
from support.installation.laboratory import COLI, KLEBSIELLA, Laboratory
from support.installation.web import grant
from support.samples.models import quick_recipe, simulate

BENCH, RUN, SPECIES = Sender("north", "bench"), Path("/data/run"), [COLI, KLEBSIELLA]


def fill(lab):
    """T3-0000 is delivered and labelled, T3-0001 waits to be sent, and one spot has no id."""
    recipe, earlier = quick_recipe(), list(simulate(RUN, 24, SPECIES, spots=1))
    items = [Labelled(spot, isolate.species, isolate.sample_id) for isolate, spot in earlier]
    onnx = train(from_acquisitions(items, "species", recipe), recipe, name="species").model
    model = Model.from_bytes(onnx)
    reference = build_reference(scan for _, spot in earlier for scan in read_scans(spot))
    lab.configure(lis={"test": True})
    with lab.engine.begin() as connection:
        registry.add_model(connection, onnx, actor="ada")
        add_reference(connection, BENCH, reference)
        order = Order(sample_id="T3-0000", patient_id="77", pid="PID|1||77||Doe^Jo")
        add_order(connection, "north", "T3-0000", order, ANY_TIME)
    lab.act(promotions.promote, model.hash, "north")
    grant(lab, "ada", north="approver")
    for number, (_, spot) in enumerate(simulate(RUN, 3, SPECIES, spots=1, seed=3)):
        Intake(lab.engine, {}).archive([Message(Kind.LIVE, BENCH, pack(spot))])
        (result,) = score(spot, [model], BENCH, reference=reference)
        lab.record(replace(result, sample_id=None) if number == 2 else result)
    delivered, _ = lab.report(deliver=False)
    with lab.engine.begin() as connection:
        accepted = {"state": "delivered", "reached": "yes", "ack_code": "AA", "attempts": 1}
        outbox.change(connection, delivered.id, **accepted)
    lab.identify("T3-0000", COLI, ceftriaxone="S")
    lab.report(deliver=False)
    Drift(lab.engine).chart_results()


def main():
    with tempfile.TemporaryDirectory() as folder:
        fill(Laboratory(open_database(sqlite_url(file := Path(folder, "maldiwatch.db")))))
        dump = "\n".join(sqlite3.connect(file).iterdump())
    name = f"{__version__}_{REVISIONS[-1]}.sql.xz"
    Path(__file__).with_name(name).write_bytes(lzma.compress(dump.encode()))


if __name__ == "__main__":
    main()
