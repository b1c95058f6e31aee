"""Signing in and out, and setting a password."""

from starlette.responses import Response

from mimir.access.logins import SHORTEST_PASSWORD
from mimir.contract.errors import InvalidParams
from mimir.server.web.page import STRANGER, Page, Visit

_MARK_COOKIE = "mimir_mark"
_MARK_SECONDS = 400 * 86_400  # the longest that browsers allow


def arrive(visit: Visit) -> Response:
    """Another tab may have signed in meanwhile."""
    return sign_in_form(visit) if visit.caller is STRANGER else visit.redirect(visit.query.text("next"))


def sign_in_form(visit: Visit) -> Response:
    return visit.render("sign_in.html")


def sign_in(visit: Visit) -> Response:
    secret = visit.services.logins.sign_in(
        visit.form.text("user"), visit.form.get("password", ""), visit.address, _mark(visit)
    )
    return _signed_in(visit, secret, visit.query.text("next"))


def sign_out(visit: Visit) -> Response:
    visit.services.logins.sign_out(visit.caller, visit.secret)
    return visit.with_login(visit.redirect("/sign-in"), "")


def link_form(visit: Visit) -> Response:
    holder = visit.services.logins.link_holder(visit.params["token"], visit.address)
    return visit.render("password_link.html", user=holder.user, shortest=SHORTEST_PASSWORD)


def use_link(visit: Visit) -> Response:
    if not visit.services.logins.has_passwords:
        return visit.with_login(
            visit.redirect("/"), visit.services.logins.sign_in_by_link(visit.params["token"], visit.address)
        )
    secret = visit.services.logins.use_link(visit.params["token"], _new_password(visit), visit.address)
    return _signed_in(visit, secret, "/", "Your password is set.")


def password_form(visit: Visit) -> Response:
    has_password = (
        visit.services.logins.has_passwords and visit.services.users.get(visit.caller, visit.caller.user).has_password
    )
    return visit.render("password.html", shortest=SHORTEST_PASSWORD, has_password=has_password)


def change_password(visit: Visit) -> Response:
    secret = visit.services.logins.change_password(
        visit.caller, visit.form.get("current", ""), _new_password(visit), _mark(visit)
    )
    notice = "Your password is changed, and your other browsers are signed out."
    return _signed_in(visit, secret, "/settings/password", notice)


def _signed_in(visit: Visit, secret: str, location: str, notice: str = "") -> Response:
    response = visit.with_login(visit.redirect(location, notice), secret)
    visit.set_cookie(response, _MARK_COOKIE, visit.services.logins.mark(secret), _MARK_SECONDS)
    return response


def _mark(visit: Visit) -> str:
    return visit.request.cookies.get(_MARK_COOKIE, "")


def _new_password(visit: Visit) -> str:
    if visit.form.get("password") != visit.form.get("again"):
        raise InvalidParams("The two passwords differ.")
    return visit.form.get("password", "")


PAGES = [
    Page("GET", "/sign-in", arrive, "anyone"),
    Page("POST", "/sign-in", sign_in, "anyone", sign_in_form, "password"),
    Page("POST", "/sign-out", sign_out, "user"),
    Page("GET", "/password/{token}", link_form, "anyone"),
    Page("POST", "/password/{token}", use_link, "anyone", link_form, "password"),
    Page("GET", "/settings/password", password_form, "user"),
    Page("POST", "/settings/password", change_password, "user", password_form, "password"),
]
