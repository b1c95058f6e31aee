from typing import NamedTuple

import pytest

from tests.support.harness import Agent, Server
from tests.web.visitor import Visitor, signed_in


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
