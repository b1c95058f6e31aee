"""What a key may still spend: the least that its own budget and its user's have left."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, Connection, and_, bindparam, case, func, or_, select

from mimir.spend import accounts
from mimir.spend.money import dollars
from mimir.storage import clock
from mimir.storage.tables.access import credentials, team_members, teams, users
from mimir.storage.tables.spend import budgets, key_days, route_grants

Period = Literal["day", "month"]
PERIODS: tuple[Period, ...] = get_args(Period)
_DAYS = {"day": 1, "month": 30, None: 36_500}
_ADJECTIVES = {"day": "daily ", "month": "monthly ", None: ""}

_key, _budget, _grant = credentials.c, budgets.c, route_grants.c
FIRST_DAY = case({period: bindparam(period) for period in PERIODS}, value=_budget.period, else_=0)
_sibling = credentials.alias("sibling")
_IS_COVERED = and_(_sibling.c.user_id == users.c.id, or_(_budget.key_id.is_(None), _sibling.c.id == _budget.key_id))
_HER_TEAMS = select(team_members.c.team_id).where(team_members.c.user_id == users.c.id).correlate(users)
IS_USERS = or_(_budget.user_id == users.c.id, _budget.team_id.in_(_HER_TEAMS))


def period_total(column: ColumnElement[int]) -> ColumnElement[int]:
    """Adds a column of `key_days` up over the period and the keys of the budget in the enclosing query."""
    days = key_days.join(_sibling, _sibling.c.id == key_days.c.key_id)
    total = select(func.coalesce(func.sum(column), 0)).select_from(days)
    return total.where(_IS_COVERED, key_days.c.day >= FIRST_DAY).correlate(budgets, users).scalar_subquery()


_FUNDS = accounts.ByIds(
    select(
        *(_key.id, _key.user_id, _key.name, users.c.name, _key.secret_hash, accounts.WHY_KEY_IS_OVER),
        *(_budget.key_id, teams.c.name, _budget.amount, _budget.period),
        *(period_total(key_days.c.committed), period_total(key_days.c.reserved)),
    ).select_from(
        credentials.join(users)
        .outerjoin(budgets, or_(_budget.key_id == _key.id, IS_USERS))
        .outerjoin(teams, teams.c.id == _budget.team_id)
    ),
    _key.id,
)


@dataclass(slots=True)
class Allowance:
    """One budget in its current period. `committed` is all that is spent, reserved by calls or held by grants."""

    user: str
    key: str | None  # None for a user's budget, over all their keys
    team: str | None  # whose default it is
    amount: int
    per: Period | None
    committed: int
    reserved: int

    @property
    def left(self) -> int:
        return self.amount - self.committed

    @property
    def title(self) -> str:
        owner = f"the key {self.user}/{self.key}" if self.key else f"the user {self.user}"
        source = f" (the default of the team {self.team})" if self.team else ""
        return f"the {_ADJECTIVES[self.per]}budget of {dollars(self.amount)} for {owner}{source}"


@dataclass(slots=True)
class Funds:
    """A key's state and the budgets that bind it. With none, it may call only free models."""

    key_id: int
    user_id: int
    key: str
    user: str
    secret_hash: str
    why_over: str | None
    allowances: list[Allowance] = field(default_factory=list)

    @property
    def tightest(self) -> Allowance | None:
        return min(self.allowances, key=lambda each: each.left, default=None)

    @property
    def left(self) -> int:
        return max(0, min((each.left for each in self.allowances), default=0))

    @property
    def left_after_calls(self) -> int:
        """What would be left if the calls in flight cost nothing."""
        return max(0, min((each.left + each.reserved for each in self.allowances), default=0))

    def reserve(self, amount: int) -> None:
        for allowance in self.allowances:
            allowance.committed += amount
            allowance.reserved += amount


