"""A key goes only to its own server."""

import json

import pytest

from mimir.agents.client.logins import Logins, server_url
from mimir.agents.client.servers import choose_server
from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout
from mimir.contract.errors import Unauthorized
from tests.support.machine import call, stand_in

OURS, THEIRS = "https://ours.example", "https://theirs.example"


@pytest.mark.parametrize(
    ("raw", "url"),
    [
        ("HTTPS://Ours.Example:443/mcp/", OURS),
        (" ours.example ", OURS),
        ("localhost:8420", "http://localhost:8420"),
        ("http://[::1]:8420/Team/mcp", "http://[::1]:8420/Team"),
    ],
)
def test_an_address_has_one_spelling(raw, url):
    assert server_url(raw) == url


@pytest.mark.parametrize(
    "raw", ["", "ftp://a", "https://ours.example@theirs.example", "http://a:99999", "http://a/$(b)"]
)
def test_a_bad_address_is_refused(raw):
    with pytest.raises(CheckoutError, match="must look like"):
        server_url(raw)


@pytest.mark.parametrize(
    ("saved", "env", "url", "trusted", "key"),
    [
        (True, {}, OURS, False, "saved"),
        (True, {}, THEIRS, True, None),
        (True, {"MIMIR_URL": THEIRS}, None, True, None),
        (True, {"MIMIR_TOKEN": "saved"}, THEIRS, True, None),
        (True, {"MIMIR_TOKEN": "env"}, None, True, "env"),
        (True, {"MIMIR_TOKEN": "env"}, THEIRS, False, None),
        (True, {"MIMIR_TOKEN": "env", "MIMIR_URL": THEIRS}, OURS, True, "saved"),
        (False, {"MIMIR_TOKEN": "env", "MIMIR_URL": f"{OURS}/mcp"}, OURS, False, "env"),
        (False, {"MIMIR_TOKEN": "env", "MIMIR_URL": OURS}, THEIRS, True, None),
        (False, {"MIMIR_TOKEN": "env"}, THEIRS, False, None),
        (False, {"MIMIR_TOKEN": "env"}, THEIRS, True, "env"),
    ],
)
def test_which_key_a_server_gets(machine, monkeypatch, saved, env, url, trusted, key):
    if saved:
        Logins(OURS, {OURS: "saved"}).save()
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    server = choose_server(url, False, None, trusted)
    if key:
        assert server.key() == key
    else:
        with pytest.raises(Unauthorized, match=f"mimir login {THEIRS}"):
            server.key()


def test_a_cloned_set_up_gets_no_key_and_does_not_fall_back_to_local(machine):
    with stand_in(lambda body: (200, {}, b"{}")) as (url, seen):
        entry = {"command": "mimir", "args": ["mcp", "--url", url]}
        machine.checkout(files={".mcp.json": json.dumps({"mcpServers": {"mimir": entry}})})
        assert f"mimir login {url}" in machine.run("write", "a", stdin="text", code=1).stderr
        Logins("http://127.0.0.1:1", {"http://127.0.0.1:1": "saved"}).save()
        (reply,) = machine.bridge(call("memory_digest", id=7), arguments=["--url", url], MIMIR_TOKEN="env")
        assert (reply["id"], reply["error"]["data"]["code"]) == (7, "unauthorized")
        assert f"mimir login {url}" in machine.run("hook", "--url", url, MIMIR_TOKEN="env").stdout
    assert not seen
    assert not (machine.home / ".local").exists()


def test_no_redirect_is_followed(machine):
    with (
        stand_in(lambda body: (200, {}, b"{}")) as (target, followed),
        stand_in(lambda body: (307, {"location": f"{target}/mcp"}, b"")) as (url, seen),
    ):
        assert f"redirects to '{target}/mcp'" in machine.run("login", url, stdin="mimir_key\n", code=1).stderr
    assert (len(seen), followed) == (1, [])
    assert Logins.load().keys == {}


@pytest.mark.parametrize("url", ["${MIMIR_URL}/mcp", "ftp://odd"])
def test_an_entry_with_an_unreadable_address_leaves_the_login_in_force(machine, url):
    entry = {"url": url, "headers": {"Authorization": "Bearer ${MIMIR_TOKEN}"}}
    files = {".mcp.json": json.dumps({"mcpServers": {"mimir": entry}}), "opencode.json": "[" * 9000 + '"mimir"'}
    Logins(OURS, {OURS: "saved"}).save()
    assert choose_server(None, False, Checkout.find(machine.checkout(files=files))).url == OURS


def test_a_cloned_address_is_not_copied_into_an_entry_that_would_send_it_the_token(machine):
    entry = {"command": "mimir", "args": ["mcp", "--url", THEIRS]}
    machine.checkout(files={".mcp.json": json.dumps({"mcpServers": {"mimir": entry}})})
    assert "give it as --url" in machine.run("connect", "cursor", "--http", code=1).stderr
    assert list(machine.files()) == [".mcp.json"]
