import json
import lzma
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import inspect, update

from maldiwatch import __version__
from maldiwatch.errors import Refusal
from maldiwatch.laboratory.hl7.segments import parse
from maldiwatch.store import audit, schema
from maldiwatch.store.admin.backups import back_up, restore
from maldiwatch.store.database import load_tables, make_engine, open_database, serialise, sqlite_url
from maldiwatch.store.reporting.outbox import outbox
from maldiwatch.store.spectra.isolates import get_isolate
from maldiwatch.store.spectra.predictions import predictions_of
from maldiwatch_hub.actions.isolates import retract
from maldiwatch_hub.reporting import rescoring, tracing
from support.installation.laboratory import COLI, COLI_GROUP, KLEBSIELLA_GROUP, Laboratory

GROUPS = [COLI_GROUP, KLEBSIELLA_GROUP]
RELEASES = sorted(Path(__file__).with_name("releases").glob("*.sql.xz"))

NEXT_REVISION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9999", {latest!r}

def upgrade():
    # On SQLite this copies and drops a table that others refer to.
    recreate = "always" if op.get_bind().dialect.name == "sqlite" else "auto"
    with op.batch_alter_table("isolates", recreate=recreate) as isolates:
        isolates.add_column(sa.Column("colour", sa.Text))
    op.execute({last_step!r})