def load(connection: Connection, key_ids: Collection[int], now: int) -> dict[int, Funds]:
    """Reads these keys' funds in one query. Keys of one user share the `Allowance` of that user."""
    found: dict[int, Funds] = {}
    of_users: dict[int, list[Allowance]] = {}
    rows = _FUNDS.rows(connection, key_ids, now=now, **first_days(now))
    for key_id, user_id, key, user, secret_hash, why_over, own, team, amount, per, committed, reserved in rows:
        funds = found.setdefault(key_id, Funds(key_id, user_id, key, user, secret_hash, why_over))
        if amount is not None:
            allowance = Allowance(user, key if own else None, team, amount, per, int(committed), int(reserved))
            (funds.allowances if own else of_users.setdefault(user_id, [])).append(allowance)
    for funds in found.values():
        if offered := of_users.get(funds.user_id):
            funds.allowances.append(in_force(offered))
    return found


def in_force(of_one_user: Iterable[Allowance]) -> Allowance:
    """Picks a user's own budget, or else the most generous of their teams' defaults."""
    return max(of_one_user, key=lambda each: (each.team is None, each.amount / _DAYS[each.per], each.team))


def first_days(now: int) -> dict[str, Any]:
    """The day on which the current period of each kind began."""
    return {"day": now // clock.DAY, "month": now // clock.DAY - (clock.to_datetime(now).day - 1)}


def renewal(per: Period | None, now: int) -> datetime | None:
    """When the next period begins."""
    if per is None:
        return None
    start = clock.to_datetime(first_days(now)[per] * clock.DAY)
    return start + timedelta(days=1) if per == "day" else (start + timedelta(days=31)).replace(day=1)


def held(*which: ColumnElement[bool]) -> ColumnElement[int]:
    """Adds up what open grants hold unused of the budget in the enclosing query."""
    unused = _grant.budget - _grant.spent - _grant.reserved
    grants = route_grants.join(_sibling, _sibling.c.id == _grant.key_id)
    in_period = _grant.created_at // clock.DAY >= FIRST_DAY
    total = select(func.coalesce(func.sum(unused), 0)).select_from(grants)
    total = total.where(_IS_COVERED, accounts.IS_OPEN, unused > 0, in_period, *which)
    return total.correlate(budgets, users).scalar_subquery()


def held_by_live_grants() -> ColumnElement[int]:
    return held(accounts.why_grant_is_over(_sibling).is_(None))


def explain(connection: Connection, funds: Funds, now: int) -> str:
    """Says which budget is short, where its money went, when it renews and who can raise it."""
    allowance = funds.tightest
    if allowance is None:
        remedy = f"mimir user budget {funds.user} --usd 50 --per month"
        return f"Neither the key {funds.user}/{funds.key} nor its user has a budget. An admin gives one with: {remedy}"
    unused = _grant.budget - _grant.spent - _grant.reserved
    since = first_days(now)[allowance.per] * clock.DAY if allowance.per else 0
    whose = _key.id == funds.key_id if allowance.key else _key.user_id == funds.user_id
    open_grants = select(func.coalesce(func.sum(unused), 0)).select_from(route_grants.join(credentials))
    open_grants = open_grants.where(whose, accounts.IS_OPEN, unused > 0, _grant.created_at >= since)
    in_grants = int(connection.scalar(open_grants) or 0)
    shares = {
        "spent": allowance.committed - allowance.reserved - in_grants,
        "reserved by calls in flight": allowance.reserved,
        "held by open grants until they are released": in_grants,
    }
    used = ", ".join(f"{dollars(amount)} {what}" for what, amount in shares.items() if amount)
    renews = renewal(allowance.per, now)
    command = f"key budget {funds.user}/{funds.key}" if allowance.key else f"user budget {funds.user}"
    return (
        f"Of {allowance.title}, {dollars(max(0, allowance.left))} is left{f' ({used})' if used else ''}. "
        + (f"It renews on {renews:%Y-%m-%d} at 00:00 UTC. " if renews else "It does not renew. ")
        + f"An admin can raise it with: mimir {command} --usd DOLLARS"
    )
