"""Makes a branch version the current one without losing what the current one has gained since they parted."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from mimir.contract import limits
from mimir.memory.store.records import StoredMemory

_TOKEN = re.compile(r"\s+|\S+")


class _Edit(NamedTuple):
    start: int
    end: int
    tokens: list[str]


def merged(base: StoredMemory, version: StoredMemory, current: StoredMemory) -> StoredMemory:
    """A three-way merge. Where both sides changed the same thing, the branch version wins."""
    fields = {
        name: getattr(current if getattr(version, name) == getattr(base, name) else version, name)
        for name in ("title", "summary", "kind", "pinned")
    }
    body = version.body if version.imported else _merged_text(base.body, version.body, current.body)
    if body is None or len(body.encode()) > limits.BODY_BYTES:
        body, fields = version.body, fields | {"title": version.title, "summary": version.summary}
    gained = [cite for cite in current.cites if cite not in base.cites]
    return replace(version, **fields, body=body, cites=list(dict.fromkeys(version.cites + gained))[: limits.CITES])


def _merged_text(base: str, ours: str, theirs: str) -> str | None:
    """Applies both changes if they lie in separate stretches of the text."""
    if theirs in (base, ours) or ours == base:
        return theirs if ours == base else ours
    tokens = _TOKEN.findall(base)
    first, second = sorted(_edit(tokens, _TOKEN.findall(text)) for text in (ours, theirs))
    if first.end > second.start:
        return None
    between = tokens[first.end : second.start]
    return "".join([*tokens[: first.start], *first.tokens, *between, *second.tokens, *tokens[second.end :]])


def _edit(before: list[str], after: list[str]) -> _Edit:
    """The one stretch that covers every difference. Unlike a full diff, finding it takes linear time."""
    start = _shared(before, after)
    tail = _shared(before[start:][::-1], after[start:][::-1])
    return _Edit(start, len(before) - tail, after[start : len(after) - tail])


def _shared(one: list[str], other: list[str]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
