"""Changes to one setting in an agent's JSON or TOML file. Each leaves the rest of the text as it is.

They change the file's `text`, and raise ValueError if it cannot be understood.
"""

import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import tomlkit

from mimir.agents.setup import jsonc
from mimir.agents.setup.configs import ConfigFile
from mimir.contract.agents.snippets import toml_table


def get(file: ConfigFile, path: Sequence[str]) -> Any:
    return jsonc.get(file.parse(), path)


def put(file: ConfigFile, path: Sequence[str], value: object) -> None:
    """Sets a value, making the objects or tables on the way to it."""
    if get(file, path) == value:
        return
    if file.path.suffix == ".toml":
        file.text = _put_toml(file.text, path, value)
    else:
        file.text = jsonc.put(file.text if file.text.strip() else "{}\n", path, value)


def drop(file: ConfigFile, path: Sequence[str]) -> None:
    if get(file, path) is not None:
        file.text = _drop_toml(file.text, path) if file.path.suffix == ".toml" else jsonc.drop(file.text, path)


def set_listed(file: ConfigFile, path: Sequence[str], item: object, wanted: bool) -> None:
    """Adds an item to a list of a JSON file, or takes it out."""
    items = get(file, path)
    items = items if isinstance(items, list) else []
    if item in items and not wanted:
        file.text = jsonc.drop(file.text, (*path, items.index(item)))
    elif wanted and item not in items:
        file.text = jsonc.put(file.text if file.text.strip() else "{}\n", (*path, len(items)), item)


def _put_toml(text: str, path: Sequence[str], value: object) -> str:
    document = tomlkit.parse(text)
    newline = "\r\n" if "\r\n" in text else "\n"
    if len(path) == 1 and path[0] not in document and not isinstance(value, dict):
        # At the top, where taking it out again leaves no trace. Only a schema directive has to come first.
        start = text.find("\n") + 1 if text.startswith("#:") else 0
        return text[:start] + tomlkit.dumps({path[0]: value}).replace("\n", newline) + text[start:]
    if isinstance(value, dict) and jsonc.get(document, path) is None and len(path) <= 2:
        # A new table goes at the end, unless its parent is an inline table, which cannot be added to from there.
        gap = "" if not text else newline if text.endswith("\n") else 2 * newline
        with suppress(tomllib.TOMLDecodeError):
            tomllib.loads(longer := text + gap + toml_table(path, value).replace("\n", newline))
            return longer
    table: Any = document
    for key in path[:-1]:
        table = table.setdefault(key, {})
        if not isinstance(table, dict):
            raise ValueError(f"{key} is not a table")
    table[path[-1]] = value
    return tomlkit.dumps(document)


def _drop_toml(text: str, path: Sequence[str]) -> str:
    """Removes a statement at a time, since tomlkit would drop the comments above the next table along with ours."""
    document = tomlkit.parse(text)
    if isinstance(parent := jsonc.get(document, path[:-1]), tomlkit.items.InlineTable):
        del parent[path[-1]]
        return tomlkit.dumps(document)
    kept: list[str] = []
    table: list[str] = []
    for statement, keys in _toml_statements(text):
        if is_header := statement.lstrip().startswith("["):
            table = keys
        if not keys or (keys if is_header else table + keys)[: len(path)] != list(path):
            kept.append(statement)
        elif is_header and kept and not kept[-1].strip():
            kept.pop()
    return "".join(kept)


def _toml_statements(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each header, assignment, comment or blank line, with its dotted key."""
    statement = ""
    for line in re.split(r"(?<=\n)", text):
        statement += line
        with suppress(tomllib.TOMLDecodeError):  # the value goes on
            value, keys = tomllib.loads(statement), []
            while isinstance(value, dict) and value:
                key, value = next(iter(value.items()))
                keys.append(key)
            yield statement, keys
            statement = ""
