from typing import NamedTuple

import pytest
from playwright.sync_api import sync_playwright

from tests.support.harness import Agent, Server, require_program
from tests.web.visitor import Visitor, signed_in

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP mimir.test 127.0.0.1",  # loopback, which Chromium treats as plain HTTP on a LAN
]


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
def shop(server):
    return new_shop(server)


@pytest.fixture
def any_shop(any_server):
    return new_shop(any_server)


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require_program("chromium"), args=CHROMIUM_FLAGS)
