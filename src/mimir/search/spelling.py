"""Finds what a query's words may stand for in these projects: a typo, a word half typed, or part of a compound."""

import re
from collections.abc import Callable, Iterable, Sequence

import msgspec
import numpy as np

from mimir.search import analysis
from mimir.search.index import ProjectIndex

_WORD = re.compile(r"(?<![\w.-])[^\W\d_]{3,40}(?![\w-]|\.\w)")  # not a part of an identifier
_MOST_WORDS = 6
_MOST_VARIANTS = 6
_SHORTEST_TYPO = 5
_SHORTEST_PART = 4
_RARE = 3  # a word in more memories than this has enough matches of its own
_ABJAD = re.compile("[\u0590-\u06ff]")  # Hebrew and Arabic join one-letter prepositions to short words


class Respelling(msgspec.Struct, frozen=True):
    text: str  # the query with its typos corrected and its last word completed, for the model to read
    variants: dict[int, list[int]]  # for a term of the query, the terms that also match it


def respell(indexes: Sequence[ProjectIndex], query: str, is_common: Callable[[str], bool]) -> Respelling:
    """The caller holds the indexes' locks. A word that `is_common` is taken to be spelt as it was meant."""
    words = {word: terms[0] for word in _WORD.findall(query.lower()) if len(terms := analysis.content_terms(word)) == 1}
    counts = _frequencies(indexes, words.values())
    rare = sorted((count, -len(word), word) for word, count in zip(words, counts, strict=True) if count <= _RARE)
    variants, corrections = {}, {}
    for count, _, word in rare[:_MOST_WORDS]:
        common, meant = is_common(word), {}
        if not count and query.lower().endswith(word):
            meant = _held(indexes, (other for index in indexes for other in index.vocabulary.beginning_with(word)))
        if not count and not meant and not common and len(word) >= _SHORTEST_TYPO:
            meant = _held(indexes, (other for index in indexes for other in index.vocabulary.misspelt_as(word)))
        if meant and not common:
            corrections[word] = next(iter(meant.values()))
        if found := meant or _held(indexes, _compounds(indexes, word, common)):
            variants[words[word]] = [term for term in found if term != words[word]]
    return Respelling(_WORD.sub(lambda match: corrections.get(match[0].lower(), match[0]), query), variants)


def _compounds(indexes: Sequence[ProjectIndex], word: str, common: bool) -> Iterable[str]:
    """The stored words that this word is a part of, and the stored words that make it up."""
    rest = 1 if _ABJAD.match(word) else _SHORTEST_PART
    # "port" is not a part of "transport", but "server" is one of "Datenbankserver".
    if rest == 1 or len(word) >= _SHORTEST_PART + 2 * common:
        for index in indexes:
            yield from (other for other in index.vocabulary.containing(word) if len(other) >= len(word) + rest)
    if rest == 1:
        yield from (word[cut:] for cut in (1, 2) if len(word) - cut > 2)
    elif not common:
        for cut in range(rest, len(word) - rest + 1):
            # German may put an "s" between the parts.
            firsts = [part for part in (word[:cut], word[:cut].removesuffix("s")) if _is_stored(indexes, part)]
            if firsts and _is_stored(indexes, word[cut:]):
                yield from (firsts[0], word[cut:])


def _is_stored(indexes: Sequence[ProjectIndex], word: str) -> bool:
    return any(word in index.vocabulary.words for index in indexes)


def _held(indexes: Sequence[ProjectIndex], words: Iterable[str]) -> dict[int, str]:
    """The terms of those words that live memories hold, most frequent first, each with its shortest word."""
    found: dict[int, str] = {}
    for word in sorted(set(words), key=lambda word: (len(word), word)):
        for term in analysis.content_terms(word)[:1]:
            found.setdefault(term, word)
    counts = dict(zip(found, _frequencies(indexes, found), strict=True))
    return {
        term: found[term] for term in sorted(found, key=lambda term: -counts[term])[:_MOST_VARIANTS] if counts[term]
    }


def _frequencies(indexes: Sequence[ProjectIndex], terms: Iterable[int]) -> list[int]:
    if not len(wanted := np.fromiter(terms, np.int64)):
        return []
    counts: list[int] = np.sum([index.frequencies(wanted) for index in indexes], axis=0).tolist()
    return counts
