"""What differs between two memories, or two versions of one."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice, takewhile
from typing import Literal

from markupsafe import Markup

from mimir.contract.results import Memory

Line = tuple[Literal["same", "gone", "added", "gap"], str]
_CONTEXT = 3
_MOST_COMPARED = 2000 * 2000  # matching is quadratic at worst; past this, the stretch shows as replaced whole
_MOST_SHOWN = 4000


def changes(old: Memory | None, new: Memory) -> list[Line]:
    """The fields that changed, then the body."""
    before, after = _fields(old), _fields(new)
    lines: list[Line] = [("gone", field) for field in before if field not in after]
    lines += [("added", field) for field in after if field not in before]
    body = list(islice(_compare(_lines(old), _lines(new)), _MOST_SHOWN + 1))
    if len(body) > _MOST_SHOWN:
        body[-1] = ("gap", f"Only the first {_MOST_SHOWN:,} lines of this change are shown.")
    return [*lines, ("gap", "Body"), *body] if lines and body else lines + body


def with_own_words_marked(one: str, other: str) -> tuple[Markup, Markup]:
    """Two short texts, each with the words marked that the other lacks."""
    left, right = (re.findall(r"\w+\s*|\W\s*", text) for text in (one, other))
    matcher = SequenceMatcher(None, [*map(str.strip, left)], [*map(str.strip, right)], autojunk=False)
    marked = [Markup(), Markup()]
    for kind, start, end, other_start, other_end in matcher.get_opcodes():
        for side, words in enumerate((left[start:end], right[other_start:other_end])):
            text = "".join(words)
            own = "" if kind == "equal" else text.rstrip()
            marked[side] += (Markup("<mark>{}</mark>").format(own) if own else "") + text[len(own) :]
    return marked[0], marked[1]


def _fields(memory: Memory | None) -> list[str]:
    if not memory:
        return []
    cites = [f"Cites: {cite.file}" + (f" “{cite.quote}”" if cite.quote else "") for cite in memory.cites]
    named = [f"Title: {memory.title}", f"Summary: {memory.summary}", f"Kind: {memory.kind}"]
    return named + ["Pinned"] * memory.pinned + cites


def _lines(memory: Memory | None) -> list[str]:
    return (memory.body or "").splitlines() if memory else []


def _compare(old: list[str], new: list[str]) -> Iterator[Line]:
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    gone, added = old[head : len(old) - tail], new[head : len(new) - tail]
    if not gone and not added:
        return
    yield from _same(old[:head], 0, _CONTEXT)
    steps = [("replace", 0, len(gone), 0, len(added))]
    if len(gone) * len(added) <= _MOST_COMPARED:
        steps = list(SequenceMatcher(None, gone, added).get_opcodes())
    for kind, start, end, new_start, new_end in steps:
        if kind == "equal":
            yield from _same(gone[start:end], _CONTEXT, _CONTEXT)
        else:
            yield from (("gone", line) for line in gone[start:end])
            yield from (("added", line) for line in added[new_start:new_end])
    yield from _same(old[len(old) - tail :], _CONTEXT, 0)


def _shared(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _same(lines: list[str], first: int, last: int) -> list[Line]:
    same: list[Line] = [("same", line) for line in lines]
    if (hidden := len(lines) - first - last) > 1:
        same[first : len(lines) - last] = [("gap", f"{hidden:,} unchanged lines")]
    return same
