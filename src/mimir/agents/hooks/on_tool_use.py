"""A tool has run: the memories that cite its files or match its error, and a request for a note after a fix."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mimir.agents.hooks import capture
from mimir.agents.hooks.call import HookCall
from mimir.agents.hooks.event import Event, decoded, first_text
from mimir.agents.hooks.failures import failure_lines
from mimir.agents.hooks.handoff import fingerprint
from mimir.agents.hooks.shell import ShellCommand, patched_files
from mimir.contract.recall import seen_key

_SHELL_TOOL = re.compile(r"bash|shell|terminal|exec_command", re.IGNORECASE)
_FILE_TOOL = re.compile(r"read|edit|write|replace|patch|create_?file", re.IGNORECASE)
_MEMORY_TOOL = re.compile(r"memory_(?:read|write|edit)$")
_FILE_FIELDS = ("file_path", "filePath", "notebook_path", "absolute_path", "path", "files", "include")
_OUTPUT_FIELDS = ("stdout", "stderr", "output", "llmContent")
_EXIT_CODE = re.compile(r"^(?:Exit code:?|(?:Process|Command) exited with code) (-?\d{1,10})\b", re.I | re.MULTILINE)


def on_tool_use(call: HookCall) -> str:
    event = call.event
    tool, given = event.text("tool_name"), event.tool_input
    folder = event.folder(call.options["folder"])
    if _MEMORY_TOOL.search(tool):  # what the agent has read or written itself is in its context
        call.session.seen.add(seen_key(first_text(given, "project") or None, first_text(given, "path")))
    elif _SHELL_TOOL.search(tool):
        return _after_command(call, ShellCommand(first_text(given, "command", "cmd")), folder)
    elif _FILE_TOOL.search(tool) and call.wants("files"):
        files = _named_files(given, folder)
        return call.deliver(call.recall(files=files)) if files and not call.is_backing_off() else ""
    return ""


def _after_command(call: HookCall, command: ShellCommand, folder: Path) -> str:
    if call.event.fields.get("is_interrupt") or call.is_backing_off():
        return ""
    files = command.files(folder) if call.wants("files") else []
    failure = failure_lines(command, *_outcome(call.event)) if command.task else None
    errors = failure if failure and call.wants("errors") else []
    failed_before = f"failed-{fingerprint(call.event.session, command.task)}"
    related = call.session.flags.pop(failed_before) if command.task else None
    is_fixed = related is not None and failure is None and capture.may_ask(call)
    recalled = call.recall(errors=errors, files=files) if errors or files or is_fixed else None
    if failure is not None:
        call.session.flags.add(failed_before, capture.related_name(recalled) if recalled else "")
    if not recalled:
        return ""
    line = capture.capture_line(call, "fix", related or "") if is_fixed and recalled.may_write else ""
    return "\n\n".join(filter(None, [call.deliver(recalled), line]))


def _outcome(event: Event) -> tuple[str, int | None]:
    if event.name.lower() == "posttoolusefailure":
        return event.text("error", "error_message"), 1
    response = decoded(event.fields.get("tool_response", event.fields.get("tool_output")))
    fields = response if isinstance(response, dict) else {"output": response}
    output = "\n".join(filter(None, (first_text(fields, name) for name in _OUTPUT_FIELDS)))
    codes = [fields.get("exit_code"), fields.get("exitCode"), *map(int, _EXIT_CODE.findall(output))]
    # Claude Code sends a failure as another event, and Gemini CLI states every code but 0.
    usual = 0 if "interrupted" in fields or "llmContent" in fields else None
    return output, next((code for code in codes if isinstance(code, int)), usual)


def _named_files(given: Mapping[str, Any], folder: Path) -> list[Path]:
    values = (given.get(name) for name in _FILE_FIELDS)
    names = [name for value in values for name in (value if isinstance(value, list) else [value])]
    patch = first_text(given, "command", "input", "patch", "patchText")
    return [folder / name for name in names if isinstance(name, str) and name] + patched_files(patch, folder)
