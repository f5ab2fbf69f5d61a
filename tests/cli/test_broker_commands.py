"""`queues`, `instruments` and `doctor`, as an operator uses them on a real broker."""

import stat
from dataclasses import replace

import pytest

from maldiwatch.broker import envelope
from maldiwatch.broker.heartbeat import Heartbeat
from maldiwatch.broker.link import connect
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.broker.publisher import OutgoingMessage, Publisher
from maldiwatch.broker.queues import depths
from maldiwatch.broker.topology import QUEUES, SCORE
from maldiwatch.errors import Outage
from maldiwatch.files.acquisition import Acquisition
from maldiwatch.senders import Sender
from maldiwatch.store.database import open_database
from maldiwatch.store.spectra.instruments import note_heartbeats
from maldiwatch.store.spectra.serials import add_serial
from maldiwatch_agent.config import load_config
from maldiwatch_cli.demo.lis import Lis
from support.installation.agents import BENCH, opened, shoot
from support.servers.links import Link
from support.servers.processes import maldiwatch, wait_for
from support.servers.rabbitmq import Broker, broker_section

EAST = Sender("east", "one")


@pytest.fixture
def settings(tmp_path):
    def settings(broker, more="", database=f"sqlite:///{tmp_path}/m.db"):
        section = broker_section(broker) if broker else ""
        (tmp_path / "settings.toml").write_text(f"database = '{database}'\n{section}{more}")
        return "--config", tmp_path / "settings.toml"

    return settings


def findings(done):
    return {row["check"]: (row["status"], row["detail"]) for row in done.rows}


def test_setup_is_safe_to_repeat(rabbitmq, settings):
    admin = rabbitmq.admin("fresh")
    given = ["--worker-password", Broker.PASSWORD]
    assert "queues setup" in maldiwatch("queues", *settings(admin), status=1).stderr
    maldiwatch("queues", "setup", *given, *settings(admin))
    worker = replace(admin, url=admin.url_for("worker", Broker.PASSWORD))
    with Publisher(worker) as publish:
        publish([Message(Kind.RESULTS, BENCH, b"x")])
    again = maldiwatch("queues", *settings(admin), "--json", "setup")
    assert [row["password"] for row in again.rows] == ["kept", "kept"]
    waiting = {queue: depth.waiting for queue, depth in depths(worker).items()}
    assert waiting == dict.fromkeys(QUEUES, 0) | {"record.results": 1}
    assert "administrator" in maldiwatch("queues", "setup", *settings(worker), status=2).stderr


def test_dead_letters_are_seen_replayed_and_discarded(broker, settings):
    admin = settings(broker.admin)
    bodies = [envelope.pack(Acquisition(f"/{n}.txt", b"%d" % n)) for n in range(2)] + [b"junk"]
    with Publisher(broker.worker) as publisher:
        publisher.send(
            [OutgoingMessage(SCORE.failed_queue, Message(Kind.LIVE, BENCH, b), 3) for b in bodies]
        )
    dead = maldiwatch("queues", "dead", "--json", *admin).rows
    assert [(row["site"], row["path"]) for row in dead] == [
        ("north", path) for path in ("/0.txt", "/1.txt", "")
    ]
    wait_for(lambda: broker.waiting() == {"score.dead": 3})
    refused = maldiwatch("queues", "discard", dead[2]["id"], "mistyped", *admin, status=1)
    assert "mistyped" in refused.stderr
    wait_for(lambda: broker.waiting() == {"score.dead": 2})
    maldiwatch("queues", "replay", dead[1]["id"], *admin)
    wait_for(lambda: broker.waiting() == {"score.dead": 1, "score.retry": 1})


