"""Ranks memories for a query. docs/search.md gives the reasons for each step and weight."""

import math
from collections.abc import Collection, Sequence
from contextlib import ExitStack

import msgspec
import numpy as np
from numpy.typing import NDArray

from mimir.search import analysis
from mimir.search.arrays import Floats, unit
from mimir.search.candidates import Candidates, gather
from mimir.search.duplicates import newer_first
from mimir.search.embedder import Embedder, QueryVectors
from mimir.search.index import ProjectIndex
from mimir.search.keywords import KeywordSearch
from mimir.search.proximity import Proximity
from mimir.search.query import Query, parse

POOL = 30
_RERANKED = 40

# Weights beside 1 for the cosine of the best passage.
_RARE_WORDS = 1.1
_KEYWORDS_AGAINST_BEST = 0.25
_KEYWORDS_AGAINST_POSSIBLE = 0.5
_PHRASES = 0.35
_WINDOW = 0.3
_TITLE = 0.22
_FEEDBACK = 1.0
_FEEDBACK_SPREAD = 0.09
_IDENTIFIER = 0.5
_LITERAL = 5.0
_KEYWORDS_AT_FIRST = 0.42
_MIDDLE_SCORE = 2.0  # shown as 0.5

# The relevance floor, on a cosine plus a share of the query's weight that the memory holds.
_COVERAGE = 0.4
_KEYWORDS_ALONE = 1.25
_CHANCE = 0.12
_CHANCE_GROWTH = 0.047
_LOWEST_FLOOR = 0.2
_HIGHEST_FLOOR = 0.5
_LESSER_HITS = 0.6
_EVEN_ODDS = 0.2
_RELEVANCE_SLOPE = 8.0


class Hit(msgspec.Struct, frozen=True):
    """A memory that a search found. `score` orders the hits of one search, and `relevance` compares across searches."""

    source: int  # a position in the indexes searched
    memory_id: int
    score: float
    start: int  # `start` and `end` are the passage nearest in meaning, or 0 and 0
    end: int
    relevance: float  # the estimated probability that this memory answers the query


def rank(
    indexes: Sequence[ProjectIndex],
    query: str,
    embedder: Embedder | None,
    *,
    prefix: str = "",
    limit: int = 10,
    only: Sequence[Collection[int] | None] | None = None,
    exclude: Collection[int] = (),
) -> list[Hit]:
    """The memories under `prefix` that bear on the query, best first, with scores from 0 to 1.

    `only` gives, for each index, the ids that may be returned, or None for all. Ids in `exclude` are never returned.
    """
    parsed = parse(query)
    if not len(parsed.terms):
        return []
    vectors = embedder.embed_query(query) if embedder and any(index.vectors.count for index in indexes) else None
    with ExitStack() as locks:
        for index in sorted(set(indexes), key=id):  # one order for all threads, or two could deadlock
            locks.enter_context(index.lock)
        if not any(index.slot_of for index in indexes):
            return []
        search = KeywordSearch(indexes, parsed.terms)
        allowed = [
            index.select(prefix, ids, exclude)
            for index, ids in zip(indexes, only or [None] * len(indexes), strict=True)
        ]
        found = gather(indexes, search, vectors.whole if vectors else None, allowed, max(POOL, limit))
    if not found.entries:
        return []
    first = found.cosines + _KEYWORDS_AT_FIRST * found.keywords / (found.keywords.max() + 1e-9)
    first += _exactness(search, found, parsed)
    ids = np.array([entry.id for entry in found.entries])
    found = found.take(np.lexsort((ids, found.sources, -first))[: max(_RERANKED, limit)])
    relevant, relevance = _relevant(search, found, parsed)
    if not relevant.any():
        return []
    exactness = _exactness(search, found, parsed)
    scores = _with_meaning(_by_words(search, found, parsed) + exactness, search, found, vectors)
    order = np.argsort(-scores, kind="stable")
    order = order[relevant[order]]
    # Scores stay with their places when near-duplicates trade theirs.
    shown = (1 / (1 + np.exp(_MIDDLE_SCORE - scores[order[:limit]]))).tolist()
    entries = [found.entries[row] for row in order.tolist()]
    rows = order[newer_first(entries, found.gists[order], exactness[order], limit)].tolist()
    sources, spans = found.sources.tolist(), found.spans.tolist()
    return [
        Hit(sources[row], found.entries[row].id, score, spans[row][0], spans[row][1], float(relevance[row]))
        for row, score in zip(rows, shown, strict=True)
    ]


