"""Cuts a memory into the texts that are embedded."""

import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain

import msgspec

from mimir.search import analysis

# Part of every embedder's id: raise it with any change to the texts made here.
VERSION = 4

_TITLE_CHARACTERS = 100
_HEAD_CHARACTERS = 400
_PASSAGE_CHARACTERS = 1000
_PASSAGE_TOKENS = 220
_SHORT_REST = 500
_ASIDE_FROM_CHARACTERS = 600
_ASIDE_CHARACTERS = 300
_ASIDE_WORDS = 4
_ASIDE_NOVELTY = 0.75
_ROOT_LETTERS = 5

# Best first: before a heading, then after a paragraph, a line, a sentence, a word.
_BREAKS = [
    re.compile(pattern)
    for pattern in (
        r"\n(?=#{1,6} |[^\n]{1,100}\n[=~^-]{4})",
        r"\n\r?\n(?=[^\r\n])",
        r"\n(?=[^\r\n])",
        r"[.!?] |[。！？]",
        r"\s(?=\S)",
    )
]
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_MARKUP = re.compile(r"(?<=\w)\]\([^\s()]*\)|<a name[^<>]*></a>|[`*|]+|(?<![CF])#+|([^\w\s])\1{2,}")
_WORD = re.compile(r"\w+")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n[ \t\r]*\n\s*|\n(?= {0,8}(?:[-*+#]|\d\d?\.))")
_PROSE = re.compile(r"(?:[-*+] |\d\d?\. )?\**[^\W\d_a-z][^{}|=]*")


class Passage(msgspec.Struct, frozen=True):
    """A text to embed. `start` and `end` are characters of the body, and both 0 for the head."""

    text: str
    hash: bytes
    start: int
    end: int


def plain(text: str) -> str:
    """Text as the model reads it best: `camelCase` in words, and no markup to spend tokens on."""
    return " ".join(_MARKUP.sub(" ", _HUMP.sub(" ", text.replace("\\", ""))).split())


def cut(title: str, summary: str, body: str, count_tokens: Callable[[str], int]) -> list[Passage]:
    """The head, then the passages of the body and their asides, each distinct text once."""
    head = _titled(plain(title[:_HEAD_CHARACTERS]), plain(summary[:_HEAD_CHARACTERS]))[:_HEAD_CHARACTERS]
    passages = {head: _passage(head, 0, 0)}
    title = plain(title[:_TITLE_CHARACTERS])
    for start, end in _spans(body, _said_by_head(head, summary, body), count_tokens):
        if text := plain(body[start:end]):
            text = _titled(title, text)
            passages.setdefault(text, _passage(text, start, end))
        if len(body) > _ASIDE_FROM_CHARACTERS and (aside := _aside(title, body, start, end)):
            text = plain(body[aside[0] : aside[1]])
            passages.setdefault(text, _passage(text, *aside))
    return list(passages.values())


def sentences(body: str, start: int, end: int) -> list[tuple[int, int]]:
    """The spans of the sentences, list items and headings in a stretch of the body."""
    edges = [start, *(edge for gap in _SENTENCE_BREAK.finditer(body, start, end) for edge in gap.span()), end]
    return [(first, last) for first, last in zip(edges[::2], edges[1::2], strict=True) if first < last]


def _aside(title: str, body: str, start: int, end: int) -> tuple[int, int] | None:
    """The sentence of a passage that shares fewest words with the rest, if it is so unlike it as to be drowned out."""
    spans = sentences(body, start, end)
    words = [_roots(body[first:last]) for first, last in spans]
    counts = Counter(chain(_roots(title), *words))
    novelties = [
        (sum(counts[word] == 1 for word in own) / len(own), first, last)
        for (first, last), own in zip(spans, words, strict=True)
        if len(own) >= _ASIDE_WORDS and last - first <= min(_ASIDE_CHARACTERS, (end - start) // 2)
        if _PROSE.fullmatch(body, first, last)
    ]
    novelty, first, last = max(novelties, default=(0, 0, 0))
    return (first, last) if novelty >= _ASIDE_NOVELTY else None


def _roots(text: str) -> set[str]:
    """The first letters of each word but the stop words: near enough to stems, and far quicker."""
    return {word[:_ROOT_LETTERS] for word in set(_WORD.findall(text.lower())) - analysis.STOP_WORDS}


def _said_by_head(head: str, summary: str, body: str) -> int:
    """How much of the body's opening needs no passage. A short remainder keeps its opening for context."""
    ending = summary.rstrip("…")[-24:]
    opening = body.find(ending, 0, 2 * _HEAD_CHARACTERS) + len(ending)
    if len(body) <= 2 * _HEAD_CHARACTERS and _words(plain(body)) in _words(head):
        return len(body)
    if len(body) - opening > _HEAD_CHARACTERS and body[:opening].endswith(ending):
        return opening if _words(plain(body[:opening])) in _words(head) else 0
    return 0


def _spans(body: str, start: int, count_tokens: Callable[[str], int]) -> Iterator[tuple[int, int]]:
    while start < len(body):
        room = min(_PASSAGE_CHARACTERS, len(body) - start)
        tokens = count_tokens(plain(body[start : start + room]))
        if tokens > _PASSAGE_TOKENS:
            room = max(room * _PASSAGE_TOKENS // tokens, _PASSAGE_TOKENS // 4)
        end = _best_break(body, start + room // 2, start + room)
        yield start, end
        start = end


def _best_break(body: str, earliest: int, latest: int) -> int:
    patterns = _BREAKS
    if latest >= len(body):  # what is left stays whole, unless it is long and a heading divides it
        patterns = _BREAKS[:1] if 2 * (latest - earliest) > _SHORT_REST else []
    for pattern in patterns:
        if breaks := [match.end() for match in pattern.finditer(body, earliest, latest)]:
            # Chosen by content, not by distance, so that the cuts after an edit fall back into step.
            return max(breaks, key=lambda at: (zlib.crc32(body[at : at + 32].encode()), at))
    return min(latest, len(body))


def _titled(title: str, text: str) -> str:
    return text if text.startswith(title.rstrip(".…")) else f"{title}\n{text}".rstrip()


def _words(text: str) -> str:
    return " ".join(_WORD.findall(text))


def _passage(text: str, start: int, end: int) -> Passage:
    return Passage(text, hashlib.blake2b(text.encode(), digest_size=16).digest(), start, end)
