"""The coding agents that Mimir can set up. Each module of `registered` describes one, as its `AGENT`."""

import pkgutil
from importlib import import_module

from mimir.contract.agents import registered
from mimir.contract.agents.agent import Agent

_FOUND: list[Agent] = [
    import_module(f"{registered.__name__}.{module.name}").AGENT for module in pkgutil.iter_modules(registered.__path__)
]
AGENTS = {agent.name: agent for agent in sorted(_FOUND, key=lambda agent: (agent.status != "tested", agent.name))}


def find_agent(name: str) -> Agent | None:
    """The agent with this name or alias, in any case."""
    return next((agent for agent in _FOUND if name.lower() in (agent.name, *agent.aliases)), None)
