"""OpenCode."""

from mimir.contract.agents.agent import ON_COMPACTION, ON_PROMPT, ON_TOOL_USE, Agent, HookEvent, Hooks

AGENT = Agent(
    name="opencode",
    title="OpenCode",
    status="tested",
    basis="OpenCode's documentation",
    docs="https://opencode.ai/docs/mcp-servers",
    next_step="Restart OpenCode.",
    project_file="opencode.json",
    user_file="~/.config/opencode/opencode.json",
    preferred_suffix=".jsonc",
    section="mcp",
    bridge_fields={"type": "local"},
    command_is_list=True,
    http_fields={"type": "remote", "oauth": False},
    key_reference="{env:MIMIR_TOKEN}",
    allows_by_default=True,
    instruction_rivals=("AGENTS.md", "CLAUDE.md"),
    user_instruction_file="~/.config/opencode/AGENTS.md",
    hooks=Hooks(
        ".opencode/plugins/mimir.js",
        "~/.config/opencode/plugins/mimir.js",
        events=(
            HookEvent("SessionStart"),
            HookEvent("UserPromptSubmit", ON_PROMPT),
            HookEvent("PostToolUse", ON_TOOL_USE),
            HookEvent("SubagentStart", ("subagents",)),
            HookEvent("PreCompact", ON_COMPACTION),
        ),
        shape="plugin",
    ),
)
