"""Counts in a window of time, shared by every process."""

from sqlalchemy import ColumnElement, Connection, case

from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.access import counters


def has_lapsed(end: ColumnElement[int], now: int | ColumnElement[int], longest: int) -> ColumnElement[bool]:
    """Build the SQL condition that a window or lease is over: the opposite of `clock.is_running`."""
    return ~end.between(now + 1, now + 2 * longest)


def add(database: Database, connection: Connection, name: str, amount: int, window: int) -> tuple[int, int]:
    """Add to a count. Return the new count, and when its window ends by this process's clock.

    A window opens with its first count.
    """
    now = database.now(connection)
    lapsed = has_lapsed(counters.c.window_end, now, window)
    statement = (
        database.upsert(counters)
        .values(name=name, used=amount, window_end=now + window)
        .on_conflict_do_update(
            index_elements=[counters.c.name],
            set_={
                "used": case((lapsed, amount), else_=counters.c.used + amount),
                "window_end": case((lapsed, now + window), else_=counters.c.window_end),
            },
        )
        .returning(counters.c.used, counters.c.window_end)
    )
    used, window_end = connection.execute(statement).one()
    return used, clock.now() + window_end - now


def take_turn(database: Database, chore: str, period: int) -> bool:
    """Return True to one process in each period."""
    with database.write(durable=False) as connection:
        return add(database, connection, f"chore:{chore}", 1, period)[0] == 1
