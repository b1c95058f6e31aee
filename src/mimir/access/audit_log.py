"""Reading the audit record."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct
from sqlalchemy import literal_column, select, tuple_

from mimir.access.audit import Audit
from mimir.access.caller import Caller
from mimir.storage import clock
from mimir.storage.tables.access import audit as table

# A literal, since a bound value cannot use the partial index.
HAS_FAILED = table.c.outcome != literal_column("'ok'")


class AuditFilter(Struct, kw_only=True, frozen=True):
    user: str | None = None
    key: str | None = None
    tool: str | None = None
    project: str | None = None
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


def page(
    audit: Audit, caller: Caller, wanted: AuditFilter, limit: int, before: tuple[datetime, int] | None = None
) -> list[AuditEntry]:
    """Newest first. `before` is the time and id of the previous page's last entry."""
    caller.require_admin()
    audit.flush()
    c = table.c
    statement = select(table).order_by(c.time.desc(), c.id.desc()).limit(limit)
    columns = (c.user_name, c.credential_name, c.tool, c.project, c.outcome)
    any_failure = wanted.outcome == "failed"
    values = (wanted.user, wanted.key, wanted.tool, wanted.project, None if any_failure else wanted.outcome)
    for column, value in zip(columns, values, strict=True):
        if value:
            statement = statement.where(column == value.lower().replace("\0", "?"))
    if any_failure:
        statement = statement.where(HAS_FAILED)
    if wanted.since:
        statement = statement.where(c.time >= clock.to_stored(wanted.since))
    if before:
        statement = statement.where(tuple_(c.time, c.id) < (clock.to_stored(before[0]), before[1]))
    with audit.database.read() as connection:
        rows = connection.execute(statement).all()
    return [
        AuditEntry(
            *(row.id, clock.to_datetime(row.time), row.user_name, row.credential_name, row.tool, row.project, row.path),
            *(row.detail, row.outcome, row.duration_us / 1000, row.address),
        )
        for row in rows
    ]


def entries(audit: Audit, caller: Caller, wanted: AuditFilter) -> Iterator[AuditEntry]:
    """All that match, newest first, in bounded memory."""
    before = None
    while found := page(audit, caller, wanted, 1000, before):
        yield from found
        before = found[-1].time, found[-1].id