def test_an_instrument_from_add_to_revoke(
    rabbitmq, broker, received, settings, start, data_folder, tmp_path
):
    admin, file = settings(broker.admin), tmp_path / "east.one.toml"
    reach = ["--address", f"localhost:{rabbitmq.tls_port}", "--ca-file", rabbitmq.tls.authority]
    add = ["instruments", "add", "east", "one", "--folder", data_folder, *reach, *admin]
    maldiwatch(*add, cwd=tmp_path)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert rabbitmq.password not in file.read_text()
    assert load_config(file).broker.secure
    assert "revoke it first" in maldiwatch(*add, "--out", tmp_path / "second", status=2).stderr
    assert not (tmp_path / "second").exists()

    file.write_text(f"{file.read_text()}[metrics]\nlisten = 0\n")
    agent = start("agent", "--config", file)
    wait_for(lambda: "watching as east.one" in agent.log.read_text())
    fid = shoot(data_folder / "run", "S1")
    wait_for(lambda: received)
    assert (received[0].sender, opened(received[0])[0].path) == (EAST, fid.as_posix())
    with open_database(f"sqlite:///{tmp_path}/m.db").begin() as connection:
        note_heartbeats(connection, {EAST: Heartbeat(sent_at=0, folder_ok=False, backlog=7)})
    (row,) = maldiwatch("instruments", "list", "--json", *admin).rows
    assert (row["site"], row["state"], row["backlog"]) == ("east", "no folder", 7)

    maldiwatch("instruments", "revoke", "east", "one", *admin)
    with pytest.raises(Outage, match="revoked"):
        connect(load_config(file).broker)
    shoot(data_folder / "run", "S2")
    wait_for(lambda: "revoked" in agent.log.read_text())
    assert len(received) == 1
    assert maldiwatch("instruments", "list", "--json", *admin).rows == []


def test_revoking_an_account_takes_a_replacement_off_the_page(settings, broker, tmp_path):
    admin, new = settings(broker.admin), EAST.with_serial("2")
    with open_database(f"sqlite:///{tmp_path}/m.db").begin() as connection:
        add_serial(connection, EAST, "2", new)
        note_heartbeats(connection, {new: Heartbeat(sent_at=0)})
    maldiwatch("instruments", "revoke", "east", "one", *admin)
    assert maldiwatch("instruments", "list", "--json", *admin).rows == []


def test_doctor_passes_a_sound_installation(rabbitmq, settings, postgresql, data_folder):
    broker, database = rabbitmq.new_broker(tls=True), postgresql.new_database()
    open_database(database).dispose()
    shoot(data_folder / "run", "S1")
    with Lis() as lis:
        site = f"[sites.north.lis]\naddress = {lis.address.port}\n"
        done = maldiwatch("doctor", data_folder, "--json", *settings(broker.hub, site, database))
    assert lis.messages == []
    unwell = [row["detail"] for row in done.rows if row["status"] != "ok"]
    assert unwell == [f"no {s} is running: start `maldiwatch {s}`" for s in ("worker", "hub")]
    checks = {"folder", "database", "clock", "certificate", "broker", "queues", "lis"}
    assert set(findings(done)) == checks


def test_doctor_says_what_to_fix(rabbitmq, settings, postgresql, tmp_path):
    untrusted = replace(rabbitmq.admin(tls=True), ca_file=None)
    link = Link(rabbitmq.tls_port)
    link.cut()
    sites = f"""
        [sites.north.lis]
        address = {link.port}
        tls = {{}}
        [sites.south.lis]
        folder = '{tmp_path}/absent'
    """
    config = settings(untrusted, sites, postgresql.new_database())
    done = maldiwatch("doctor", tmp_path / "absent", *config, status=1)
    link.close()
    failed = [line for line in done.stdout.splitlines() if line.startswith("failed")]
    advice = ["check", "database upgrade", "ca_file", "ca_file", "north: ", "make or mount"]
    assert [words in line for words, line in zip(advice, failed, strict=True)] == [True] * 6
    assert rabbitmq.password not in done.stdout + done.stderr


def test_doctor_makes_nothing(tmp_path):
    done = maldiwatch("doctor", "--home", tmp_path / "home", "--json")
    assert findings(done)["database"][0] == "warning"
    assert not (tmp_path / "home").exists()
