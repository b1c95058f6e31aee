"""Where a user lets a program act for them: an MCP client's consent page, and the code of `mimir login`."""

from starlette.datastructures import URL
from starlette.responses import RedirectResponse, Response

from mimir.access.oauth.server import Consent
from mimir.contract.errors import NotFound
from mimir.server.oauth import oauth_server, require_https
from mimir.server.web.page import Page, Visit

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def consent_form(visit: Visit) -> Response:
    require_https(server := oauth_server(visit.services, visit.request))
    asked = server.check(visit.query.multi_items(), visit.caller)
    back = URL(asked.redirect_uri)
    return visit.render(
        "authorize.html",
        asked=asked,
        remote_host=back.hostname if back.scheme == "https" and back.hostname not in _LOOPBACK else None,
        projects=[each.name for each in visit.services.projects.all(visit.caller) if each.role and not each.is_private],
    )


def consent(visit: Visit) -> Response:
    require_https(server := oauth_server(visit.services, visit.request))
    given = Consent(visit.caller, "read_only" in visit.form, visit.form.getlist("project"))
    allowed = visit.form.choice("answer", ("allow", "deny")) == "allow"
    return RedirectResponse(server.answer(visit.query.multi_items(), visit.caller, given if allowed else None), 303)


def device_form(visit: Visit) -> Response:
    device = None
    if typed := visit.query.text("user_code"):
        try:
            device = oauth_server(visit.services, visit.request).devices.waiting(typed)
        except NotFound as error:
            visit.error = str(error)
    return visit.render("device.html", device=device)


def answer_device(visit: Visit) -> Response:
    allowed = visit.form.choice("answer", ("allow", "deny")) == "allow"
    devices = oauth_server(visit.services, visit.request).devices
    devices.answer(visit.caller, visit.form.text("user_code"), approve=allowed)
    return visit.redirect("/", "You are logged in. Go back to your terminal." if allowed else "The login is denied.")


PAGES = [
    Page("GET", "/oauth/authorize", consent_form, "user", forms_lead_away=True),
    Page("POST", "/oauth/authorize", consent, "user"),
    Page("GET", "/device", device_form, "user"),
    Page("POST", "/device", answer_device, "user", device_form),
]
