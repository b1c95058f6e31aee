"""The signals from which a candidate's score and relevance are summed. docs/search.md explains each.

Keyword signals are shares of what the whole query could earn, not of what the best candidate did earn. So they decide
when a memory holds most of the query, and leave the order to meaning when no memory does.
"""

import functools
import math

import numpy as np

from mimir.search import analysis
from mimir.search.arrays import Floats, unit
from mimir.search.calibration import Calibration
from mimir.search.candidates import Retrieval, exactness
from mimir.search.proximity import Proximity
from mimir.search.weights import Signals

_PARAPHRASE_FROM = 0.6  # a cosine
# The rough score that chooses the candidates which pseudo-relevance feedback takes to be right.
_FEEDBACK_SEED = {"cosine": 1.0, "rare_words": 1.0, "coverage": 0.6, "window": 0.4, "phrases": 0.5}
_FEEDBACK_TEMPERATURE = 0.09
_DISCOUNTED = ("short_coverage", "window", "phrases", "title")
_CACHED_PATHS = 16_384
_RIVALS = 10
_FEWEST_SEARCHED = 10  # a memory is no likelier to be the answer for being alone in its project
_MOST_TERMS = 40  # relevance was fitted to queries of up to about this many


def ranking_signals(retrieval: Retrieval) -> dict[str, Floats]:
    """The signals of meaning are there only if the query has a vector."""
    search, found = retrieval.search, retrieval.found
    proximity = Proximity(search, retrieval.query.in_order, found.entries)
    whole_query = search.weights.sum()
    coverage = found.held @ search.weights / whole_query
    signals = {
        "coverage": coverage,
        "short_coverage": coverage * search.saturated(np.ones(1, np.intp), proximity.lengths),
        "bm25": found.keywords / whole_query,
        "window": proximity.best_window() / whole_query,
        "phrases": proximity.phrases() / whole_query,
        "title": proximity.title_share(),
        "exactness": exactness(retrieval.query, search, found),
        "path": _in_path(retrieval) / whole_query,
        "density": proximity.density(),
    }
    if not retrieval.vectors:
        return signals
    # A query full of words that no memory has is worded differently from the memories, so its words count for less.
    in_project = search.weights @ (search.frequencies > 0) / whole_query
    return signals | _meaning(retrieval, signals) | {name: signals[name] * in_project for name in _DISCOUNTED}


def relevance_signals(retrieval: Retrieval, signals: Signals, scores: Floats) -> dict[str, Floats]:
    """The ranking's signals, and those that say how far a candidate stands out from what chance would bring."""
    search, found = retrieval.search, retrieval.found
    each = np.ones(len(scores))
    terms, searched = math.log(min(len(search.terms), _MOST_TERMS)), math.log(max(found.searched, _FEWEST_SEARCHED) + 1)
    result = dict(signals) | {
        "behind_best": np.log1p(scores.max() - scores),
        "rivals": np.log(np.exp((scores - scores.max()) / 2).sum()) * each,
        "matched_terms": np.log1p(found.held.sum(axis=1)),
        "matched_weight": np.log1p(found.held @ search.weights),
        "query_terms": terms * each,
        "one_term": (terms == 0) * each,
        "searched": searched * each,
    }
    if "cosine" in signals:
        cosines = signals["cosine"]
        # A small project has too few rivals to show what chance brings, and the missing ones count as 0.
        result["background"] = np.sort(cosines)[-_RIVALS - 1 : -1].sum() / _RIVALS * each
        result["low_cosine"] = cosines.clip(max=0.35)
        result["cosine_by_terms"] = cosines * terms
        result["cosine_by_searched"] = cosines * searched
        result["feedback_by_cosine"] = signals["feedback"] * cosines
        result["feedback_by_terms"] = signals["feedback"] * terms
    return result


def _in_path(retrieval: Retrieval) -> Floats:
    """The weight of the query's terms in each path. A path often names the subject, and the model never reads it."""
    weights = dict(zip(retrieval.search.terms.tolist(), retrieval.search.weights.tolist(), strict=True))
    shares = np.zeros(len(retrieval.found.entries))
    for row, entry in enumerate(retrieval.found.entries):
        for term in _path_terms(entry.path):
            if term in weights:
                shares[row] += weights[term]
    return shares


@functools.lru_cache(_CACHED_PATHS)
def _path_terms(path: str) -> tuple[int, ...]:
    return tuple(set(analysis.word_terms(path)))


def _meaning(retrieval: Retrieval, by_words: Signals) -> dict[str, Floats]:
    found, embedded = retrieval.found, retrieval.found.embedded
    # Until it is embedded, a memory is taken to mean what its keywords suggest.
    guess = 0.1 + 0.7 * by_words["coverage"]
    cosines = np.where(embedded, _calibrated(found.cosines, retrieval.calibration), guess)
    rare = np.where(embedded, _calibrated(found.gists @ _rare_words(retrieval), retrieval.calibration), guess)
    signals = {"cosine": cosines, "rare_words": rare, "paraphrase": (cosines - _PARAPHRASE_FROM).clip(0)}
    seeds = np.sum([weight * (signals | dict(by_words))[name] for name, weight in _FEEDBACK_SEED.items()], axis=0)
    trust = np.exp((seeds - seeds.max()) / _FEEDBACK_TEMPERATURE).astype(np.float32)
    trust /= trust.sum()
    return signals | {"feedback": np.where(embedded, _pseudo_relevance_feedback(trust, found.gists), trust)}


def _calibrated(cosines: Floats, calibration: Calibration) -> Floats:
    return (cosines * calibration.scale + calibration.offset).clip(max=1)


def _rare_words(retrieval: Retrieval) -> Floats:
    """The query's vector with each word weighted by its rarity in the project, if the model gives words vectors."""
    search, vectors = retrieval.search, retrieval.vectors
    assert vectors
    if vectors.each_word is None:
        return unit(vectors.whole.astype(np.float32))
    rarities = dict(zip(search.terms.tolist(), search.weights.tolist(), strict=True))
    usual = float(search.weights.mean())  # for a word that was respelt
    weights = [
        max([0, *(rarities.get(term, usual) for term in analysis.content_terms(word))]) for word in vectors.words
    ]
    return unit(np.vecmat(np.array(weights, np.float32), vectors.each_word))


def _pseudo_relevance_feedback(trust: Floats, gists: Floats) -> Floats:
    """Each candidate's cosine with the trusted candidates, after taking away what all candidates share."""
    distinctive = unit(gists - gists.mean(axis=0)) if len(gists) > 1 else gists
    cosines: Floats = distinctive @ (trust @ distinctive)
    return cosines
