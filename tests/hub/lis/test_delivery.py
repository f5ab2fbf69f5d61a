import itertools
import ssl
import subprocess
import time

import pytest
from prometheus_client import REGISTRY

from maldiwatch.errors import Refusal
from maldiwatch.store.reporting import outbox
from maldiwatch_cli.demo.lis import Lis, accept, ack, control_id_of
from maldiwatch_hub.actions.isolates import release
from maldiwatch_hub.actions.messages import drop, pause, resend, resume
from maldiwatch_hub.lis.delivery import Dispatcher
from maldiwatch_hub.settings import LisSettings
from support.installation.laboratory import COLI, sqlite_only
from support.servers.processes import free_port, running, wait_for
from support.servers.programs import find_program


@pytest.fixture
def lab(lab):
    lab.add_usual_models()
    return lab


def queue(lab, count):
    lab.record(*(lab.result(f"A26000{n}") for n in range(count)))
    return lab.report(deliver=False)


def delivering(lab, **lis):
    lab.configure(lis={"retry_seconds": 0.01, **lis})
    return running(Dispatcher(lab.engine, lab.sites).run)


def states(lab):
    return [message.state for message in lab.rows("outbox")]


def settled(lab):
    wait_for(lambda: "pending" not in states(lab))
    return states(lab)


def at_first(misbehave, times=1):
    calls = itertools.count()
    return lambda message: (misbehave if next(calls) < times else accept)(message)


def hang_up(_):
    raise ConnectionResetError


def test_a_lis_that_was_down_gets_only_what_still_holds(lab):
    queue(lab, 1)
    port, labels = free_port(), {"site": "north"}
    acks = REGISTRY.get_sample_value("maldiwatch_file_to_ack_seconds_count", labels) or 0
    with delivering(lab, address=port):
        wait_for(lambda: lab.rows("outbox")[0].attempts > 2)
        lab.identify("A260000", COLI, ceftriaxone="S")
        with Lis(port=port) as lis:
            (report,) = lab.report(deliver=False)
            assert settled(lab) == ["superseded", "delivered"]
    assert (report.kind, lis.messages) == ("report", [report.body])
    assert b"CRO" not in report.body
    assert lab.rows("audit")[-1].details["ack"] == "AA"
    assert REGISTRY.get_sample_value("maldiwatch_file_to_ack_seconds_count", labels) == acks + 1


@sqlite_only
@pytest.mark.parametrize(
    "misbehave",
    [
        hang_up,
        lambda _: [],
        lambda _: [ack("another")],
        lambda _: [ack("")],
        lambda _: [b"\x0bnonsense\x1c\r"],
        lambda message: [b"\x0b" + message + b"\x1c\r"],
        lambda message: [ack(control_id_of(message))[:-2]],
        lambda message: [ack(control_id_of(message), "AR")],
        lambda message: [ack(control_id_of(message), "CE")],
    ],
    ids=["hang-up", "silence", "misaddressed", "unaddressed", "junk", "echo", "cut", "AR", "CE"],
)
def test_without_its_own_acceptance_a_message_goes_again_unchanged(lab, misbehave):
    (message,) = queue(lab, 1)
    with Lis(at_first(misbehave)) as lis, delivering(lab, address=lis.address, timeout_seconds=0.5):
        assert settled(lab) == ["delivered"]
    assert len(lis.messages) >= 2
    assert set(lis.messages) == {message.body}


@sqlite_only
def test_a_slow_ack_in_single_bytes_counts(lab):
    def dribble(message):
        time.sleep(0.3)
        for byte in b"\r\n" + ack(control_id_of(message)):
            time.sleep(0.002)
            yield bytes([byte])

    queue(lab, 2)
    with Lis(dribble) as lis, delivering(lab, address=lis.address):
        assert settled(lab) == ["delivered"] * 2
    assert len(lis.messages) == 2


@sqlite_only
def test_a_lis_that_hangs_up_after_each_ack_costs_no_waiting(lab):
    def answer_once(message):
        yield from accept(message)
        raise ConnectionResetError

    queue(lab, 4)
    with Lis(answer_once) as lis, delivering(lab, address=lis.address, retry_seconds=3600):
        assert settled(lab) == ["delivered"] * 4


@sqlite_only
def test_a_message_that_is_never_answered_blocks_no_other_isolate(lab):
    stuck, *_ = queue(lab, 3)
    with (
        Lis(lambda message: hang_up(0) if message == stuck.body else accept(message)) as lis,
        delivering(lab, address=lis.address),
    ):
        wait_for(lambda: states(lab) == ["pending", "delivered", "delivered"])


@sqlite_only
def test_a_message_that_has_long_gone_unanswered_waits_by_itself(lab):
    (stuck,) = queue(lab, 1)
    with lab.engine.begin() as connection:
        outbox.change(connection, stuck.id, attempts=50)
    with Lis(at_first(hang_up)) as lis, delivering(lab, address=lis.address, retry_seconds=0.5):
        retry_at = wait_for(lambda: lab.rows("outbox")[0].retry_at)
        lab.shoot("A269999")
        lab.report(deliver=False)
        wait_for(lambda: states(lab)[1] == "delivered")
    assert (retry_at - stuck.created_at).total_seconds() >= 30
    assert lis.messages[1] != stuck.body


