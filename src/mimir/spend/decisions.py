"""Stores decisions: a route's with its own log, and a direct call's with the plan that it shares."""

from collections.abc import Sequence
from functools import cache

import msgspec
from sqlalchemy import Connection, insert, select

from mimir import redact
from mimir.routing.oracle import Decision
from mimir.routing.record import RouteLog
from mimir.spend import accounts
from mimir.spend.calls import Ticket
from mimir.storage.database import Database
from mimir.storage.prepared import Prepared
from mimir.storage.tables.spend import route_decisions, route_plans

_STORED_PLANS = accounts.ByIds(select(route_plans.c.id), route_plans.c.id)


def store_route(connection: Connection, key_id: int, route_log: RouteLog, now: int) -> None:
    record = route_log.record
    row = {
        "id": record.decision_id,
        "key_id": key_id,
        "created_at": now,
        "outcome": route_log.outcome,
        "task_class": redact.text(record.outcome.inputs.descriptor.task_class),
        "model": record.outcome.entry.model if isinstance(record.outcome, Decision) else None,
        "workflow_id": record.workflow_id,
        "step_id": record.step_id,
        "route_log": msgspec.json.encode(route_log.to_meta()).decode(),
    }
    connection.execute(insert(route_decisions), row)


def store_direct(database: Database, connection: Connection, tickets: Sequence[Ticket], now: int) -> None:
    """A fallback finds its decision there already, and only changes the model."""
    plans = {ticket.plan.id: ticket.plan for ticket in tickets if ticket.plan}
    for plan_id in sorted(plans.keys() - {row[0] for row in _STORED_PLANS.rows(connection, plans)}):
        new = database.upsert(route_plans).on_conflict_do_nothing()
        connection.execute(new, {"id": plan_id, "record": plans[plan_id].record})
    rows = [
        {
            "id": ticket.decision_id,
            "key_id": ticket.key_id,
            "created_at": now,
            "outcome": "placed",
            "task_class": ticket.plan.name,
            "model": ticket.model,
            "repo": ticket.repo,
            "plan_id": ticket.plan.id,
        }
        for ticket in tickets
        if ticket.plan
    ]
    if rows:
        _upsert(type(database)).run(connection, rows)


@cache
def _upsert(kind: type[Database]) -> Prepared:
    first = kind.upsert(route_decisions)
    return Prepared(first.on_conflict_do_update(index_elements=["id"], set_={"model": first.excluded.model}))
