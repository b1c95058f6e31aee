"""Gemini CLI."""

import os
import re
from collections.abc import Iterator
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
    Relocation,
    RequiredSetting,
)
from mimir.contract.agents.history import Command, History, Prompt, Reply, Step, Transcript, json_lines, text_of

_TOOLS = "^(read_file|read_many_files|write_file|replace|run_shell_command|mcp_mimir_memory_(read|write|edit))$"


def _projects(home: Path) -> Iterator[tuple[Path, Path]]:
    """Each folder that Gemini CLI has run in, and where it keeps what belongs to it."""
    for marker in home.glob("tmp/*/.project_root"):
        yield Path(os.fsdecode(marker.read_bytes().strip())), marker.parent


def _transcripts(home: Path) -> Iterator[Transcript]:
    for folder, kept in _projects(home):
        for file in kept.glob("chats/*.jsonl"):
            yield Transcript(folder, file.stat().st_mtime, partial(_steps, file))


def _steps(file: Path) -> Iterator[Step]:
    # A message is written again each time that it grows.
    latest = {str(record["id"]): record for record in json_lines(file) if isinstance(record, dict) and "id" in record}
    for message in latest.values():
        text = text_of(message.get("content"))
        if text and message.get("type") in ("user", "gemini"):
            yield Prompt(text) if message["type"] == "user" else Reply(text)
        if isinstance(calls := message.get("toolCalls"), list):
            yield from _commands(calls)


def _commands(calls: list[Any]) -> Iterator[Command]:
    for call in calls:
        match call:
            case {
                "name": "run_shell_command",
                "args": {"command": str(line)},
                "result": [{"functionResponse": {"response": {"output": str(output)}}}, *_],
            }:
                yield Command(line, output, 1 if re.search(r"^Exit Code: [1-9]", output, re.MULTILINE) else 0)


def _notes(home: Path, root: Path) -> list[Path]:
    return [file for folder, kept in _projects(home) if folder == root for file in kept.glob("memory/*.md")]


def _gateway_settings(access: GatewayAccess) -> dict[tuple[str, ...], object]:
    return {("GEMINI_API_KEY",): access.key, ("GOOGLE_GEMINI_BASE_URL",): access.url}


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
    history=History("~/.gemini/", _transcripts, _notes, user_notes="GEMINI.md"),
    gateway=Gateway(
        ".gemini/.env",
        "~/.gemini/.env",
        _gateway_settings,
        holds_key=True,
        required=RequiredSetting(
            "~/.gemini/settings.json",
            ("security", "auth", "selectedType"),
            "gemini-api-key",
            "run /auth in it and choose the Gemini API key",
        ),
        overriding_variables=("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
    ),
)
