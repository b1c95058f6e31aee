"""A user's own access, and asking for more."""

from typing import Any

from starlette.responses import Response

from mimir.access import reach
from mimir.contract.arguments import Role
from mimir.server.web.page import Page, Visit

_ASKABLE: tuple[Role, ...] = ("read", "write")


def own_access(visit: Visit) -> Response:
    return visit.render("access.html", **access_of(visit, visit.caller.user))


def access_of(visit: Visit, user: str) -> dict[str, Any]:
    services, caller = visit.services, visit.caller
    return {
        "person": services.users.get(caller, user),
        "teams": services.teams.of_user(caller, user),
        "reached": reach.of_user(services.audit, caller, user),
    }


def request_form(visit: Visit) -> Response:
    return visit.render("request.html")


def request(visit: Visit) -> Response:
    form = visit.form
    role = form.choice("role", _ASKABLE)
    owners = visit.services.access_requests.ask(visit.caller, form.text("project"), role, form.text("note"))
    return visit.redirect("/", f"Your request is on the Projects page of {', '.join(owners[:3]) or 'every admin'}.")


def answer(visit: Visit) -> Response:
    user, project = visit.form.text("user"), visit.project.name
    approve = visit.form.choice("answer", ("approve", "decline")) == "approve"
    visit.services.access_requests.answer(
        visit.caller, project, user, visit.form.choice("role", _ASKABLE), approve=approve
    )
    now = reach.of_user_in_project(visit.services.audit, visit.caller, user, project)
    return visit.redirect("/", f"{'Approved' if approve else 'Declined'}. {now}")


PAGES = [
    Page("GET", "/settings/access", own_access, "user", forms_lead_away=True),
    Page("GET", "/request", request_form, "user"),
    Page("POST", "/request", request, "user", request_form),
    Page("POST", "/projects/{project}/settings/answer", answer, "manage"),
]
