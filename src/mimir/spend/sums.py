"""Calls added up by day, so that a report reads days, not calls.

Upkeep adds ended calls here and marks them in the same transaction, which keeps the work off a call's path. A report
adds the calls that are not yet marked, and so is exact however far behind upkeep is.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Subquery, case, func, literal_column, select, union_all, update

from mimir.spend.calls import ASSUMED
from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.spend import AMOUNTS, ledger, model_sums, workflow_sums

_call = ledger.c
NOT_SUMMED = _call.summed_at.is_(None)
# One call as a row of the sums.
_AS_SUM: dict[str, ColumnElement[Any]] = {
    "day": _call.started_at.op("/")(literal_column(str(clock.DAY))),
    "key_id": _call.key_id,
    "model": _call.model,
    "workflow_id": func.coalesce(_call.workflow_id, ""),
    "repo": func.coalesce(_call.repo, ""),
    "calls": literal_column("1"),
    "input_tokens": func.coalesce(_call.input_tokens, 0),
    "output_tokens": func.coalesce(_call.output_tokens, 0),
    "cost": _call.cost,
    "assumed": case((_call.basis.in_([basis.value for basis in ASSUMED]), _call.cost), else_=0),
}


def add(database: Database, connection: Connection, call_ids: Sequence[str]) -> None:
    """Adds calls that have ended to the sums. One that another process has added meanwhile is passed over."""
    database.serialize(connection, "spend sums")
    marking = update(ledger).where(_call.id.in_(call_ids), NOT_SUMMED).values(summed_at=clock.now())
    calls = connection.execute(marking.returning(*(value.label(name) for name, value in _AS_SUM.items()))).mappings()
    found = calls.all()
    for table in (model_sums, workflow_sums) if found else ():
        group = table.primary_key.columns.keys()
        rows: defaultdict[tuple[object, ...], dict[str, int]] = defaultdict(lambda: dict.fromkeys(AMOUNTS, 0))
        for call in found:
            row = rows[tuple(call[name] for name in group)]
            for name in AMOUNTS:
                row[name] += call[name]
        first = database.upsert(table)
        more = {name: table.c[name] + first.excluded[name] for name in AMOUNTS}
        connection.execute(
            first.on_conflict_do_update(index_elements=group, set_=more),
            [dict(zip(group, values, strict=True)) | amounts for values, amounts in rows.items()],
        )


def since(time: int, *, with_workflows: bool) -> Subquery:
    """Rows that together hold each call from this time on once. Workflows can be many, so ask only if needed."""
    table = workflow_sums if with_workflows else model_sums
    first_whole_day = -(-time // clock.DAY)
    midnight = first_whole_day * clock.DAY
    calls = select(*(_AS_SUM[column.name].label(column.name) for column in table.c))
    return union_all(
        select(table).where(table.c.day >= first_whole_day),
        calls.where(NOT_SUMMED, _AS_SUM["day"] >= first_whole_day),  # by day, or the index of all calls may be used
        calls.where(_call.started_at >= time, _call.started_at < midnight),
    ).subquery()
