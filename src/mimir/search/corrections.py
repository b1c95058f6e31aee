"""Moves a newer memory above the older one that it corrects. This is the only place where age affects a search.

A correction in the same words is a near-duplicate. One in other words either names what it replaces, or is the older
memory's clear nearest neighbour and is judged by a fitted model, mostly on how much it reads as news.
"""

import re
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from mimir.search import analysis
from mimir.search.arrays import Floats, Positions
from mimir.search.candidates import Retrieval
from mimir.search.documents import Entry
from mimir.search.duplicates import pairs_among
from mimir.search.labels import have_different_subjects
from mimir.search.statements import CORRECTION_WORDS
from mimir.search.weights import Linear, Signals

_LEADERS = 2  # only these hits can be corrected in other words,
_CHALLENGERS = 12  # and only by one of these
_LEAST_COSINE = 0.15
_LEAST_NEWS = 0.03
_CROWD = 4  # where this many memories are close to one, closeness says little
# A wrong first answer is worse than a missed correction, and news on a neighbouring topic is common.
_SAME_TOPIC = 0.47  # a cosine
_CLEAR_LEAD = 0.1  # over the next nearest candidate
_LIKELY_ENOUGH = 0.1  # low, since the model was fitted to pairs that need not pass the two tests above
_TEMPLATE = 0.4  # the share of their words
_CHANGE_WORD = re.compile(
    r"\b(?:now(?:adays)?|no longer|any ?more|instead|since|as of|these days|today|going forward|from \w+ (?:\w+ )?on"
    r"|moved|switched|migrated|replaced|changed|renamed|dropped|retired|deprecated|upgraded|raised|lowered)\b",
    re.IGNORECASE,
)
_REPLACED = re.compile(
    r"\b(?:replaced|dropped|retired|instead of|(?:moved|switched|migrated)\b[^.;]{0,40}? (?:from|off)) (\w+)",
    re.IGNORECASE,
)
_REPLACEMENT_COSINE = 0.3  # or "We dropped black" would correct a note on Black Friday

Pairs = list[tuple[int, int]]


def newer_first(retrieval: Retrieval, signals: Signals, scores: Floats, model: Linear, limit: int) -> Pairs:
    """Every candidate's row in its final order, paired with the row that it moved above, or else with itself."""
    entries, ranked = retrieval.found.entries, np.argsort(-scores, kind="stable")
    may_win = _may_win(retrieval, signals, ranked, limit)
    pairs = pairs_among([entries[row] for row in ranked.tolist()], retrieval.found.gists[ranked], may_win)
    pairs = [(int(ranked[older]), int(ranked[newer])) for older, newer in pairs]
    pairs += _replacements(retrieval, ranked[:_CHALLENGERS], may_win[:_LEADERS, :_CHALLENGERS])
    pairs += _reworded(retrieval, signals, scores, model, ranked[:_LEADERS])
    winners = defaultdict(list)
    for older, newer in pairs:
        winners[older].append(newer)
    placed: dict[int, int] = {}

    def place(row: int, peer: int) -> None:
        for newer in sorted(winners.pop(row, ()), key=lambda newer: -entries[newer].updated_at):
            place(newer, peer)
        placed.setdefault(row, peer)

    for row in ranked.tolist():
        place(row, row)
    return list(placed.items())


def suspected_corrections(retrieval: Retrieval, signals: Signals, scores: Floats) -> tuple[Pairs, Signals]:
    """Pairs of a leading short memory and a newer one behind it, with the signals that the model weighs for each."""
    found, ranked = retrieval.found, np.argsort(-scores, kind="stable")[:_CHALLENGERS]
    short = np.array([found.entries[row].length <= CORRECTION_WORDS for row in ranked.tolist()])
    direction = retrieval.calibration.change_direction
    if not retrieval.vectors or direction is None or not short[:_LEADERS].any():
        return [], {}
    gists = found.gists[ranked]
    cosines = np.vecdot(gists[:_LEADERS, None], gists)
    np.fill_diagonal(cosines, 0)
    possible = _may_win(retrieval, signals, ranked, _LEADERS) & short[:_LEADERS, None] & short
    news = gists @ direction
    first, second = (possible & (cosines >= _LEAST_COSINE) & (news >= _LEAST_NEWS)).nonzero()
    older, newer = ranked[first], ranked[second]
    pairs = list(zip(older.tolist(), newer.tolist(), strict=True))
    return pairs, {
        "alike": cosines[first, second].clip(max=0.5),
        "behind_nearest": cosines.max(axis=1)[first] - cosines[first, second],
        "crowding": np.sort(cosines, axis=1)[first, -min(_CROWD, len(ranked) - 1)],
        "shared_words": np.array([_shared_words(found.entries[one], found.entries[other]) for one, other in pairs]),
        "newer_is_news": news[second].clip(max=0.2),
        "older_is_news": news[first],
        "change_word": np.array([_has_change_word(found.entries[row]) for row in newer.tolist()], np.float32),
        "newer_fits_query": signals["cosine"][newer].clip(max=0.4),
        "older_fits_query": signals["cosine"][older].clip(max=0.5),
        "behind_best": np.log1p(scores.max() - scores[older]),
        "newer_place": np.log(second),
    }


