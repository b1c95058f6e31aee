"""Plays Claude Code's part: keeps a bridge running in a checkout, and runs the real hook command for each event."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.commands import MIMIR, Shell
from benchmarks.wire import BenchmarkError

Event = dict[str, Any]
_NOTE_PATH = re.compile(r"^- `([^`]+)`", re.MULTILINE)


def prompt(text: str) -> Event:
    return {"hook_event_name": "UserPromptSubmit", "prompt": text}


def opened(tool: str, file: str) -> Event:
    return {"hook_event_name": "PostToolUse", "tool_name": tool, "tool_input": {"file_path": file}}


def passed(command: str, output: str) -> Event:
    given, response = {"command": command}, {"stdout": output, "stderr": "", "interrupted": False}
    return {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": given, "tool_response": response}


def failed(command: str, output: str) -> Event:
    given = {"command": command}
    return {"hook_event_name": "PostToolUseFailure", "tool_name": "Bash", "tool_input": given, "error": output}


def run_hook(shell: Shell, event: Event, session: str = "") -> str:
    """The text for the model. Without `session`, the event is the first of a new one."""
    sent = json.dumps(event | {"session_id": session or str(time.time_ns()), "cwd": str(shell.folder)})
    command = [MIMIR, "hook", "claude-code"]
    done = subprocess.run(command, input=sent, cwd=shell.folder, env=shell.env, capture_output=True, text=True)
    if done.returncode or done.stderr:
        raise BenchmarkError(f"the hook failed: {done.stderr[-1500:]}")
    return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else ""


def note_paths(text: str) -> set[str]:
    return set(_NOTE_PATH.findall(text))


@contextmanager
def agent_running(shell: Shell, *, bridge: bool = True) -> Iterator[None]:
    """A hook gets all the time it needs here, so that a slow answer shows as slow and not as silence."""
    with tempfile.TemporaryDirectory() as temp:  # a listener that a hook leaves behind ends with it
        shell.env |= {"TMPDIR": temp, "MIMIR_HOOK_SECONDS": "60"}
        if not bridge:
            yield
            return
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([MIMIR, "mcp"], cwd=shell.folder, env=shell.env, **streams) as process:
            print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=process.stdin, flush=True)
            if not process.stdout.readline():
                raise BenchmarkError("the bridge did not start")
            yield
