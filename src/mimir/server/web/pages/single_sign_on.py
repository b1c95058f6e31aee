"""The browser's trip to the identity provider and back, to sign in or to link an account."""

from starlette.responses import RedirectResponse, Response

from mimir.access.audit import printable
from mimir.access.sso.accounts import SingleSignOn
from mimir.access.sso.provider import Attempt
from mimir.access.tokens import new_token
from mimir.contract.errors import NotFound, Unauthorized
from mimir.server.web.forms import parse_fields
from mimir.server.web.page import STRANGER, Page, Visit
from mimir.server.web.rendering import url

_CALLBACK = "/sign-in/callback"
_TRIP_SECONDS = 900


def sign_in(visit: Visit) -> Response:
    # The provider returns to the public address, where a cookie set under another name would be missing.
    if not visit.query.text("moved") and _sso(visit):
        return RedirectResponse(visit.origin + url("/sign-in/sso", next=visit.query.text("next"), moved=1), 303)
    return _depart(visit, "sign-in", visit.query.text("next"))


def link(visit: Visit) -> Response:
    return _depart(visit, "link", "/settings/access")


def come_back(visit: Visit) -> Response:
    sso, state = _sso(visit), visit.query.text("state")
    trip = parse_fields(visit.request.cookies.get(_cookie(state), "").encode(errors="replace"))
    attempt = _attempt(visit, trip.text("purpose"), trip.text("secret"))
    try:
        if not trip.text("secret") or attempt.state != state:
            raise Unauthorized("This sign-in has expired, or was begun in another browser. Sign in again.")
        if not (code := visit.query.text("code")):
            cause = printable(visit.query.text("error_description") or visit.query.text("error"), 200)
            raise Unauthorized(f"The identity provider did not sign you in ({cause}).")
        person, refresh_token = sso.provider.redeem(visit.origin + _CALLBACK, attempt, code, visit.query.text("iss"))
    except Unauthorized as error:
        visit.services.audit.refusal(error, "sign_in", None, visit.address, detail=str(error))
        raise
    if trip.text("purpose") != "link":
        login = sso.sign_in(person, refresh_token, visit.address)
        response = visit.with_login(visit.redirect(trip.text("next")), login)
    elif visit.caller is STRANGER:
        raise Unauthorized("You were signed out meanwhile. Sign in, and link the account again.")
    else:
        second = sso.link(visit.caller, person, refresh_token)
        aside = f" The second user that it had made, {second}, is disabled." if second else ""
        response = visit.redirect(trip.text("next"), f"Your account now signs in through {sso.provider.host}.{aside}")
    visit.set_cookie(response, _cookie(state), "", 0)
    return response


def _depart(visit: Visit, purpose: str, way_back: str) -> Response:
    secret = new_token()
    attempt = _attempt(visit, purpose, secret)
    response = RedirectResponse(_sso(visit).provider.authorization_url(visit.origin + _CALLBACK, attempt), 303)
    trip = url("", purpose=purpose, secret=secret, next=way_back).removeprefix("?")
    visit.set_cookie(response, _cookie(attempt.state), trip, _TRIP_SECONDS)
    return response


def _attempt(visit: Visit, purpose: str, secret: str) -> Attempt:
    """A link holds only for the login that asked for it."""
    return Attempt.of(f"{secret}:{visit.secret}" if purpose == "link" else secret)


def _cookie(state: str) -> str:
    """Each trip has its own, so that two tabs can sign in at once."""
    return f"mimir_sso_{state[:8]}"


def _sso(visit: Visit) -> SingleSignOn:
    if not visit.services.sso:
        raise NotFound("This server has no single sign-on.")
    return visit.services.sso


PAGES = [
    Page("GET", "/sign-in/sso", sign_in, "anyone"),
    Page("GET", _CALLBACK, come_back, "anyone"),
    Page("POST", "/settings/access/link", link, "user"),
]
