"""Cursor."""

from mimir.contract.agents.agent import ON_COMPACTION, ON_TOOL_USE, Agent, HookEvent, Hooks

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
    hooks=Hooks(
        ".cursor/hooks.json",
        "~/.cursor/hooks.json",
        events=(
            HookEvent("sessionStart"),
            HookEvent("postToolUse", ON_TOOL_USE),
            HookEvent("preCompact", ON_COMPACTION),
        ),
        shape="cursor",
    ),
)
