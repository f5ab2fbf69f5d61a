"""`results rescore` through a real broker, set against the same command on one PC."""

import json
import signal
import subprocess
from dataclasses import replace

import pika
import pytest
from sqlalchemy import delete, func, select, update

from maldiwatch.broker.envelope import pack
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.broker.publisher import Publisher
from maldiwatch.errors import Refusal
from maldiwatch.files.acquisition import Acquisition
from maldiwatch.models.model import Model
from maldiwatch.models.scoring import score
from maldiwatch.senders import Sender
from maldiwatch.spectra import build_reference
from maldiwatch.spectra.readers import read_scans
from maldiwatch.store.database import open_database
from maldiwatch.store.models import registry
from maldiwatch.store.spectra import records
from maldiwatch.store.spectra.references import add_reference
from maldiwatch.store.spectra.tickets import tickets
from maldiwatch_cli.installation import Settings
from maldiwatch_cli.rescoring import rescore_archive
from maldiwatch_hub.intake.recording import Intake
from maldiwatch_hub.reporting import dispatching
from support.installation.laboratory import Laboratory
from support.samples.models import simulate
from support.servers.processes import COMMAND, maldiwatch, wait_for

BENCH = Sender("north", "bench")
SPOTS, LIVE = 100, 10
GROWN = "[worker.conditions.north]\nculture_age = '48 h'\n"


@pytest.fixture
def shots(tmp_path):
    """Copies of a few spectra, each an acquisition of its own."""
    few = [acquisition for _, acquisition in simulate(tmp_path / "data", 4, spots=1)]
    return [
        replace(few[n % 4], parameters=few[n % 4].parameters + b"\n$$ %d" % n)
        for n in range(SPOTS + LIVE)
    ]


def fill(engine, shots, *models):
    """An archive that no model has seen: one original pruned, one once refused, and one junk."""
    lab, shots = Laboratory(engine), [*shots, Acquisition("/data/junk.mzXML", b"junk")]
    Intake(engine, {}).archive([Message(Kind.LIVE, BENCH, pack(shot)) for shot in shots])
    earlier, current = (build_reference([read_scans(s)[0] for s in shots[:n]] * 5) for n in (1, 2))
    lab.record(*(result for shot in shots for result in score(shot, [], BENCH, earlier)))
    with engine.begin() as connection:
        for reference in (earlier, current):
            add_reference(connection, BENCH, reference)
        for file in models:
            registry.add_model(connection, file.read_bytes(), actor="ada")
        records.change(connection, 2, outcome="refuse", reason="an old reader's fault")
        connection.execute(delete(records.originals).filter_by(acquisition=shots[0].id(BENCH)))
    return lab


def stored(engine):
    with engine.connect() as connection:
        found = records.read_results(connection, records.results.c.id <= SPOTS + 1)
        return [replace(result, scored_at=None) for _, result in found]


def printed(text):
    times = dict.fromkeys(("scored_at", "received_at", "set_aside"))
    return [json.loads(line) | times for line in text.splitlines()]


def count(engine, table):
    with engine.connect() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_workers_store_what_one_pc_does(fleet, tmp_path, shots, species_model, resistance_model):
    fleet.settings = GROWN
    asked = "results", "rescore", "--model", "ceftriaxone", "--model", "species", "--json"
    lab = fill(fleet.engine, shots[:SPOTS], species_model, resistance_model)
    with fleet.engine.begin() as connection:
        retired = update(registry.models).filter_by(name="ceftriaxone")
        connection.execute(retired.values(retired_at=func.now()))
    assert "no worker is connected" in fleet.run(*asked, status=1).stderr
    for name in ("hub", "worker-1", "worker-2"):
        fleet.add(name)
    url = f"sqlite:///{tmp_path / 'pc.db'}"
    (tmp_path / "pc.toml").write_text(f"database = '{url}'\n{GROWN}")
    one_pc = fill(open_database(url), shots[:SPOTS], species_model, resistance_model)
    expected = maldiwatch(*asked, "--config", tmp_path / "pc.toml")
    fleet.wait()

    # Two at once, one of them under the hub's account. A worker dies with originals in hand.
    fleet.services["worker-1"].send_signal(signal.SIGSTOP)
    commands = [
        subprocess.Popen(
            [*COMMAND, *asked, "--config", tmp_path / f"{account}.toml"],
            stdout=(tmp_path / f"{account}.out").open("w"),
            stderr=subprocess.PIPE,
            text=True,
        )
        for account in ("admin", "hub")
    ]
    wait_for(lambda: count(fleet.engine, tickets), seconds=60)
    with Publisher(fleet.broker.instrument(BENCH)) as publish:
        publish([Message(Kind.LIVE, BENCH, pack(shot)) for shot in shots[SPOTS:]])
    wait_for(lambda: any(result.predictions for result in stored(fleet.engine)))
    fleet.kill("worker-1")
    for command in commands:
        said = command.communicate(timeout=100)[1]
        assert command.returncode == 0, said
        assert "2 more have no readable original" in said

    assert f"Scored {SPOTS - 1} spectra. 2 more" in expected.stderr
    assert stored(fleet.engine) == stored(one_pc.engine)
    said = {(p.model, p.status) for r in stored(fleet.engine) for p in r.predictions}
    assert said == {("ceftriaxone", "not_applicable"), ("species", "call")}
    assert stored(fleet.engine)[1].outcome == "read"
    rows = {
        row["result_id"]: row
        for account in ("admin", "hub")
        for row in printed((tmp_path / f"{account}.out").read_text())
    }
    assert [rows[row["result_id"]] for row in printed(expected.stdout)] == printed(expected.stdout)
    wait_for(lambda: fleet.count() == SPOTS + 1 + LIVE)
    wait_for(lambda: len(lab.rows("originals")) == SPOTS + LIVE)
    assert not any(result.backfill for result in fleet.results())
    assert (lab.rows("outbox"), count(fleet.engine, tickets)) == ([], 0)


def test_it_says_what_stands_in_the_way(fleet, shots, species_model, monkeypatch):
    fill(fleet.engine, shots[:4], species_model)
    key = Model.load(species_model).hash
    with fleet.engine.begin() as connection:
        connection.execute(update(registry.model_files).values(onnx=b"damaged"))
    settings = Settings(database=fleet.database, broker=fleet.broker.admin)

    def refusal():
        with pytest.raises(Refusal) as raised:
            rescore_archive(fleet.engine, settings, [key], [], as_json=False)
        assert count(fleet.engine, tickets) == 0
        return str(raised.value)

    fleet.add("worker")
    fleet.wait()
    assert refusal() == "no hub is connected to the broker"
    fleet.add("hub")
    fleet.wait()
    assert "a worker cannot load a model or a reference: a stored model is damaged" in refusal()
    fleet.services["worker"].send_signal(signal.SIGSTOP)
    monkeypatch.setattr(dispatching, "LOOK_SECONDS", 0.1)
    monkeypatch.setattr(dispatching, "SILENT_SECONDS", 0.5)
    assert "no answer came for 4 of the originals" in refusal()
    assert not any(result.predictions for result in fleet.results())


def test_a_request_names_no_account_that_could_pass_for_an_instrument(broker):
    with Publisher(broker.admin) as publish:
        publish([Message(Kind.RESCORE, BENCH, b"request")])
    with pika.BlockingConnection(pika.URLParameters(broker.admin.url)) as connection:
        _, properties, body = connection.channel().basic_get("score.backfill")
    assert (properties.user_id, body) == (None, b"request")
