"""What was decided and what it cost. Users see their own keys' records, and admins see all."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, FromClause, false, func, literal_column, select, tuple_

from mimir.access.caller import Caller
from mimir.contract.errors import NotFound
from mimir.spend import accounts, sums
from mimir.spend.budgets import visible_to
from mimir.storage import clock
from mimir.storage.database import AnyRow, Database
from mimir.storage.tables.access import credentials, users
from mimir.storage.tables.spend import AMOUNTS, captures, ledger, route_decisions, route_grants

Grouping = Literal["key", "user", "model", "workflow", "day"]
GROUPINGS: tuple[Grouping, ...] = get_args(Grouping)
_PAGE = 500
_KEY_NAME = users.c.name + literal_column("'/'") + credentials.c.name


class Filter(Struct, frozen=True, kw_only=True):
    since: datetime | None = None
    user: str | None = None
    key: str | None = None  # a name, or user/name
    model: str | None = None
    workflow: str | None = None


class Total(Struct):
    name: str | None
    calls: int
    input_tokens: int
    output_tokens: int
    cost_microdollars: int
    assumed_microdollars: int  # the part of the cost that is reservations, for want of reported usage


class Call(Struct, kw_only=True):
    id: str
    time: datetime
    key: str
    model: str
    decision_id: str
    workflow_id: str | None
    step_id: str | None
    request_id: str | None
    state: str
    status: int | None
    reserved_microdollars: int
    cost_microdollars: int
    input_tokens: int | None
    output_tokens: int | None
    usage: dict[str, Any] | None


class DecisionSummary(Struct, kw_only=True):
    id: str
    time: datetime
    key: str
    outcome: str
    task_class: str
    model: str | None
    workflow_id: str | None
    step_id: str | None


class GrantSummary(Struct):
    budget_microdollars: int
    spent_microdollars: int
    reserved_microdollars: int
    expires_at: datetime
    why_over: str | None


class StoredDecision(Struct):
    summary: DecisionSummary
    route_log: dict[str, Any]
    grant: GrantSummary | None

    @property
    def record(self) -> dict[str, Any]:
        """What `DecisionRecord.replay` takes."""
        record: dict[str, Any] = self.route_log["turn_events"][0]["decision"]
        return record


class Capture(Struct):
    request: str
    response: str


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database

    def totals(self, caller: Caller, by: Grouping, wanted: Filter, limit: int | None = None) -> list[Total]:
        """Dearest first; days are UTC and in order."""
        start = clock.to_stored(wanted.since) if wanted.since else 0
        days = sums.since(start, with_workflows=by == "workflow" or bool(wanted.workflow))
        group = {"key": _KEY_NAME, "user": users.c.name}.get(by)
        if group is None:
            group = days.c["workflow_id" if by == "workflow" else by]
        statement = (
            select(group, *(func.sum(days.c[name]) for name in AMOUNTS))
            .select_from(days.join(credentials, credentials.c.id == days.c.key_id).join(users))
            .where(*_matching(caller, wanted, days))
            .group_by(group)
            .order_by(*([] if by == "day" else [func.sum(days.c.cost).desc()]), group)
            .limit(limit)
        )
        with self._database.read() as connection:
            rows = connection.execute(statement).all()
        return [
            Total(f"{clock.to_datetime(name * clock.DAY):%Y-%m-%d}" if by == "day" else name or None, *map(int, counts))
            for name, *counts in rows
        ]

    def calls(self, caller: Caller, wanted: Filter, decision_id: str | None = None) -> Iterator[Call]:
        """Newest first, fetched a page at a time."""
        statement = select(ledger, _KEY_NAME.label("key")).select_from(ledger.join(credentials).join(users))
        statement = statement.where(*_matching(caller, wanted, ledger, ledger.c.started_at))
        if decision_id is not None:
            statement = statement.where(_equals(ledger.c.decision_id, decision_id))
        page = first = statement.order_by(ledger.c.id.desc()).limit(_PAGE)
        while True:
            with self._database.read() as connection:
                rows = connection.execute(page).all()
            yield from map(_call, rows)
            if len(rows) < _PAGE:
                return
            page = first.where(ledger.c.id < rows[-1].id)

    def capture(self, caller: Caller, call_id: str) -> Capture:
        tables = captures.join(ledger, ledger.c.id == captures.c.id).join(credentials)
        statement = select(captures.c.request, captures.c.response).select_from(tables)
        with self._database.read() as connection:
            row = connection.execute(statement.where(_equals(captures.c.id, call_id), *visible_to(caller))).first()
        if row is None:
            raise NotFound("No bodies are stored for that call. They are kept only while capture is on, and not long.")
        return Capture(*row)

    def decisions(self, caller: Caller, wanted: Filter, limit: int, before: str | None = None) -> list[DecisionSummary]:
        """Newest first. `before` is the last id of the previous page."""
        table = route_decisions.c
        statement = select(*(column for column in table if column is not table.route_log), _KEY_NAME.label("key"))
        statement = statement.select_from(route_decisions.join(credentials).join(users))
        statement = statement.where(*_matching(caller, wanted, route_decisions, table.created_at))
        with self._database.read() as connection:
            if before and (time := connection.scalar(select(table.created_at).where(_equals(table.id, before)))):
                statement = statement.where(tuple_(table.created_at, table.id) < (time, before))
            rows = connection.execute(statement.order_by(table.created_at.desc(), table.id.desc()).limit(limit))
            return [_summary(row) for row in rows]

    def decision(self, caller: Caller, decision_id: str) -> StoredDecision:
        decisions = select(route_decisions, _KEY_NAME.label("key"))
        decisions = decisions.select_from(route_decisions.join(credentials).join(users)).where(*visible_to(caller))
        grant = route_grants.c
        grants = select(grant.budget, grant.spent, grant.reserved, grant.expires_at, accounts.WHY_OVER)
        grants = grants.select_from(accounts.WITH_OWNER).where(grant.decision_id == decision_id)
        with self._database.read() as connection:
            row = connection.execute(decisions.where(_equals(route_decisions.c.id, decision_id))).first()
            if row is None:
                raise NotFound("There is no such decision among those you may see. Old ones are deleted.")
            held = connection.execute(grants, {"now": clock.now()}).first()
        summary = GrantSummary(held[0], held[1], held[2], clock.to_datetime(held[3]), held[4]) if held else None
        return StoredDecision(_summary(row), msgspec.json.decode(row.route_log), summary)


def _equals(column: ColumnElement[Any], text: str) -> ColumnElement[bool]:
    """Nothing stored has an unprintable character, and PostgreSQL would refuse to look for some."""
    return column == text if text.isprintable() else false()


def _matching(
    caller: Caller, wanted: Filter, rows: FromClause, time: ColumnElement[int] | None = None
) -> list[ColumnElement[bool]]:
    found = visible_to(caller)
    if wanted.since and time is not None:
        found.append(time >= clock.to_stored(wanted.since))
    if wanted.user:
        found.append(_equals(users.c.name, wanted.user.lower()))
    if wanted.key:
        found.append(_equals(_KEY_NAME if "/" in wanted.key else credentials.c.name, wanted.key.lower()))
    if wanted.model:
        found.append(_equals(rows.c.model, wanted.model))
    if wanted.workflow:
        found.append(_equals(rows.c.workflow_id, wanted.workflow))
    return found


def _call(row: AnyRow) -> Call:
    return Call(
        id=row.id,
        time=clock.to_datetime(row.started_at),
        key=row.key,
        model=row.model,
        decision_id=row.decision_id,
        workflow_id=row.workflow_id,
        step_id=row.step_id,
        request_id=row.request_id,
        state=row.state,
        status=row.status,
        reserved_microdollars=row.reserved,
        cost_microdollars=row.cost,
        input_tokens=row.input_tokens,
        output_tokens=row.output_tokens,
        usage=row.usage and msgspec.json.decode(row.usage),
    )


def _summary(row: AnyRow) -> DecisionSummary:
    return DecisionSummary(
        id=row.id,
        time=clock.to_datetime(row.created_at),
        key=row.key,
        outcome=row.outcome,
        task_class=row.task_class,
        model=row.model,
        workflow_id=row.workflow_id,
        step_id=row.step_id,
    )
