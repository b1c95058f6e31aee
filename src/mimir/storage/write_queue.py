"""The queue in which one process's threads wait for SQLite's write lock."""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Connection, Engine, exc, text

from mimir.storage.prepared import Prepared

_BEGIN = Prepared(text("BEGIN IMMEDIATE"))
_DATA_VERSION = Prepared(text("PRAGMA data_version"))  # changes when another connection commits
_MOST_WAITS = 10
# Left to itself SQLite soon tries only ten times a second, and so seldom finds a gap between another process's writes.
_RETRY_MILLISECONDS = 3


class WriteQueue:
    """Serves writers in the order of their arrival, which neither SQLite nor `threading.Lock` does.

    A long queue is no outage, so a writer's wait starts again whenever a transaction ends, up to ten times over.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._guard = threading.Lock()
        self._waiters: deque[threading.Lock] = deque()
        self._moved_at = 0.0

    @contextmanager
    def transaction(self, *, durable: bool, wait: float) -> Iterator[Connection]:
        arrived = time.monotonic()
        with self._turn(arrived, wait), self._engine.begin() as connection:
            driver: Any = connection.connection.driver_connection
            driver.executescript(
                f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}; PRAGMA busy_timeout={_RETRY_MILLISECONDS}"
            )
            self._begin(connection, arrived, wait)
            try:
                yield connection
            finally:
                self._moved_at = time.monotonic()

    @contextmanager
    def _turn(self, arrived: float, wait: float) -> Iterator[None]:
        """Wait for this process's earlier writers."""
        called = threading.Lock()
        called.acquire()
        with self._guard:
            self._waiters.append(called)
        try:
            while self._waiters[0] is not called:
                if (seconds := self._seconds_left(arrived, wait)) <= 0:
                    raise exc.TimeoutError("a transaction of this process holds the write lock")
                called.acquire(timeout=seconds)
            yield
        finally:
            with self._guard:
                was_first = self._waiters[0] is called
                self._waiters.remove(called)
                if was_first and self._waiters:
                    self._waiters[0].release()

    def _begin(self, connection: Connection, arrived: float, wait: float) -> None:
        """Wait for other processes."""
        seen = None
        while True:
            try:
                _BEGIN.rows(connection, {})
                return
            except exc.OperationalError as error:
                if getattr(error.orig, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
                with suppress(exc.OperationalError):  # a program may have locked readers out too
                    version = _DATA_VERSION.rows(connection, {})
                    if seen not in (None, version):
                        self._moved_at = time.monotonic()
                    seen = version
                if self._seconds_left(arrived, wait) <= 0:
                    raise

    def _seconds_left(self, arrived: float, wait: float) -> float:
        return min(max(arrived, self._moved_at) + wait, arrived + _MOST_WAITS * wait) - time.monotonic()