@sqlite_only
@pytest.mark.parametrize(
    ("code", "policy", "tries"),
    [("AE", {}, 1), ("CR", {}, 1), ("AR", {}, 3), ("CE", {}, 3), ("AE", {"retry_on": ["AE"]}, 3)],
)
def test_a_rejected_message_is_parked_with_the_reason_until_resent(
    lab, code, policy, tries, caplog
):
    bad, _ = queue(lab, 2)
    rejection = [ack(bad.control_id, code, "No patient Doe\rERR||||E||||Check PID \\T\\ order")]
    with (
        Lis(lambda message: rejection if message == bad.body else accept(message)) as lis,
        delivering(lab, address=lis.address, retries=2, **policy),
    ):
        assert settled(lab) == ["parked", "delivered"]
        assert lab.rows("outbox")[0].reason == "No patient Doe; Check PID & order"
        lis.answer = accept
        lab.act(resend, bad.control_id)
        assert settled(lab) == ["delivered"] * 2
    assert lis.messages.count(bad.body) == tries + 1
    assert "parked" in caplog.text
    assert "Doe" not in caplog.text


def test_a_release_writes_a_parked_message_again_under_new_settings(lab):
    (bad,) = queue(lab, 1)
    with (
        Lis(at_first(lambda _: [ack(bad.control_id, "AE")])) as lis,
        delivering(lab, address=lis.address, codes={"MW-PRED-CRO": "MPCRO"}),
    ):
        assert settled(lab) == ["parked"]
        lab.act(release, 1)
        lab.report(deliver=False)
        assert settled(lab) == ["superseded", "delivered"]
    assert b"|MPCRO^" in lis.messages[1]
    with pytest.raises(Refusal, match="replaced"):
        lab.act(resend, bad.control_id)


@sqlite_only
@pytest.mark.parametrize(("later", "state"), [("AA", "delivered"), ("AR", "parked")])
def test_a_commit_ack_ends_the_sending_and_the_applications_is_still_heard(lab, later, state):
    def enhanced(message):
        yield ack(control_id_of(message), "CA")
        time.sleep(0.2)
        yield ack(control_id_of(message), later)

    queue(lab, 2)
    with Lis(enhanced) as lis, delivering(lab, address=lis.address):
        wait_for(lambda: [message.ack_code for message in lab.rows("outbox")] == [later] * 2)
    assert (states(lab), len(lis.messages)) == ([state] * 2, 2)


@sqlite_only
def test_a_paused_or_dead_site_delays_no_other(lab):
    lab.add_usual_models(promote=["south", "west"])
    with Lis(lambda _: []) as silent, Lis() as lis:
        lab.configure("south", lis={"address": silent.address})
        lab.configure("west", lis={"address": lis.address})
        lab.act(pause, "west")
        for site in ("south", "west", "north", "west"):
            lab.shoot(f"{site}{len(lab.rows('results'))}", site=site)
        dropped = lab.report(deliver=False)[-1]
        with delivering(lab, address=lis.address):
            wait_for(lambda: states(lab) == ["pending", "pending", "delivered", "pending"])
            lab.act(drop, dropped.control_id)
            lab.act(resume, "west")
            wait_for(lambda: states(lab) == ["pending", "delivered", "delivered", "dropped"])


@sqlite_only
def test_what_was_queued_for_a_test_lis_never_reaches_the_real_one(lab):
    lab.configure(lis={"test": True})
    queue(lab, 1)
    with Lis() as lis, delivering(lab, address=lis.address):
        assert settled(lab) == ["parked"]
    assert lis.messages == []


@sqlite_only
def test_a_drop_folder_gets_whole_files_once_it_is_there(lab, tmp_path):
    messages, folder = queue(lab, 3), tmp_path / "share"
    with delivering(lab, folder=folder):
        wait_for(lambda: lab.rows("outbox")[0].attempts)
        folder.mkdir()
        assert settled(lab) == ["delivered"] * 3
    assert [file.read_bytes() for file in sorted(folder.iterdir())] == [m.body for m in messages]
    first = lab.rows("outbox")[0]
    assert (first.ack_code, first.reason) == (
        None,
        f"The file {min(folder.iterdir()).name} was written.",
    )


@sqlite_only
def test_tls_verifies_the_lis_and_shows_our_certificate(lab, tmp_path):
    pem, key = tmp_path / "lis.pem", tmp_path / "lis.key"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=lis -addext subjectAltName=IP:127.0.0.1"
    openssl = find_program("openssl", conda="openssl", apt="openssl")
    subprocess.run([openssl, *request.split(), "-out", pem, "-keyout", key], check=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem)
    context.load_cert_chain(pem, key)
    context.verify_mode = ssl.CERT_REQUIRED
    queue(lab, 1)
    with Lis(tls=context) as lis:
        with delivering(lab, address=lis.address, tls={}):
            assert "CertVerification" in wait_for(lambda: lab.rows("outbox")[0].reason)
        assert lis.messages == []
        ours = {"authority": pem, "certificate": pem, "key": key}
        with delivering(lab, address=lis.address, tls=ours):
            assert settled(lab) == ["delivered"]


def test_only_the_sites_with_a_message_waiting_are_looked_at(lab):
    for site in ("south", "east", "west"):
        lab.configure(site)
    lab.add("species", "species", version="2", promote=("south", "east", "west"))
    lab.shoot("A260001", site="west")
    lab.report()
    for sample_id, site in (("A260002", "south"), ("A260003", "south"), ("A260004", "east")):
        lab.shoot(sample_id, site=site)
    lab.report(deliver=False)
    with lab.engine.connect() as connection:
        assert list(outbox.sites_with_pending(connection)) == ["east", "south"]


@pytest.mark.parametrize("name", ["timeout_seconds", "retry_seconds", "lease_seconds"])
def test_a_wait_that_no_socket_or_clock_can_hold_is_refused(name):
    with pytest.raises(ValueError, match=name):
        LisSettings(address="127.0.0.1:2575", **{name: float("inf")})
