"""Connections and transactions, alike on SQLite and PostgreSQL."""

import logging
import sqlite3
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Row, Table, create_engine, event, exc, func, make_url, select, text
from sqlalchemy.dialects import postgresql, sqlite

from mimir.contract.errors import InvalidParams, Unavailable
from mimir.storage import clock
from mimir.storage.prepared import Prepared
from mimir.storage.write_queue import WriteQueue

log = logging.getLogger(__name__)
AnyRow = Row[*tuple[Any, ...]]
LOCK_WAIT_SECONDS = 3.0
VERSION_TABLE = "alembic_version"
MIGRATION_LOCK = "migrate"
_FULL, _LOCKED, _DAMAGED, _UNREACHABLE = "is out of disk space", "is locked", "is damaged", "is unavailable"
_SQLITE_OUTAGES = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    **dict.fromkeys([sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL], _LOCKED),
    **dict.fromkeys([sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOMEM], _UNREACHABLE),
    **dict.fromkeys([sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM], "is read-only"),
}
_POSTGRES_OUTAGES = {  # by SQLSTATE, or by its class
    "53100": _FULL,
    "25006": "is read-only",
    **dict.fromkeys(["55P03", "40001", "40P01"], _LOCKED),
    **dict.fromkeys(["XX001", "XX002"], _DAMAGED),
    **dict.fromkeys(["08", "25P03", "28", "3D", "53", "57", "58"], _UNREACHABLE),
}
_TRY_AGAIN = "Try again shortly; if it lasts, tell the server's admin."
_FORMAT = Prepared(text(f"SELECT version_num FROM {VERSION_TABLE}"))


class Database(ABC):
    """Opens connections and transactions. An outage leaves any of their blocks as `Unavailable`."""

    # How many rows a bulk transaction writes between pauses. None where it must not pause, as all writers wait for it.
    rows_a_step: int | None = None
    pinned_format: str | None = None  # once set, a write is refused if the database has any other format
    _is_outdated = False
    _reader: Engine
    _writer: Engine

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Open a connection on which each statement sees what was committed when it began."""
        if self._is_outdated:
            self.ping()
        with _as_unavailable(), self._reader.connect() as connection:
            yield connection

    @abstractmethod
    def write(self, *, durable: bool = True, wait: float = LOCK_WAIT_SECONDS) -> AbstractContextManager[Connection]:
        """Open a transaction. A durable one is on disk when the block ends; `wait` is for a lock that is stuck."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Connection]:
        """Open a connection on which every statement sees the same moment."""

    @abstractmethod
    def now(self, connection: Connection) -> int:
        """Read the database's clock. Windows and leases go by it, so that replicas need not agree on the time."""

    @abstractmethod
    def serialize(self, connection: Connection, name: str) -> None:
        """Waits for the other transactions that gave this name, for work that has no row to lock."""

    @staticmethod
    @abstractmethod
    def upsert(table: Table) -> sqlite.Insert | postgresql.Insert:
        """Build an INSERT that takes ON CONFLICT."""

    @abstractmethod
    def scrub(self) -> None:
        """Removes what is left on disk of deleted rows, as far as the database lets a client."""

    @abstractmethod
    def after_load(self, connection: Connection, table: Table) -> None:
        """Readies a table that was filled with rows which brought their own ids."""

    def ping(self) -> None:
        """Raise `Unavailable` unless this process can use the database."""
        with _as_unavailable(), self._reader.connect() as connection:
            connection.execute(select(1)).all()
            self._check_format(connection)

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()

    def _check_format(self, connection: Connection) -> None:
        """Stop a process whose database a newer Mimir has migrated. Its reads stop too, since access rules change."""
        if self.pinned_format:
            found = next((row[0] for row in _FORMAT.rows(connection, {})), None)
            self._is_outdated = found != self.pinned_format
            if self._is_outdated:
                raise Unavailable(
                    f"The database now has format {found}, and this process uses {self.pinned_format}. "
                    "Nothing was changed. Upgrade Mimir, and restart this process."
                )


