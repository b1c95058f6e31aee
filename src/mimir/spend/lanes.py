"""Lane health, shared by every process: the library's rules over a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from sqlalchemy import Connection, delete, insert, select

from mimir.routing.health import Health
from mimir.signals import Completion
from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.prepared import Prepared
from mimir.storage.tables.spend import lane_health

_ROWS = Prepared(select(lane_health))


class StoredHealth(Health):
    """Lane health as the table has it now, with the thresholds of `rules`."""

    def __init__(self, connection: Connection, rules: Health) -> None:
        super().__init__(rules._threshold, rules._cooldown, lambda: clock.now() / clock.SECOND)
        for lane, failures, until, saved_at in _ROWS.rows(connection, {}):
            self._failures[lane] = failures
            if until:  # a clock that was set back must not stretch a cooldown
                is_set_back = (saved_at or 0) > clock.now() + rules._cooldown * clock.SECOND
                self._until[lane] = (clock.now() if is_set_back else until) / clock.SECOND

    def failures(self, lane: str) -> int:
        return self._failures.get(lane, 0)

    def degraded_until(self) -> dict[str, datetime]:
        """When each degraded lane is tried again."""
        return {lane: datetime.fromtimestamp(self._until[lane], UTC) for lane in self.states()}

    def needs_probe(self, lane: str) -> bool:
        return lane in self._until

    def save(self, connection: Connection) -> None:
        connection.execute(delete(lane_health))
        for lane, failures in self._failures.items():
            until = round(self._until[lane] * clock.SECOND) if lane in self._until else None
            row = {"lane": lane, "failures": failures, "degraded_until": until, "saved_at": clock.now()}
            connection.execute(insert(lane_health), row)


@contextmanager
def changing(database: Database, connection: Connection, rules: Health) -> Iterator[StoredHealth]:
    database.serialize(connection, "lane health")
    health = StoredHealth(connection, rules)
    yield health
    health.save(connection)


def record(
    database: Database, connection: Connection, rules: Health, completions: Sequence[Completion]
) -> dict[str, datetime]:
    """Counts how calls ended, and gives the degraded lanes. A lane that was well and still is takes no lock."""
    health = StoredHealth(connection, rules)
    if any(health.failures(each.lane) or (each.status or 200) >= 400 for each in completions):
        with changing(database, connection, rules) as health:
            for completion in completions:
                health.on_completion(completion)
    return health.degraded_until()