def _by_words(search: KeywordSearch, found: Candidates, query: Query) -> Floats:
    proximity = Proximity(search, query.in_order, found.entries)
    best = found.keywords.max() + 1e-9
    possible = search.weights @ (search.frequencies > 0) + 1e-9
    scores: Floats = (
        found.keywords * (_KEYWORDS_AGAINST_BEST / best + _KEYWORDS_AGAINST_POSSIBLE / possible)
        + (_PHRASES * proximity.phrases() + _WINDOW * proximity.best_window()) / best
        + _TITLE * proximity.title_share()
    )
    return scores


def _with_meaning(scores: Floats, search: KeywordSearch, found: Candidates, vectors: QueryVectors | None) -> Floats:
    # Until it is embedded, a memory is taken to mean what its keywords suggest.
    meaning = found.keywords / (found.keywords.max() + 1e-9)
    if vectors and (embedded := found.embedded).any():
        gists = found.gists[embedded]
        known = found.cosines[embedded] + _RARE_WORDS * (gists @ _rare_words(search, vectors))
        known += _FEEDBACK * _feedback(scores[embedded] + known, gists)
        meaning *= max(known.max(), 1)
        meaning[embedded] = known
    total: Floats = scores + meaning
    return total


def _rare_words(search: KeywordSearch, vectors: QueryVectors) -> Floats:
    """The query's vector with each word weighted by its rarity in the project."""
    rarities = dict(zip(search.terms.tolist(), search.weights.tolist(), strict=True))
    weights = [max([0, *(rarities.get(term, 0) for term in analysis.word_terms(word))]) for word in vectors.words]
    return unit(np.vecmat(np.array(weights, np.float32), vectors.each_word))


def _feedback(scores: Floats, gists: Floats) -> Floats:
    """Likeness to the best candidates in what sets them apart from the other candidates."""
    trust = np.exp((scores - scores.max()) / _FEEDBACK_SPREAD).astype(np.float32)
    distinctive = unit(gists - gists.mean(axis=0))
    likeness: Floats = distinctive @ (trust / trust.sum() @ distinctive)
    return likeness


def _exactness(search: KeywordSearch, found: Candidates, query: Query) -> Floats:
    weights = search.weights * query.identifiers
    bonus: Floats = found.held @ weights * (_IDENTIFIER / search.weights.sum())
    return bonus + _LITERAL * found.held.all(axis=1) if query.literal else bonus


def _relevant(search: KeywordSearch, found: Candidates, query: Query) -> tuple[NDArray[np.bool_], Floats]:
    """Which candidates bear on the query. None does unless one is closer than chance would bring it."""
    coverage = found.held @ search.weights / search.weights.sum()
    identified = found.held @ (search.weights * query.identifiers) / search.weights.sum()
    evidence = identified + np.where(
        found.embedded,
        np.maximum(found.cosines + _COVERAGE * coverage, coverage**2),
        _KEYWORDS_ALONE * np.maximum(coverage, found.held.mean(axis=1)),
    )
    if query.is_code:
        evidence *= coverage > 0
    chance = min(_CHANCE + _CHANCE_GROWTH * math.log(found.searched + 1), _HIGHEST_FLOOR)
    relevant: NDArray[np.bool_] = (evidence >= max(chance * _LESSER_HITS, _LOWEST_FLOOR)) & (evidence.max() >= chance)
    return relevant, 1 / (1 + np.exp(_RELEVANCE_SLOPE * (chance + _EVEN_ODDS - evidence)))
