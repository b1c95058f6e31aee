"""Counts how often agents read or are reminded of each memory. A use fades by half every 30 days.

Rather than shrink every stored count as time passes, each new use weighs more than those before it (forward decay).
Stored weights therefore stay comparable, and an index keeps them in order.
"""

import threading
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, Double, Executable, bindparam, select

from mimir.contract.errors import Unavailable
from mimir.memory.store import records
from mimir.memory.store.records import StoredMemory
from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.memory import memories, uses

HALF_LIFE = 30 * clock.DAY
_LANDMARK = clock.to_stored(datetime(2027, 1, 1, tzinfo=UTC))
_MOST_DOUBLINGS = 900  # 74 years, within a float's range
_FLUSH_SECONDS = 1.0
_OF_MEMORIES = select(uses).where(uses.c.memory_id.in_(bindparam("ids", expanding=True)))
_MOST_USED = (
    records.WITHOUT_BODY.add_columns(uses.c.times, uses.c.weight, uses.c.last_used_at)
    .join(uses)
    .where(uses.c.project_id == bindparam("project_id"), records.IS_LIVE)
    .order_by(uses.c.weight.desc())
    .limit(bindparam("most"))
)


class Use(NamedTuple):
    times: int
    recent: float  # the same count, faded
    last_used_at: datetime


class UseCounter:
    """Gathers uses and stores them in batches, so that no read waits for a lock."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._counts: Counter[int] = Counter()
        self._timer: threading.Timer | None = None

    def count(self, used: Iterable[StoredMemory]) -> None:
        with self._lock:
            self._counts.update(memory.id for memory in used)
            if self._counts and not self._timer:
                self._timer = threading.Timer(_FLUSH_SECONDS, self.flush)
                self._timer.daemon = True
                self._timer.start()

    def flush(self, wait: float = 1.0) -> None:
        """Stores what has been counted. If the database is busy, the counts wait for the next flush."""
        with self._lock:
            counts, self._counts = self._counts, Counter()
            if self._timer:
                self._timer.cancel()
            self._timer = None
        if not counts:
            return
        now = clock.now()
        rows = [{"id": id_, "n": n, "added": n * _weight_at(now), "now": now} for id_, n in sorted(counts.items())]
        try:
            with self._database.write(durable=False, wait=wait) as connection:
                connection.execute(_add(type(self._database)), rows)
        except Unavailable:
            with self._lock:
                self._counts += counts


def of(connection: Connection, memory_ids: Collection[int]) -> dict[int, Use]:
    """The use of each of these memories that has been used."""
    found = connection.execute(_OF_MEMORIES, {"ids": list(memory_ids)})
    return {row.memory_id: _use(row.times, row.weight, row.last_used_at) for row in found}


def most_used(connection: Connection, project_id: int, prefix: str, most: int) -> list[tuple[StoredMemory, Use]]:
    query = _MOST_USED.where(*records.under(prefix)) if prefix else _MOST_USED
    found = connection.execute(query, {"project_id": project_id, "most": most})
    return [(StoredMemory(*row[:-3]), _use(*row[-3:])) for row in found]


def _use(times: int, weight: float, last_used_at: int) -> Use:
    # A use that was counted under a clock set far ahead must not outweigh all others.
    return Use(times, min(times, weight / _weight_at(clock.now())), clock.to_datetime(last_used_at))


def _weight_at(time: int) -> float:
    return float(2 ** max(-_MOST_DOUBLINGS, min((time - _LANDMARK) / HALF_LIFE, _MOST_DOUBLINGS)))


@cache
def _add(kind: type[Database]) -> Executable:
    """Selects from `memories`, so that a memory which was purged meanwhile is passed over."""
    added = (bindparam("n", type_=BigInteger), bindparam("added", type_=Double), bindparam("now", type_=BigInteger))
    counted = select(memories.c.id, memories.c.project_id, *added).where(memories.c.id == bindparam("id"))
    new = kind.upsert(uses).from_select(list(uses.c.keys()), counted)
    totals = {name: uses.c[name] + new.excluded[name] for name in ("times", "weight")}
    return new.on_conflict_do_update(
        index_elements=uses.primary_key, set_=totals | {"last_used_at": new.excluded.last_used_at}
    )
