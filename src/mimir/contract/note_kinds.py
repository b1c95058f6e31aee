"""The kind and the pin that a file's owner would expect, from its front matter, its place and its shape."""

import re
from typing import Any

from mimir.contract.arguments import KINDS, Kind
from mimir.contract.frontmatter import text_of
from mimir.contract.markdown import is_decision_record

_NAMED_KINDS: dict[str, Kind] = {
    **{kind: kind for kind in KINDS},
    "adr": "decision",
    "runbook": "procedure",
    "feedback": "convention",  # Claude Code's name for a correction that the user gave
}
_ABOUT_A_FOLDER = re.compile(r"(?:^|/)(?:readme|_?index|(?:[^/]*[-_ ])?template)\.\w+$")
_PLACES: dict[Kind, re.Pattern[str]] = {
    "decision": re.compile(r"/(?:adrs?|(?:architecture[-_ ])?decisions?(?:[-_ ](?:records|log))?)/|/adr[-_ ]?\d"),
    "convention": re.compile(
        r"\.mdc$|/\.(?:cursor|windsurf|cline|roo)?rules(?:/|$)|/\.\w+/(?:rules|steering)/|[-.]instructions\.md$"
    ),
    "procedure": re.compile(r"/(?:runbooks?|playbooks?)/|/skill\.md$"),
}
# How Cursor, Windsurf and Kiro say that a rule is for every session.
_ALWAYS_ON = {"alwaysapply": "true", "trigger": "always_on", "inclusion": "always"}
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


def kind_of(name: str, fields: dict[str, Any], body: str) -> Kind | None:
    """Finds the kind, passing over a value that is another tool's, such as `kind: Deployment`."""
    nested = metadata if isinstance(metadata := fields.get("metadata"), dict) else {}
    for value in (text_of(fields, "kind"), text_of(fields, "type"), text_of(nested, "type")):
        if kind := _NAMED_KINDS.get(value.lower()):
            return kind
    name = "/" + name.lower().replace("\\", "/")
    if _ABOUT_A_FOLDER.search(name):
        return None
    by_place = next((kind for kind, place in _PLACES.items() if place.search(name)), None)
    return by_place or ("decision" if is_decision_record(body, name) else None)


def pin_of(fields: dict[str, Any]) -> bool | None:
    always_on = any(text_of(fields, key).lower() == value for key, value in _ALWAYS_ON.items())
    return _BOOLEANS.get(text_of(fields, "pinned").lower(), always_on or None)
