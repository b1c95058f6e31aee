"""What was decided and what it cost. Users see their own keys' records, and admins see all."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Struct
from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Select,
    Table,
    Text,
    case,
    cast,
    exists,
    false,
    func,
    literal_column,
    select,
    tuple_,
)

from mimir.access.caller import Caller
from mimir.contract.errors import NotFound
from mimir.spend import accounts, sums
from mimir.spend.budgets import visible_to
from mimir.spend.records import Call, Capture, DecisionSummary, GrantSummary, RefusedCall, StoredDecision, Total
from mimir.spend.refusals import repo_label
from mimir.storage import clock
from mimir.storage.database import AnyRow, Database
from mimir.storage.tables.access import credentials, users
from mimir.storage.tables.spend import AMOUNTS, captures, ledger, refusals, route_decisions, route_grants, route_plans

Grouping = Literal["key", "user", "repo", "model", "workflow", "day"]
GROUPINGS: tuple[Grouping, ...] = get_args(Grouping)
Record = TypeVar("Record", bound=Struct)
_PAGE = 500
_KEY_NAME = users.c.name + literal_column("'/'") + credentials.c.name
_namesake = credentials.alias("namesake")
_HAS_NAMESAKE = (
    exists()
    .where(
        _namesake.c.user_id == credentials.c.user_id,
        _namesake.c.name == credentials.c.name,
        _namesake.c.id != credentials.c.id,
    )
    .correlate(credentials)
)
# A revoked key's name can be used again, and then the id tells the two apart.
_KEY_LABEL = case((_HAS_NAMESAKE, _KEY_NAME + literal_column("'#'") + cast(credentials.c.id, Text)), else_=_KEY_NAME)
_OF_DECISION = ledger.c.decision_id == route_decisions.c.id
_DECISIONS = select(
    *(column for column in route_decisions.c if column.name != "route_log"),
    _KEY_LABEL.label("key"),
    select(func.count()).where(_OF_DECISION).scalar_subquery().label("calls"),
    select(func.coalesce(func.sum(ledger.c.cost), 0)).where(_OF_DECISION).scalar_subquery().label("cost"),
).select_from(route_decisions.join(credentials).join(users))


class Filter(Struct, frozen=True, kw_only=True):
    since: datetime | None = None
    user: str | None = None
    key: str | None = None  # a name, user/name, or user/name#id
    repo: str | None = None
    model: str | None = None
    workflow: str | None = None
    state: str | None = None  # a state or a basis, for calls only


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database

    def totals(self, caller: Caller, by: Grouping, wanted: Filter, limit: int | None = None) -> list[Total]:
        """Adds calls up, dearest first. Days are UTC, and come in order."""
        start = clock.to_stored(wanted.since) if wanted.since else 0
        days = sums.since(start, with_workflows=by == "workflow" or bool(wanted.workflow))
        group = {"key": _KEY_LABEL, "user": users.c.name}.get(by)
        if group is None:
            group = days.c["workflow_id" if by == "workflow" else by]
        statement = (
            select(group, *(func.sum(days.c[name]) for name in AMOUNTS))
            .select_from(days.join(credentials, credentials.c.id == days.c.key_id).join(users))
            .where(*_matching(caller, wanted, days))
            .group_by(*([credentials.c.id, users.c.id] if by == "key" else [group]))
            .order_by(*([] if by == "day" else [func.sum(days.c.cost).desc()]), group)
            .limit(limit)
        )
        with self._database.read() as connection:
            rows = connection.execute(statement).all()
        return [
            Total(f"{clock.to_datetime(name * clock.DAY):%Y-%m-%d}" if by == "day" else name or None, *map(int, counts))
            for name, *counts in rows
        ]

    def calls(
        self, caller: Caller, wanted: Filter, decision_id: str | None = None, before: str | None = None
    ) -> Iterator[Call]:
        """Lists calls, newest first, fetched a page at a time. `before` is the last id that the caller has."""
        statement = select(ledger, _KEY_LABEL.label("key")).select_from(ledger.join(credentials).join(users))
        statement = statement.where(*_matching(caller, wanted, ledger, ledger.c.started_at))
        if decision_id is not None:
            statement = statement.where(_equals(ledger.c.decision_id, decision_id))
        if wanted.state:
            statement = statement.where(_equals(ledger.c.state, wanted.state) | _equals(ledger.c.basis, wanted.state))
        if before and before.isprintable():
            statement = statement.where(ledger.c.id < before)
        page = first = statement.order_by(ledger.c.id.desc()).limit(_PAGE)
        while True:
            with self._database.read() as connection:
                rows = connection.execute(page).all()
            yield from map(_call, rows)
            if len(rows) < _PAGE:
                return
            page = first.where(ledger.c.id < rows[-1].id)

    def refusals(self, caller: Caller, wanted: Filter, limit: int, before: str | None = None) -> list[RefusedCall]:
        """Lists refusals, newest first. `before` is the last id of the previous page."""
        statement = select(refusals, _KEY_LABEL.label("key")).select_from(refusals.join(credentials).join(users))
        statement = statement.where(*_matching(caller, wanted, refusals, refusals.c.created_at))
        with self._database.read() as connection:
            rows = _newest(connection, statement, refusals, limit, before)
        return [_as(RefusedCall, row, time=clock.to_datetime(row.created_at)) for row in rows]

    def unpriced(self, caller: Caller, since: datetime) -> list[tuple[str, str, int]]:
        """Each model that lacked rates, with those rates and its count of calls."""
        statement = select(ledger.c.model, ledger.c.missing, func.count()).select_from(
            ledger.join(credentials).join(users)
        )
        statement = statement.where(ledger.c.missing.is_not(None), ledger.c.started_at >= clock.to_stored(since))
        statement = statement.where(*visible_to(caller)).group_by(ledger.c.model, ledger.c.missing)
        with self._database.read() as connection:
            return list(connection.execute(statement.order_by(func.count().desc()).limit(20)).tuples())

    def capture(self, caller: Caller, call_id: str) -> Capture:
        tables = captures.join(ledger, ledger.c.id == captures.c.id).join(credentials).join(users)
        statement = select(captures.c.request, captures.c.response).select_from(tables)
        with self._database.read() as connection:
            row = connection.execute(statement.where(_equals(captures.c.id, call_id), *visible_to(caller))).first()
        if row is None:
            raise NotFound("No bodies are stored for that call. They are kept only while capture is on, and not long.")
        return Capture(*row)

    def decisions(self, caller: Caller, wanted: Filter, limit: int, before: str | None = None) -> list[DecisionSummary]:
        """Lists decisions, newest first. `before` is the last id of the previous page."""
        statement = _DECISIONS.where(*_matching(caller, wanted, route_decisions, route_decisions.c.created_at))
        with self._database.read() as connection:
            return [_summary(row) for row in _newest(connection, statement, route_decisions, limit, before)]

    def decision(self, caller: Caller, decision_id: str) -> StoredDecision:
        shared = select(route_plans.c.record).where(route_plans.c.id == route_decisions.c.plan_id).scalar_subquery()
        decisions = _DECISIONS.add_columns(route_decisions.c.route_log, shared.label("plan")).where(*visible_to(caller))
        grant = route_grants.c
        grants = select(grant.budget, grant.spent, grant.reserved, grant.expires_at, accounts.WHY_OVER)
        grants = grants.select_from(accounts.WITH_OWNER).where(grant.decision_id == decision_id)
        with self._database.read() as connection:
            row = connection.execute(decisions.where(_equals(route_decisions.c.id, decision_id))).first()
            if row is None:
                raise NotFound("There is no such decision among those you may see. Old ones are deleted.")
            held = connection.execute(grants, {"now": clock.now()}).first()
        summary = GrantSummary(held[0], held[1], held[2], clock.to_datetime(held[3]), held[4]) if held else None
        if row.route_log:
            route_log = msgspec.json.decode(row.route_log)
            return StoredDecision(_summary(row), route_log["turn_events"][0]["decision"], route_log, summary)
        record = msgspec.json.decode(row.plan) | {"decision_id": row.id}
        record["snapshot"]["snapshot_at"] = msgspec.to_builtins(clock.to_datetime(row.created_at))
        return StoredDecision(_summary(row), record, None, summary)


def _newest(
    connection: Connection, statement: Select[*tuple[Any, ...]], table: Table, limit: int, before: str | None
) -> Sequence[AnyRow]:
    if before and (time := connection.scalar(select(table.c.created_at).where(_equals(table.c.id, before)))):
        statement = statement.where(tuple_(table.c.created_at, table.c.id) < (time, before))
    return connection.execute(statement.order_by(table.c.created_at.desc(), table.c.id.desc()).limit(limit)).all()


def _equals(column: ColumnElement[Any], text: str) -> ColumnElement[bool]:
    """Compares with a caller's text. Nothing stored is unprintable, and PostgreSQL would refuse to look for some."""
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
        name = _KEY_LABEL if "#" in wanted.key else _KEY_NAME if "/" in wanted.key else credentials.c.name
        found.append(_equals(name, wanted.key.lower()))
    if wanted.repo:
        found.append(_equals(rows.c.repo, repo_label(wanted.repo) or wanted.repo))
    if wanted.model:
        found.append(_equals(rows.c.model, wanted.model))
    if wanted.workflow:
        found.append(_equals(rows.c.workflow_id, wanted.workflow) if "workflow_id" in rows.c else false())
    return found


def _as(kind: type[Record], row: AnyRow, **others: object) -> Record:
    """Builds a record from the row's columns of the same names, and `others`."""
    return kind(**{name: others[name] if name in others else getattr(row, name) for name in kind.__struct_fields__})


def _call(row: AnyRow) -> Call:
    usage = row.usage and msgspec.json.decode(row.usage)
    time = clock.to_datetime(row.started_at)
    return _as(Call, row, time=time, reserved_microdollars=row.reserved, cost_microdollars=row.cost, usage=usage)


def _summary(row: AnyRow) -> DecisionSummary:
    return _as(DecisionSummary, row, time=clock.to_datetime(row.created_at), cost_microdollars=int(row.cost))
