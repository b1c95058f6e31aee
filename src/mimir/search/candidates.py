"""Gathers the few dozen memories worth ranking, and measures how each matches the query."""

from collections.abc import Sequence
from itertools import chain

import msgspec
import numpy as np
from numpy.typing import NDArray

from mimir.search.arrays import Floats, Positions, largest, unit
from mimir.search.documents import Entry
from mimir.search.index import ProjectIndex
from mimir.search.keywords import KeywordSearch
from mimir.search.vectors import Vector

_GIST_PASSAGES = 3


class Candidates(msgspec.Struct, frozen=True):
    """Parallel columns, one row a memory. A memory with no vector has 0 for `cosines`, `spans`, `gists`."""

    searched: float  # about how many passages they were chosen from
    entries: list[Entry]
    sources: Positions
    keywords: Floats  # BM25
    held: NDArray[np.bool_]  # which terms of the query it holds
    cosines: Floats  # of its best passage
    spans: NDArray[np.int32]  # of its best passage
    gists: Floats  # the mean direction of its best few passages

    @property
    def embedded(self) -> NDArray[np.bool_]:
        embedded: NDArray[np.bool_] = np.vecdot(self.gists, self.gists) > 0
        return embedded

    def take(self, rows: Positions) -> "Candidates":
        columns = msgspec.structs.astuple(self)[2:]
        return Candidates(
            self.searched, [self.entries[row] for row in rows.tolist()], *(part[rows] for part in columns)
        )


def gather(
    indexes: Sequence[ProjectIndex],
    search: KeywordSearch,
    vector: Vector | None,
    allowed: Sequence[NDArray[np.bool_]],
    count: int,
) -> Candidates:
    """From each index, the best `count` by keyword and the best `count` by meaning."""
    parts = [_from_index(index, source, search, vector, allowed[source], count) for source, index in enumerate(indexes)]
    if len(parts) == 1:
        return parts[0]
    searched, entries, *columns = zip(*map(msgspec.structs.astuple, parts), strict=True)
    return Candidates(sum(searched), list(chain(*entries)), *map(np.concatenate, columns))


def _from_index(
    index: ProjectIndex,
    source: int,
    search: KeywordSearch,
    vector: Vector | None,
    allowed: NDArray[np.bool_],
    count: int,
) -> Candidates:
    scores = search.scores(source) * allowed
    slots = _best_matches(index, scores, count)
    if vector is not None:
        slots += index.vectors.nearest(vector, allowed, count)
    chosen = np.array(list(set(slots)), np.intp)
    entries = [index.entries[slot] for slot in chosen.tolist()]
    searched = int(np.count_nonzero(allowed)) * max(index.total_passages / max(len(index.slot_of), 1), 1)
    sources, held = np.full(len(chosen), source), search.held(source, chosen)
    return Candidates(searched, entries, sources, scores[chosen], held, *_meaning(index, entries, vector))


def _best_matches(index: ProjectIndex, scores: Floats, count: int) -> list[int]:
    matched = (scores > 0).nonzero()[0]
    best = matched[largest(scores[matched], count)]
    if len(best) > count:  # a tie at the cut, settled as the ranking settles it
        best = best[np.lexsort((index.ids[best], -index.written_at[best], -scores[best]))[:count]]
    slots: list[int] = best.tolist()
    return slots


def _meaning(
    index: ProjectIndex, entries: list[Entry], vector: Vector | None
) -> tuple[Floats, NDArray[np.int32], Floats]:
    cosines = np.zeros(len(entries), np.float32)
    spans = np.zeros((len(entries), 2), np.int32)
    gists = np.zeros((len(entries), 0 if vector is None else len(vector)), np.float32)
    rows = np.array([row for entry in entries for row in entry.rows], np.intp)
    if vector is not None and len(rows):
        sizes = np.array([len(entry.rows) for entry in entries])
        embedded = sizes.nonzero()[0]
        sizes = sizes[embedded]
        each = index.vectors.cosines(vector, rows)
        order = np.lexsort((-each, embedded.repeat(sizes)))
        # A memory with fewer passages repeats its best.
        best = order[(sizes.cumsum() - sizes)[:, None] + np.arange(_GIST_PASSAGES) % sizes[:, None]]
        cosines[embedded] = each[best[:, 0]]
        spans[embedded] = index.vectors.spans[rows[best[:, 0]]]
        gists[embedded] = unit(index.vectors.directions(rows[best.T]).sum(axis=0))
    return cosines, spans, gists
