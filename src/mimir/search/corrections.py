"""Moves a newer memory above the older one that it corrects. This is the only place where age affects a search.

A correction in the same words is a near-duplicate. One in other words either names what it replaces, or is judged by a
fitted model, mostly on how close the two memories are and on which of them reads as news.
"""

import re
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from mimir.search import analysis
from mimir.search.arrays import Floats, Positions
from mimir.search.candidates import Retrieval
from mimir.search.documents import Entry, shared_words
from mimir.search.duplicates import pairs_among
from mimir.search.labels import have_different_subjects
from mimir.search.statements import CORRECTION_WORDS
from mimir.search.weights import Linear, Signals

_LEADERS = 2  # only these hits can be replaced by name
_SUSPECTS = 6  # the best hit's nearest neighbours, of which the newer ones are judged
_CROWD = 3
# Shares of two memories' words.
_TEMPLATE = 0.45
_SIBLING = 0.2
# The chances at which a suspect takes the first place, and the second, where an agent still reads it.
_LIKELY = 0.5
_POSSIBLE = 0.1
_NEWS = 0.3  # on the scale of `Calibration.news`
_CHANGE_WORD = re.compile(
    r"\b(?:now(?:adays)?|no longer|any ?more|instead|since|as of|these days|today|going forward|from \w+ (?:\w+ )?on"
    r"|moved|switched|migrated|replaced|changed|renamed|dropped|retired|deprecated|upgraded|raised|lowered)\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d|\b(?:one|two|twice|three|four|five|six|seven|eight|nine|ten|twelve)\b", re.IGNORECASE)
_REPLACED = re.compile(
    r"\b(?:replaced|dropped|retired|instead of|(?:moved|switched|migrated)\b[^.;]{0,40}? (?:from|off)) "
    r"(\w+(?: v?\d+(?:\.\d+)*\b)?)",  # with its version, since "We dropped Python 3.8" is not the end of Python
    re.IGNORECASE,
)
_REPLACEMENT_COSINE = 0.2

Pairs = list[tuple[int, int]]


def newer_first(retrieval: Retrieval, signals: Signals, scores: Floats, model: Linear, limit: int) -> Pairs:
    """Every candidate's row in its final order, paired with the row that it moved above, or else with itself."""
    entries, ranked = retrieval.found.entries, np.argsort(-scores, kind="stable")
    between = retrieval.meaning.between if retrieval.meaning else np.zeros((len(ranked),) * 2)
    cosines, may_win = between[ranked[:limit]][:, ranked], _may_win(retrieval, signals, ranked, limit)
    places = pairs_among([entries[row] for row in ranked.tolist()], cosines, may_win)
    close = np.argwhere((may_win & (cosines >= _REPLACEMENT_COSINE))[:_LEADERS]).tolist()
    places += [(older, newer) for older, newer in close if _replaces(entries[ranked[newer]], entries[ranked[older]])]
    rows: list[int] = ranked.tolist()
    winners = defaultdict(list)
    for older, newer in places:
        winners[rows[older]].append(rows[newer])
    suspects, evidence = suspected_corrections(retrieval, signals, scores)
    if suspects and not winners[rows[0]]:
        chances = model.probability(evidence)
        # However close they are, a memory that tells of no change may as well be one more fact about the same subject.
        is_news = (evidence["change_word"] > 0) | (evidence["newer_is_news"] - evidence["older_is_news"] >= _NEWS)
        if (chances * is_news).max() >= _LIKELY:
            winners[rows[0]].append(suspects[(chances * is_news).argmax()])
        elif chances.max() >= _POSSIBLE:
            rows.insert(1, suspects[chances.argmax()])
    placed: dict[int, int] = {}

    def place(row: int, peer: int) -> None:
        for newer in sorted(winners.pop(row, ()), key=lambda newer: -entries[newer].updated_at):
            place(newer, peer)
        placed.setdefault(row, peer)

    for row in rows:
        place(row, row)
    return list(placed.items())


