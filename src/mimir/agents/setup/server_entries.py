"""Reading Mimir's entry in an agent's list of MCP servers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from mimir.agents.client.logins import server_url
from mimir.agents.errors import CheckoutError
from mimir.agents.setup import jsonc
from mimir.agents.setup.configs import ConfigFile, broken, open_config
from mimir.contract.agents import AGENTS
from mimir.contract.agents.agent import SERVER_NAME, Agent

_OUR_PROGRAM = re.compile(r"(?:.*[/\\])?mimir(?:\.exe)?")
_OUR_HEADERS = re.compile(r"X-Mimir-|MIMIR_TOKEN|mimir-token|Bearer mimir_", re.IGNORECASE)


class ServerEntry(NamedTuple):
    agent: Agent
    file: Path
    fields: dict[str, Any]

    @property
    def command(self) -> list[str]:
        """The program and its arguments. Empty for a direct HTTP entry."""
        words = [self.fields.get("command"), self.fields.get("args")]
        return [str(word) for part in words if part for word in (part if isinstance(part, list) else [part])]

    @property
    def is_ours(self) -> bool:
        """Whether it leads to this Mimir, and not to another server of that name, such as Grafana's."""
        if self.command:
            return any(_OUR_PROGRAM.fullmatch(word) and then == "mcp" for word, then in pairwise(self.command))
        return _OUR_HEADERS.search(str(self.fields)) is not None

    @property
    def url(self) -> str | None:
        """The server's address. None for the local data folder, and where the login or a variable decides."""
        raw = dict(pairwise(self.command)).get("--url") or self.fields.get(self.agent.url_field)
        return server_url(str(raw)) if raw and not re.search(r"[${]", str(raw)) else None


def read_entry(agent: Agent, file: ConfigFile) -> ServerEntry | None:
    """The entry that has Mimir's name, ours or not."""
    if SERVER_NAME not in file.text:
        return None
    try:
        fields = jsonc.get(file.parse(), (agent.section, SERVER_NAME))
    except (ValueError, RecursionError) as error:
        raise broken(file, error) from None
    return ServerEntry(agent, file.path, fields) if isinstance(fields, dict) else None


def project_entries(root: Path) -> Iterator[ServerEntry]:
    """Our entries in a checkout's files. `mimir doctor` reports a file that cannot be read."""
    for agent in AGENTS.values():
        with suppress(CheckoutError):
            entry = read_entry(agent, open_config(agent, agent.project_file, root)) if agent.project_file else None
            if entry and entry.is_ours:
                yield entry
