"""Every row of the table of pages, visited by everyone who should or should not get in."""

import re

import pytest

from mimir.access.caller import CONSOLE
from mimir.server.web.routes import PAGES
from tests.support.harness import Server
from tests.web.visitor import Visitor, signed_in

SECRET = "the-launch-code-is-quokka"
# Who is let through to a page's handler. A page for "anyone" checks its own credentials.
LET_IN = {
    "user": {"outsider", "reader", "writer", "owner", "administrator"},
    "admin": {"administrator"},
    "read": {"reader", "writer", "owner"},
    "write": {"writer", "owner"},
    "owner": {"owner"},
    "manage": {"owner", "administrator"},
}
GUARDED = [page for page in PAGES if page.audience != "anyone"]
POSTS = [page for page in PAGES if page.method == "POST"]
QUERY = "?path=plans/launch&q=launch"


def named(page):
    return f"{page.method} {page.path}"


def address(page):
    known = {"project": "shop", "agent": "codex"}
    return re.sub(r"\{(\w+)[^}]*\}", lambda found: known.get(found[1], "1"), page.path) + QUERY


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("access"), embedding_model="none") as server:
        users, projects = server.services.users, server.services.projects
        names = ("outsider", "reader", "writer", "owner", "administrator", "disabled")
        people = {name: signed_in(server, users.add(CONSOLE, name, is_admin=name == "administrator")) for name in names}
        server.agent("owner", "git.example.com/acme/shop").write(path="plans/launch", body=SECRET)
        for name, role in (("reader", "read"), ("writer", "write"), ("disabled", "owner")):
            projects.grant(CONSOLE, "shop", name, role)
        users.disable(CONSOLE, "disabled")
        people["stranger"] = Visitor(server.port)
        people["stranger"].get("/sign-in")
        yield people


def test_only_signing_in_is_open_to_anyone():
    assert {page.path for page in PAGES if page.audience == "anyone"} == {"/sign-in", "/password/{token}"}


@pytest.mark.parametrize("page", GUARDED, ids=named)
def test_a_page_is_guarded_as_its_address_suggests(page):
    assert ("{project}" in page.path) == (page.audience in ("read", "write", "owner", "manage"))
    assert page.audience == "admin" or not page.path.startswith("/admin")
    assert (page.method, page.audience) != ("POST", "read")


@pytest.mark.parametrize("page", GUARDED, ids=named)
def test_who_gets_in(site, page):
    for name, visitor in site.items():
        if page.path == "/sign-out" and name in LET_IN["user"]:
            continue
        reply = visitor.get(address(page)) if page.method == "GET" else visitor.post(address(page))
        if name in ("stranger", "disabled"):
            assert (reply.status, reply.headers["location"].partition("?")[0]) == (303, "/sign-in"), name
        elif name in LET_IN[page.audience]:
            assert reply.status in (200, 303, 400, 404), (name, reply.text)
            assert not reply.headers.get("location", "").startswith("/sign-in"), name
        else:
            assert reply.status == 403, name
        assert name in LET_IN["read"] or SECRET.encode() not in reply.body, name
        assert "default-src 'none'" in reply.headers["content-security-policy"]


@pytest.mark.parametrize("page", POSTS, ids=named)
def test_a_form_from_elsewhere_is_refused(site, page):
    visitor = site["administrator" if page.audience == "admin" else "owner"]
    for forgery in (
        {"form_token": ""},
        {"form_token": site["outsider"].token},
        {"headers": {"Sec-Fetch-Site": "cross-site"}},
        {"headers": {"Sec-Fetch-Site": "same-site"}},
    ):
        reply = visitor.post(address(page), **forgery)
        assert reply.status == 403
        assert "Nothing was changed" in reply.text


def test_clients_that_look_for_oauth_find_nothing(site):
    for path in ("/.well-known/oauth-authorization-server", "/.well-known/oauth-protected-resource/mcp", "/register"):
        assert site["stranger"].get(path).status == 404
