"""The Mimir entries that agents' files hold."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from mimir.agents.client.logins import server_url
from mimir.agents.errors import CheckoutError
from mimir.agents.setup import jsonc
from mimir.agents.setup.configs import ConfigFile, open_config
from mimir.contract.agents import AGENTS, ENTRY_NAME, Agent

_OUR_PROGRAM = re.compile(r"(?:.*[/\\])?mimir(?:\.exe)?")
_OUR_HEADERS = re.compile(r"X-Mimir-|MIMIR_TOKEN|mimir-token|Bearer mimir_", re.IGNORECASE)


class Entry(NamedTuple):
    agent: Agent
    file: Path
    fields: dict[str, Any]

    @property
    def command(self) -> list[str]:
        """Empty for a direct HTTP entry."""
        words = [self.fields.get("command"), self.fields.get("args")]
        return [str(word) for part in words if part for word in (part if isinstance(part, list) else [part])]

    @property
    def is_ours(self) -> bool:
        """Grafana has a Mimir too."""
        if self.command:
            return any(_OUR_PROGRAM.fullmatch(word) and then == "mcp" for word, then in pairwise(self.command))
        return _OUR_HEADERS.search(str(self.fields)) is not None

    @property
    def url(self) -> str | None:
        """None for the local data folder, and where the login or a variable decides."""
        raw = dict(pairwise(self.command)).get("--url") or self.fields.get(self.agent.url_field)
        return server_url(str(raw)) if raw and not re.search(r"[${]", str(raw)) else None


def read_entry(agent: Agent, file: ConfigFile) -> Entry | None:
    """Whatever has Mimir's name, ours or not."""
    if ENTRY_NAME not in file.text:
        return None
    try:
        fields = jsonc.get(file.parse(), (agent.section, ENTRY_NAME))
    except (ValueError, RecursionError) as error:
        raise broken(file, error) from None
    return Entry(agent, file.path, fields) if isinstance(fields, dict) else None


def project_entries(root: Path) -> Iterator[Entry]:
    """Those that can be read; `mimir doctor` speaks of the others."""
    for agent in AGENTS.values():
        with suppress(CheckoutError):
            entry = read_entry(agent, open_config(agent.project_file, root)) if agent.project_file else None
            if entry and entry.is_ours:
                yield entry


def broken(file: ConfigFile, error: Exception) -> CheckoutError:
    return CheckoutError(f"{file.path} cannot be understood: {error}. Mend it first; nothing was changed.")
