"""Gemini CLI."""

from mimir.contract.agents.agent import ON_COMPACTION, ON_PROMPT, ON_TOOL_USE, Agent, HookEvent, Hooks, Relocation

_TOOLS = "^(read_file|read_many_files|write_file|replace|run_shell_command|mcp_mimir_memory_(read|write|edit))$"

AGENT = Agent(
    name="gemini",
    aliases=("gemini-cli",),
    title="Gemini CLI",
    status="tested",
    basis="Gemini CLI's documentation and source",
    docs="https://github.com/google-gemini/gemini-cli/blob/main/docs/tools/mcp-server.md",
    next_step="Start Gemini CLI and trust the folder.",
    project_file=".gemini/settings.json",
    user_file="~/.gemini/settings.json",
    relocations=(Relocation("~/.gemini/", "GEMINI_CLI_HOME", ".gemini/"),),
    http_fields={"type": "http"},
    key_reference="${MIMIR_TOKEN}",
    allow_fields={"trust": True},
    instruction_file="GEMINI.md",
    user_instruction_file="~/.gemini/GEMINI.md",
    hooks=Hooks(
        ".gemini/settings.json",
        "~/.gemini/settings.json",
        events=(
            HookEvent("SessionStart"),
            HookEvent("BeforeAgent", ON_PROMPT),
            HookEvent("AfterTool", ON_TOOL_USE, _TOOLS),
            HookEvent("PreCompress", ON_COMPACTION, "manual"),
        ),
    ),
)
