"""The Routing page of what was spent, and of each key's budget."""

from datetime import UTC, datetime, timedelta

import msgspec
from starlette.responses import Response

from mimir.contract.errors import NotFound
from mimir.server.web.charts import Series, bar_chart
from mimir.server.web.page import Page, Visit
from mimir.spend.funds import PERIODS
from mimir.spend.money import dollars, from_dollars
from mimir.spend.reports import Filter, Grouping
from mimir.spend.service import ROUTING_IS_OFF

_SPANS = ("7", "30", "90")
_BREAKDOWNS: tuple[Grouping, ...] = ("key", "model", "workflow")
_DEAREST = 10


def wanted(visit: Visit) -> Filter:
    key, model, workflow = (visit.query.text(name) or None for name in _BREAKDOWNS)
    return Filter(key=key, model=model, workflow=workflow)


def spending(visit: Visit) -> Response:
    spend, caller = visit.services.spend, visit.caller
    if not spend.is_on:
        raise NotFound(ROUTING_IS_OFF)
    span = visit.query.choice("days", _SPANS, "30")
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    days = [today - timedelta(days=back) for back in reversed(range(int(span)))]
    shown = msgspec.structs.replace(wanted(visit), since=days[0])
    totals = spend.reports.totals(caller, "day", shown)
    by_day = {total.name: total for total in totals}
    daily = [by_day.get(f"{day:%Y-%m-%d}") for day in days]
    series = [
        Series("Reported", [each.cost_microdollars - each.assumed_microdollars if each else 0 for each in daily]),
        Series("Assumed", [each.assumed_microdollars if each else 0 for each in daily], "warning"),
    ]
    return visit.render(
        "routing/spend.html",
        span=span,
        spans=_SPANS,
        totals=totals,
        chart=bar_chart("By day", [f"{day:%b} {day.day}" for day in days], series, lambda n: dollars(round(n))),
        breakdowns={by: spend.reports.totals(caller, by, shown, _DEAREST) for by in _BREAKDOWNS},
        dearest=_DEAREST,
        budgets=spend.budgets.all(caller),
        dollars=dollars,
    )


def set_budget(visit: Visit) -> Response:
    per = visit.form.choice("per", PERIODS) if visit.form.text("per") else None
    amount = from_dollars(visit.form.text("usd"))
    visit.services.spend.budgets.set(visit.caller, visit.form.text("key"), amount, per)
    return visit.redirect("/routing", "The budget is set.")


PAGES = [
    Page("GET", "/routing", spending, "user"),
    Page("POST", "/routing/budgets", set_budget, "admin", form=spending),
]
