"""A hook's event, in one shape whichever agent sent it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

SESSION_START = "SessionStart"


class Event(NamedTuple):
    name: str
    fields: Mapping[str, Any]

    def text(self, *names: str) -> str:
        """The first of these fields that holds text."""
        return first_text(self.fields, *names)

    @property
    def session(self) -> str:
        return self.text("session_id", "sessionId", "conversation_id", "transcript_path")

    @property
    def subagent(self) -> str:
        return self.text("agent_id")

    @property
    def tool_input(self) -> Mapping[str, Any]:
        found = decoded(self.fields.get("tool_input"))
        return found if isinstance(found, dict) else {"input": found}

    def folder(self, default: str) -> Path:
        """Where the event's relative paths start."""
        return Path(default, self.text("cwd"), first_text(self.tool_input, "workdir", "dir_path", "cwd"))


def parse_event(raw: bytes) -> Event:
    """Input that is no event stands for the start of a session. An event that was cut short stands for nothing."""
    text = raw.decode("utf-8-sig", errors="replace").strip()
    fields = decoded(text)
    if not isinstance(fields, dict):
        return Event("" if text.startswith("{") else SESSION_START, {})
    return Event(first_text(fields, "hook_event_name", "hookEventName") or SESSION_START, fields)


def first_text(fields: Mapping[str, Any], *names: str) -> str:
    found = next((value for name in names if isinstance(value := fields.get(name), str) and value), "")
    return found.encode(errors="replace").decode()  # an agent that shortens output can cut a surrogate pair in two


def decoded(value: object) -> object:
    """The object that a string holds as JSON, which is how some agents nest them; otherwise the value itself."""
    try:
        return json.loads(value) if isinstance(value, str) and value.startswith("{") else value
    except (ValueError, RecursionError):
        return value
