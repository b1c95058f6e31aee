"""Reading the audit record."""

import re
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct
from sqlalchemy import ColumnElement, literal_column, select, tuple_

from mimir.access.audit import Audit
from mimir.access.caller import Caller
from mimir.storage import clock
from mimir.storage.tables.access import audit as table
from mimir.storage.tables.access import projects

# A literal, since a bound value cannot use the partial index.
HAS_FAILED = table.c.outcome != literal_column("'ok'")


class AuditFilter(Struct, kw_only=True, frozen=True):
    user: str | None = None
    key: str | None = None
    tool: str | None = None
    project: str | None = None  # also finds what was recorded under its earlier names
    path: str | None = None  # a memory, or a folder
    outcome: str | None = None  # "failed" is any but "ok"
    since: datetime | None = None


class AuditEntry(Struct):
    id: int
    time: datetime
    user: str | None
    key: str | None
    tool: str
    project: str | None
    path: str | None
    detail: str | None
    outcome: str
    duration_ms: float
    address: str | None
    key_id: int | None


def page(
    audit: Audit, caller: Caller, wanted: AuditFilter, limit: int, before: tuple[datetime, int] | None = None
) -> list[AuditEntry]:
    """Newest first. `before` is the time and id of the previous page's last entry."""
    caller.require_admin()
    audit.flush()
    c = table.c
    statement = select(table).where(*_conditions(wanted)).order_by(c.time.desc(), c.id.desc()).limit(limit)
    if before:
        statement = statement.where(tuple_(c.time, c.id) < (clock.to_stored(before[0]), before[1]))
    with audit.database.read() as connection:
        rows = connection.execute(statement).all()
    return [
        AuditEntry(
            *(row.id, clock.to_datetime(row.time), row.user_name, row.credential_name, row.tool, row.project, row.path),
            *(row.detail, row.outcome, row.duration_us / 1000, row.address, row.credential_id),
        )
        for row in rows
    ]


def entries(audit: Audit, caller: Caller, wanted: AuditFilter) -> Iterator[AuditEntry]:
    """All that match, newest first, in bounded memory."""
    before = None
    while found := page(audit, caller, wanted, 1000, before):
        yield from found
        before = found[-1].time, found[-1].id


def _conditions(wanted: AuditFilter) -> Iterator[ColumnElement[bool]]:
    c = table.c
    user, key, tool, project, path, outcome = (
        (text or "").strip().lower().replace("\0", "?")
        for text in (wanted.user, wanted.key, wanted.tool, wanted.project, wanted.path, wanted.outcome)
    )
    yield from _by_actor(user, c.user_name)
    yield from _by_actor(f"#{key}" if key.isdigit() else key, c.credential_name)
    if tool:
        yield c.tool == tool
    if project:
        same_project = select(projects.c.id).where(projects.c.name == project).scalar_subquery()
        yield (c.project == project) | (c.project_id == same_project)
    if path := path.strip("/"):
        yield (c.path == path) | c.path.startswith(f"{path}/", autoescape=True)
    if outcome:
        yield HAS_FAILED if outcome == "failed" else c.outcome == outcome
    if wanted.since:
        yield c.time >= clock.to_stored(wanted.since)


def _by_actor(text: str, bare_name: ColumnElement[str]) -> Iterator[ColumnElement[bool]]:
    """Matches `user/key #id` as the log shows it, or any part of that. A lone name is looked for in `bare_name`."""
    if numbered := re.fullmatch(r"(.*?) ?#([0-9]{1,17})", text):
        text = numbered[1]
        yield table.c.credential_id == int(numbered[2])
    user, slash, key = text.partition("/")
    if slash:
        yield (table.c.user_name == user) & (table.c.credential_name == key)
    elif text:
        yield bare_name == text
