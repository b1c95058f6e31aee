"""Edits to JSON with comments and trailing commas that leave every other character where it is."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

Path = Sequence[str | int]
_TOKEN = re.compile(r'\s+|//[^\r\n]*|/\*.*?(?:\*/|\Z)|("(?:[^"\\]|\\.)*+"?|[\w.+-]+|.)', re.DOTALL)
_CLOSERS = {"{": "}", "[": "]"}
_DEEPEST = 100


class _Node(NamedTuple):
    start: int
    end: int
    value: Any
    members: list["_Member"]


class _Member(NamedTuple):
    key: str | int
    start: int
    node: _Node
    comma: int | None


def loads(text: str) -> Any:
    """Raises ValueError, which names the line."""
    with suppress(ValueError, RecursionError):  # plain JSON is read far quicker
        return json.loads(text)
    return _parse(text).value


def get(document: Any, path: Path) -> Any:
    """None if the path leads nowhere."""
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def put(text: str, path: Path, value: object) -> str:
    """Sets a value, making the objects on the way to it. An index past the end of a list appends."""
    node = _parse(text)
    for depth, key in enumerate(path):
        if not isinstance(node.value, dict if isinstance(key, str) else list):
            name = ".".join(map(str, path[:depth])) or "the top level"
            raise ValueError(f"{name} is not {'an object' if isinstance(key, str) else 'a list'}")
        if not (member := _member(node, key)):
            for inner in reversed(path[depth + 1 :]):
                value = {inner: value} if isinstance(inner, str) else [value]
            return _append(text, node, key, value)
        node = member.node
    if node.value == value:
        return text
    return text[: node.start] + _dumps(text, value, _indent_at(text, node.start)) + text[node.end :]


def drop(text: str, path: Path) -> str:
    """Removes a value, and each container around it that is left with nothing, not even a comment."""
    parent = _parse(text)
    for key in path[:-1]:
        if not (step := _member(parent, key)):
            return text
        parent = step.node
    if not (member := _member(parent, path[-1])):
        return text
    start = _space_before(text, member.start, member.node.end)
    cuts = [(start, member.node.end)]
    comma = member.comma
    if comma is None and len(parent.members) > 1:
        comma = parent.members[-2].comma
    if comma is not None:
        cuts.append((comma, comma + 1))
    end = parent.end
    for first, last in sorted(cuts, reverse=True):
        text, end = text[:first] + text[last:], end - (last - first)
    if text[parent.start + 1 : end - 1].strip():
        return text
    return drop(text, path[:-1]) if len(path) > 1 else text[: parent.start + 1] + text[end - 1 :]


def _member(node: _Node, key: str | int) -> _Member | None:
    return next((member for member in reversed(node.members) if member.key == key), None)


def _append(text: str, node: _Node, key: str | int, value: object) -> str:
    newline, outer = _newline(text), _indent_at(text, node.start)
    last = node.members[-1] if node.members else None
    on_own_line = last and "\n" in text[node.start : last.start]
    indent = _indent_at(text, last.start) if last and on_own_line else outer + _unit(text)
    label = f"{json.dumps(key)}: " if isinstance(key, str) else ""
    added = f"{newline}{indent}{label}{_dumps(text, value, indent)}{',' if last and last.comma else ''}"
    head = text[: node.end - 1].rstrip()
    tail = text[len(head) :]
    if not last and "\n" not in text[len(head) : node.end]:
        tail = newline + outer + text[node.end - 1 :]
    if last and last.comma is None:
        head = f"{head[: last.node.end]},{head[last.node.end :]}"
    return head + added + tail


def _space_before(text: str, start: int, end: int) -> int:
    """Where the white space before a member begins, short of joining what follows it to a line comment."""
    head = text[:start].rstrip()
    rest_of_line = text[end:].partition("\n")[0].strip(", \t\r")
    return start if rest_of_line and "//" in head.rpartition("\n")[2] and _ends_in_comment(head) else len(head)


def _ends_in_comment(head: str) -> bool:
    *_, last = _TOKEN.finditer(head)
    return last[0].startswith("//")


def _dumps(text: str, value: object, indent: str) -> str:
    return json.dumps(value, indent=_unit(text), ensure_ascii=False).replace("\n", _newline(text) + indent)


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _unit(text: str) -> str:
    found = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return found[1] if found else "  "


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _parse(text: str) -> _Node:
    tokens: Iterator[re.Match[str]] = (token for token in _TOKEN.finditer(text) if token[1])

    def unexpected(token: re.Match[str]) -> ValueError:
        line = text.count("\n", 0, token.start()) + 1
        return ValueError(f"line {line} is not valid JSON")

    def take() -> re.Match[str]:
        if token := next(tokens, None):
            return token
        raise ValueError("it ends before its JSON does")

    def value(token: re.Match[str], depth: int) -> _Node:
        if token[0] not in _CLOSERS or depth > _DEEPEST:
            try:
                return _Node(token.start(), token.end(), json.loads(token[0]), [])
            except ValueError:
                raise unexpected(token) from None
        start, is_object, closer = token.start(), token[0] == "{", _CLOSERS[token[0]]
        members: list[_Member] = []
        token = take()
        while token[0] != closer:
            member_start = token.start()
            key: str | int = len(members)
            if is_object:
                key = value(token, depth + 1).value
                if not isinstance(key, str) or take()[0] != ":":
                    raise unexpected(token)
                token = take()
            node = value(token, depth + 1)
            token = take()
            if token[0] not in (",", closer):
                raise unexpected(token)
            members.append(_Member(key, member_start, node, token.start() if token[0] == "," else None))
            token = take() if token[0] == "," else token
        plain = {member.key: member.node.value for member in members}
        return _Node(start, token.end(), plain if is_object else list(plain.values()), members)

    root = value(take(), 0)
    if extra := next(tokens, None):
        raise unexpected(extra)
    return root
