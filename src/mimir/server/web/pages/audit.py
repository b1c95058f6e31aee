"""An admin's view of what happens: the chart of calls, the state of embedding, and the audit log."""

from datetime import timedelta

from msgspec.structs import astuple
from starlette.responses import Response

from mimir.access import audit_log, audit_stats
from mimir.access.audit_log import AuditEntry, AuditFilter
from mimir.contract.errors import BY_CODE
from mimir.server.web.charts import Series, bar_chart
from mimir.server.web.downloads import csv_download
from mimir.server.web.forms import Fields
from mimir.server.web.page import Page, Visit
from mimir.server.web.paging import PAGE_SIZE
from mimir.storage import clock

_SPANS = {"day": (timedelta(hours=1), 24, "%H:00"), "month": (timedelta(days=1), 30, "%b %d")}
_OUTCOMES = {"": "Any", "failed": "Any failure", "ok": "ok"} | {code: code for code in BY_CODE}
_LATEST_FAILURES = 8


def activity(visit: Visit) -> Response:
    span = visit.query.choice("span", _SPANS, "day")
    length, count, label = _SPANS[span]
    audit, components = visit.services.audit, visit.services.memory.components
    periods = audit_stats.activity(audit, visit.caller, length, count)
    series = [
        Series("Succeeded", [period.calls - period.failures for period in periods]),
        Series("Failed", [period.failures for period in periods], "danger"),
    ]
    return visit.render(
        "activity.html",
        span=span,
        periods=periods,
        chart=bar_chart("Calls, in UTC", [period.start.strftime(label) for period in periods], series),
        failures=audit_log.page(audit, visit.caller, AuditFilter(outcome="failed"), _LATEST_FAILURES),
        model=components.model,
        pending=components.backlog.pending(),
        set_aside=components.backlog.set_aside(),
        indexes=components.indexes,
    )


def log(visit: Visit) -> Response:
    position = visit.query.position("after")
    before = (clock.to_datetime(position[0]), position[1]) if position else None
    found = audit_log.page(visit.services.audit, visit.caller, _filter(visit.query), PAGE_SIZE + 1, before)
    last = found[PAGE_SIZE - 1] if len(found) > PAGE_SIZE else None
    after = f"{clock.to_stored(last.time)}-{last.id}" if last else None
    return visit.render("audit.html", entries=found[:PAGE_SIZE], after=after, outcomes=_OUTCOMES)


def log_as_csv(visit: Visit) -> Response:
    entries = audit_log.entries(visit.services.audit, visit.caller, _filter(visit.query))
    return csv_download("mimir-audit.csv", AuditEntry.__struct_fields__, map(astuple, entries))


def _filter(query: Fields) -> AuditFilter:
    return AuditFilter(
        user=query.text("user"),
        key=query.text("key"),
        tool=query.text("tool"),
        project=query.text("project"),
        path=query.text("path"),
        outcome=query.text("outcome"),
        since=query.moment("since"),
    )


PAGES = [
    Page("GET", "/admin", activity, "admin"),
    Page("GET", "/admin/audit", log, "admin"),
    Page("GET", "/admin/audit.csv", log_as_csv, "admin"),
]
