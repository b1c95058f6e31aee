"""Serves a page: who is asking, whether they may, whether the form is ours, and then its handler."""

import asyncio
import hmac
import logging
import re
from concurrent.futures import ThreadPoolExecutor

from starlette.requests import Request
from starlette.responses import Response

from mimir.access.roles import NoAccess
from mimir.contract.errors import Forbidden, Internal, ServiceError
from mimir.contract.limits import REQUEST_BYTES
from mimir.server.http.bodies import SMALL_BYTES, read_body
from mimir.server.http.errors import http_headers, http_status
from mimir.server.http.threads import in_bulk_thread, in_thread
from mimir.server.services import Services
from mimir.server.web.forms import parse_fields, parse_form
from mimir.server.web.page import LOGIN_COOKIE, STRANGER, Page, Visit
from mimir.server.web.rendering import url

log = logging.getLogger(__name__)
# A hash takes 64 MB and strangers can ask for one, so they queue apart from all other work.
_HASHING = ThreadPoolExecutor(2, thread_name_prefix="mimir-password")
_CONTENT_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",
}
_HEADINGS = {
    401: "Sign in",
    403: "Not allowed",
    404: "Not found",
    409: "Conflict",
    413: "Too large",
    429: "Too many tries",
    500: "Something broke",
    503: "Unavailable",
}
_ORIGIN = re.compile(r"^https?://[^/]*")


async def serve(services: Services, page: Page, request: Request) -> Response:
    visit = Visit(services, request)
    try:
        response = await _respond(page, visit)
    except ServiceError as error:
        response = _failure(visit, error)
    except Exception:
        log.exception("%s %s failed", page.method, page.path)
        response = _failure(visit, Internal("The server failed on this page. Its log has the cause; tell its admin."))
    response.headers.update(_HEADERS)
    # Browsers apply form-action to every redirect that follows a form.
    response.headers["content-security-policy"] = _CONTENT_POLICY + "; form-action 'self'" * (not page.forms_lead_away)
    return response


async def _respond(page: Page, visit: Visit) -> Response:
    if page.method == "GET":
        return await in_thread(_handle, page, visit, b"")
    if page.work == "bulk" and (turned_away := await in_thread(_admit, page, visit)):
        return turned_away  # a stranger gets no buffer
    body = await read_body(visit.request, REQUEST_BYTES if page.work == "bulk" else SMALL_BYTES, visit.caller.user_id)
    if page.work == "password":
        return await asyncio.get_running_loop().run_in_executor(_HASHING, _handle, page, visit, body)
    return await (in_bulk_thread if len(body) > SMALL_BYTES else in_thread)(_handle, page, visit, body)


def _handle(page: Page, visit: Visit, body: bytes) -> Response:
    request = visit.request
    if page.method == "POST":
        visit.form, visit.uploads = parse_form(request.headers.get("content-type", ""), body)
    if turned_away := _admit(page, visit):
        return turned_away
    if page.method == "POST":
        _require_own_form(visit)
    try:
        response = page.handler(visit)
    except ServiceError as error:
        if not page.form:
            raise
        visit.error = error.message
        return _with_status(page.form(visit), error)
    if page.method == "GET" and not request.cookies.get(LOGIN_COOKIE):
        visit.with_login(response, visit.secret)
    return response


def _admit(page: Page, visit: Visit) -> Response | None:
    """The services check access again; this lets a page that only shows a form refuse alike."""
    visit.caller = visit.services.logins.caller(visit.secret, visit.address) or STRANGER
    visit.query = parse_fields(visit.request.scope["query_string"])
    if page.audience == "anyone":
        return None
    if visit.caller is STRANGER:
        wanted = _way_back(page, visit)
        return visit.redirect(url("/sign-in", next=wanted if wanted != "/" else None))
    projects = visit.services.projects
    try:
        if page.audience == "admin":
            visit.caller.require_admin()
        elif page.audience == "manage":
            visit.project = projects.settings(visit.caller, visit.params["project"]).project
        elif page.audience != "user":
            visit.project = projects.get(visit.caller, visit.params["project"], page.audience)
    except Forbidden as error:
        visit.services.audit.refusal(
            error,
            "page",
            visit.caller,
            visit.address,
            project=visit.params.get("project"),
            path=visit.form.text("path") or visit.query.text("path"),
            detail=f"{page.method} {visit.request.scope['path']}",
        )
        raise
    return None


def _way_back(page: Page, visit: Visit) -> str:
    """Where signing in leads: to the page that was asked for, or to the one that held the form."""
    if page.method == "POST":
        return _ORIGIN.sub("", visit.request.headers.get("referer", ""))
    query = visit.request.scope["query_string"].decode(errors="replace")
    return url(visit.request.scope["path"]) + (f"?{query}" if query else "")


def _require_own_form(visit: Visit) -> None:
    is_foreign = visit.request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if is_foreign or not hmac.compare_digest(visit.form.text("form_token").encode(), visit.form_token.encode()):
        raise Forbidden(
            "This form came from another site or an earlier sign-in, or cookies are blocked. "
            "Nothing was changed. Open the page again and resend it."
        )


def _failure(visit: Visit, error: ServiceError) -> Response:
    title = _HEADINGS.get(http_status(error), "That did not work")
    lacking = error if isinstance(error, NoAccess) and error.role != "owner" else None
    return _with_status(visit.render("error.html", heading=title, message=error.message, lacking=lacking), error)


def _with_status(response: Response, error: ServiceError) -> Response:
    response.status_code = http_status(error)
    response.headers.update(http_headers(error))
    return response
