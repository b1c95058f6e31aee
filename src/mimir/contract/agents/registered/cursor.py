"""Cursor."""

from mimir.contract.agents.agent import Agent, Hook

AGENT = Agent(
    name="cursor",
    title="Cursor",
    status="confirmed",
    basis="Cursor's documentation, read in copies that others keep",
    docs="https://cursor.com/docs/mcp",
    next_step="Restart Cursor and switch mimir on in its MCP settings.",
    project_file=".cursor/mcp.json",
    user_file="~/.cursor/mcp.json",
    bridge_fields={"type": "stdio"},
    workspace_reference="${workspaceFolder}",
    user_workspace_reference="${workspaceFolder}",
    key_reference="${env:MIMIR_TOKEN}",
    hook=Hook(".cursor/hooks.json", "~/.cursor/hooks.json", "sessionStart", "cursor"),
)
