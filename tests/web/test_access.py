"""Every row of the table of pages, visited by everyone who should or should not get in."""

import re

import pytest

from mimir.access.caller import CONSOLE
from mimir.server.web.routes import PAGES
from tests.support.harness import Server
from tests.support.oauth import authorized_agent
from tests.web.visitor import Visitor, signed_in

SECRET = "the-launch-code-is-quokka"
OWNERS = {"owner", "team-owner"}
WRITERS = OWNERS | {"writer", "prefix-writer"}
READERS = WRITERS | {"reader", "team-reader"}
# Who is let through to a page's handler. A page for "anyone" checks its own credentials.
LET_IN = {
    "user": READERS | {"outsider", "other-team", "administrator"},
    "admin": {"administrator"},
    "read": READERS,
    "write": WRITERS,
    "owner": OWNERS,
    "manage": OWNERS | {"administrator"},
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
        names = (*sorted(LET_IN["user"]), "disabled")
        people = {name: signed_in(server, users.add(CONSOLE, name, is_admin=name == "administrator")) for name in names}
        server.agent("owner", "git.example.com/acme/shop").write(path="plans/launch", body=SECRET)
        for name, role in (("reader", "read"), ("writer", "write"), ("disabled", "owner")):
            projects.grant(CONSOLE, "shop", name, role)
        teams = server.services.teams
        for name in ("team-reader", "team-owner", "prefix-writer", "other-team"):
            teams.add(CONSOLE, teams.create(CONSOLE, name), name)
        projects.grant_team(CONSOLE, "shop", "team-reader", "read")
        projects.grant_team(CONSOLE, "shop", "team-owner", "owner")
        teams.grant_prefix(CONSOLE, "prefix-writer", "git.example.com/acme/", "write")
        teams.grant_prefix(CONSOLE, "other-team", "git.example.com/acm/", "owner")
        users.disable(CONSOLE, "disabled")
        people["stranger"] = Visitor(server.port)
        people["stranger"].get("/sign-in")
        yield people


@pytest.fixture(scope="module")
def secrets_of_the_owner(site):
    key = re.search(r">(mimir_[\w-]+)<", site["owner"].post("/settings/keys").html)[1]
    return key, authorized_agent(site["owner"]).key


def test_only_signing_in_is_open_to_anyone():
    ways_in = {"/sign-in", "/sign-in/sso", "/sign-in/callback", "/password/{token}"}
    assert {page.path for page in PAGES if page.audience == "anyone"} == ways_in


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


@pytest.mark.parametrize("page", GUARDED, ids=named)
def test_neither_a_token_nor_a_key_opens_a_page(site, secrets_of_the_owner, page):
    for secret in secrets_of_the_owner:
        headers = {"Authorization": f"Bearer {secret}", "Cookie": f"mimir_login={secret}"}
        reply = Visitor(site["owner"].port).send(page.method, address(page), "", headers)
        assert (reply.status, reply.headers["location"].partition("?")[0]) == (303, "/sign-in")
