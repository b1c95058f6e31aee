"""`mimir login` by code. The whole trip, with a terminal and a browser, is in test_rollout."""

import re
import subprocess

import pytest
from sqlalchemy import func, select, update

from mimir.access.caller import CONSOLE
from mimir.access.oauth.devices import DeviceCodes
from mimir.contract.errors import RateLimited
from mimir.storage import clock
from mimir.storage.tables.access import device_codes
from tests.support.harness import Agent, Server
from tests.support.machine import MIMIR, Machine
from tests.support.oauth import OAuthClient, post_form
from tests.web.visitor import signed_in


def start(server, device="laptop"):
    return post_form(server.port, "/oauth/device", client_id="mimir-cli", device=device)[1]


def poll(server, started, client_id="mimir-cli"):
    grant_type = "urn:ietf:params:oauth:grant-type:device_code"
    fields = {"grant_type": grant_type, "client_id": client_id, "device_code": started["device_code"]}
    return post_form(server.port, "/oauth/token", **fields)[1]


@pytest.mark.parametrize(("answer", "said"), [("allow", "Logged in"), ("deny", "was denied")])
def test_a_machine_with_no_browser_prints_a_code(server, tmp_path, answer, said):
    visitor, machine = signed_in(server), Machine(tmp_path)
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([MIMIR, "login", server.url, "--no-browser"], env=machine.env, **pipes) as login:
        code = re.search(rf"code is (\S+)\. Confirm it at {server.url}/device", login.stdout.readline())[1]
        assert code in visitor.get("/device", user_code=code.lower().replace("-", " ")).text
        visitor.submit("/device", user_code=code, answer=answer)
        assert said in login.stdout.read()
    assert login.returncode == (answer == "deny")
    assert len(server.services.keys.all(CONSOLE, visitor.user)) == (answer == "allow")


def test_a_code_gives_one_key_named_after_its_machine(any_server):
    visitor = signed_in(any_server)
    for device in ("Ann's Laptop", "Ann's Laptop", "1234", ""):
        started = start(any_server, device)
        assert poll(any_server, started)["error"] == "authorization_pending"
        visitor.submit("/device", user_code=started["user_code"], answer="allow")
        assert visitor.post("/device", user_code=started["user_code"], answer="deny").status == 404
        assert "projects" in Agent(any_server.port, poll(any_server, started)["access_token"]).call("project_list")
        assert poll(any_server, started)["error"] == "invalid_grant"
    names = [key.name for key in any_server.services.keys.all(CONSOLE, visitor.user)]
    assert names == ["ann-s-laptop", "ann-s-laptop-2", "host-1234", "login"]


def test_an_old_code_a_disabled_user_and_another_client_get_no_key(server):
    visitor, other_client = signed_in(server), OAuthClient(server.port).id
    old, approved = start(server), start(server)
    visitor.submit("/device", user_code=approved["user_code"], answer="allow")
    with server.services.database.write() as connection:
        connection.execute(update(device_codes).filter_by(user_code=old["user_code"]).values(expires_at=clock.now()))
    assert "wrong, used or expired" in visitor.get("/device", user_code=old["user_code"]).text
    assert poll(server, old)["error"] == "expired_token"
    assert poll(server, approved, other_client)["error"] == "unauthorized_client"
    assert post_form(server.port, "/oauth/device", client_id=other_client)[1]["error"] == "invalid_client"
    server.services.users.disable(CONSOLE, visitor.user)
    assert poll(server, approved)["error"] == "invalid_grant"


def test_waiting_codes_are_bounded_and_old_ones_go(tmp_path):
    server = Server(tmp_path)
    with server.services as services:
        codes = DeviceCodes(services.audit)
        with pytest.raises(RateLimited):
            for number in range(101):
                codes.create(f"secret{number}", f"code{number}", "laptop", "one address")
        with services.database.write() as connection:
            connection.execute(update(device_codes).values(expires_at=clock.now() - 1))
        codes.create("secret", "code", "laptop", "one address")
        with services.database.read() as connection:
            assert connection.scalar(select(func.count()).select_from(device_codes)) == 1


def test_a_server_where_nobody_has_a_password_asks_for_a_key(tmp_path):
    with Server(tmp_path / "server", embedding_model="none") as server:
        done = Machine(tmp_path).run("login", server.url, "--browser", stdin=server.agent().key)
    assert ("needs a key" in done.stderr, "Logged in" in done.stdout) == (True, True)
