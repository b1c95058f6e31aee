"""BM25 over several indexes as if they were one, so that their scores compare."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimir.search.arrays import Floats, Positions
from mimir.search.index import ProjectIndex
from mimir.search.query import Query

_K1 = 0.9
_B = 0.75
_VARIANT = 0.75  # what a respelt word is worth beside the word as asked


def rarity(frequencies: NDArray[np.number[Any]], memories: int) -> Floats:
    """BM25's inverse document frequency."""
    weights: Floats = np.log((memories + 1) / (frequencies + 0.5))
    return weights


class KeywordSearch:
    """The matches of one query. Every statistic counts live memories only.

    `spellings` is the query's terms followed by their variants, and `owners` says which term each stands for.
    """

    def __init__(self, indexes: Sequence[ProjectIndex], query: Query, variants: Mapping[int, list[int]]) -> None:
        self._indexes = indexes
        self.memories = sum(len(index.slot_of) for index in indexes)
        self.mean_length = max(sum(index.total_length for index in indexes) / self.memories, 1)
        self.terms = query.terms
        own = query.terms.tolist()
        others = [(other, at) for at, term in enumerate(own) for other in variants.get(term, ()) if other not in own]
        self.spellings = np.array(own + [other for other, _ in others], np.int64)
        self.owners = np.array([*range(len(own)), *(at for _, at in others)], np.intp)
        self._worth = np.where(np.arange(len(self.owners)) < len(own), 1, _VARIANT)
        self._matches = [index.postings.find(self.spellings) for index in indexes]
        counts = sum(index.live_sizes(matches) for index, matches in zip(indexes, self._matches, strict=True))
        self.frequencies = np.bincount(self.owners, counts).clip(max=self.memories)
        self.weights = rarity(self.frequencies, self.memories)
        # Words in a script that no memory matches say nothing against the words that do match.
        if self.frequencies[~query.non_latin].any() and not self.frequencies[query.non_latin].any():
            self.weights[query.non_latin] = 0

    def saturated(self, counts: NDArray[np.integer[Any]], lengths: Floats) -> Floats:
        """What a term's count is worth, from 0 to 1, in a memory of that length."""
        worth: Floats = counts / (lengths * (_K1 * _B / self.mean_length) + _K1 * (1 - _B) + counts)
        return worth

    def scores(self, source: int) -> Floats:
        """The score of every slot of one index."""
        matches, lengths = self._matches[source], self._indexes[source].lengths
        weights = (self.weights[self.owners] * self._worth).repeat(matches.sizes)
        gains = self.saturated(matches.counts, lengths.take(matches.slots)) * weights
        return np.bincount(matches.slots, gains, len(lengths)).astype(np.float32)

    def held(self, source: int, slots: Positions) -> Floats:
        """For each of these slots and each term: 1 if it holds the term, less if it holds a variant, or else 0."""
        matches = self._matches[source]
        places = np.zeros(len(self._indexes[source].entries), np.uint16)
        places[slots] = np.arange(1, len(slots) + 1)
        found = places.take(matches.slots)
        hits = (found > 0).nonzero()[0][::-1]  # backwards, so that a term overwrites its variants
        spellings = matches.term_at(hits)
        held = np.zeros((len(slots), len(self.terms)))
        held[found[hits] - 1, self.owners[spellings]] = self._worth[spellings]
        return held
