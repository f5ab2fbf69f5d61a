import os
import signal
import sqlite3
import stat
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from maldiwatch.broker.messages import Kind, Message
from maldiwatch.errors import Refusal, UsageError
from maldiwatch.senders import LOCAL
from maldiwatch.store.admin.backups import back_up, restore
from maldiwatch.store.admin.scratch import scratch_file
from maldiwatch.store.columns import now
from maldiwatch.store.database import load_tables, open_database
from maldiwatch.store.reporting import outbox
from maldiwatch.store.spectra.drift import drift_points
from maldiwatch_cli.checkup import check_installation
from maldiwatch_cli.installation import load_settings
from maldiwatch_hub.actions.messages import resume
from maldiwatch_hub.intake.recording import Intake
from support.installation.laboratory import COLI, Laboratory, sqlite_only
from support.servers.processes import wait_for


@pytest.fixture(params=["sqlite", "postgresql"])
def elsewhere(request, tmp_path):
    url = f"sqlite:///{tmp_path}/restored.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgresql").new_database()
    engine = open_database(url)
    yield Laboratory(engine)
    engine.dispose()


def test_a_restored_database_has_everything_and_sends_nothing_until_told(lab, elsewhere, tmp_path):
    lab.add_usual_models()
    Intake(lab.engine, {}).archive([Message(Kind.LIVE, LOCAL, bytes(range(256)))])
    lab.shoot("A260001")
    lab.identify("A260001", COLI)
    lab.report()
    lab.shoot("A260002")
    back_up(lab.engine, tmp_path / "backup.db")
    assert stat.S_IMODE((tmp_path / "backup.db").stat().st_mode) == 0o600

    assert restore(tmp_path / "backup.db", elsewhere.engine, actor="ada") == ["north"]
    for name in set(load_tables().tables) - {"audit", "outbox_pauses"}:
        assert elsewhere.rows(name) == lab.rows(name)
    *earlier, last = elsewhere.rows("audit")
    assert (earlier, last.action) == (lab.rows("audit"), "restore")
    # What both go on to say has one control id, so the LIS can tell that it has it already.
    assert [elsewhere.report()[-1].control_id] == [lab.report()[0].control_id]
    elsewhere.shoot("A260003", id="new")
    assert [result.id for result in elsewhere.rows("results")] == [1, 2, 3]
    with elsewhere.engine.connect() as connection:
        assert outbox.next_to_send(connection, "north") is None
        elsewhere.act(resume, "north")
        assert outbox.next_to_send(connection, "north").id == 2


def test_a_backup_of_a_busy_database_is_of_one_moment(lab, tmp_path):
    lab.add_usual_models()
    stop = threading.Event()

    def shoot():
        while not stop.is_set():
            lab.shoot(f"A{len(lab.rows('isolates'))}")

    lab.shoot("B1")
    thread = threading.Thread(target=shoot)
    thread.start()
    try:
        back_up(lab.engine, tmp_path / "backup.db")
    finally:
        stop.set()
        thread.join()
    copy = Laboratory(open_database(f"sqlite:///{tmp_path}/backup.db"))
    assert len(copy.rows("scorings")) == len(copy.rows("results")) > 0
    assert len(copy.rows("isolates")) == len(copy.rows("results"))
    # Someone may well use the file as it is.
    assert ([row.site for row in copy.rows("outbox_pauses")], lab.rows("outbox_pauses")) == (
        ["north"],
        [],
    )


