"""The list of projects."""

from starlette.responses import Response

from mimir.server.web.page import Page, Visit
from mimir.server.web.paging import PAGE_SIZE, page_of
from mimir.server.web.rendering import url


def projects(visit: Visit) -> Response:
    every, wanted = visit.services.projects.all(visit.caller), visit.query.text("q").lower()
    matching = [each for each in every if wanted in each.name or wanted in (each.repo or "")]
    shown, after = page_of(visit, sorted(matching, key=lambda each: not each.role))
    requests = visit.services.access_requests.pending(visit.caller)[:PAGE_SIZE]
    return visit.render("projects.html", requests=requests, projects=shown, after=after, total=len(every))


def create(visit: Visit) -> Response:
    form, caller = visit.form, visit.caller
    name = visit.services.projects.create(caller, caller.user, name=form.text("name"), repo=form.text("repo"))
    return visit.redirect(url(f"/projects/{name}"))


PAGES = [Page("GET", "/", projects, "user"), Page("POST", "/projects", create, "user", projects)]
