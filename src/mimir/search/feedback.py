"""Signals that compare the candidates with one another: pseudo-relevance feedback, and hubness."""

from collections.abc import Sequence

import numpy as np

from mimir.search.arrays import Floats, unit
from mimir.search.documents import Entry, opening_words
from mimir.search.keywords import rarity
from mimir.search.weights import Linear, Signals

# The rough score that chooses the candidates which feedback takes to be right.
_SEED = Linear({"cosine": 1.0, "gist": 1.0, "coverage": 0.6, "window": 0.4, "phrases": 0.5})
_TEMPERATURE = 0.09
_OPENING_WORDS = 300
_BUCKETS = 8192  # words that share one are taken for the same, which is rare among so few
_NEIGHBOURS = 10


def trust_in(signals: Signals) -> Floats:
    """How far each candidate is taken to be right. The shares add up to 1."""
    seeds = _SEED.total(signals)
    trust: Floats = np.exp((seeds - seeds.max()) / _TEMPERATURE).astype(np.float32)
    trust /= trust.sum()
    return trust


def by_meaning(trust: Floats, gists: Floats) -> Floats:
    """Each candidate's cosine with the trusted candidates, after taking away what all candidates share."""
    distinctive = unit(gists - gists.mean(axis=0)) if len(gists) > 1 else gists
    cosines: Floats = distinctive @ (trust @ distinctive)
    return cosines


def by_words(trust: Floats, entries: Sequence[Entry]) -> Floats:
    """The same for the words that each candidate opens with, weighted by their rarity among the candidates."""
    count, (owners, codes) = len(entries), opening_words(entries, _OPENING_WORDS)
    pairs = np.sort(owners * _BUCKETS + codes % _BUCKETS)
    owners, words = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], _BUCKETS)
    weights = rarity(np.bincount(words)[words], count)
    weights /= np.sqrt(np.bincount(owners, weights**2))[owners]
    trusted = np.bincount(words, weights * trust[owners])
    return np.bincount(owners, weights * trusted[words], count).astype(np.float32)


def hubness(between: Floats, to_query: Floats) -> Floats:
    """How near each candidate is to its nearest rivals, apart from the query. A hub is near most queries, too."""
    apart = between - np.outer(to_query, to_query)
    np.fill_diagonal(apart, 0)
    nearness: Floats = np.sort(apart)[:, -_NEIGHBOURS:].sum(axis=1) / _NEIGHBOURS
    return nearness
