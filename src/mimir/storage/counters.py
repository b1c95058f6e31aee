"""Counts in a window of time, shared by every process."""

from sqlalchemy import Connection, case

from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.access import counters


def add(database: Database, connection: Connection, name: str, amount: int, window: int) -> tuple[int, int]:
    """The count with `amount` added, and when its window ends. A window opens with its first count."""
    now = clock.now()
    lapsed = counters.c.window_end <= now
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
    return used, window_end


def take_turn(database: Database, chore: str, period: int) -> bool:
    """True for one process in each period."""
    with database.write(durable=False) as connection:
        return add(database, connection, f"chore:{chore}", 1, period)[0] == 1
