"""The table of pages. The access test visits every row."""

from functools import partial

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.routing import BaseRoute, Match, Mount, Route, compile_path
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from mimir.contract.errors import NotFound
from mimir.server.services import Services
from mimir.server.web.endpoint import serve
from mimir.server.web.page import Page, Visit
from mimir.server.web.pages import (
    access,
    agents,
    audit,
    authorize,
    duplicates,
    editor,
    files,
    keys,
    memories,
    memory,
    project_settings,
    projects,
    review,
    routing,
    sign_in,
    single_sign_on,
    teams,
    tidying,
    users,
)
from mimir.server.web.rendering import STATIC, url

PAGES = [
    *sign_in.PAGES,
    *single_sign_on.PAGES,
    *authorize.PAGES,
    *projects.PAGES,
    *memories.PAGES,
    *memory.PAGES,
    *editor.PAGES,
    *tidying.PAGES,
    *files.PAGES,
    *review.PAGES,
    *duplicates.PAGES,
    *project_settings.PAGES,
    *keys.PAGES,
    *agents.PAGES,
    *access.PAGES,
    *users.PAGES,
    *teams.PAGES,
    *audit.PAGES,
    *routing.PAGES,
]


class _ForBrowsers(Route):
    """Leaves programs their plain 404 or 405."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        is_browser = scope.get("method") == "GET" and "text/html" in Headers(scope=scope).get("accept", "")
        return super().matches(scope) if is_browser else (Match.NONE, {})


def _serves(method: str, path: str) -> bool:
    return any(page.method == method and compile_path(page.path)[0].match(path) for page in PAGES)


def _elsewhere(visit: Visit) -> Response:
    if (path := visit.request.scope["path"]).endswith("/"):
        return visit.redirect(url(path.rstrip("/"), **visit.query))
    if _serves("POST", path):  # the address that a browser shows after a form has failed
        while path and not _serves("GET", path):
            path = path.rpartition("/")[0]
        return visit.redirect(url(path or "/", **visit.query))
    raise NotFound("There is no page at this address.")


def web_routes(services: Services) -> list[BaseRoute]:
    pages = [Route(page.path, partial(serve, services, page), methods=[page.method]) for page in PAGES]
    rest = Page("GET", "/{rest:path}", _elsewhere, "anyone")
    return [
        *pages,
        Mount("/static", StaticFiles(directory=STATIC)),
        _ForBrowsers(rest.path, partial(serve, services, rest)),
    ]
