"""What each key may spend."""

from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, bindparam, case, func, select

from mimir.access.audit import Audit
from mimir.access.caller import Caller
from mimir.access.keys import find_key
from mimir.contract.errors import InvalidParams
from mimir.spend import accounts
from mimir.spend.money import MOST, dollars
from mimir.storage import clock
from mimir.storage.tables.access import credentials, users
from mimir.storage.tables.spend import key_budgets, key_days, route_grants

Period = Literal["day", "month"]
PERIODS: tuple[Period, ...] = get_args(Period)

_grant = route_grants.c
_FIRST_DAY = case({period: bindparam(period) for period in PERIODS}, value=key_budgets.c.period, else_=0)
_COMMITTED = (
    select(func.coalesce(func.sum(key_days.c.committed), 0))
    .where(key_days.c.key_id == key_budgets.c.key_id, key_days.c.day >= _FIRST_DAY)
    .correlate(key_budgets)
    .scalar_subquery()
)
_LEFT = select(key_budgets.c.amount - _COMMITTED).where(key_budgets.c.key_id == bindparam("key_id"))
_OLDEST_OPEN = select(func.min(_grant.created_at)).where(_grant.key_id == bindparam("key_id"), accounts.IS_OPEN)


class Budget(Struct):
    """A key's standing in the current period. `spent` includes what calls in flight have reserved."""

    user: str
    key: str
    budget_microdollars: int
    per: Period | None
    spent_microdollars: int
    held_microdollars: int  # by live grants, and not yet spent
    left_microdollars: int


class Budgets:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._database = audit.database

    def set(self, caller: Caller, key: str, amount: int, per: Period | None = None) -> Budget:
        """What the key has spent in the period counts against the new amount."""
        with self._audit.change(caller, "key_budget") as (action, connection):
            caller.require_admin()
            if not 0 <= amount <= MOST or per not in (None, *PERIODS):
                raise InvalidParams(f"A budget is from $0 to {dollars(MOST)}, for good or for each day or month.")
            row = find_key(connection, caller, key)
            action.detail = f"{row.user}/{row.name} {dollars(amount)}" + (f" a {per}" if per else "")
            if row.read_only and amount:
                raise InvalidParams("That key is read-only, so it cannot spend. Create another for routing.")
            accounts.lock_keys(self._database, connection, [row.id])
            before = connection.execute(select(key_budgets).where(key_budgets.c.key_id == row.id)).first()
            values = {"amount": amount, "period": per}
            first = self._database.upsert(key_budgets).values(key_id=row.id, **values)
            connection.execute(first.on_conflict_do_update(index_elements=["key_id"], set_=values))
            accounts.end_lapsed_grants(self._database, connection, row.id)
            since = clock.now()
            if before and (amount < before.amount or per != before.period):  # last period's grants may still be open
                since = connection.scalar(_OLDEST_OPEN, {"key_id": row.id}) or since
            if not amount or left(connection, row.id, since) < 0:  # grants must not outspend a cut
                accounts.end_grants(self._database, connection, row.id, _grant.budget > 0)
            return _standings(connection, credentials.c.id == row.id)[0]

    def get(self, caller: Caller, key: str) -> Budget | None:
        with self._database.read() as connection:
            return next(iter(_standings(connection, credentials.c.id == find_key(connection, caller, key).id)), None)

    def all(self, caller: Caller) -> list[Budget]:
        with self._database.read() as connection:
            return _standings(connection, credentials.c.revoked_at.is_(None), *visible_to(caller))


def visible_to(caller: Caller) -> list[ColumnElement[bool]]:
    """Users see what their own keys did, and admins see all."""
    return [] if caller.is_admin else [credentials.c.user_id == caller.user_id]


def left(connection: Connection, key_id: int, now: int) -> int:
    """Counts every open grant in full, so end the lapsed ones first. Negative after a cut."""
    return int(connection.scalar(_LEFT, {"key_id": key_id, **_first_days(now)}) or 0)


def _first_days(now: int) -> dict[str, int]:
    today: datetime = clock.to_datetime(now)
    return {"day": now // clock.DAY, "month": now // clock.DAY - (today.day - 1)}


def _standings(connection: Connection, *which: ColumnElement[bool]) -> list[Budget]:
    def unused(*of_grants: ColumnElement[bool]) -> ColumnElement[int]:
        amount = _grant.budget - _grant.spent - _grant.reserved
        in_period = _grant.created_at // clock.DAY >= _FIRST_DAY
        return (
            select(func.coalesce(func.sum(amount), 0))
            .where(_grant.key_id == credentials.c.id, accounts.IS_OPEN, amount > 0, in_period, *of_grants)
            .correlate(key_budgets, credentials, users)
            .scalar_subquery()
        )

    now = clock.now()
    statement = (
        select(users.c.name, credentials.c.name, key_budgets.c.amount, key_budgets.c.period)
        .add_columns(_COMMITTED - unused(), unused(accounts.WHY_OVER.is_(None)))
        .select_from(key_budgets.join(credentials).join(users))
        .where(*which)
        .order_by(users.c.name, credentials.c.name)
    )
    return [
        Budget(user, key, amount, per, int(spent), int(held), max(0, amount - int(spent + held)))
        for user, key, amount, per, spent, held in connection.execute(statement, {"now": now, **_first_days(now)})
    ]