def _replacements(retrieval: Retrieval, ranked: Positions, may_win: NDArray[np.bool_]) -> Pairs:
    """Pairs of short memories in which the newer says that something which the older names has been replaced."""
    entries, gists = retrieval.found.entries, retrieval.found.gists[ranked]
    first, second = (may_win & (gists[: len(may_win)] @ gists.T >= _REPLACEMENT_COSINE)).nonzero()
    pairs = zip(ranked[first].tolist(), ranked[second].tolist(), strict=True)
    return [(older, newer) for older, newer in pairs if _replaces(entries[newer], entries[older])]


def _replaces(newer: Entry, older: Entry) -> bool:
    if max(newer.length, older.length) > CORRECTION_WORDS or not (gone := _REPLACED.findall(newer.summary)):
        return False
    return not set(analysis.content_terms(" ".join(gone))).isdisjoint(analysis.content_terms(older.summary))


def _reworded(retrieval: Retrieval, signals: Signals, scores: Floats, model: Linear, leaders: Positions) -> Pairs:
    """The likeliest correction in other words of one of the leaders, if there is one."""
    entries = retrieval.found.entries
    if not (neighbours := _clear_neighbours(retrieval.found.gists, leaders)):
        return []
    suspects, evidence = suspected_corrections(retrieval, signals, scores)
    if not suspects:
        return []
    chances = model.probability(evidence) * [pair in neighbours for pair in suspects]
    older, newer = suspects[chances.argmax()]
    if chances.max() <= _LIKELY_ENOUGH or _are_look_alikes(entries[older], entries[newer]):
        return []
    # Asked about Leeds, `depots/leeds` does not give way to news in `depots/bristol`.
    is_asked_by_name = not _own_name(entries[older], entries[newer]).isdisjoint(retrieval.search.terms.tolist())
    return [] if is_asked_by_name and _own_name(entries[newer], entries[older]) else [(older, newer)]


def _own_name(entry: Entry, other: Entry) -> set[int]:
    """The terms of the last part of a memory's path that its own text has and the other memory's lacks."""
    own, others = (set(analysis.content_terms(f"{one.title} {one.summary}")) for one in (entry, other))
    return (own - others).intersection(analysis.content_terms(entry.path.rpartition("/")[2]))


def _clear_neighbours(gists: Floats, rows: Positions) -> Pairs:
    """Each of the rows with its nearest candidate, where that one is close and no other comes near it."""
    pairs = []
    for row in rows.tolist():
        cosines = gists @ gists[row]
        cosines[row] = 0
        nearest = int(cosines.argmax())
        if cosines[nearest] >= _SAME_TOPIC and np.count_nonzero(cosines > cosines[nearest] - _CLEAR_LEAD) == 1:
            pairs.append((row, nearest))
    return pairs


def _has_change_word(entry: Entry) -> bool:
    return bool(_CHANGE_WORD.search(f"{entry.title}\n{entry.summary}"))


def _are_look_alikes(older: Entry, newer: Entry) -> bool:
    """Two memories in nearly the same words are near-duplicates, or else one template filled in for two subjects."""
    return _shared_words(older, newer) >= _TEMPLATE or have_different_subjects(older, newer, by_any_label=False)


def _shared_words(one: Entry, other: Entry) -> float:
    first, second = (set(memoryview(entry.words).cast("H")) for entry in (one, other))
    return len(first & second) / max(len(first), len(second), 1)


def _may_win(retrieval: Retrieval, signals: Signals, ranked: Positions, leaders: int) -> NDArray[np.bool_]:
    """For each of the first few candidates, which later ones are newer, no import, and as exact a match."""
    entries = [retrieval.found.entries[row] for row in ranked.tolist()]
    written = np.array([-1 if entry.imported else entry.updated_at for entry in entries])
    updated = np.array([entry.updated_at for entry in entries[:leaders]])
    exactness = signals["exactness"][ranked]
    return np.triu((written > updated[:, None]) & (exactness >= exactness[:leaders, None]))
