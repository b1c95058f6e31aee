"""VS Code Copilot."""

from mimir.contract.agents.agent import ON_COMPACTION, ON_PROMPT, ON_TOOL_USE, Agent, HookEvent, Hooks

AGENT = Agent(
    name="vscode",
    aliases=("copilot",),
    title="VS Code Copilot",
    status="confirmed",
    basis="VS Code's documentation",
    docs="https://code.visualstudio.com/docs/agent-customization/mcp-servers",
    next_step="In VS Code, run 'MCP: List Servers' and start mimir.",
    project_file=".vscode/mcp.json",
    user_file="{apps}/Code/User/mcp.json",
    section="servers",
    bridge_fields={"type": "stdio"},
    # In the user's file this variable stops the server in an empty or multi-root window.
    workspace_reference="${workspaceFolder}",
    http_fields={"type": "http"},
    key_reference="${input:mimir-token}",
    key_prompt={"type": "promptString", "id": "mimir-token", "description": "Your Mimir key", "password": True},
    instruction_file=".github/copilot-instructions.md",
    hooks=Hooks(
        ".github/hooks/mimir.json",
        None,
        events=(
            HookEvent("SessionStart"),
            HookEvent("UserPromptSubmit", ON_PROMPT),
            HookEvent("PostToolUse", ON_TOOL_USE),
            HookEvent("SubagentStart", ("subagents",)),
            HookEvent("PreCompact", ON_COMPACTION),
        ),
        shape="flat",
    ),
)