def suspected_corrections(retrieval: Retrieval, signals: Signals, scores: Floats) -> tuple[list[int], Signals]:
    """The rows of short memories that may correct the best hit in other words, with the evidence on each."""
    entries, meaning, best = retrieval.found.entries, retrieval.meaning, int(scores.argmax())
    older, embedded = entries[best], retrieval.found.embedded
    if not meaning or older.length > CORRECTION_WORDS or not embedded[best]:
        return [], {}
    cosines = meaning.calibration.scaled(meaning.between)
    np.fill_diagonal(cosines, 0)
    rows = [
        row
        for row in np.argsort(-cosines[best])[:_SUSPECTS].tolist()
        if embedded[row] and signals["exactness"][row] >= signals["exactness"][best]
        if _could_correct(entries[row], older) and not _is_asked_by_name(retrieval, older, entries[row])
    ]
    if not rows:
        return [], {}
    newer, alike = [entries[row] for row in rows], cosines[best, rows]
    cosines[:, best] = 0
    others = np.sort(cosines[rows])[:, -_CROWD:]  # each suspect's other neighbours; in a small project, some are 0
    news = retrieval.found.gists[[best, *rows]] @ meaning.calibration.news
    return rows, {
        "alike": alike.clip(max=0.6),
        # Both are bounded, or in a project of a few notes any two on one topic would be a fact and its correction.
        "lead": (alike - others[:, -1]).clip(-0.3, 0.1),
        "crowding": (others.sum(axis=1) / _CROWD).clip(0.25),
        "newer_is_news": news[1:].clip(0, 1.5),
        "older_is_news": np.full(len(rows), news[0].clip(0, 1.5)),
        "change_word": np.array([_has_change_word(one) - _has_change_word(older) for one in newer], np.float32),
        "shared_words": np.array([shared_words(older, one) for one in newer]),
        "same_opening": np.array([_opening(one) == _opening(older) for one in newer], np.float32),
        "one_has_number": np.array([_has_number(one) != _has_number(older) for one in newer], np.float32),
        "behind_in_meaning": signals["cosine"][best] - signals["cosine"][rows],
        "place": np.log(np.count_nonzero(scores >= scores[rows, None], axis=1)),
    }


def _replaces(newer: Entry, older: Entry) -> bool:
    """Whether the newer memory says that something which the older one names has been replaced."""
    if max(newer.length, older.length) > CORRECTION_WORDS or not (gone := _REPLACED.findall(newer.summary)):
        return False
    # Case counts, or "We dropped black" would correct a note on Black Friday.
    return any(analysis.content_terms(name) and re.search(rf"\b{re.escape(name)}\b", older.summary) for name in gone)


def _could_correct(newer: Entry, older: Entry) -> bool:
    if newer.imported or newer.updated_at <= older.updated_at or newer.length > CORRECTION_WORDS:
        return False
    # Two memories in nearly the same words are near-duplicates, or else one template filled in for two subjects.
    return shared_words(older, newer) < _TEMPLATE and not have_different_subjects(older, newer, by_any_label=False)


def _is_asked_by_name(retrieval: Retrieval, older: Entry, newer: Entry) -> bool:
    """Asked about Leeds, `depots/leeds` does not give way to `depots/bristol`, nor "Leeds vans" to "Bristol vans"."""
    if shared_words(older, newer) < _SIBLING:
        return False
    asked = set(retrieval.search.terms.tolist())
    old, new = (analysis.content_terms(one.summary) for one in (older, newer))
    if old[1:2] == new[1:2] and asked.intersection(old[:1]).difference(new):
        return True
    return bool(_own_name(older, newer) & asked and _own_name(newer, older))


def _own_name(entry: Entry, other: Entry) -> set[int]:
    """The terms of the last part of a memory's path that its own text has and the other memory's lacks."""
    own, others = (set(analysis.content_terms(f"{one.title} {one.summary}")) for one in (entry, other))
    return (own - others).intersection(analysis.content_terms(entry.path.rpartition("/")[2]))


def _has_change_word(entry: Entry) -> bool:
    return bool(_CHANGE_WORD.search(f"{entry.title}\n{entry.summary}"))


def _opening(entry: Entry) -> str:
    """The first word that is not a stop word. Notes that begin alike tend to list facts about one subject."""
    return next((word for word in entry.summary.lower().split() if word not in analysis.STOP_WORDS), "")


def _has_number(entry: Entry) -> bool:
    return bool(_NUMBER.search(entry.summary))


def _may_win(retrieval: Retrieval, signals: Signals, ranked: Positions, leaders: int) -> NDArray[np.bool_]:
    """For each of the first few candidates, which later ones are newer, no import, and as exact a match."""
    entries = [retrieval.found.entries[row] for row in ranked.tolist()]
    written = np.array([-1 if entry.imported else entry.updated_at for entry in entries])
    updated = np.array([entry.updated_at for entry in entries[:leaders]])
    exactness = signals["exactness"][ranked]
    return np.triu((written > updated[:, None]) & (exactness >= exactness[:leaders, None]))
