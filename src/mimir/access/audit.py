"""The audit record: one row for each action, failed or not. Only what hooks read is sampled."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, func, insert, select, update

from mimir import redact
from mimir.access.caller import Caller, RefusedCredential
from mimir.contract.errors import ServiceError
from mimir.contract.tools import PRIVATE_PROJECT
from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.access import audit, credentials, projects
from mimir.storage.tables.base import Id

log = logging.getLogger(__name__)
Row = dict[str, Any]
_INSERT = insert(audit).values(
    project_id=func.coalesce(
        bindparam("known_project_id", type_=Id),
        select(projects.c.id).where(projects.c.name == bindparam("project")).scalar_subquery(),
    ),
    project=bindparam("project"),
)
_FLUSH_SECONDS = 0.025
_REFUSALS_A_MINUTE = 120
_REFUSALS_A_MINUTE_FROM_ONE = 10


class Action:
    """One action under way. Its service fills in `project`, `path` and `detail` as it learns them."""

    def __init__(self, database: Database, caller: Caller, tool: str, is_read: bool) -> None:
        self.database = database
        self.caller = caller
        self.tool = tool
        self.is_read = is_read
        self.project: str | None = None
        self.project_id: int | None = None  # needed only where the action changes what `project` names
        self.path: str | None = None
        self.detail: str | None = None
        self.is_trivial = False  # it read nothing, so a sampled action needs no row
        self.committed: Row | None = None
        self._started = time.perf_counter_ns()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """The action's one durable transaction. Its audit row commits with it."""
        with self.database.write() as connection:
            yield connection
            row = self.row("ok")
            connection.execute(_INSERT, row)
        self.committed = row

    def row(self, outcome: str) -> Row:
        if self.project == PRIVATE_PROJECT:  # admins read this log
            self.path = self.detail = None
        return {
            "time": clock.now(),
            "user_name": self.caller.user or None,
            "credential_id": self.caller.credential_id,
            "credential_name": self.caller.credential_name,
            "tool": self.tool,
            "project": self.project,
            "known_project_id": self.project_id,
            "path": self.path,
            "detail": printable(self.detail, 300) if self.detail else None,
            "outcome": outcome,
            "duration_us": (time.perf_counter_ns() - self._started) // 1000,
            "address": printable(self.caller.address, 64) if self.caller.address else None,
            "is_read": self.is_read,
        }


class Audit:
    """Rows that have no transaction to join (reads, failures) are written in batches, so no read waits for a lock."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.observers: list[Callable[[Row], None]] = []
        self._lock = threading.Lock()
        self._flushing = threading.Lock()
        self._rows: list[Row] = []
        self._used_credentials: set[int] = set()
        self._refusals: Counter[str | None] = Counter()
        self._refusal_minute = 0
        self._sampled: set[tuple[object, ...]] = set()
        self._sample_minute = 0
        self._due = threading.Event()
        self._closed = threading.Event()
        threading.Thread(target=self._flush_when_due, name="mimir-audit", daemon=True).start()

    @contextmanager
    def action(self, caller: Caller, tool: str, *, is_read: bool = False, is_sampled: bool = False) -> Iterator[Action]:
        """Records an action. Of sampled ones that are alike, only the first in each minute is stored."""
        action = Action(self.database, caller, tool, is_read)
        outcome = "internal"
        try:
            yield action
            outcome = "ok"
        except ServiceError as error:
            outcome = error.code
            raise
        finally:
            row = action.committed or action.row(outcome)
            if not action.committed and (not is_sampled or (not action.is_trivial and self._is_first_of_minute(row))):
                self._queue(row)
            for observe in self.observers:
                observe(row)

    @contextmanager
    def change(self, caller: Caller, tool: str, detail: str | None = None) -> Iterator[tuple[Action, Connection]]:
        """An action that is one transaction."""
        with self.action(caller, tool) as action, action.transaction() as connection:
            action.detail = detail
            yield action, connection

    def refusal(
        self,
        error: ServiceError,
        tool: str,
        caller: Caller | None,
        address: str | None,
        *,
        project: str | None = None,
        path: str | None = None,
        detail: str | None = None,
    ) -> None:
        """Records a request that was turned away, at a bounded rate so that a flood cannot fill the disk."""
        if isinstance(error, RefusedCredential):
            caller = replace(error.caller, address=address)
        action = Action(self.database, caller or Caller(user_id=0, user="", address=address), tool, False)
        action.project, action.path = (printable(text, 200) if text else None for text in (project, path))
        action.detail = detail
        row = action.row(error.code)
        for observe in self.observers:
            observe(row)
        source = f"{row['credential_id']} {address}"
        with self._lock:
            if (minute := clock.now() // (60 * clock.SECOND)) != self._refusal_minute:
                self._refusal_minute, self._refusals = minute, Counter()
            if self._refusals[source] >= _REFUSALS_A_MINUTE_FROM_ONE or self._refusals.total() >= _REFUSALS_A_MINUTE:
                return
            self._refusals[source] += 1
        self._queue(row)

    def note_use(self, credential_id: int) -> None:
        with self._lock:
            self._used_credentials.add(credential_id)
        self._due.set()

    def flush(self) -> None:
        with self._flushing:
            with self._lock:
                rows, self._rows = self._rows, []
                used_credentials, self._used_credentials = self._used_credentials, set()
            if not rows and not used_credentials:
                return
            try:
                with self.database.write(durable=False) as connection:
                    if rows:
                        connection.execute(_INSERT, rows)
                    for credential_id in sorted(used_credentials):
                        connection.execute(
                            update(credentials).where(credentials.c.id == credential_id), {"last_used_at": clock.now()}
                        )
            except Exception:
                for row in rows:
                    log.warning("audit row not stored: %s", row)

    def close(self) -> None:
        self._closed.set()
        self._due.set()
        self.flush()

    def _is_first_of_minute(self, row: Row) -> bool:
        kind = tuple(row[name] for name in ("user_name", "credential_id", "tool", "project", "outcome"))
        with self._lock:
            if (minute := row["time"] // (60 * clock.SECOND)) != self._sample_minute:
                self._sample_minute, self._sampled = minute, set()
            is_first = kind not in self._sampled
            self._sampled.add(kind)
        return is_first

    def _queue(self, row: Row) -> None:
        with self._lock:
            self._rows.append(row)
        if not self._due.is_set():
            self._due.set()

    def _flush_when_due(self) -> None:
        while self._due.wait() and not self._closed.wait(_FLUSH_SECONDS):
            self._due.clear()
            self.flush()


def printable(text: str, limit: int) -> str:
    """A caller's own words, fit for a record or a message: masked, short and on one line."""
    return "".join(char if char.isprintable() else "?" for char in redact.text(text[: limit + 500])[:limit])
