"""Decides what text each result of a search shows, so that nothing is said twice and the whole stays short."""

import re

import msgspec

from mimir.contract.markdown import shorten
from mimir.search.snippets import Snippet, snippet

_FIRST_LENGTH = 420
_LATER_LENGTH = 200
_SHORTEST = 80
_FIELD_NAMES = 40  # what a snippet costs beyond its text
_WORD = re.compile(r"\w+")


class Preview(msgspec.Struct, frozen=True):
    """A result has a snippet, or else the part of its summary that its title does not already say, or neither."""

    summary: str = ""
    snippet: Snippet | None = None


class Previews:
    """Hands out a budget of characters to the results of one query, best first."""

    def __init__(self, query: str, characters: int) -> None:
        self._query = query
        self._room = characters
        self._shown: set[str] = set()
        self._length = _FIRST_LENGTH

    def next(self, title: str, summary: str, body: str, passage: tuple[int, int]) -> Preview:
        length, self._length = min(self._length, self._room), _LATER_LENGTH
        if length < _SHORTEST:
            return Preview()
        # Most notes are a sentence or two, which the summary holds whole.
        found = None if _says(summary, body) else snippet(self._query, body, *passage, length)
        if found and not _says(f"{title} {summary}"[: len(title) + length], found.text):
            text = beyond_title(title, found.text)
            heading = None if not found.heading or _says(title, found.heading) else found.heading
            preview = Preview(snippet=Snippet(text, heading, found.offset))
            self._room -= len(heading or "") + _FIELD_NAMES
        else:
            text = shorten(beyond_title(title, summary), length)
            preview = Preview(summary=text)
        if text in self._shown and len(text) >= _SHORTEST:  # copies of one text, as imports often are
            return Preview()
        self._shown.add(text)
        self._room -= len(text)
        return preview


def beyond_title(title: str, text: str) -> str:
    """The text without the title, if the title is its first sentence or was cut from its opening."""
    opening = title.removesuffix("…")
    rest = text.removeprefix(opening)
    if rest == text or not opening:
        return text
    if not rest.strip(" .!?。"):
        return ""
    if opening != title:
        return f"…{rest.lstrip()}"
    return rest.lstrip() if title[-1] in ".!?。！？" else text


def _says(text: str, part: str) -> bool:
    """Whether the text has all of the part's words in a row, whatever markup stands between them."""
    if len(part) > 2 * len(text) + 20:
        return False
    if part == text:  # as for most short notes
        return bool(_WORD.search(part))
    words = " ".join(_WORD.findall(part.removesuffix("…")))
    return bool(words) and words in " ".join(_WORD.findall(text))
