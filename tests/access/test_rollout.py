"""A company's set-up, whole: nginx before two replicas, a real identity provider, and real clients and browser."""

import asyncio
import json
import os
import pty
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import httpx2
import pytest
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata
from playwright.sync_api import expect

from mimir.access import audit_log
from mimir.access.caller import CONSOLE
from tests.support.harness import Agent, Server, fails, require_program, unique, wait_until
from tests.support.identity_providers import RealProvider
from tests.support.machine import MIMIR, Machine, call, stand_in
from tests.support.nginx import nginx
from tests.support.oauth import OAuthClient, allow, query_of
from tests.support.real_agents import REAL_AGENTS, Mcp
from tests.web.visitor import signed_in

REPO = "git.example.com/acme/shop"
FACT = "Deploys are frozen on Fridays."
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def site(postgres, tmp_path_factory):
    """What the admin does once, before anyone is hired."""
    folder, database_url = tmp_path_factory.mktemp("rollout"), postgres.new_database()
    replicas = [Server(folder, database_url=database_url, embedding_model="none") for _ in range(2)]
    with ExitStack() as stack:
        port = stack.enter_context(nginx(folder, *(each.port for each in replicas)))
        provider = stack.enter_context(RealProvider(folder, url := f"http://127.0.0.1:{port}"))
        # Only one rechecks this often: under load, two could spend the same refresh token within so short a period.
        replicas[1].configure(oidc_recheck_minutes=0.02)
        for replica in replicas:
            replica.configure(**provider.settings, oidc_domains="example.com")
            stack.enter_context(replica)
        replicas[0].cli("team", "create", "engineering", "--group", "eng")
        replicas[0].cli("team", "grant", "engineering", "git.example.com/acme/", "write")
        replicas[0].agent("admin", REPO).write(path="deploys", body=FACT)
        yield SimpleNamespace(port=port, url=url, provider=provider, replicas=replicas, services=replicas[0].services)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def sign_in(page, subject):
    page.get_by_role("link", name="Sign in with single sign-on").click()
    page.get_by_label("Who").fill(subject)
    press(page, "Continue")


def hire(site, **claims):
    name = unique("hire")
    site.provider.put(name, **{"email": f"{name}@example.com", "email_verified": True, "groups": ["eng"]} | claims)
    return name


def browser_command(machine):
    """A BROWSER that only notes the address it is given, and a function that waits for that."""
    script, noted = machine.home / "browser", machine.home / "opened"
    script.write_text(f'#!/bin/sh\nprintf %s "$1" >{noted}.new && mv {noted}.new {noted}\n')
    script.chmod(0o755)
    return str(script), lambda: wait_until(lambda: noted.exists() and noted.read_text(), "the browser to open")


def refusal(agent):
    body = agent.post(call("memory_search", query="deploys", project="shop"))[2]
    return json.loads(body).get("error", {}).get("data", {}).get("code")


def test_a_new_hire_joins_with_no_admin_and_leaves_with_nothing(site, chromium, tmp_path):
    name, machine = hire(site), Machine(tmp_path)
    machine.checkout(remote=f"git@{REPO.replace('/', ':', 1)}.git")
    browser, opened = browser_command(machine)
    terminal, stdin = pty.openpty()
    pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with chromium.new_context() as context, stand_in(lambda _: (200, {}, b"Connected")) as (client_url, _):
        page = context.new_page()
        with subprocess.Popen([MIMIR, "login", site.url], env=machine.env | {"BROWSER": browser}, **pipes) as login:
            page.goto(opened())
            sign_in(page, name)
            expect(page.get_by_text(re.search(r"[A-Z]{4}-[A-Z]{4}", login.stdout.readline())[0])).to_be_visible()
            press(page, "Allow")
            assert f"Logged in to {site.url} as {name}" in login.stdout.read()
        os.close(terminal)
        os.close(stdin)
        machine.run("connect", "claude-code")
        assert FACT in machine.run("search", "when are deploys frozen").stdout
        assert FACT in json.dumps(machine.bridge(call("memory_search", query="deploys")))
        page.get_by_role("link", name="Your access").click()
        expect(page.get_by_role("row", name="shop")).to_contain_text("the team engineering, for git.example.com/acme/")

        client = OAuthClient(site.port, redirect_uris=[client_url])
        page.goto(site.url + client.authorization_url(redirect_uri=client_url))
        page.get_by_label("Read-only").check()
        page.get_by_label("shop").check()
        press(page, "Allow")
        expect(page.get_by_text("Connected")).to_be_visible()
        tokens = client.redeem(query_of(page.url)["code"], redirect_uri=client_url)[1]
        hosted = Agent(site.port, tokens["access_token"])
        assert hosted.found("deploys") == ["deploys"]
        with fails("forbidden", "read-only"):
            hosted.write(path="a", body="x")

        site.provider.put(name, email=f"{name}@example.com", email_verified=True, groups=[])
        wait_until(lambda: refusal(hosted) == "forbidden", "leaving the group to take effect")
        assert "no read access" in machine.run("search", "deploys", code=1).stderr

        site.provider.remove(name)
        wait_until(lambda: refusal(hosted) == "unauthorized", "the removal to take effect")
        assert [refusal(hosted.at(port=each.port)) for each in site.replicas] == ["unauthorized"] * 2
        assert client.refresh(tokens)[1]["error"] == "invalid_grant"
        assert "disabled" in machine.run("search", "deploys", code=1).stderr
        page.goto(f"{site.url}/projects/shop")
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_an_existing_user_links_in_the_browser_and_an_outsider_stays_out(site, chromium):
    veteran, subject = signed_in(site.replicas[0]), hire(site)
    with chromium.new_context(base_url=site.url) as context:
        context.add_cookies([{"name": "mimir_login", "value": veteran.cookies["mimir_login"], "url": site.url}])
        (page := context.new_page()).goto("/settings/access")
        press(page, "Link to localhost")
        page.get_by_label("Who").fill(subject)
        press(page, "Continue")
        expect(page.get_by_text("Your teams: engineering.")).to_be_visible()
    with chromium.new_context(base_url=site.url) as context:
        (page := context.new_page()).goto("/")
        sign_in(page, hire(site, email_verified=False))
        expect(page.get_by_role("alert")).to_contain_text("has not verified that address")


