"""Removing for good: a purge, and what has outlived its retention."""

from contextlib import suppress
from typing import Any

from sqlalchemy import ColumnElement, Table, delete, select, tuple_, update

from mimir.access import roles
from mimir.access.audit import Audit
from mimir.access.caller import Caller
from mimir.contract.errors import NotFound
from mimir.memory.store import records
from mimir.memory.store.changes import Change
from mimir.memory.store.drafts import clean_path
from mimir.storage import clock, tables
from mimir.storage.database import Database
from mimir.storage.tables.memory import (
    analyses,
    branch_versions,
    citations,
    former_paths,
    links,
    memories,
    memory_versions,
    passages,
)
from mimir.storage.trusted_time import trusted_now

VERSION_DAYS = 30
VERSIONS_FOR_GOOD = 50
READ_AUDIT_DAYS = 30
AUDIT_DAYS = 365
_SLICE = 500
_EXPIRING = (
    tables.access.logins,
    tables.access.password_links,
    tables.access.access_tokens,
    tables.access.device_codes,
)


def purge(audit: Audit, caller: Caller, project: str, raw_path: str) -> None:
    """Erases a path's versions, passages and vectors, for a secret that got in."""
    with audit.change(caller, "project_purge") as (action, connection):
        found = roles.managed(connection, caller, project)
        action.project, action.path = found.name, (path := clean_path(raw_path))
        change = Change(connection, action, found)
        if not (row := records.at_path(connection, found.id, path)):
            raise NotFound(f"The project {found.name} has never had a memory at {path}.")
        change.erase(row)
        change.finish()
    audit.database.scrub()


def apply_retention(database: Database) -> None:
    """Erase what has outlived its retention, in short transactions so that writers never wait long."""
    now = trusted_now(database)
    _erase_deleted(database, now - records.RESTORABLE_DAYS * clock.DAY)
    old, audit = memory_versions.c, tables.access.audit.c
    latest = select(memories.c.version).where(memories.c.id == old.memory_id).scalar_subquery()
    outlived = (old.replaced_at < now - VERSION_DAYS * clock.DAY) & (old.version <= latest - VERSIONS_FOR_GOOD)
    _delete(database, memory_versions, outlived)
    _delete(database, tables.access.audit, audit.is_read & (audit.time < now - READ_AUDIT_DAYS * clock.DAY))
    _delete(database, tables.access.audit, audit.time < now - AUDIT_DAYS * clock.DAY)
    _delete(database, tables.access.counters, tables.access.counters.c.window_end < now)
    for table in _EXPIRING:
        _delete(database, table, table.c.expires_at < now)
    database.scrub()


def _erase_deleted(database: Database, cutoff: int) -> None:
    expired = (memories.c.retired_at < cutoff, memories.c.state.in_(["deleted", "pruned"]))
    blank: dict[str, Any] = {"title": "", "summary": "", "body": "", "cites": None, "size": 0}
    blank |= {"stale": None, "retired_at": None}
    with database.read() as connection:
        found = connection.execute(select(memories.c.project_id, memories.c.id, memories.c.state).where(*expired)).all()
    for project_id, memory_id, state in found:
        with suppress(NotFound), database.write(durable=False) as connection:  # the project may be gone by now
            roles.lock(connection, project_id)
            # A pruned import may still return with its file, which an erased memory marked `imported` allows.
            erase = update(memories).values(**blank, state="erased", imported=state == "pruned")
            if connection.execute(erase.where(memories.c.id == memory_id, *expired)).rowcount:
                for table in (memory_versions, branch_versions, passages, analyses, citations, links, former_paths):
                    connection.execute(delete(table).where(table.c.memory_id == memory_id))


def _delete(database: Database, table: Table, condition: ColumnElement[bool]) -> None:
    key = table.primary_key.columns
    while True:
        with database.read() as connection:
            doomed = [tuple(row) for row in connection.execute(select(*key).where(condition).limit(20 * _SLICE))]
        if not doomed:
            return
        for start in range(0, len(doomed), _SLICE):
            with database.write(durable=False) as connection:
                connection.execute(delete(table).where(tuple_(*key).in_(doomed[start : start + _SLICE]), condition))
