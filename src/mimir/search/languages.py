"""Tells when a query is in a language that the embedding model cannot read."""

import re

from mimir.search.analysis import STOP_WORDS
from mimir.search.embedder import Embedder

_WORD = re.compile(r"(?<![\w.-])[^\W\d_]+(?!\w|[.-]\w)")
# Other languages have these words too, so they are no sign of English.
_SHARED_STOP_WORDS = frozenset("a also am an as d do i in is m me no s so t to was we will".split())  # noqa: SIM905
_FEWEST_WORDS = 4
_UNKNOWN_SHARE = 0.2


def unreadable(query: str, embedder: Embedder) -> bool:
    """Whether the model reads only English, and much of the query seems to be in another language."""
    if embedder.calibration.multilingual:
        return False
    if sum(not embedder.reads(letter) for letter in query) > sum(map(str.isalpha, query)) / 5:
        return True
    words = _WORD.findall(query.lower())
    if len(words) < _FEWEST_WORDS or not (STOP_WORDS - _SHARED_STOP_WORDS).isdisjoint(words):
        return False
    # A list of technical terms has rare words too, but neither accents nor the short words of a grammar.
    is_sentence = any(len(word) <= 3 or not word.isascii() for word in words)
    return is_sentence and sum(not embedder.knows(word) for word in words) >= _UNKNOWN_SHARE * len(words)
