"""The authorization server, with each step of the flow done rightly and wrongly."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, update

from mimir.access import audit_log
from mimir.access.caller import CONSOLE
from mimir.storage import clock
from mimir.storage.tables.access import access_tokens, credentials
from tests.storage.dumps import dump
from tests.support.harness import Agent, Server, fails, new_repo, request, wait_until
from tests.support.oauth import REDIRECT, OAuthClient, allow, authorized_agent, post_form, query_of, register
from tests.web.visitor import signed_in


@pytest.fixture(scope="module")
def visitor(shared_servers):
    return signed_in(shared_servers("sqlite"))


@pytest.fixture
def client(server):
    return OAuthClient(server.port)


def works(client, tokens):
    return Agent(client.port, tokens["access_token"]).post({"jsonrpc": "2.0", "id": 1, "method": "ping"})[0] == 200


def error_of(reply):
    return reply[0], reply[1].get("error")


def newest(server, user):
    return server.services.credentials.all(CONSOLE, user)[-1]


def expire(server, table, *which):
    with server.services.database.write() as connection:
        connection.execute(update(table).where(*which).values(expires_at=clock.now()))


def test_the_challenge_leads_to_both_metadata_documents(server):
    status, headers, _ = request(server.port, "POST", "/mcp", "{}")
    document = "/.well-known/oauth-protected-resource/mcp"
    assert (status, headers["www-authenticate"]) == (
        401,
        f'Bearer resource_metadata="{server.url}{document}", scope="read write"',
    )
    resource = json.loads(request(server.port, "GET", document)[2])
    assert (resource["resource"], resource["authorization_servers"]) == (f"{server.url}/mcp", [server.url])
    issuer = json.loads(request(server.port, "GET", "/.well-known/oauth-authorization-server")[2])
    assert (issuer["issuer"], issuer["code_challenge_methods_supported"]) == (server.url, ["S256"])


def test_plain_http_off_loopback_offers_no_oauth(server, visitor, client):
    named = {"Host": "mimir.test"}
    assert request(server.port, "POST", "/mcp", "{}", named)[1]["www-authenticate"] == "Bearer"
    assert request(server.port, "GET", "/.well-known/oauth-authorization-server", None, named)[0] == 404
    assert "needs https" in visitor.send("GET", client.authorization_url(), None, named).text


def test_the_answer_carries_the_state_and_the_issuer(server, visitor, client):
    allowed = allow(visitor, client.authorization_url())
    assert allowed.startswith(f"{REDIRECT}?code=")
    assert query_of(allowed).items() >= {"state": "some-state", "iss": server.url}.items()
    before = newest(server, visitor.user)
    denied = query_of(allow(visitor, client.authorization_url(), answer="deny"))
    assert (denied["error"], denied["state"], "code" in denied) == ("access_denied", "some-state", False)
    assert newest(server, visitor.user) == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"redirect_uri": "https://other.example.com/callback"}, "Redirect URI"),
        ({"redirect_uri": f"{REDIRECT}/more"}, "Redirect URI"),
        ({"code_challenge": None, "code_challenge_method": None}, "code_challenge"),
        ({"code_challenge_method": "plain"}, "code_challenge_method"),
        ({"code_challenge_method": None}, "code_challenge_method"),
        ({"resource": "https://other.example.com/mcp"}, "invalid_target"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"client_id": "someone"}, "not known"),
        ({"client_id": "mimir-cli"}, "not known"),
        ({"client_id": "client.é"}, "cannot be read"),
        ({"client_id": None}, "not known"),
    ],
    ids=str,
)
def test_a_bad_request_is_shown_and_never_redirected(visitor, client, change, cause):
    address = client.authorization_url(**change)
    for reply in (visitor.get(address), visitor.post(address, answer="allow")):
        assert (reply.status, cause in reply.text) == (400, True), reply.text


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"code_verifier": "w" * 64}, "invalid_grant"),
        ({"code_verifier": None}, "invalid_request"),
        ({"redirect_uri": "https://other.example.com/callback"}, "invalid_grant"),
        ({"redirect_uri": None}, "invalid_grant"),
        ({"resource": "https://other.example.com/mcp"}, "invalid_target"),
        ({"client_id": "client.other"}, "invalid_grant"),
        ({"code": "guessed"}, "invalid_grant"),
    ],
    ids=str,
)
def test_a_code_is_good_only_as_it_was_asked_for(visitor, client, change, error):
    code = client.code(visitor)
    assert error_of(client.redeem(code, **change)) == (400, error)
    assert works(client, client.redeem(code)[1])


def test_an_old_code_is_refused(server, visitor, client):
    code = client.code(visitor)
    expire(server, credentials, credentials.c.id == newest(server, visitor.user).id)
    assert error_of(client.redeem(code)) == (400, "invalid_grant")


def test_a_replayed_code_ends_what_it_gave(visitor, client):
    code = client.code(visitor)
    tokens = client.redeem(code)[1]
    assert error_of(client.redeem(code)) == (400, "invalid_grant")
    assert not works(client, tokens)
    assert error_of(client.refresh(tokens)) == (400, "invalid_grant")


def test_refresh_tokens_rotate_and_a_replay_ends_them_all(any_server):
    client, visitor = OAuthClient(any_server.port), signed_in(any_server)
    issued = [client.tokens(visitor)]
    for _ in range(3):
        issued.append(client.refresh(issued[-1])[1])
    assert [works(client, tokens) for tokens in issued] == [False, False, True, True]
    assert error_of(client.refresh(issued[-1], client_id="client.other")) == (400, "invalid_grant")
    assert error_of(client.refresh(issued[-1], resource="https://other.example.com")) == (400, "invalid_target")
    assert error_of(client.refresh(issued[0])) == (400, "invalid_grant")
    assert not works(client, issued[-1])
    assert error_of(client.refresh(issued[-1])) == (400, "invalid_grant")
    wanted = audit_log.AuditFilter(user=visitor.user, tool="key_revoke")
    assert "used twice" in audit_log.page(any_server.services.audit, CONSOLE, wanted, 1)[0].detail


def test_one_of_many_racing_refreshes_wins(any_server):
    client = OAuthClient(any_server.port)
    tokens = client.tokens(signed_in(any_server))
    with ThreadPoolExecutor(4) as pool:
        assert sorted(status for status, _ in pool.map(client.refresh, [tokens] * 4)) == [200, 400, 400, 400]


def test_an_expired_token_is_challenged_and_can_be_refreshed(server, visitor, client):
    tokens = client.tokens(visitor)
    expire(server, access_tokens, access_tokens.c.credential_id == newest(server, visitor.user).id)
    status, headers, _ = Agent(server.port, tokens["access_token"]).post("{}")
    assert (status, 'error="invalid_token"' in headers["www-authenticate"]) == (401, True)
    assert works(client, client.refresh(tokens)[1])


def test_a_token_is_good_for_this_mcp_alone(server, client):
    tokens = client.tokens(signed_in(server, is_admin=True))
    assert request(server.port, "GET", "/metrics", None, Agent(0, tokens["access_token"]).headers)[0] == 401
    for other in (tokens["refresh_token"], tokens["refresh_token"][:-43], tokens["access_token"][:-1]):
        assert not works(client, {"access_token": other})
    key = server.agent().key
    assert error_of(client.refresh({"refresh_token": key})) == (400, "invalid_grant")
    assert not any(
        secret in str(dump(server)) for secret in (tokens["access_token"][-43:], tokens["refresh_token"][-43:])
    )


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_a_client_can_give_its_tokens_up(visitor, client, kind):
    tokens = client.tokens(visitor)
    assert post_form(client.port, "/oauth/revoke", client_id="client.other", token=tokens[kind])[0] == 400
    assert works(client, tokens)
    assert post_form(client.port, "/oauth/revoke", client_id=client.id, token=tokens[kind])[0] == 200
    assert not works(client, tokens)


def test_disabling_a_user_ends_their_tokens(server, client):
    leaver = signed_in(server)
    tokens, code = client.tokens(leaver), client.code(leaver)
    server.services.users.disable(CONSOLE, leaver.user)
    assert not works(client, tokens)
    assert error_of(client.refresh(tokens)) == error_of(client.redeem(code)) == (400, "invalid_grant")


def test_a_narrow_scope_cannot_be_widened(visitor, client):
    code = query_of(allow(visitor, client.authorization_url(scope="read offline_access")))["code"]
    tokens = client.refresh(client.redeem(code)[1], scope="read write")[1]
    assert tokens["scope"] == "read"
    with fails("forbidden", "read-only"):
        Agent(client.port, tokens["access_token"], new_repo()).write(path="a", body="x")


def test_a_client_without_the_repo_header_is_usable(server):
    visitor = signed_in(server)
    names = []
    for repo in (new_repo(), new_repo()):
        server.agent(visitor.user, repo).write(path="plan", body="The merger closes in May.")
        names.append(repo.rpartition("/")[2])
    with fails("project_required", names[0]):
        (anywhere := authorized_agent(visitor)).search(query="merger")
    assert anywhere.found("merger", project=names[0]) == ["plan"]
    held = authorized_agent(visitor, project=names[1])
    assert held.write(path="more", body="x")["created"]
    assert anywhere.paths(project=names[1]) == ["more", "plan"]


def test_an_authorization_is_listed_audited_undone_and_revoked_like_a_key(server):
    visitor = signed_in(server)
    (laptop := server.agent(visitor.user)).write(path="plan", body="Good.")
    (hosted := authorized_agent(visitor, laptop.repo)).write(path="plan", body="Bad.")
    made = newest(server, visitor.user)
    assert f"test-client OAuth #{made.id}" in visitor.get("/settings/keys").text
    assert "test-client" in server.cli("key", "list", "--user", visitor.user).stdout
    wanted = audit_log.AuditFilter(key=f"{visitor.user}/test-client", tool="memory_write")
    wait_until(lambda: audit_log.page(server.services.audit, CONSOLE, wanted, 1), "the audit row")
    undo = f"/projects/{laptop.repo.rpartition('/')[2]}/review/undo"
    visitor.submit(undo, key=made.id, since=f"{datetime.now(UTC) - timedelta(hours=1):%Y-%m-%dT%H:%M}")
    assert laptop.read(path="plan")["body"] == "Good."
    server.cli("key", "revoke", f"{visitor.user}/test-client")
    with fails("unauthorized", "revoked"):
        hosted.tree()


def test_a_refresh_does_not_renew_the_rate_limit(tmp_path):
    with Server(tmp_path, rate_limit=6, embedding_model="none") as server:
        client = OAuthClient(server.port)
        tokens = client.tokens(signed_in(server))
        for _ in range(4):
            Agent(server.port, tokens["access_token"]).call("project_list")
        tokens = client.refresh(tokens)[1]
        with fails("rate_limited"):
            Agent(server.port, tokens["access_token"]).call("project_list")
        assert client.refresh(tokens)[0] == 429


def test_registration_stores_nothing(server):
    def stored():
        with server.services.database.read() as connection:
            return {table.name: len(connection.execute(select(table)).all()) for table in tables}

    tables = [
        table for table in credentials.metadata.sorted_tables if table.name not in ("counters", "vectors", "audit")
    ]
    before = stored()
    assert len({register(server.port, client_name=f"Client {number}")[1]["client_id"] for number in range(30)}) == 30
    assert stored() == before
