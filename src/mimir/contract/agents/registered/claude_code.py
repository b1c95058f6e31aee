"""Claude Code."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mimir.contract.agents.agent import (
    ON_PROMPT,
    ON_TOOL_USE,
    Agent,
    AllowRule,
    Gateway,
    GatewayAccess,
    HookEvent,
    Hooks,
    Relocation,
)
from mimir.contract.agents.history import Command, History, Prompt, Reply, Step, Transcript, json_lines, text_of

_SETTINGS = (".claude/settings.json", "~/.claude/settings.json")
_TOOLS = "^(Read|Edit|Write|NotebookEdit|Bash|PowerShell|mcp__mimir__memory_(read|write|edit))$"


def _transcripts(home: Path) -> Iterator[Transcript]:
    for file in home.glob("projects/*/*.jsonl"):
        for record in json_lines(file):
            match record:
                case {"cwd": str(folder)}:
                    yield Transcript(Path(folder), file.stat().st_mtime, partial(_steps, file))
                    break


def _steps(file: Path) -> Iterator[Step]:
    commands: dict[str, str] = {}
    for record in json_lines(file):
        match record:
            case {"isSidechain": True} | {"isMeta": True} | {"isCompactSummary": True}:
                pass
            case {"type": "user" | "assistant" as role, "message": {"content": content}}:
                if text := text_of(content):
                    yield Prompt(text) if role == "user" else Reply(text)
                for block in content if isinstance(content, list) else ():
                    match block:
                        case {"name": "Bash", "id": str(call), "input": {"command": str(line)}}:
                            commands[call] = line
                        case {"tool_use_id": str(call), "content": result} if call in commands:
                            line, output = commands.pop(call), text_of(result)
                            # Any other error says that the command was refused or interrupted.
                            if not block.get("is_error") or output.startswith("Exit code"):
                                yield Command(line, output, 1 if block.get("is_error") else 0)


def _notes(home: Path, root: Path) -> Iterator[Path]:
    name = re.sub(r"[^A-Za-z0-9]", "-", str(root))
    # A longer name is cut, and ends in a hash.
    return home.glob(f"projects/{name if len(name) <= 200 else name[:200] + '-*'}/memory/*.md")


def _gateway_settings(access: GatewayAccess) -> dict[tuple[str, ...], object]:
    return {
        ("apiKeyHelper",): access.key_command_line,
        ("env", "ANTHROPIC_BASE_URL"): access.url,
        # A provider's key in the shell would be preferred to the helper's, and sent to the gateway.
        ("env", "ANTHROPIC_API_KEY"): "",
        ("env", "ANTHROPIC_AUTH_TOKEN"): "",
    }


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
        largest_budget=3300,  # at 3 bytes a token. Past 10,000 characters, the model gets only a preview.
    ),
    history=History("~/.claude/", _transcripts, _notes),
    gateway=Gateway(
        ".claude/settings.local.json",
        "~/.claude/settings.json",
        _gateway_settings,
        overriding_variables=("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"),
    ),
)
