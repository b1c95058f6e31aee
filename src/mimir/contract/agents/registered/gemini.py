"""Gemini CLI."""

from mimir.contract.agents.agent import Agent, Hook, Relocation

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
    hook=Hook(".gemini/settings.json", "~/.gemini/settings.json"),
)
