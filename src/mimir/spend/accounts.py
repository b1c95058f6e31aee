"""The rows that hold a key's money, and the rule that ties them together.

A grant takes its whole budget from its key while it is open, and only what it has spent or reserved once it has
ended. `key_days` holds the sum of that over the grants of each day. Whoever changes a key's grants or days holds
that key's lock first, and reads the clock after.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, CursorResult, Select, bindparam, case, select, update

from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.access import credentials, users
from mimir.storage.tables.spend import key_days, route_grants

# A burst of routes and calls queues for one lock, and a place far back in that queue is no outage.
LOCK_WAIT_SECONDS = 8.0  # under the 10 after which a router client gives up on its grant
_grant = route_grants.c
WITH_OWNER = route_grants.join(credentials).join(users)
IS_OPEN = _grant.ended_at.is_(None)
# Why a grant cannot be used at the time `now`, or null if it can. It never outlives its key's own expiry.
WHY_OVER = case(
    (credentials.c.revoked_at.is_not(None), "its key was revoked"),
    (credentials.c.secret_hash != _grant.key_secret_hash, "its key was rotated"),
    (users.c.disabled_at.is_not(None), "its key's user is disabled"),
    (_grant.expires_at <= bindparam("now"), "it has expired"),
    (_grant.ended_at.is_not(None), "it was released, or an admin ended it"),
)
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
_SAVE = update(route_grants).where(_grant.id == bindparam("grant"))


class ByIds:
    """A lone id gets a statement of its own, since SQLAlchemy rewrites an IN for each execution."""

    def __init__(self, statement: Select[*tuple[Any, ...]], column: ColumnElement[str]) -> None:
        self._one = statement.where(column == bindparam("id"))
        self._many = statement.where(column.in_(bindparam("ids", expanding=True)))

    def rows(self, connection: Connection, ids: Collection[str], **values: int) -> CursorResult[*tuple[Any, ...]]:
        if len(ids) == 1:
            return connection.execute(self._one, {"id": next(iter(ids)), **values})
        return connection.execute(self._many, {"ids": list(ids), **values})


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
    committed_when_read: int = 0

    def __post_init__(self) -> None:
        self.committed_when_read = self.committed

    @property
    def unused(self) -> int:
        return max(0, self.budget - self.spent - self.reserved)

    @property
    def committed(self) -> int:
        return self.spent + self.reserved + (0 if self.ended_at else self.unused)


def lock_keys(database: Database, connection: Connection, key_ids: Iterable[int]) -> None:
    """Once in a transaction, before any other lock: that order is what rules out a deadlock."""
    for key_id in sorted(set(key_ids)):
        database.serialize(connection, f"spend:{key_id}")


def load(connection: Connection, grant_ids: Iterable[str], now: int) -> dict[str, Account]:
    return {row.id: Account(*row) for row in _BY_IDS.rows(connection, set(grant_ids), now=now)}


def save(database: Database, connection: Connection, accounts: Iterable[Account]) -> None:
    rows = []
    changes: Counter[tuple[int, int]] = Counter()
    for account in accounts:
        rows.append(
            {"grant": account.id, "spent": account.spent, "reserved": account.reserved, "ended_at": account.ended_at}
        )
        changes[account.key_id, account.created_at // clock.DAY] += account.committed - account.committed_when_read
    if rows:
        connection.execute(_SAVE, rows)
    for (key_id, day), change in changes.items():
        commit(database, connection, key_id, day, change)


def commit(database: Database, connection: Connection, key_id: int, day: int, amount: int) -> None:
    if amount:
        first = database.upsert(key_days).values(key_id=key_id, day=day, committed=amount)
        more = {"committed": key_days.c.committed + amount}
        connection.execute(first.on_conflict_do_update(index_elements=["key_id", "day"], set_=more))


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
    """Reads no live grant but one: the grants of a key's old secret expire first, so the first shows a rotation."""
    if connection.scalar(_FIRST_TO_EXPIRE, {"key_id": key_id, "now": clock.now()}):
        end_grants(database, connection, key_id, _grant.expires_at <= bindparam("now"))
        if connection.scalar(_FIRST_TO_EXPIRE, {"key_id": key_id, "now": clock.now()}):
            end_lapsed_grants(database, connection, key_id)
