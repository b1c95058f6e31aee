"""The rows that hold a key's money, and the rule that ties them together.

A grant takes its whole budget from its key while it is open, and only what it has spent or reserved once it has
ended. A direct call takes its reservation, and then its cost. `key_days` holds the sum of these for each day.
Whoever changes a key's grants or days holds the lock of the key's user first, and reads the clock after.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, Select, bindparam, case, select, update

from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.prepared import Prepared
from mimir.storage.tables.access import credentials, users
from mimir.storage.tables.spend import key_days, route_grants

# A burst of routes and calls queues for one lock, and a place far back in that queue is no outage.
LOCK_WAIT_SECONDS = 8.0  # under the 10 after which a router client gives up on its grant
_grant = route_grants.c
WITH_OWNER = route_grants.join(credentials).join(users)
IS_OPEN = _grant.ended_at.is_(None)
# Why a key cannot be used at the time `now`, or null if it can.
WHY_KEY_IS_OVER = case(
    (credentials.c.revoked_at.is_not(None), "the key was revoked"),
    (credentials.c.expires_at <= bindparam("now"), "the key has expired"),
    (users.c.disabled_at.is_not(None), "the user is disabled"),
)


def why_grant_is_over(key: FromClause) -> ColumnElement[str]:
    """Why a grant cannot be used at the time `now`, or null if it can. It never outlives its key's own expiry."""
    return case(
        (key.c.revoked_at.is_not(None), "its key was revoked"),
        (key.c.secret_hash != _grant.key_secret_hash, "its key was rotated"),
        (users.c.disabled_at.is_not(None), "its key's user is disabled"),
        (_grant.expires_at <= bindparam("now"), "it has expired"),
        (_grant.ended_at.is_not(None), "it was released, or an admin ended it"),
    )


WHY_OVER = why_grant_is_over(credentials)
_ACCOUNTS = select(
    *(_grant.id, _grant.key_id, _grant.created_at, _grant.budget, _grant.spent, _grant.reserved, _grant.ended_at),
    WHY_OVER,
).select_from(WITH_OWNER)
_FIRST_TO_EXPIRE = (
    select(WHY_OVER)
    .select_from(WITH_OWNER)
    .where(_grant.key_id == bindparam("key_id"), IS_OPEN)
    .order_by(_grant.expires_at)
    .limit(1)
)
_SAVE = Prepared(update(route_grants).where(_grant.id == bindparam("grant")))


class ByIds:
    """Runs a query for some ids. A lone id has its own statement, since SQLAlchemy rewrites an IN for each run."""

    def __init__(self, statement: Select[*tuple[Any, ...]], column: ColumnElement[Any]) -> None:
        self._one = Prepared(statement.where(column == bindparam("id")))
        self._many = statement.where(column.in_(bindparam("ids", expanding=True)))

    def rows(self, connection: Connection, ids: Collection[str | int], **values: int) -> Sequence[Sequence[Any]]:
        if len(ids) == 1:
            return self._one.rows(connection, {"id": next(iter(ids)), **values})
        return connection.execute(self._many, {"ids": list(ids), **values}).all() if ids else ()


_BY_IDS = ByIds(_ACCOUNTS, _grant.id)


@dataclass(slots=True)
class Account:
    """A grant's money, to change in memory and then `save`."""

    id: str
    key_id: int
    created_at: int
    budget: int
    spent: int
    reserved: int
    ended_at: int | None
    why_over: str | None
    stored: tuple[int, int] = (0, 0)  # what `key_days` has of `committed` and `reserved`

    def __post_init__(self) -> None:
        self.stored = self.committed, self.reserved

    @property
    def unused(self) -> int:
        return max(0, self.budget - self.spent - self.reserved)

    @property
    def committed(self) -> int:
        return self.spent + self.reserved + (0 if self.ended_at else self.unused)


class DayTotals:
    """Changes to `key_days`, gathered for one statement."""

    def __init__(self) -> None:
        self._committed: Counter[tuple[int, int]] = Counter()
        self._reserved: Counter[tuple[int, int]] = Counter()

    def add(self, key_id: int, time: int, committed: int, reserved: int = 0) -> None:
        self._committed[key_id, time // clock.DAY] += committed
        self._reserved[key_id, time // clock.DAY] += reserved

    def save(self, database: Database, connection: Connection) -> None:
        rows = [
            {"key_id": key_id, "day": day, "committed": committed, "reserved": self._reserved[key_id, day]}
            for (key_id, day), committed in self._committed.items()
            if committed or self._reserved[key_id, day]
        ]
        if rows:
            _adding_to_days(type(database)).run(connection, rows)


@cache
def _adding_to_days(kind: type[Database]) -> Prepared:
    first = kind.upsert(key_days)
    more = {name: key_days.c[name] + first.excluded[name] for name in ("committed", "reserved")}
    return Prepared(first.on_conflict_do_update(index_elements=["key_id", "day"], set_=more))


def lock_users(database: Database, connection: Connection, user_ids: Iterable[int]) -> None:
    """Locks these users' money. Call it once in a transaction, before any other lock, which rules out a deadlock."""
    for user_id in sorted(set(user_ids)):
        database.serialize(connection, f"spend:{user_id}")


def load(connection: Connection, grant_ids: Iterable[str], now: int) -> dict[str, Account]:
    return {row[0]: Account(*row) for row in _BY_IDS.rows(connection, set(grant_ids), now=now)}


def save(
    database: Database, connection: Connection, accounts: Iterable[Account], days: DayTotals | None = None
) -> None:
    """Writes the accounts, and adds their changes to `key_days` along with those in `days`."""
    rows, days = [], days or DayTotals()
    for each in accounts:
        rows.append({"grant": each.id, "spent": each.spent, "reserved": each.reserved, "ended_at": each.ended_at})
        days.add(each.key_id, each.created_at, each.committed - each.stored[0], each.reserved - each.stored[1])
        each.stored = each.committed, each.reserved
    if rows:
        _SAVE.run(connection, rows)
    days.save(database, connection)


def end_grants(database: Database, connection: Connection, key_id: int, *which: ColumnElement[bool]) -> None:
    """Gives back what is left of these open grants. Their calls in flight still settle."""
    now = clock.now()
    rows = connection.execute(_ACCOUNTS.where(_grant.key_id == key_id, IS_OPEN, *which), {"now": now})
    accounts = [Account(*row) for row in rows]
    for account in accounts:
        account.ended_at = now
    save(database, connection, accounts)


def end_lapsed_grants(database: Database, connection: Connection, key_id: int) -> None:
    end_grants(database, connection, key_id, WHY_OVER.is_not(None))


def end_lapsed_grants_quickly(database: Database, connection: Connection, key_id: int) -> None:
    """Ends lapsed grants, reading one live grant at most: an old secret's expire first, so that shows a rotation."""
    if connection.scalar(_FIRST_TO_EXPIRE, {"key_id": key_id, "now": clock.now()}):
        end_grants(database, connection, key_id, _grant.expires_at <= bindparam("now"))
        if connection.scalar(_FIRST_TO_EXPIRE, {"key_id": key_id, "now": clock.now()}):
            end_lapsed_grants(database, connection, key_id)