@sqlite_only
def test_nothing_is_overwritten_and_nothing_is_restored_by_halves(lab, tmp_path):
    lab.shoot("A260001")
    (folder := tmp_path / "100%25 safe?").mkdir()
    file, empty = folder / "backup.db", Laboratory(open_database(f"sqlite:///{tmp_path}/new.db"))
    back_up(lab.engine, file)
    with pytest.raises(UsageError, match="exists"):
        back_up(lab.engine, file)
    with pytest.raises(Refusal, match="No such file"):
        back_up(lab.engine, tmp_path / "missing" / "backup.db")
    with pytest.raises(UsageError, match="not empty"):
        restore(file, lab.engine, actor="ada")
    with pytest.raises(UsageError, match="nothing to back up"):
        back_up(empty.engine, tmp_path / "nothing.db")
    whole = file.read_bytes()
    for content in (b"", b"text" * 100, whole[: len(whole) // 2]):
        file.write_bytes(content)
        with pytest.raises(Refusal, match=r"backup\.db"):
            restore(file, empty.engine, actor="ada")
    assert empty.rows("results") == empty.rows("audit") == []


def chart_a_baseline(lab):
    """Points with no limits yet, whose NULLs SQLite 3.40 takes for damage."""
    point = {"site": "north", "instrument": "bench", "model_hash": "", "measure": "snr"}
    point |= {"at": now(), "readings": 1, "value": 1.5, "signal": False}
    with lab.engine.begin() as connection:
        connection.execute(drift_points.insert(), [point | {"number": n} for n in range(300)])


def test_a_backup_with_drift_charts_restores(lab, elsewhere, tmp_path):
    chart_a_baseline(lab)
    back_up(lab.engine, tmp_path / "backup.db")
    restore(tmp_path / "backup.db", elsewhere.engine, actor="ada")
    assert elsewhere.rows("drift_points") == lab.rows("drift_points") != []


def blank_a_value(file):
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        query = "SELECT sql FROM sqlite_master WHERE name = 'drift_points'"
        (schema,) = db.execute(query).fetchone()
        for text, change in (
            (
                schema.replace("BOOLEAN NOT NULL", "BOOLEAN"),
                "UPDATE drift_points SET signal = NULL",
            ),
            (schema, "SELECT 1"),
        ):
            db.execute("PRAGMA writable_schema = ON")
            db.execute("UPDATE sqlite_master SET sql = ? WHERE name = 'drift_points'", [text])
            db.execute("PRAGMA writable_schema = RESET")
            db.execute(change)


def wipe_a_page(file):
    content = file.read_bytes()
    start = content.index(b"northbenchsnr") // 4096 * 4096
    file.write_bytes(content[:start] + bytes(4096) + content[start + 4096 :])


@sqlite_only
@pytest.mark.parametrize("damage", [blank_a_value, wipe_a_page])
def test_real_damage_is_neither_restored_nor_backed_up(lab, tmp_path, damage):
    chart_a_baseline(lab)
    (folder := tmp_path / "backups").mkdir()
    back_up(lab.engine, file := folder / "backup.db")
    damage(file)
    with pytest.raises(Refusal, match=r"damaged|malformed"):
        restore(file, open_database(f"sqlite:///{tmp_path}/new.db"), actor="ada")
    with pytest.raises(Refusal, match=r"damaged|malformed"):
        back_up(open_database(f"sqlite:///{file}"), folder / "again.db")
    assert [path for path in folder.iterdir() if not path.name.startswith("backup.db")] == []


STALLED_BACKUP = """
import pathlib, sys
from maldiwatch.store import database
from maldiwatch.store.admin import backups
backups._verify = lambda *_: input("copied\\n")
backups.back_up(database.open_database(sys.argv[1]), pathlib.Path(sys.argv[2]))
"""


@sqlite_only
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_backup_leaves_no_copy(lab, database_url, tmp_path, ending):
    lab.shoot("A260001")
    (folder := tmp_path / "backups").mkdir()
    command = [sys.executable, "-c", STALLED_BACKUP, database_url, folder / "backup.db"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, start_new_session=True) as backup:
        assert backup.stdout.readline() == b"copied\n"
        assert list(folder.glob("*/backup.db"))
        os.killpg(backup.pid, ending)
    wait_for(lambda: not list(folder.iterdir()))


@sqlite_only
def test_a_backup_deletes_what_a_power_cut_left_but_not_a_colleagues_work(lab, tmp_path):
    lab.shoot("A260001")
    (folder := tmp_path / "backups").mkdir()
    with scratch_file(folder) as busy:
        for name in (".maldiwatch-x1", "maldiwatch-unfinished-x2", "mine"):
            (folder / name).mkdir()
            (folder / name / "backup.db").touch()
        back_up(lab.engine, folder / "new.db")
        assert {path.name for path in folder.iterdir()} == {"new.db", "mine", busy.parent.name}


def test_an_old_sqlite_is_refused_at_the_start_and_by_the_doctor(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    settings = load_settings(None, tmp_path)
    with pytest.raises(Refusal, match=r"needs 3\.35 or later") as refusal:
        open_database(settings.database)
    assert ("database", "failed", str(refusal.value)) in check_installation(settings)
