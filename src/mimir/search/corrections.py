"""Moves a newer memory above the older one that it corrects. This is the only place where age affects a search.

A correction in the same words is a near-duplicate. One in other words is recognised by a fitted model, from how
close the two are and how much the newer one reads as news.
"""

import re
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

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
_LIKELY_ENOUGH = 0.15  # low, since a wrong move costs the answer one place and a missed one serves a stale fact
_TEMPLATE = 0.5  # the share of their words
_CHANGE_WORD = re.compile(
    r"\b(?:now(?:adays)?|no longer|any ?more|instead|since|as of|these days|today|going forward|from \w+ (?:\w+ )?on"
    r"|moved|switched|migrated|replaced|changed|renamed|dropped|retired|deprecated|upgraded|raised|lowered)\b",
    re.IGNORECASE,
)

Pairs = list[tuple[int, int]]


def newer_first(retrieval: Retrieval, signals: Signals, scores: Floats, model: Linear, limit: int) -> Pairs:
    """Every candidate's row in its final order, paired with the row that it moved above, or else with itself."""
    entries, ranked = retrieval.found.entries, np.argsort(-scores, kind="stable")
    may_win = _may_win(retrieval, signals, ranked, limit)
    pairs = pairs_among([entries[row] for row in ranked.tolist()], retrieval.found.gists[ranked], may_win)
    pairs = [(int(ranked[older]), int(ranked[newer])) for older, newer in pairs]
    suspects, evidence = suspected_corrections(retrieval, signals, scores)
    if suspects:
        chances = model.probability(evidence)
        older, newer = suspects[chances.argmax()]
        if chances.max() > _LIKELY_ENOUGH and not _are_look_alikes(entries[older], entries[newer]):
            pairs.append((older, newer))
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
