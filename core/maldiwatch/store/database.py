"""Opens the database, and hides the few differences between SQLite and PostgreSQL.

On both, `engine.begin()` reads what has been committed and waits for other writers.
"""

import importlib
import pkgutil
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, cast

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Index,
    MetaData,
    Table,
    create_engine,
    event,
    func,
    make_url,
    select,
    text,
)
from sqlalchemy.exc import ArgumentError, DBAPIError

from maldiwatch import __version__, store
from maldiwatch.errors import Refusal, UsageError
from maldiwatch.runtime.disks import is_full
from maldiwatch.runtime.logs import DISK_FULL
from maldiwatch.store.schema import migrate, schema_state

BUSY_SECONDS = 120
OLDEST_SQLITE = (3, 35)
"""The first with RETURNING."""

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "ix": "%(table_name)s_by_%(column_0_N_name)s",
        "uq": "%(table_name)s_one_%(column_0_N_name)s",
        "fk": "%(table_name)s_to_%(column_0_N_name)s",
    }
)

Rows = Sequence[Mapping[str, Any]]


def open_database(url: str) -> Engine:
    """An engine on a database whose tables are ready: they are created or upgraded if need be."""
    check_sqlite_version(url)
    return make_current(make_engine(url))


def check_sqlite_version(url: str) -> None:
    if url.startswith("sqlite") and sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise Refusal(
            "database",
            f"this Python has SQLite {sqlite3.sqlite_version}, and maldiwatch needs "
            f"{OLDEST_SQLITE[0]}.{OLDEST_SQLITE[1]} or later: use a newer Python, or PostgreSQL",
        )


def make_current(engine: Engine) -> Engine:
    try:
        with engine.connect() as connection:
            if schema_state(connection) != "current":
                _upgrade(connection)
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        if is_sqlite(engine) and is_full(Path(str(engine.url.database)).parent):
            cause = DISK_FULL
        raise Refusal("database", f"cannot open the database {engine.url}: {cause}") from None
    return engine


def _upgrade(connection: Connection) -> None:
    """All or nothing, and by one process at a time."""
    # The connection is not used again, since SQLite's is about to lose a safeguard.
    try:
        if is_sqlite(connection):
            # SQLite alters a table by copying and dropping it, which must not cascade.
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        serialise(connection)
        if schema_state(connection) == "newer":
            raise Refusal(
                "database",
                f"the database {connection.engine.url} is from a newer maldiwatch than "
                f"{__version__}: upgrade this one, or restore a backup that it made",
            )
        migrate(connection)
        connection.commit()
    finally:
        connection.invalidate()


def load_tables() -> MetaData:
    """`metadata`, once every module of the store has put its tables there."""
    for module in pkgutil.walk_packages(store.__path__, f"{store.__name__}."):
        if ".migrations." not in module.name:
            importlib.import_module(module.name)
    return metadata


def make_engine(url: str) -> Engine:
    """An engine that has not connected yet. Its errors leave out a statement's values."""
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        address = URL.create("")
    if address.get_backend_name() == "sqlite" and address.database:
        return _sqlite_engine(address, Path(address.database))
    if address.get_backend_name() in ("postgresql", "postgres"):
        # Without the last two, a server that vanishes silently blocks a service for hours.
        patience = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "60000"}
        patience["application_name"] = "maldiwatch"  # Only our own sessions hold leases.
        return create_engine(
            address.set(drivername="postgresql+psycopg", query={**patience, **address.query}),
            hide_parameters=True,
            pool_pre_ping=True,
            max_overflow=-1,
        )
    raise UsageError("a database is named as sqlite:///FILE or postgresql://USER@HOST/NAME")


def sqlite_url(file: Path) -> str:
    return URL.create("sqlite", database=str(file)).render_as_string()


def _sqlite_engine(address: URL, file: Path) -> Engine:
    try:
        # SQLite gives its side files the permissions of this one.
        if not file.exists():
            file.touch(mode=0o600)
    except OSError as error:
        raise Refusal("database", f"cannot create the database {file}: {error.strerror}") from None
    engine = create_engine(
        address,
        hide_parameters=True,
        max_overflow=-1,
        # The driver then takes the write lock at a transaction's first write, and holds no read
        # snapshot before it. So writers wait in turn, and none fails on a stale snapshot.
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": "IMMEDIATE"},
    )
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # Two processes that switch a new file to WAL together get "locked" with no waiting.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    for pragma in ("synchronous = FULL", "foreign_keys = ON", "journal_size_limit = 67108864"):
        connection.execute(f"PRAGMA {pragma}")


def partial_index(name: str | None, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


def is_sqlite(database: Connection | Engine) -> bool:
    return database.dialect.name == "sqlite"


def serialise(connection: Connection) -> None:
    """Wait for every other transaction that has called this, and hold later ones until commit.

    Whatever reads results, isolates or promotions in order to change them does so first. It also
    makes the order of result ids the order of their commits.
    """
    if not is_sqlite(connection):
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({lock_number('serialise')})")
    elif not cast(sqlite3.Connection, connection.connection.dbapi_connection).in_transaction:
        connection.exec_driver_sql("BEGIN IMMEDIATE")


@contextmanager
def exclusive(connection: Connection, job: str) -> Iterator[bool]:
    """Whether this process has a job to itself. The claim ends with the process, however it dies.

    Commit as you go: leaving the block rolls back what is open on `connection`.
    """
    if is_sqlite(connection):
        with claim_file(Path(f"{connection.engine.url.database}.{job}.lock")) as claimed:
            try:
                yield claimed
            finally:
                connection.rollback()
        return
    claimed = bool(connection.scalar(select(func.pg_try_advisory_lock(lock_number(job)))))
    connection.commit()
    try:
        yield claimed
    finally:
        connection.rollback()
        if claimed:
            connection.execute(select(func.pg_advisory_unlock(lock_number(job))))
            connection.commit()


@contextmanager
def claim_file(file: Path) -> Iterator[bool]:
    """An empty database serves as a file lock that works on Windows too."""
    if not file.exists():
        file.touch(mode=0o600)
    with closing(sqlite3.connect(file, timeout=0)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            claimed = False
        else:
            claimed = True
        yield claimed


def lock_number(job: str) -> int:
    return zlib.crc32(f"maldiwatch {job}".encode()) >> 1


def dialect_insert(connection: Connection, table: Table) -> Any:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return importlib.import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)


def insert_new(connection: Connection, table: Table, rows: Rows) -> None:
    """Insert rows, leaving out each one whose key is there already."""
    if rows:
        connection.execute(dialect_insert(connection, table).on_conflict_do_nothing(), rows)


def upsert(connection: Connection, table: Table, rows: Rows, key: Sequence[str] = ()) -> None:
    """Insert rows, or overwrite the given columns of those with the same (primary) key."""
    if rows:
        key = key or table.primary_key.columns.keys()
        statement = dialect_insert(connection, table)
        changes = {name: statement.excluded[name] for name in rows[0] if name not in key}
        connection.execute(statement.on_conflict_do_update(index_elements=key, set_=changes), rows)
