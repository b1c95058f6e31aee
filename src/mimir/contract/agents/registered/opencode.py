"""OpenCode."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from mimir.contract.agents.agent import (
    ON_COMPACTION,
    ON_PROMPT,
    ON_TOOL_USE,
    Agent,
    Gateway,
    GatewayAccess,
    HookEvent,
    Hooks,
)
from mimir.contract.agents.history import Command, History, Prompt, Reply, Step, Transcript


def _rows(database: Path, query: str, *values: str) -> Iterator[Any]:
    import sqlite3

    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as opened,
    ):
        yield from opened.execute(query, values)


def _transcripts(home: Path) -> Iterator[Transcript]:
    query = "SELECT id, directory, time_updated FROM session WHERE parent_id IS NULL"
    for database in home.glob("opencode*.db"):
        for session, folder, milliseconds in _rows(database, query):
            yield Transcript(Path(folder), milliseconds / 1000, partial(_steps, database, session))


def _steps(database: Path, session: str) -> Iterator[Step]:
    query = """
        SELECT json_extract(message.data, '$.role'), part.data
        FROM part JOIN message ON message.id = part.message_id
        WHERE part.session_id = ? AND json_valid(part.data) ORDER BY message.time_created, part.id
    """
    for role, part in _rows(database, query, session):
        match json.loads(part):
            case {"synthetic": True}:
                pass
            case {"type": "text", "text": str(text)}:
                yield Prompt(text) if role == "user" else Reply(text)
            case {
                "tool": "bash",
                "state": {"input": {"command": str(line)}, "output": str(output), "metadata": {"exit": int(code)}},
            }:
                yield Command(line, output, code)


def _gateway_settings(access: GatewayAccess) -> dict[tuple[str, ...], object]:
    return {
        ("provider", provider, "options", option): value
        for provider, version in {"anthropic": "v1", "openai": "v1", "google": "v1beta"}.items()
        for option, value in {"apiKey": access.key, "baseURL": f"{access.url}/{version}"}.items()
    }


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
    history=History("~/.local/share/opencode/", _transcripts),
    gateway=Gateway(".opencode/opencode.json", "~/.config/opencode/opencode.json", _gateway_settings, holds_key=True),
)
