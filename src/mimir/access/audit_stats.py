"""Counts from the audit record."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from mimir.access.audit import Audit
from mimir.access.audit_log import HAS_FAILED
from mimir.access.caller import Caller
from mimir.storage import clock
from mimir.storage.tables.access import audit as table

# A range of an index is counted many times quicker than its rows are grouped.
_CALLS = select(func.count()).where(table.c.time >= bindparam("start"), table.c.time < bindparam("end"))
_COUNTS = select(_CALLS.scalar_subquery(), _CALLS.where(HAS_FAILED).scalar_subquery())


class Period(NamedTuple):
    start: datetime
    calls: int  # failures among them
    failures: int


def activity(audit: Audit, caller: Caller, length: timedelta, periods: int) -> list[Period]:
    """The latest whole hours or days of UTC, oldest first, ending with the one under way."""
    caller.require_admin()
    audit.flush()
    step = int(length.total_seconds()) * clock.SECOND
    end = (clock.now() // step + 1) * step
    with audit.database.read() as connection:
        return [
            Period(clock.to_datetime(start), *connection.execute(_COUNTS, {"start": start, "end": start + step}).one())
            for start in range(end - periods * step, end, step)
        ]
