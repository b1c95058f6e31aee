"""Claude Code."""

from mimir.contract.agents.agent import ON_PROMPT, ON_TOOL_USE, Agent, AllowRule, HookEvent, Hooks, Relocation

_SETTINGS = (".claude/settings.json", "~/.claude/settings.json")
_TOOLS = "^(Read|Edit|Write|NotebookEdit|Bash|PowerShell|mcp__mimir__memory_(read|write|edit))$"

AGENT = Agent(
    name="claude-code",
    aliases=("claude",),
    title="Claude Code",
    status="tested",
    basis="Anthropic's documentation",
    docs="https://code.claude.com/docs/en/mcp",
    next_step="Start Claude Code and approve the mimir server.",
    project_file=".mcp.json",
    user_file="~/.claude.json",
    relocations=(
        Relocation("~/.claude.json", "CLAUDE_CONFIG_DIR", ".claude.json"),
        Relocation("~/.claude/", "CLAUDE_CONFIG_DIR"),
    ),
    bridge_fields={"type": "stdio"},
    http_fields={"type": "http"},
    key_reference="${MIMIR_TOKEN}",
    default_fields={"alwaysLoad": True},  # or the model has to search for the tools before it sees them
    allow_rule=AllowRule(*_SETTINGS, ("permissions", "allow"), "mcp__mimir"),
    instruction_file="CLAUDE.md",
    instruction_fallback="AGENTS.md",
    user_instruction_file="~/.claude/CLAUDE.md",
    hooks=Hooks(
        *_SETTINGS,
        events=(
            HookEvent("SessionStart"),
            HookEvent("UserPromptSubmit", ON_PROMPT),
            HookEvent(
                "PostToolUse",
                ON_TOOL_USE,
                _TOOLS,
            ),
            HookEvent("PostToolUseFailure", ON_TOOL_USE, "Bash|PowerShell"),
            HookEvent("SubagentStart", ("subagents",)),
        ),
    ),
)
