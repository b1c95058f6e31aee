"""The user sends a prompt: the memories that bear on it, and a request for a note if it teaches something."""

import os
import re

from mimir import redact
from mimir.agents.hooks import capture
from mimir.agents.hooks.call import HookCall
from mimir.agents.hooks.moments import prompt_moment, typed_by_user
from mimir.contract.limits import QUERY_CHARS
from mimir.contract.recall import MOST_FILES

_READ_CHARS = 200_000
_ENDING_CHARS = 1000  # a request often follows a long paste
_MENTION = re.compile(r"(?<!\S)@([\w./-]*\w)")


def on_prompt(call: HookCall) -> str:
    prompt = typed_by_user(call.event.text("prompt")[:_READ_CHARS])
    moment = prompt_moment(prompt) if capture.may_ask(call) else None
    sent = _shortened(redact.text(prompt)) if call.wants("prompts") else ""
    # An agent attaches a file that is named with @, and no tool call tells of it.
    folder = call.event.folder(call.options["folder"])
    mentioned = [folder / name for name in _MENTION.findall(prompt)[:MOST_FILES]] if call.wants("files") else []
    files = list(filter(os.path.isfile, mentioned))
    if not (sent or files or moment):
        return ""
    recalled = call.recall(prompt=sent, files=files)
    parts = [call.deliver(recalled)]
    if moment and recalled.may_write:
        parts.append(capture.capture_line(call, moment, capture.related_name(recalled), occasion=prompt))
    return "\n\n".join(filter(None, parts))


def _shortened(prompt: str) -> str:
    if len(prompt) <= QUERY_CHARS:
        return prompt
    return f"{prompt[: QUERY_CHARS - _ENDING_CHARS - 1]}\n{prompt[-_ENDING_CHARS:]}"
