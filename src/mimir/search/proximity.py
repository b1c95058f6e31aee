"""How closely the query's words stand together in each candidate."""

from collections.abc import Sequence

import numpy as np

from mimir.search import analysis
from mimir.search.analysis import Terms
from mimir.search.arrays import Floats
from mimir.search.documents import Entry
from mimir.search.keywords import KeywordSearch, rarity

_WINDOW = 12
_MAX_WORDS = 255


class Proximity:
    """The places of the query's words in the candidates' `Entry.words`, laid end to end."""

    def __init__(self, search: KeywordSearch, query: Terms, entries: Sequence[Entry]) -> None:
        texts = [entry.words for entry in entries]
        self._titles = np.array([entry.title_words for entry in entries])
        self._search = search
        known = (search.spellings & analysis.KIND == analysis.WORD) & (search.owners < _MAX_WORDS)
        numbers = np.zeros(1 << 16, np.uint8)  # for each word code, its number in the query from 1
        numbers[analysis.word_codes(search.spellings[known])] = search.owners[known] + 1
        self._weights = np.concatenate(([0], search.weights[:_MAX_WORDS]))
        self._query = numbers[analysis.word_codes(query)]
        # A window's width of nothing goes before each text, so that no window spans two.
        text = numbers.take(np.frombuffer(bytes(2 * _WINDOW).join([b"", *texts]), np.uint16))
        self.lengths = np.array([len(words) // 2 for words in texts])
        self._places = (text > 0).nonzero()[0]
        self._words = text[self._places]
        self._ends = (self.lengths + _WINDOW).cumsum()
        self._owners = self._ends.searchsorted(self._places, "right")

    def title_share(self) -> Floats:
        """How much of each title is made of the query's words."""
        starts = self._ends - self.lengths
        matched = self._places.searchsorted(starts + self._titles) - self._places.searchsorted(starts)
        share: Floats = matched / (self._titles + 1)
        return share

    def density(self) -> Floats:
        """How much of each whole text is made of the query's words."""
        share: Floats = np.bincount(self._owners, minlength=len(self.lengths)) / (self.lengths + 2)
        return share

    def phrases(self) -> Floats:
        """BM25 of the query's adjacent pairs of words. Their rarity is judged among the candidates."""
        count = len(self.lengths)
        pairs = np.zeros((len(self._weights),) * 2, np.intp)
        pairs[self._query[:-1], self._query[1:]] = np.arange(1, len(self._query))
        found = pairs[self._words[:-1], self._words[1:]] * (self._places[1:] - self._places[:-1] == 1)
        width = max(len(self._query), 1)
        counts = np.bincount(self._owners[1:] * width + found, minlength=count * width).reshape(count, -1)[:, 1:]
        weights = rarity((counts > 0).sum(axis=0), self._search.memories)
        return self._search.saturated(counts, self.lengths[:, None]) @ weights

    def best_window(self) -> Floats:
        """The most weight of distinct query words that any short stretch of a candidate holds."""
        places, words = self._places, self._words
        order = words.argsort(kind="stable")
        # A word counts in the windows that end from its place until it recurs or falls out.
        until = places + _WINDOW
        recurs = words[order[1:]] == words[order[:-1]]
        earlier = order[:-1][recurs]
        until[earlier] = np.minimum(until[earlier], places[order[1:][recurs]])
        weights = self._weights[words]
        gone = np.bincount(places.searchsorted(until), weights, len(places) + 1)[:-1]
        best = np.zeros(len(self.lengths))
        np.maximum.at(best, self._owners, (weights - gone).cumsum())
        return best
