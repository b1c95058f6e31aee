"""Sets and lists the budgets of keys, of users, and of teams for each of their members."""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from typing import Literal

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, delete, func, or_, select

from mimir.access.audit import Audit, printable
from mimir.access.caller import Caller
from mimir.access.keys import find_key
from mimir.access.teams import team_id
from mimir.access.users import user_id
from mimir.contract.errors import InvalidParams, Unavailable
from mimir.spend import accounts, funds
from mimir.spend.funds import PERIODS, Allowance, Period
from mimir.spend.money import MOST, dollars
from mimir.storage import clock
from mimir.storage.tables.access import credentials, team_members, teams, users
from mimir.storage.tables.spend import budgets, key_days, route_grants

Holder = Literal["key", "user", "team"]
Renewal = Period | Literal["never"]
RENEWALS: tuple[Renewal, ...] = (*PERIODS, "never")
WARNING_PERCENT = 80
_key, _budget, _grant = credentials.c, budgets.c, route_grants.c


class Budget(Struct, kw_only=True):
    """A key's or a user's standing in the current period."""

    user: str
    key: str | None  # None for a user's budget, over all their keys
    team: str | None  # whose default it is
    budget_microdollars: int
    per: Period | None
    spent_microdollars: int  # with what calls in flight have reserved
    reserved_microdollars: int
    held_microdollars: int  # by live grants, and not yet spent
    left_microdollars: int
    renews_at: datetime | None
    unusable: str | None  # why its key or user cannot spend at all

    @property
    def name(self) -> str:
        return f"{self.user}/{self.key}" if self.key else self.user

    @property
    def settled_microdollars(self) -> int:
        return self.spent_microdollars - self.reserved_microdollars

    @property
    def percent_spent(self) -> int:
        """Counts only calls that have ended, since a reservation is far above what its call will cost."""
        return min(100, self.settled_microdollars * 100 // self.budget_microdollars) if self.budget_microdollars else 0

    @property
    def is_running_out(self) -> bool:
        return self.percent_spent >= WARNING_PERCENT and not self.unusable

    @property
    def warning(self) -> str:
        amount = dollars(self.budget_microdollars)
        renewal = f"It renews on {self.renews_at:%Y-%m-%d}." if self.renews_at else "It does not renew."
        return f"{self.name} has spent {self.percent_spent}% of a budget of {amount}. {renewal}"


class TeamBudget(Struct):
    """What each member of a team may spend, unless they have a budget of their own."""

    team: str
    budget_microdollars: int
    per: Period | None


class Budgets:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._database = audit.database

    def set(
        self, caller: Caller, name: str, amount: int | None, per: Renewal | None = None, holder: Holder = "key"
    ) -> None:
        """Sets a budget, or removes it if `amount` is None. With no `per` it renews as it did before.

        What was spent in the period counts against the new amount.
        """
        with self._audit.change(caller, f"{holder}_budget") as (action, connection):
            caller.require_admin()
            if not 0 <= (amount or 0) <= MOST or per not in (None, *RENEWALS):
                raise InvalidParams(f"A budget is from $0 to {dollars(MOST)}, for good or for each day or month.")
            holder_id, shown, user_ids = _find(connection, caller, holder, name, is_paid=bool(amount))
            accounts.lock_users(self._database, connection, user_ids)
            column = _budget[f"{holder}_id"]
            period = None if per == "never" else per or _period_in_force(connection, holder, holder_id)
            in_use = select(_grant.key_id).join(credentials).where(accounts.IS_OPEN, _key.user_id.in_(user_ids))
            before = funds.load(connection, set(connection.scalars(in_use)), clock.now())
            if amount is None:
                connection.execute(delete(budgets).where(column == holder_id))
                action.detail = f"{shown} removed"
            else:
                values = {"amount": amount, "period": period}
                first = self._database.upsert(budgets).values({column.name: holder_id, **values})
                connection.execute(first.on_conflict_do_update(index_elements=[column.name], set_=values))
                action.detail = f"{shown} {dollars(amount)}" + (f" a {period}" if period else "")
            for each in before.values():
                accounts.end_lapsed_grants(self._database, connection, each.key_id)
            for each in before.values():
                self._hold_grants_to_budget(connection, each)

    def get(self, caller: Caller, name: str, holder: Holder = "key") -> Budget | None:
        """A key's own budget, or the one in force for a user."""
        with self._database.read() as connection:
            if holder == "key":
                found = standings(connection, _budget.key_id == find_key(connection, caller, name).id)
            else:
                whose = users.c.id == user_id(connection, name)
                found = standings(connection, whose, _budget.key_id.is_(None), *visible_to(caller))
        return next(iter(found), None)

    def all(self, caller: Caller) -> list[Budget]:
        with self._database.read() as connection:
            return standings(connection, *visible_to(caller))

    def running_out(self, caller: Caller) -> list[Budget]:
        """The caller's own budgets that need a warning. A banner is not worth an error, so an outage gives none."""
        with suppress(Unavailable), self._database.read() as connection:
            return [each for each in standings(connection, users.c.id == caller.user_id) if each.is_running_out]
        return []

    def of_teams(self, caller: Caller) -> list[TeamBudget]:
        caller.require_admin()
        statement = select(teams.c.name, _budget.amount, _budget.period).select_from(budgets.join(teams))
        with self._database.read() as connection:
            return [TeamBudget(*row) for row in connection.execute(statement.order_by(teams.c.name))]

    def release_grants(self, caller: Caller, name: str, holder: Holder = "key") -> None:
        """Ends the open grants of a key or a user, which gives back what they hold."""
        with self._audit.change(caller, "grant_release") as (action, connection):
            holder_id, action.detail, user_ids = _find(connection, caller, holder, name)
            if user_ids != [caller.user_id]:
                caller.require_admin()
            accounts.lock_users(self._database, connection, user_ids)
            keys = select(_key.id).where(_key.id == holder_id if holder == "key" else _key.user_id.in_(user_ids))
            for key_id in connection.scalars(keys).all():
                accounts.end_grants(self._database, connection, key_id)

    def _hold_grants_to_budget(self, connection: Connection, before: funds.Funds) -> None:
        """Ends a key's open grants if a cut leaves too little for them."""
        key_id, since = before.key_id, clock.now()
        terms = {(each.key, each.per): each.amount for each in before.allowances}
        after = funds.load(connection, [key_id], since)[key_id].allowances
        if any(each.amount < terms.get((each.key, each.per), MOST + 1) for each in after):
            # The last period's grants may still be open.
            oldest = select(func.min(_grant.created_at)).where(_grant.key_id == key_id, accounts.IS_OPEN)
            after = funds.load(connection, [key_id], connection.scalar(oldest) or since)[key_id].allowances
        if not after or any(each.left < 0 or not each.amount for each in after):
            accounts.end_grants(self._database, connection, key_id, _grant.budget > 0)


def _period_in_force(connection: Connection, holder: Holder, holder_id: int) -> Period | None:
    """How a holder's budget renews now. A user's may be a team's default."""
    if holder == "user":
        return next(
            (each.per for each in standings(connection, users.c.id == holder_id, _budget.key_id.is_(None))), None
        )
    period: Period | None = connection.scalar(select(_budget.period).where(_budget[f"{holder}_id"] == holder_id))
    return period


def visible_to(caller: Caller) -> list[ColumnElement[bool]]:
    """Users see what their own keys did, and admins see all."""
    return [] if caller.is_admin else [users.c.id == caller.user_id]


def standings(connection: Connection, *which: ColumnElement[bool]) -> list[Budget]:
    """The budgets in force, each user's before those of their keys."""
    now = clock.now()
    totals = funds.period_total(key_days.c.committed), funds.period_total(key_days.c.reserved)
    columns = users.c.name, _key.name, teams.c.name, _budget.amount, _budget.period, *totals
    statement = select(*columns, funds.held(), funds.held_by_live_grants(), accounts.WHY_KEY_IS_OVER)
    statement = statement.select_from(
        budgets.outerjoin(credentials, _key.id == _budget.key_id)
        .outerjoin(teams, teams.c.id == _budget.team_id)
        .outerjoin(team_members, team_members.c.team_id == _budget.team_id)
        .join(users, users.c.id == func.coalesce(_key.user_id, _budget.user_id, team_members.c.user_id))
    ).where(or_(_budget.key_id.is_(None), _key.revoked_at.is_(None)), *which)
    offered: defaultdict[tuple[str, str], list[Allowance]] = defaultdict(list)
    extras = {}
    for row in connection.execute(statement, {"now": now, **funds.first_days(now)}):
        user, key, team, amount, per, committed, reserved, in_grants, in_live_grants, why_over = row
        offered[user, key or ""].append(Allowance(user, key, team, amount, per, int(committed), int(reserved)))
        extras[user, key, team] = int(committed - in_grants), int(in_live_grants), why_over
    chosen = [funds.in_force(offered[owner]) for owner in sorted(offered)]
    return [_standing(each, *extras[each.user, each.key, each.team], now) for each in chosen]


def _standing(allowance: Allowance, spent: int, held: int, why_over: str | None, now: int) -> Budget:
    return Budget(
        user=allowance.user,
        key=allowance.key,
        team=allowance.team,
        budget_microdollars=allowance.amount,
        per=allowance.per,
        spent_microdollars=spent,
        reserved_microdollars=allowance.reserved,
        held_microdollars=held,
        left_microdollars=max(0, allowance.amount - spent - held),
        renews_at=funds.renewal(allowance.per, now),
        unusable=why_over,
    )


def _find(
    connection: Connection, caller: Caller, holder: Holder, name: str, *, is_paid: bool = False
) -> tuple[int, str, list[int]]:
    """The holder's id, its full name, and the users whose money it governs."""
    if holder == "key":
        key = find_key(connection, caller, name)
        if key.read_only and is_paid:
            raise InvalidParams("That key is read-only, so it cannot spend. Create another for routing.")
        return key.id, f"{key.user}/{key.name}", [key.user_id]
    shown = printable(name, 100).lower()
    if holder == "user":
        found = user_id(connection, name)
        return found, shown, [found]
    found = team_id(connection, name)
    members = select(team_members.c.user_id).where(team_members.c.team_id == found)
    return found, shown, list(connection.scalars(members))