@pytest.fixture
def reader(site):
    """A signed-in user who reaches the site through nginx."""
    visitor = signed_in(site.replicas[0])
    site.services.projects.grant(CONSOLE, REPO, visitor.user, "read")
    visitor.port = site.port
    return visitor


class SdkUser:
    """The storage and the browser that the SDK's OAuth client is given."""

    def __init__(self, visitor):
        self.visitor, self.tokens, self.client_info, self.consents = visitor, None, None, 0

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client_info

    async def set_client_info(self, client_info):
        self.client_info = client_info

    async def open(self, url):
        self.consents += 1
        self.answer = query_of(allow(self.visitor, url, answer="allow" if self.consents == 1 else "deny"))

    async def come_back(self):
        return AuthorizationCodeResult(**{"code": ""} | self.answer)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_sdk_signs_in_refreshes_and_is_cut_off(site, reader, mode):
    user = SdkUser(reader)
    metadata = OAuthClientMetadata(client_name="The SDK", redirect_uris=["http://localhost:1/callback"])
    auth = OAuthClientProvider(f"{site.url}/mcp", metadata, user, user.open, user.come_back)

    async def search():
        async with (
            httpx2.AsyncClient(auth=auth, timeout=60) as http,
            Client(streamable_http_client(f"{site.url}/mcp", http_client=http), mode=mode) as client,
        ):
            return (await client.call_tool("memory_search", {"query": "deploys", "project": "shop"})).content[0].text

    async def use():
        assert FACT in await search()
        first, auth.context.token_expiry_time = user.tokens, 1
        assert FACT in await search()
        assert (user.tokens.refresh_token != first.refresh_token, user.consents) == (True, 1)
        held = Agent(site.port, user.tokens.access_token, REPO)
        assert [refusal(held.at(port=each.port)) for each in site.replicas] == [None, None]
        site.replicas[1].cli("key", "revoke", f"{reader.user}/the-sdk")
        assert [refusal(held.at(port=each.port)) for each in site.replicas] == ["unauthorized"] * 2
        with pytest.raises(ExceptionGroup):
            await search()
        assert user.consents > 1  # all that it could do was to ask the user again

    with ThreadPoolExecutor(1) as thread:  # Playwright may hold this thread's event loop
        thread.submit(asyncio.run, use()).result()


def test_codex_signs_in_refreshes_and_is_cut_off(site, reader, scripted_model, tmp_path):
    codex, machine = REAL_AGENTS["codex"](scripted_model), Machine(tmp_path)
    machine.checkout()
    settings = 'mcp_oauth_credentials_store = "file"\nmcp_optional_startup_grace_ms = 60000\n'
    entry = f'[mcp_servers.mimir]\nurl = "{site.url}/mcp"\ndefault_tools_approval_mode = "approve"\n'
    # Its browser is curl, which has the user's cookie, allows the request, and follows the redirect.
    answer = f"-b mimir_login={reader.cookies['mimir_login']} -d form_token={reader.token} -d answer=allow"
    machine.put(
        {
            machine.home / ".codex/config.toml": settings + entry,
            (browser := machine.home / "browser"): f'#!/bin/sh\n{require_program("curl")} -sL {answer} "$1" &\n',
        }
    )
    browser.chmod(0o755)
    done = codex.run_command(machine, ["codex", "mcp", "login", "mimir"], [site.port], {"BROWSER": str(browser)})
    assert done.returncode == 0, done.stdout + done.stderr

    def search():
        step = Mcp("memory_search", query="deploys", project="shop")
        return codex.run(machine, "Look it up.", step, ports=[site.port]).received

    saved = machine.home / ".codex/.credentials.json"
    ((name, first),) = json.loads(saved.read_text()).items()
    saved.write_text(json.dumps({name: first | {"expires_at": 1}}))
    assert FACT in search()
    assert json.loads(saved.read_text())[name]["refresh_token"] != first["refresh_token"]
    site.services.credentials.revoke(CONSOLE, f"{reader.user}/codex")
    assert FACT not in search()
    refused = audit_log.AuditFilter(user=reader.user, key="codex", outcome="unauthorized")
    wait_until(lambda: audit_log.page(site.services.audit, CONSOLE, refused, 1), "the refusal's audit row")
