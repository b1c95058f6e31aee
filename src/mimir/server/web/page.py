"""What a page is, and what its handler works with.

def keys(visit: Visit) -> Response:
    return visit.render("keys.html", keys=visit.services.keys.all(visit.caller, visit.caller.user))

PAGES = [Page("GET", "/settings/keys", keys, "user"), Page("POST", "/settings/keys", mint, "user", form=keys)]
"""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from mimir.access.caller import Caller
from mimir.access.logins import LOGIN_DAYS
from mimir.access.roles import Project
from mimir.access.tokens import new_token, token_hash
from mimir.contract.arguments import Scoped
from mimir.memory.context import Call
from mimir.memory.tools import TOOLS
from mimir.server.services import Services
from mimir.server.web.forms import Fields, Upload, checked
from mimir.server.web.invisible import revealed
from mimir.server.web.rendering import render, url

LOGIN_COOKIE = "mimir_login"
_NOTICE_COOKIE = "mimir_notice"
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")
STRANGER = Caller(user_id=0, user="")

# The last four are about the path's {project}: a role in it, or "manage" for its owners and for admins.
Audience = Literal["anyone", "user", "admin", "read", "write", "owner", "manage"]


class Visit:
    """One request. A handler runs in a worker thread, and a ServiceError from it becomes a page."""

    project: Project  # set for the audiences of a project

    def __init__(self, services: Services, request: Request) -> None:
        self.services = services
        self.request = request
        self.address = request.client.host if request.client else None
        self.params: dict[str, str] = request.path_params
        self.query = self.form = Fields()
        self.uploads: list[Upload] = []
        self.caller = STRANGER
        self.error: str | None = None
        # Before sign-in the cookie holds a random value that is no login, for the form token to rest on.
        self.secret = request.cookies.get(LOGIN_COOKIE) or new_token()

    @property
    def form_token(self) -> str:
        """Only a page of this site can know it. It needs no Host or Origin, which proxies rewrite."""
        return token_hash(f"form:{self.secret}")

    @property
    def origin(self) -> str:
        """Without MIMIR_PUBLIC_URL this is a guess, which the page's script corrects inside `data-origin`."""
        return self.services.settings.public_origin or f"{self.request.url.scheme}://{self.request.url.netloc}"

    def tool(self, name: str, /, **arguments: object) -> Any:
        """Calls a memory tool on this page's project, as /mcp would."""
        with self.call(name) as call:
            return TOOLS[name].run(call, checked(TOOLS[name].arguments, {"project": self.project.name, **arguments}))

    def call(self, action: str) -> AbstractContextManager[Call]:
        """A call on the memory service, under this name in the audit log."""
        return self.services.memory.call(self.caller, action, is_read=self.request.method != "POST")

    @property
    def scope(self) -> Scoped:
        return Scoped(project=self.project.name)

    def at(self, page: str = "", /, **query: object) -> str:
        """The address of one of this project's pages."""
        return url(f"/projects/{self.project.name}/{page}".rstrip("/"), **query)

    def at_same_page(self, page: str) -> str:
        """As `at`, for a list's forms, which keep the reader's place in it."""
        return self.at(page, after=self.query.text("after"))

    def render(self, template: str, /, **context: object) -> Response:
        notice = unquote(self.request.cookies.get(_NOTICE_COOKIE, ""))
        response = HTMLResponse(revealed(render(template, {"visit": self, "notice": notice, **context})))
        if notice:
            self.set_cookie(response, _NOTICE_COOKIE, "", 0)
        return response

    def redirect(self, location: str, notice: str = "") -> Response:
        """The next page shows the notice. It never leads to another site, whoever chose the location."""
        response = RedirectResponse(location if _OWN_PATH.fullmatch(location) else "/", 303)
        if notice:
            self.set_cookie(response, _NOTICE_COOKIE, quote(notice[:200]), 60)
        return response

    def with_login(self, response: Response, secret: str) -> Response:
        """An empty secret removes the cookie."""
        self.set_cookie(response, LOGIN_COOKIE, secret, LOGIN_DAYS * 86_400 if secret else 0)
        return response

    def set_cookie(self, response: Response, name: str, value: str, seconds: int) -> None:
        # A proxy that passes on no scheme still passes on the Origin of the form that signs in.
        headers = self.request.headers
        signs = (self.origin, headers.get("x-forwarded-proto", ""), headers.get("origin", ""))
        is_https = any(sign.startswith("https") for sign in signs)
        response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=is_https)


Handler = Callable[[Visit], Response]


class Page(NamedTuple):
    method: Literal["GET", "POST"]
    path: str
    handler: Handler
    audience: Audience
    form: Handler | None = None  # shown again when `handler` fails, with the error and with `visit.form`
    work: Literal["light", "bulk", "password"] = "light"  # which threads run it; "bulk" takes large bodies
    forms_lead_away: bool = False  # a form on it is answered by a redirect to another site
