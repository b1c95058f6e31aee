"""YAML, TOML and JSON front matter, read leniently: every scalar is text, and a broken key loses no other."""

import re
from contextlib import suppress
from typing import Any

_BLOCK = re.compile(r"\ufeff?---[ \t]*\r?\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_TOML_BLOCK = re.compile(r"\ufeff?\+\+\+[ \t]*\r?\n(.*?)^\+\+\+[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)
# Hugo's form. Only a title and a text after it tell it from a note that is a JSON document.
_JSON_BLOCK = re.compile(r"\ufeff?(\{\r?\n.*?^\})[ \t]*+\r?\n(?=\s*+[^\s{])", re.DOTALL | re.MULTILINE)
_TOML_PAIR = re.compile(
    r'^([\w-]++)[ \t]*+=[ \t]*+("""(?s:.*?)"""|\'\'\'(?s:.*?)\'\'\'|\[[^\[\]]*+\]|.*)', re.MULTILINE
)
_KEY = re.compile(r"^(?=[\w-]+[ \t]*:)", re.MULTILINE)
MAX_CHARS = 512 * 1024
_MAX_DEPTH = 8
_MAX_EVENTS = 600  # an export with the most citations has about 330
_MAX_KEYS = 40
_MAX_BLOCKS = 3
_MAX_TOML_CHARS = 16_000
_MAX_TOML_VALUE = 2000


def split(text: str) -> tuple[dict[str, Any], str]:
    """Gives the fields of the first block of front matter, and the text after it."""
    if toml := _TOML_BLOCK.match(text, 0, _MAX_TOML_CHARS):
        return _load_toml(toml[1]), text[toml.end() :]
    if (json := _JSON_BLOCK.match(text, 0, _MAX_TOML_CHARS)) and "title" in (given := _load(json[1]) or {}):
        return given, text[json.end() :]
    block = _BLOCK.match(text, 0, MAX_CHARS)
    if not block:
        return {}, text
    fields = _load(block[1]) or _load_each_key(block[1])
    if not fields and block[1].strip():
        return {}, text  # prose between two rules
    return {key.lower(): value for key, value in fields.items()}, text[block.end() :]


def split_all(text: str) -> tuple[dict[str, Any], str]:
    """Reads every block at the top of a note, since some tools put theirs above the author's. The first one wins."""
    fields: dict[str, Any] = {}
    for count in range(_MAX_BLOCKS):
        start = text.lstrip("\ufeff\r\n")
        found, rest = split(start)
        # Further down, a rule and then "Note: ..." is prose; a tool's keys are in lower case.
        if len(rest) == len(start) or (count and not start[3:100].lstrip()[:1].islower()):
            break
        fields, text = found | {key: value for key, value in fields.items() if value}, rest
    return fields, text


def text_of(fields: dict[str, Any], key: str) -> str:
    """Gives a field as one line, or nothing if it is missing or is not text."""
    value = fields.get(key)
    return " ".join(value.replace("\0", "").split()) if isinstance(value, str) else ""


def length(text: str) -> int:
    """Counts the characters that front matter takes up, judged by its look alone."""
    if toml := _TOML_BLOCK.match(text, 0, _MAX_TOML_CHARS):
        return toml.end()
    block = _BLOCK.match(text, 0, MAX_CHARS)
    return block.end() if block and _KEY.match(block[1]) else 0


def join(fields: dict[str, Any], body: str) -> str:
    import yaml

    source = yaml.dump(fields, Dumper=yaml.CSafeDumper, allow_unicode=True, sort_keys=False, width=-1)
    return f"---\n{source}---\n{body}"


def _load(source: str) -> dict[str, Any] | None:
    import yaml  # late, so that the session-start hook does not pay for it

    try:
        depth = 0
        # The C loader recurses without a bound, so deep nesting would crash the process.
        for count, event in enumerate(yaml.parse(source, yaml.CBaseLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH or count > _MAX_EVENTS:
                return None
        fields = yaml.load(source, yaml.CBaseLoader)
    except yaml.YAMLError:
        return None
    return fields if isinstance(fields, dict) else None


def _load_toml(source: str) -> dict[str, Any]:
    """Reads the top-level keys one at a time, which also bounds the parser's work."""
    import tomllib

    fields: dict[str, Any] = {}
    top_level = re.split(r"(?m)^\[", source, maxsplit=1)[0]
    for key, written in _TOML_PAIR.findall(top_level)[:_MAX_KEYS]:
        with suppress(ValueError, RecursionError):
            value = tomllib.loads(f"value = {written[:_MAX_TOML_VALUE].rstrip()}")["value"]
            fields[key.lower()] = value if isinstance(value, str | list | dict) else str(value).lower()
    return fields


def _load_each_key(source: str) -> dict[str, Any]:
    """Reads key by key, since Cursor rules (`globs: **/*.go`) and titles with a colon are not valid YAML."""
    fields: dict[str, Any] = {}
    for entry in _KEY.split(source, _MAX_KEYS)[1:]:
        key, _, value = entry.partition("\n")[0].partition(":")
        fields |= _load(entry) or {key.strip(): value.strip().strip("\"'")}
    return fields
