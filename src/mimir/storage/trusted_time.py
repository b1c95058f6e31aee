"""The time that retention goes by, which a wrong clock cannot move ahead.

Trusted time follows the wall clock while that ticks normally. When the wall clock leaps ahead, whether by a fault or
because the server was off, trusted time advances only as fast as the server runs. It accepts the leap once the server
has run for 30 days without the clock going back. When the wall clock goes back, trusted time goes back with it, so
that rows which were stamped too early still get their days once the clock is corrected.
"""

from dataclasses import asdict, dataclass, fields

from sqlalchemy import Connection, delete, func, insert, select

from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.access import audit, counters

PROBATION = 30 * clock.DAY
LONGEST_TICK = 2 * clock.HOUR  # a longer gap between two readings is a leap
_PREFIX = "time:"
_NEVER = 2**62


@dataclass
class _State:
    trusted: int
    candidate: int  # what the wall clock would read now, had it ticked normally since the probation began
    probation_served: int
    last_reading: int
    last_audit_id: int


def trusted_now(database: Database) -> int:
    """Return the time to count from when deleting by age. It is never later than `clock.now()`."""
    with database.write(durable=False) as connection:
        database.serialize(connection, "trusted time")
        now = clock.now()
        newest = connection.execute(select(audit.c.id, audit.c.time).order_by(audit.c.id.desc()).limit(1)).first()
        newest_id, newest_time = newest or (0, now)
        state = _load(connection) or _State(min(now, newest_time), now, 0, now, newest_id)
        # The audit log shows whether any process wrote under an earlier clock since the last reading.
        earliest = connection.scalar(select(func.min(audit.c.time)).where(audit.c.id > state.last_audit_id))
        ceiling = now if earliest is None else min(now, earliest + LONGEST_TICK)
        before, elapsed = state.trusted, now - state.last_reading
        tick = min(max(elapsed, 0), LONGEST_TICK)
        state.trusted = min(state.trusted + tick, ceiling)
        state.candidate = min(state.candidate + tick, ceiling)
        state.probation_served += tick
        if state.probation_served >= PROBATION or state.candidate == state.trusted:
            state.trusted, state.candidate, state.probation_served = state.candidate, now, 0
        state.last_reading, state.last_audit_id = now, newest_id
        _save(connection, state)
    return state.trusted if elapsed == tick else min(before, state.trusted)


def _load(connection: Connection) -> _State | None:
    stored = connection.execute(select(counters.c.name, counters.c.used).where(counters.c.name.in_(_names())))
    values = {name.removeprefix(_PREFIX): value for name, value in stored}
    return _State(**values) if values else None


def _save(connection: Connection, state: _State) -> None:
    connection.execute(delete(counters).where(counters.c.name.in_(_names())))
    rows = [{"name": _PREFIX + name, "used": value, "window_end": _NEVER} for name, value in asdict(state).items()]
    connection.execute(insert(counters), rows)


def _names() -> list[str]:
    return [_PREFIX + field.name for field in fields(_State)]
