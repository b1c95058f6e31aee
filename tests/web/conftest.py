"""TEST_DATABASE=postgresql and TEST_BROWSER=firefox run these tests on the other database and browser."""

import os
from typing import NamedTuple

import pytest
from playwright.sync_api import sync_playwright

from tests.support.harness import Agent, Server, require_program
from tests.web.tabs import tab
from tests.web.visitor import Visitor, signed_in

FIREFOX_PREFERENCES = {
    "network.dns.localDomains": "mimir.test",
    "network.proxy.type": 0,
    # No background requests.
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


class Shop(NamedTuple):
    """A project, with its owner in a browser and as an agent."""

    server: Server
    owner: Visitor
    agent: Agent
    name: str

    def at(self, page=""):
        return f"/projects/{self.name}/{page}".rstrip("/")


def new_shop(server):
    owner = signed_in(server)
    agent = server.agent(owner.user)
    owner.submit("/projects", repo=agent.repo)
    return Shop(server, owner, agent, agent.repo.rpartition("/")[2])


@pytest.fixture
def server(shared_servers):
    return shared_servers(os.environ.get("TEST_DATABASE", "sqlite"))


@pytest.fixture(scope="module")
def browser(request):
    if os.environ.get("TEST_BROWSER") != "firefox":
        yield request.getfixturevalue("chromium")
        return
    with sync_playwright() as playwright:
        yield playwright.firefox.launch(
            channel="moz-firefox",  # stock Firefox, over WebDriver BiDi
            executable_path=require_program("firefox"),
            firefox_user_prefs=FIREFOX_PREFERENCES,
            env=os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},  # lets the settings server be replaced
        )


@pytest.fixture
def page(browser, shop):
    """A tab in which the shop's owner is signed in."""
    with tab(browser, shop.server.url, shop.owner) as opened:
        yield opened


@pytest.fixture
def shop(server):
    return new_shop(server)


@pytest.fixture
def any_shop(any_server):
    return new_shop(any_server)
