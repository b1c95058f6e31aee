"""Lane health, shared by every process: the library's rules over a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection, delete, insert, select

from mimir.routing.health import Health
from mimir.signals import Completion
from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.spend import lane_health

_ROWS = select(lane_health)


class StoredHealth(Health):
    """As the table had it when this was made, with the thresholds of `rules`."""

    def __init__(self, connection: Connection, rules: Health) -> None:
        super().__init__(rules._threshold, rules._cooldown, lambda: clock.now() / clock.SECOND)
        for lane, failures, until in connection.execute(_ROWS):
            self._failures[lane] = failures
            if until:
                self._until[lane] = until / clock.SECOND

    def failures(self, lane: str) -> int:
        return self._failures.get(lane, 0)

    def needs_probe(self, lane: str) -> bool:
        return lane in self._until

    def save(self, connection: Connection) -> None:
        connection.execute(delete(lane_health))
        for lane, failures in self._failures.items():
            until = round(self._until[lane] * clock.SECOND) if lane in self._until else None
            connection.execute(insert(lane_health).values(lane=lane, failures=failures, degraded_until=until))


@contextmanager
def changing(database: Database, connection: Connection, rules: Health) -> Iterator[StoredHealth]:
    database.serialize(connection, "lane health")
    health = StoredHealth(connection, rules)
    yield health
    health.save(connection)


def record(database: Database, connection: Connection, rules: Health, completions: Sequence[Completion]) -> None:
    """Takes no lock in the usual case, where a lane that was well still is."""
    if not completions:
        return
    ailing = {row.lane for row in connection.execute(_ROWS)}
    if any(each.lane in ailing or (each.status or 200) >= 400 for each in completions):
        with changing(database, connection, rules) as health:
            for completion in completions:
                health.on_completion(completion)
