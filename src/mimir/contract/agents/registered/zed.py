"""Zed."""

from mimir.contract.agents.agent import Agent

AGENT = Agent(
    name="zed",
    title="Zed",
    status="confirmed",
    basis="Zed's source",
    docs="https://zed.dev/docs/ai/mcp",
    next_step="Open the folder in Zed and trust it.",
    project_file=".zed/settings.json",
    user_file="~/.config/zed/settings.json",
    windows_user_file="{apps}/Zed/settings.json",
    section="context_servers",
    instruction_rivals=(
        ".rules",
        ".cursorrules",
        ".windsurfrules",
        ".clinerules",
        ".github/copilot-instructions.md",
        "AGENT.md",
        "AGENTS.md",
        "CLAUDE.md",
        "GEMINI.md",
    ),
)
