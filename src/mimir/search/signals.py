"""The signals from which a candidate's score and relevance are summed. docs/search.md explains each.

Keyword signals are shares of what the whole query could earn, not of what the best candidate did earn. So they decide
when a memory holds most of the query, and leave the order to meaning when no memory does.
"""

import functools
import math

import numpy as np

from mimir.search import analysis, feedback
from mimir.search.arrays import Floats
from mimir.search.candidates import Candidates, Meaning, Retrieval, exactness
from mimir.search.proximity import Proximity
from mimir.search.weights import Signals

_PARAPHRASE_FROM = 0.6  # a cosine
_IN_WINDOW = 0.35  # the least cosine of a memory that has all of the query's words close together
_DISCOUNTED = ("short_coverage", "window", "phrases", "title")
_CACHED_PATHS = 16_384
_RIVALS = 10
_FEW_MEMORIES = 20  # in a project this small, a word that all memories hold may be there by chance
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
    if not retrieval.meaning:
        return signals
    # A query full of words that no memory has is worded differently from the memories, so its words count for less.
    in_project = search.weights @ (search.frequencies > 0) / whole_query
    discounted = {name: signals[name] * in_project for name in _DISCOUNTED}
    return signals | discounted | _meaning(found, retrieval.meaning, signals) | _query_traits(retrieval)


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


def _query_traits(retrieval: Retrieval) -> dict[str, Floats]:
    """What decides how far this query leans on words or on meaning. Each is the same for every candidate."""
    search = retrieval.search
    traits = {
        "stop_words": retrieval.query.stop_words,
        "commonest_word": search.frequencies.max() / (search.memories + _FEW_MEMORIES),
        "rarest_word": (search.weights * (search.frequencies > 0)).max() / math.log(search.memories + 1),
    }
    return {name: np.full(len(retrieval.found.entries), value) for name, value in traits.items()}


def _meaning(found: Candidates, meaning: Meaning, by_words: Signals) -> dict[str, Floats]:
    embedded, to_query = found.embedded, found.gists @ meaning.query
    # Until it is embedded, a memory is taken to mean what its keywords suggest.
    guess = 0.1 + 0.7 * by_words["coverage"]
    # The passage that holds the query's words may be one that still awaits its vector.
    measured = meaning.calibration.scaled(np.array([found.cosines, to_query])).clip(_IN_WINDOW * by_words["window"])
    cosines, gists = np.where(embedded, measured, guess)
    signals = {"cosine": cosines, "gist": gists, "paraphrase": (cosines - _PARAPHRASE_FROM).clip(0)}
    trust = feedback.trust_in(signals | dict(by_words))
    hubness = feedback.hubness(meaning.between, to_query) * meaning.calibration.scale
    return signals | {
        "feedback": np.where(embedded, feedback.by_meaning(trust, found.gists), trust),
        "word_feedback": feedback.by_words(trust, found.entries),
        "hubness": np.where(embedded, hubness, hubness.sum() / max(np.count_nonzero(embedded), 1)),
    }
