"""The Routing pages that show the catalog, try a descriptor on it, and explain past decisions."""

from itertools import islice
from typing import NamedTuple

import msgspec
from starlette.responses import Response

from mimir.contract.errors import InvalidParams
from mimir.pricing import Price
from mimir.routing.catalog import Entry
from mimir.routing.descriptor import CAPABILITIES
from mimir.server.web.forms import Fields
from mimir.server.web.page import Page, Visit
from mimir.server.web.pages import routing_budgets, routing_spend
from mimir.server.web.pages.routing_spend import render
from mimir.server.web.pages.routing_verdicts import contenders
from mimir.server.web.paging import PAGE_SIZE
from mimir.spend.money import from_dollars
from mimir.spend.reports import Filter

_MOST_CALLS = 100
_EXAMPLE = {"task_class": "extraction", "ceiling": "0.05", "latency": "30000", "tokens_in": "4000", "tokens_out": "500"}


class Offer(NamedTuple):
    entry: Entry
    price: Price | None
    window: int | None
    is_allowed: bool


def catalog(visit: Visit) -> Response:
    spend = visit.services.spend
    config, router = spend.config, spend.config.router
    offers = [
        Offer(
            entry.as_listed(router.pricing),
            config.price(entry),
            entry.context_window or router.pricing.lookup(entry.model)[1],
            config.allows(entry.model),
        )
        for entry in router.catalog
    ]
    return render(visit, "catalog", offers=offers, lanes=config.lanes, health=spend.grants.health())


def retry_lane(visit: Visit) -> Response:
    visit.services.spend.grants.retry_lane(visit.caller, visit.form.text("lane"))
    return visit.redirect("/routing/catalog", "The lane gets calls again.")


def try_descriptor(visit: Visit) -> Response:
    grants, asked = visit.services.spend.grants, visit.query or Fields(_EXAMPLE)
    record = None
    try:
        record = grants.try_out(_descriptor(asked)).to_event()
    except InvalidParams as error:
        visit.error = str(error)
    context = {"asked": asked, "capabilities": CAPABILITIES, "record": record}
    response = visit.render("routing/try.html", contenders=record and contenders(record), **context)
    response.status_code = 200 if record else 400
    return response


def decisions(visit: Visit) -> Response:
    wanted = routing_spend.wanted(visit)
    found = visit.services.spend.reports.decisions(visit.caller, wanted, PAGE_SIZE + 1, visit.query.text("after"))
    after = found[PAGE_SIZE - 1].id if len(found) > PAGE_SIZE else None
    return render(visit, "decisions", decisions=found[:PAGE_SIZE], after=after)


def decision(visit: Visit) -> Response:
    reports = visit.services.spend.reports
    stored = reports.decision(visit.caller, visit.params["decision"])
    return render(
        visit,
        "decision",
        stored=stored,
        contenders=contenders(stored.record),
        calls=list(islice(reports.calls(visit.caller, Filter(), stored.summary.id), _MOST_CALLS)),
        most_calls=_MOST_CALLS,
        record_json=msgspec.json.format(msgspec.json.encode(stored.record)).decode(),
    )


def capture(visit: Visit) -> Response:
    bodies = visit.services.spend.reports.capture(visit.caller, visit.params["call"])
    return visit.render("routing/capture.html", bodies=bodies)


def _descriptor(asked: Fields) -> dict[str, object]:
    has_estimate = asked.text("tokens_in") or asked.text("tokens_out")
    try:
        bar = float(asked.text("quality")) if asked.text("quality") else None
    except ValueError:
        raise InvalidParams("The quality bar must be a number from 0 to 1.") from None
    return {
        "task_class": asked.text("task_class"),
        "budget_ceiling_microdollars": from_dollars(asked.text("ceiling")),
        "latency_tolerance_ms": asked.number("latency"),
        "capabilities": asked.getlist("capability"),
        "runtime_preference": asked.text("runtime") or None,
        "expected_tokens": {"in": asked.number("tokens_in"), "out": asked.number("tokens_out")}
        if has_estimate
        else None,
        "quality_bar": bar,
    }


PAGES = [
    *routing_spend.PAGES,
    *routing_budgets.PAGES,
    Page("GET", "/routing/catalog", catalog, "user"),
    Page("POST", "/routing/lanes/retry", retry_lane, "admin", form=catalog),
    Page("GET", "/routing/try", try_descriptor, "user"),
    Page("GET", "/routing/decisions", decisions, "user"),
    Page("GET", "/routing/decisions/{decision}", decision, "user"),
    Page("GET", "/routing/calls/{call}", capture, "user"),
]
