"""Ranks memories for a query: gathers candidates, scores them, and says how likely each is to be the answer."""

from collections.abc import Collection, Sequence

import msgspec
import numpy as np

from mimir.search.arrays import Floats
from mimir.search.candidates import Retrieval, Scope, retrieve
from mimir.search.corrections import newer_first
from mimir.search.embedder import Embedder
from mimir.search.index import ProjectIndex
from mimir.search.signals import ranking_signals, relevance_signals
from mimir.search.weights import Fusion, Signals, Weights, fitted

_NEAR_COSINE = 0.07  # a memory with none of the query's words must be at least this close
_WEAK_BELOW = 0.2  # this and the next two are levels of relevance
_FAR_BELOW = 0.0003  # not worth showing beside a likely answer
_PLAUSIBLE = 0.008  # when every hit is weak, those past the closest few need this
_CLOSEST_FEW = 5
_EXACT_BONUS = 60.0  # more than the other signals can make up, for a memory that holds a literal query
_MIDDLE_SCORE = 10.0  # shown as 0.5


class Hit(msgspec.Struct, frozen=True):
    """A memory that a search found. `score` orders the hits of one search, and `relevance` compares across searches."""

    source: int  # a position in the indexes searched
    memory_id: int
    score: float
    start: int  # `start` and `end` are the passage nearest in meaning, or 0 and 0
    end: int
    relevance: float  # the estimated probability that this memory answers the query
    weak: bool  # among the closest, but unlikely to be the answer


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
    retrieval = retrieve(indexes, query, embedder, Scope(prefix, only, exclude), limit)
    return order(retrieval, ranking_signals(retrieval), fitted(), limit) if retrieval else []


def order(retrieval: Retrieval, signals: Signals, weights: Weights, limit: int) -> list[Hit]:
    """The hits among the candidates, under these weights."""
    found, ranker = retrieval.found, weights.hybrid if retrieval.meaning else weights.keywords_only
    scores = score(signals, ranker.score)
    relevance = ranker.relevance.probability(relevance_signals(retrieval, signals, scores))
    # Whoever searches for the very words of a memory probably wants it, however little those words say.
    holds_all = found.held[:, retrieval.search.weights > 0].min(axis=1, initial=1) > 0
    weak = relevance < np.where(holds_all, 0 if retrieval.query.literal else _WEAK_BELOW / 4, _WEAK_BELOW)
    near = found.held.max(axis=1) > 0
    if retrieval.meaning and not retrieval.query.is_code:  # the model's idea of an identifier is no reason for a hit
        near |= signals["cosine"] >= _NEAR_COSINE
    # A correction is as relevant as what it corrects.
    places = [pair for pair in newer_first(retrieval, signals, scores, weights.correction, limit) if near[pair[1]]]
    if all(weak[peer] for _, peer in places[:limit]):
        kept, least = _CLOSEST_FEW, _PLAUSIBLE
    else:
        kept, least = 0, _FAR_BELOW if retrieval.meaning else 0
    places[kept:] = [(row, peer) for row, peer in places[kept:] if holds_all[peer] or relevance[peer] >= least]
    shown = np.sort(scores.clip(0))[::-1]  # scores stay with their places when a correction moves up
    shown = (shown / (shown + _MIDDLE_SCORE)).tolist()
    sources, spans = found.sources.tolist(), found.spans.tolist()
    return [
        Hit(
            sources[row],
            found.entries[row].id,
            place_score,
            spans[row][0],
            spans[row][1],
            float(max(relevance[row], relevance[peer])),
            bool(weak[row] and weak[peer]),
        )
        for (row, peer), place_score in zip(places[:limit], shown, strict=False)
    ]


def score(signals: Signals, weights: Fusion) -> Floats:
    exactness = signals["exactness"]
    return weights.total(signals) + _EXACT_BONUS * (exactness >= 1)
