"""Windsurf."""

from mimir.contract.agents.agent import Agent

AGENT = Agent(
    name="windsurf",
    title="Windsurf",
    status="unconfirmed",
    basis="Windsurf's documentation covers the older Cascade agent only",
    docs="https://docs.windsurf.com/windsurf/cascade/mcp",
    next_step="Refresh the MCP servers. For Devin Desktop, its successor, run: mimir connect devin",
    user_file="~/.codeium/windsurf/mcp_config.json",
    url_field="serverUrl",
    key_reference="${env:MIMIR_TOKEN}",
)
