"""A user's own API keys."""

from collections.abc import Sequence
from datetime import timedelta

from starlette.responses import Response

from mimir.access.credentials import Credential
from mimir.server.web.page import Page, Visit
from mimir.server.web.paging import page_of


def keys(visit: Visit, secret: str | None = None) -> Response:
    shown, after = keys_of(visit, visit.caller.user)
    projects = [each.name for each in visit.services.projects.all(visit.caller) if each.role and not each.is_private]
    return visit.render("keys.html", keys=shown, after=after, projects=projects, secret=secret)


def mint(visit: Visit) -> Response:
    days = visit.form.number("days", most=36_500)
    secret = visit.services.keys.create(
        visit.caller,
        visit.caller.user,
        name=visit.form.text("name"),
        expires_in=timedelta(days) if days else None,
        read_only="read_only" in visit.form,
        project_names=visit.form.getlist("project"),
    )
    return keys(visit, secret)


def revoke(visit: Visit) -> Response:
    visit.services.credentials.revoke(visit.caller, str(visit.form.number("key")))
    return visit.redirect("/settings/keys", "The key is revoked.")


def keys_of(visit: Visit, user: str) -> tuple[Sequence[Credential], int | None]:
    every = visit.services.credentials.all(visit.caller, user)
    return page_of(visit, sorted(every, key=lambda key: (key.status == "revoked", -key.id)))


PAGES = [
    Page("GET", "/settings", lambda visit: visit.redirect("/settings/keys"), "user"),
    Page("GET", "/settings/keys", keys, "user"),
    Page("POST", "/settings/keys", mint, "user", keys),
    Page("POST", "/settings/keys/revoke", revoke, "user", keys),
]