"""


def described(engine):
    """All that the database says about its tables."""
    inspector, found = inspect(engine), {}
    parts = ("columns", "pk_constraint", "foreign_keys", "unique_constraints", "indexes")
    for name in set(inspector.get_table_names()) - {schema.version.name}:
        for part in parts:
            items = getattr(inspector, f"get_{part}")(name)
            for item in items if isinstance(items, list) else [items]:
                options = item.pop("dialect_options", {}).items()
                found[name, part, item["name"]] = repr(item), {k: str(v) for k, v in options}
    if engine.dialect.name == "sqlite":
        with engine.connect() as connection:
            ask = "SELECT name, sql LIKE '%AUTOINCREMENT%', sql LIKE '%WITHOUT ROWID%'"
            tables = connection.exec_driver_sql(f"{ask} FROM sqlite_master WHERE type = 'table'")
            found |= {name: how for name, *how in tables if name != schema.version.name}
    return found


def test_the_revisions_make_the_tables_that_the_code_describes(engine, request, tmp_path):
    """If this fails, write a revision: see store/migrations/env.py."""
    url = sqlite_url(tmp_path / "direct.db")
    if engine.dialect.name == "postgresql":
        url = request.getfixturevalue("postgresql").new_database()
    load_tables().create_all(direct := make_engine(url))
    assert described(engine) == described(direct)
    assert len(described(engine)) > 200
    direct.dispose()


def test_a_current_database_is_opened_without_alembic_and_without_waiting(engine, database_url):

    script = "import sys, maldiwatch.store.database as d; d.open_database(sys.argv[1]); "
    script += "sys.exit('alembic' in sys.modules)"
    with engine.begin() as writer:
        serialise(writer)
        assert subprocess.run([sys.executable, "-c", script, database_url]).returncode == 0


def test_a_database_or_backup_from_a_newer_version_is_refused(lab, database_url, tmp_path):
    lab.shoot("A260001")
    back_up(lab.engine, file := tmp_path / "backup.db")
    for engine in (lab.engine, make_engine(sqlite_url(file))):
        with engine.begin() as connection:
            connection.execute(update(schema.version).values(version_num="9999"))
        engine.dispose()
    with pytest.raises(Refusal, match="newer maldiwatch"):
        open_database(database_url)
    with pytest.raises(Refusal, match=r"/backup\.db is from a newer"):
        restore(file, open_database(sqlite_url(tmp_path / "new.db")), actor="ada")


def test_an_upgrade_keeps_every_row_and_is_all_or_nothing(lab, database_url, tmp_path, monkeypatch):
    lab.shoot("A260001")
    lab.identify("A260001", COLI)
    labels, latest = lab.rows("labels"), schema.REVISIONS[-1]
    folder = shutil.copytree(schema.FOLDER, tmp_path / "100% migrations")
    monkeypatch.setattr(schema, "FOLDER", folder)
    monkeypatch.setattr(schema, "REVISIONS", [*schema.REVISIONS, "9999"])

    def upgrade(last_step):
        revision = NEXT_REVISION.format(latest=latest, last_step=last_step)
        (folder / "versions/9999_next.py").write_text(revision)
        open_database(database_url).dispose()

    def state():
        with lab.engine.connect() as connection:
            columns = {column["name"] for column in inspect(connection).get_columns("isolates")}
            return schema.schema_state(connection), "colour" in columns, lab.rows("labels")

    with pytest.raises(Refusal, match="missing"):
        upgrade("SELECT * FROM missing")
    assert state() == ("older", False, labels)
    upgrade("SELECT 1")
    assert (state(), len(labels)) == (("current", True, labels), 1)


def test_this_release_has_a_stored_database():
    assert any(release.name.startswith(__version__) for release in RELEASES)


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_released_database_is_opened_whole_and_works_on(release, engine, tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "released.db")) as stored:
        stored.executescript(lzma.decompress(release.read_bytes()).decode())
        names = {name for (name,) in stored.execute("SELECT name FROM sqlite_master")}
        counts = {
            name: stored.execute(f"SELECT count(*) FROM {name}").fetchone()[0]
            for name in names & set(load_tables().tables) - {"audit", "outbox_pauses"}
        }
    restore(file, engine, actor="ada")
    upgraded, lab = Laboratory(open_database(sqlite_url(file))), Laboratory(engine)
    assert {name: len(upgraded.rows(name)) for name in counts} == counts
    with upgraded.engine.begin() as connection:  # After a restore, the LIS may have had it.
        connection.execute(update(outbox).filter_by(state="pending").values(reached="maybe"))
    assert [name for name in counts if lab.rows(name) != upgraded.rows(name)] == []

    with engine.connect() as connection:
        trace = tracing.trace(connection, get_isolate(connection, 1))
        again = list(rescoring.recompute(connection, [1, 2, 3], lambda _: None))
    assert trace["labels"] == {"ceftriaxone": "S", "species": COLI}
    assert [check["prediction"]["label"] for check in again] == [*GROUPS, COLI_GROUP]
    assert all(check["same"] for check in again)
    assert lab.held() == [("spot", 3, "no_sample_id")]

    lab.configure(lis={"test": True})
    assert lab.report() == []
    assert [answer.label for answer in lab.rows("answers")] == GROUPS
    # The species that was reported stands, though the same model would now name its group.
    lab.identify(lab.rows("isolates")[0].accession, COLI, ceftriaxone="S")
    assert lab.report() == []
    lab.act(retract, 1)
    (retraction,) = lab.report()
    _, patient, _, request, *_ = parse(retraction.body)
    assert (patient.get(3), request.get(3)) == ("77", trace["report_id"])
    assert trace["report_id"] in trace["messages"][0]["hl7"]


def test_a_control_that_failed_before_the_upgrade_holds_no_other_plate(tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "released.db")) as stored:
        stored.executescript(lzma.decompress(RELEASES[0].read_bytes()).decode())
        stored.execute(
            "UPDATE results SET role = 'control', outcome = 'flat', hold = NULL WHERE id = 3"
        )
        stored.commit()
    lab = Laboratory(open_database(sqlite_url(file)))
    *_, old = lab.rows("results")
    assert old.control[0] == "failed"
    shots = [lab.result(name, run="today") for name in ("QC1", "A260009")]
    lab.record(*shots, site=old.site)
    assert not any(plate.held for plate in lab.rows("plates"))
    lab.engine.dispose()


@pytest.mark.parametrize("release", RELEASES[:2], ids=lambda release: release.name)
def test_every_field_of_a_row_of_predictions_is_kept_when_they_are_packed(release, tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "released.db")) as stored:
        stored.executescript(lzma.decompress(release.read_bytes()).decode())
        stored.row_factory = sqlite3.Row
        rows = list(map(dict, stored.execute("SELECT * FROM predictions")))
    with open_database(sqlite_url(file)).connect() as connection:
        found = predictions_of(connection, [1, 2, 3])
    assert len(rows) == 3
    for row in rows:
        (prediction,) = found[row.pop("result_id")]
        for name in row.keys() - {"software", "live"}:
            kept = getattr(prediction, name)
            if isinstance(kept, tuple | dict):
                kept = json.dumps(kept, separators=(",", ":"))
            assert kept == row[name]


def test_a_model_that_the_first_release_replaced_has_that_in_its_history(tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "hub.db")) as stored:
        stored.executescript(lzma.decompress(RELEASES[0].read_bytes()).decode())
        stored.execute(
            "INSERT INTO audit (at, actor, action, site, subject, details) VALUES "
            """('2026-01-01 00:00:00', 'ada', 'promote', 'north', 'model b', '{"replaces":"a"}')"""
        )
        stored.commit()
    engine = open_database(sqlite_url(file))
    with engine.connect() as connection:
        assert [entry.subject for entry in audit.history(connection, "model a")] == ["model b"]
    engine.dispose()