class Sqlite(Database):
    def __init__(self, url: URL) -> None:
        if not url.database or url.database == ":memory:":
            raise InvalidParams("MIMIR_DATABASE_URL must name a file, as in sqlite:////var/lib/mimir/mimir.db.")
        path = Path(url.database)
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
        except OSError as error:
            raise Unavailable(f"Cannot create the database at {path}: {error.strerror}.") from error
        options = {"isolation_level": None, "check_same_thread": False, "timeout": LOCK_WAIT_SECONDS}
        self._reader, self._writer = (_engine(url, connect_args=options) for _ in range(2))
        for engine in (self._reader, self._writer):
            event.listen(engine, "connect", self._configure)
        self._queue = WriteQueue(self._writer)

    @staticmethod
    def _configure(connection: Any, _: object) -> None:
        connection.executescript("PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON; PRAGMA journal_size_limit=67108864")

    @contextmanager
    def write(self, *, durable: bool = True, wait: float = LOCK_WAIT_SECONDS) -> Iterator[Connection]:
        with _as_unavailable(), self._queue.transaction(durable=durable, wait=wait) as connection:
            self._check_format(connection)
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    def now(self, connection: Connection) -> int:
        return clock.now()

    def serialize(self, connection: Connection, name: str) -> None:
        """Do nothing, since SQLite runs one write transaction at a time."""

    @staticmethod
    def upsert(table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def scrub(self) -> None:
        # Writers wait while a checkpoint waits for readers, such as a backup, so each attempt is brief.
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        with self.read() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout=100").all()
            try:
                while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    if time.monotonic() > deadline:
                        log.warning("the database is busy, so erased text stays in its files until the next retention")
                        return
                    time.sleep(0.1)
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={int(LOCK_WAIT_SECONDS * 1000)}").all()

    def after_load(self, connection: Connection, table: Table) -> None:
        """Do nothing, since SQLite's next id follows the highest."""


class Postgres(Database):
    rows_a_step = 10

    def __init__(self, url: URL) -> None:
        defaults = {"connect_timeout": "3", "tcp_user_timeout": "10000", "application_name": "mimir"}
        url = url.set(drivername="postgresql+psycopg", query={**defaults, "client_encoding": "utf8", **url.query})
        # A prepared statement keeps the plan of a small table, and so scans all of another project's import.
        # It also belongs to one server connection, which a pooler such as PgBouncer swaps between transactions.
        unprepared = {"prepare_threshold": None}
        self._reader = _engine(url, pool_pre_ping=True, isolation_level="AUTOCOMMIT", connect_args=unprepared)
        self._writer = _engine(url, pool_pre_ping=True, isolation_level="READ COMMITTED", connect_args=unprepared)

    @contextmanager
    def write(self, *, durable: bool = True, wait: float = LOCK_WAIT_SECONDS) -> Iterator[Connection]:
        with _as_unavailable(), self._writer.begin() as connection:
            connection.exec_driver_sql(
                f"SET LOCAL synchronous_commit={'on' if durable else 'off'};"
                f"SET LOCAL lock_timeout={max(1, int(wait * 1000))};"
                "SET LOCAL idle_in_transaction_session_timeout='60s';"  # a frozen replica must let go of its locks
                # A migration waits for the writes under way, and later ones wait for it.
                + (f"SELECT pg_advisory_xact_lock_shared({_lock_id(MIGRATION_LOCK)})" if self.pinned_format else "")
            )
            self._check_format(connection)
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with _as_unavailable(), self._writer.connect() as connection:
            yield connection.execution_options(isolation_level="REPEATABLE READ")

    def now(self, connection: Connection) -> int:
        return clock.to_stored(connection.execute(select(func.clock_timestamp())).scalar_one())

    def serialize(self, connection: Connection, name: str) -> None:
        connection.execute(select(func.pg_advisory_xact_lock(_lock_id(name))))

    @staticmethod
    def upsert(table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def scrub(self) -> None:
        """Do nothing: autovacuum reuses the space, and old WAL segments are the operator's."""

    def after_load(self, connection: Connection, table: Table) -> None:
        if (column := table.autoincrement_column) is not None:
            connection.execute(
                select(func.setval(func.pg_get_serial_sequence(table.name, column.name), func.max(column)))
            )
        connection.exec_driver_sql(f'ANALYZE "{table.name}"')


def connect(url: str) -> Database:
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        parsed = URL.create("unreadable")
    match parsed.get_backend_name():
        case "sqlite":
            return Sqlite(parsed)
        case "postgresql" | "postgres":
            return Postgres(parsed)
    raise InvalidParams("MIMIR_DATABASE_URL must look like postgresql://user@host/name or sqlite:////path/to/file.")


def sqlite_url(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()


def _engine(url: URL, **options: Any) -> Engine:
    # Parameters hold memories' text, so they stay out of exceptions and logs.
    return create_engine(
        url,
        hide_parameters=True,
        pool_size=10,
        max_overflow=6,
        pool_timeout=LOCK_WAIT_SECONDS,
        pool_use_lifo=True,
        **options,
    )


def _lock_id(name: str) -> int:
    return zlib.crc32(f"mimir:{name}".encode())


@contextmanager
def _as_unavailable() -> Iterator[None]:
    """Turn an outage into `Unavailable`. A wrong statement is a bug that no retry cures, so it passes through."""
    try:
        yield
    except (exc.DBAPIError, exc.TimeoutError) as error:
        if not (outage := _outage(error)):
            raise
        log.warning("database unavailable: %s", str(getattr(error, "orig", error)).partition("\n")[0])
        raise Unavailable(f"The database {outage}. {_TRY_AGAIN}") from error


def _outage(error: exc.DBAPIError | exc.TimeoutError) -> str | None:
    """Describe the outage by the driver's error code, since messages vary with the version and the language."""
    if isinstance(error, exc.TimeoutError):
        return "is busy"
    if isinstance(error.orig, sqlite3.Error):
        return _SQLITE_OUTAGES.get(getattr(error.orig, "sqlite_errorcode", 0) & 0xFF)
    if state := getattr(error.orig, "sqlstate", None):
        return _POSTGRES_OUTAGES.get(state) or _POSTGRES_OUTAGES.get(state[:2])
    # The server said nothing, so the connection failed.
    return _UNREACHABLE if isinstance(error, exc.OperationalError | exc.InterfaceError) else None
