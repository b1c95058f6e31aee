"""The Routing pages of where the money went: totals, each call, and refusals."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import msgspec
from starlette.responses import Response

from mimir.contract.errors import NotFound
from mimir.server.web.charts import Series, bar_chart
from mimir.server.web.downloads import csv_download
from mimir.server.web.page import Page, Visit
from mimir.server.web.paging import PAGE_SIZE, page_of
from mimir.spend.calls import Basis, State
from mimir.spend.money import MONEY_FORMATS, dollars, plain_dollars
from mimir.spend.reports import GROUPINGS, Filter, Grouping
from mimir.spend.service import ROUTING_IS_OFF

_SPANS = {"month": "This month", "7": "7 days", "30": "30 days", "90": "90 days"}
_BREAKDOWNS: dict[Grouping, str] = {
    "user": "person",
    "repo": "repository",
    "model": "model",
    "key": "key",
    "workflow": "workflow",
}
_DEAREST = 10
_STATES = {"": "Any"} | {name: name.replace("_", " ") for name in (*State, Basis.ESTIMATED, Basis.UNPRICED)}
_CALL_COLUMNS = (
    *("time", "id", "key", "repo", "model", "entry_id", "state", "basis", "status", "input_tokens", "output_tokens"),
    *("decision_id", "workflow_id", "step_id", "request_id", "missing"),
)


def render(visit: Visit, name: str, /, **context: Any) -> Response:
    """Renders a Routing page, with the formats of money and the filters in force."""
    if not visit.services.spend.is_on:
        raise NotFound(ROUTING_IS_OFF)
    filters = {name: text for name in (*_BREAKDOWNS, "state") if (text := visit.query.text(name))}
    return visit.render(f"routing/{name}.html", filters=filters, **MONEY_FORMATS, **context)


def wanted(visit: Visit, since: datetime | None = None) -> Filter:
    texts = {name: visit.query.text(name) or None for name in (*_BREAKDOWNS, "state")}
    return Filter(since=since or visit.query.moment("since"), **texts)


def spending(visit: Visit) -> Response:
    reports, caller = visit.services.spend.reports, visit.caller
    span, days = _period(visit)
    shown = wanted(visit, days[0])
    totals = reports.totals(caller, "day", shown)
    by_day = {total.name: total for total in totals}
    daily = [by_day.get(f"{day:%Y-%m-%d}") for day in days]
    series = [
        Series("Exact", [each.cost_microdollars - each.assumed_microdollars if each else 0 for each in daily]),
        Series("Assumed", [each.assumed_microdollars if each else 0 for each in daily], "warning"),
    ]
    after = None
    if visit.query.text("by"):
        only = visit.query.choice("by", _BREAKDOWNS)
        rows, after = page_of(visit, reports.totals(caller, only, shown))
        breakdowns = {only: rows}
    else:
        breakdowns = {by: reports.totals(caller, by, shown, _DEAREST + 1) for by in _BREAKDOWNS}
    return render(
        visit,
        "spend",
        span=span,
        spans=_SPANS,
        since=f"{days[0]:%Y-%m-%d}",
        totals=totals,
        chart=bar_chart("By day, in UTC", [f"{day:%b} {day.day}" for day in days], series, lambda n: dollars(round(n))),
        breakdowns=breakdowns,
        headings=_BREAKDOWNS,
        dearest=PAGE_SIZE if visit.query.text("by") else _DEAREST,
        after=after,
        unpriced=reports.unpriced(caller, days[0]) if caller.is_admin else [],
        running_out=[each for each in visit.services.spend.budgets.all(caller) if each.is_running_out],
    )


def totals_as_csv(visit: Visit) -> Response:
    by = visit.query.choice("by", GROUPINGS, "user")
    totals = visit.services.spend.reports.totals(visit.caller, by, wanted(visit, _period(visit)[1][0]))
    rows = (
        (*counts, plain_dollars(cost), plain_dollars(assumed))
        for *counts, cost, assumed in map(msgspec.structs.astuple, totals)
    )
    heading = by, "calls", "input_tokens", "output_tokens", "cost_usd", "assumed_usd"
    return csv_download(f"mimir-spend-by-{by}.csv", heading, rows)


def calls(visit: Visit) -> Response:
    every = visit.services.spend.reports.calls(visit.caller, wanted(visit), before=visit.query.text("after"))
    found = list(islice(every, PAGE_SIZE + 1))
    after = found[PAGE_SIZE - 1].id if len(found) > PAGE_SIZE else None
    return render(visit, "calls", calls=found[:PAGE_SIZE], after=after, states=_STATES)


def calls_as_csv(visit: Visit) -> Response:
    every = visit.services.spend.reports.calls(visit.caller, wanted(visit))
    rows: Iterator[list[object]] = (
        [*(getattr(call, name) for name in _CALL_COLUMNS), plain_dollars(call.cost_microdollars)] for call in every
    )
    return csv_download("mimir-calls.csv", (*_CALL_COLUMNS, "cost_usd"), rows)


def refusals(visit: Visit) -> Response:
    found = visit.services.spend.reports.refusals(visit.caller, wanted(visit), PAGE_SIZE + 1, visit.query.text("after"))
    after = found[PAGE_SIZE - 1].id if len(found) > PAGE_SIZE else None
    return render(visit, "refusals", refusals=found[:PAGE_SIZE], after=after)


def _period(visit: Visit) -> tuple[str, list[datetime]]:
    """The span that the query asks for, and its days."""
    span = visit.query.choice("days", _SPANS, "30")
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    return span, [today - timedelta(days=back) for back in reversed(range(today.day if span == "month" else int(span)))]


PAGES = [
    Page("GET", "/routing", spending, "user"),
    Page("GET", "/routing/spend.csv", totals_as_csv, "user"),
    Page("GET", "/routing/calls", calls, "user"),
    Page("GET", "/routing/calls.csv", calls_as_csv, "user"),
    Page("GET", "/routing/refusals", refusals, "user"),
]
