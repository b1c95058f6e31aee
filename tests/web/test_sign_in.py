import pytest
from sqlalchemy import select, update

from mimir.access.caller import CONSOLE
from mimir.storage.tables.access import logins, password_links, users
from tests.support.harness import Server, unique
from tests.web.visitor import PASSWORD, Visitor, signed_in


def sign_in(port, user, password=PASSWORD, address="/sign-in", headers=None):
    visitor = Visitor(port)
    visitor.get("/sign-in")
    return visitor, visitor.post(address, user=user, password=password, headers=headers)


def test_a_link_works_once_and_looking_does_not_use_it(any_server):
    user = any_server.services.users.add(CONSOLE, unique("dev"))
    link, visitor = any_server.services.users.password_link(CONSOLE, user), Visitor(any_server.port)
    assert visitor.get(link).status == visitor.get(link).status == 200
    assert "10 to 256 characters" in visitor.post(link, password="short", again="short").text
    assert "differ" in visitor.post(link, password=PASSWORD, again=PASSWORD + "!").text
    assert user in visitor.submit(link, password=PASSWORD, again=PASSWORD).text
    assert visitor.post(link, password="another password", again="another password").status == 404
    assert sign_in(any_server.port, user.upper())[1].status == 303
    with any_server.services.database.read() as connection:
        assert connection.scalar(select(users.c.password_hash).where(users.c.name == user)).startswith("$argon2id$")


def test_links_and_logins_expire(server):
    visitor = signed_in(server)
    link = server.services.users.password_link(CONSOLE, visitor.user)
    user_id = select(users.c.id).where(users.c.name == visitor.user).scalar_subquery()
    with server.services.database.write() as connection:
        for table in (logins, password_links):
            connection.execute(update(table).where(table.c.user_id == user_id).values(expires_at=1))
    assert (visitor.get("/").status, visitor.get(link).status) == (303, 404)


def test_every_wrong_sign_in_gets_one_answer(server):
    without_password, disabled = server.agent().user, signed_in(server).user
    server.services.users.disable(CONSOLE, disabled)
    tries = [(signed_in(server).user, "wrong"), (without_password, ""), (disabled, PASSWORD), ("no one?", PASSWORD)]
    for user, password in tries:
        visitor, reply = sign_in(server.port, user, password)
        assert (reply.status, visitor.get("/").status) == (401, 303)
        assert "The user name or the password is wrong." in reply.text


def test_the_throttle_is_shared_by_replicas(tmp_path, database_url):
    settings = {"database_url": database_url, "embedding_model": "none"}
    with Server(tmp_path, **settings) as one, Server(tmp_path, **settings) as other:
        user, bystander = signed_in(one).user, signed_in(one).user
        assert sign_in(other.port, user)[1].status == 303  # a right password is not counted
        assert [sign_in(each.port, user, "wrong")[1].status for each in (one, other) * 5] == [401] * 10
        _, refused = sign_in(one.port, user)
        assert refused.status == 429
        assert 0 < int(refused.headers["retry-after"]) <= 300
        assert sign_in(other.port, bystander)[1].status == 303
        assert signed_in(one, user).get("/").status == 200


def test_signing_in_renews_the_cookie_and_signing_out_ends_it(server):
    user, visitor = signed_in(server).user, Visitor(server.port)
    visitor.get("/sign-in")
    before = visitor.cookies["mimir_login"]
    visitor.submit("/sign-in", user=user, password=PASSWORD)
    held = dict(visitor.cookies)
    assert held["mimir_login"] != before
    visitor.submit("/sign-out")
    visitor.cookies = held
    assert visitor.get("/").status == 303


def test_a_new_password_ends_other_logins(any_server):
    visitor = signed_in(any_server)
    elsewhere, _ = sign_in(any_server.port, visitor.user)
    new = {"password": "a different one", "again": "a different one"}
    assert "current password is wrong" in visitor.post("/settings/password", current="guess", **new).text
    assert visitor.submit("/settings/password", current=PASSWORD, **new).status == 200
    assert elsewhere.get("/").status == 303
    assert sign_in(any_server.port, visitor.user)[1].status == 401


@pytest.mark.parametrize(
    ("headers", "is_secure"),
    [
        ({"Host": "192.168.1.20:8420", "Origin": "http://192.168.1.20:8420"}, False),
        ({"Origin": "https://mimir.example.com"}, True),
        ({"X-Forwarded-Proto": "https"}, True),
    ],
    ids=["plain HTTP on a LAN", "bare TLS proxy", "forwarded scheme"],
)
def test_cookie_flags(server, headers, is_secure):
    _, reply = sign_in(server.port, signed_in(server).user, headers=headers)
    flags = reply.headers["set-cookie"].lower().split("; ")
    assert reply.status == 303
    assert {"httponly", "samesite=lax"} <= set(flags)
    assert ("secure" in flags) == is_secure


def test_the_public_url_is_the_one_shown_and_makes_cookies_secure(tmp_path):
    with Server(tmp_path, public_url="https://mimir.example.com/", embedding_model="none") as server:
        assert "Secure" in Visitor(server.port).get("/sign-in").headers["set-cookie"]
        assert "https://mimir.example.com/mcp" in signed_in(server).get("/agents/cursor").text


def test_sign_in_leads_only_to_this_site(server):
    user = signed_in(server).user
    leads = {"/agents?x=1": "/agents?x=1", "//example.com": "/", "/%5Cexample.com": "/", "https://example.com": "/"}
    for wanted, location in leads.items():
        assert sign_in(server.port, user, address=f"/sign-in?next={wanted}")[1].headers["location"] == location


def test_wrong_guesses_do_not_lock_out_the_users_own_browser(tmp_path):
    """Every try comes from one address, as behind a proxy."""
    with Server(tmp_path, embedding_model="none") as server:
        own, other = signed_in(server), signed_in(server)
        for visitor in (own, other):
            visitor.submit("/sign-out")
        assert [other.post("/sign-in", user=own.user, password="wrong").status for _ in range(11)] == [401] * 10 + [429]
        own.submit("/sign-in", user=own.user, password=PASSWORD)
        earlier = own.cookies["mimir_mark"]
        own.submit("/settings/password", current=PASSWORD, password="a different one", again="a different one")
        own.submit("/sign-out")
        other.cookies["mimir_mark"] = earlier
        assert other.post("/sign-in", user=own.user, password="a different one").status == 429
        assert [own.post("/sign-in", user=own.user, password="wrong").status for _ in range(11)] == [401] * 10 + [429]


def test_someone_signed_in_is_led_past_the_form(server):
    visitor = signed_in(server)
    for wanted, location in {"/agents": "/agents", "//example.com": "/", "": "/"}.items():
        assert visitor.get("/sign-in", next=wanted).headers["location"] == location


def test_a_browser_at_an_unknown_address_gets_a_page(server):
    visitor, browser = signed_in(server), {"Accept": "text/html"}
    for path in ("/nowhere", "/settings/keys/nothing"):
        reply = visitor.send("GET", path, headers=browser)
        assert (reply.status, "Back to projects" in reply.text) == (404, True)
    for path, location in {"/agents/?a=1": "/agents?a=1", "/%2Fexample.com/": "/"}.items():
        assert visitor.send("GET", path, headers=browser).headers["location"] == location
    assert visitor.get("/settings/keys/revoke").status == 405
