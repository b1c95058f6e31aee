"""The first stage of a search: gathers the few dozen memories worth ranking, by keyword and by meaning."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain

import msgspec
import numpy as np
from numpy.typing import NDArray

from mimir.search.arrays import Floats, Positions, all_dots, largest, unit
from mimir.search.calibration import Calibration
from mimir.search.documents import Entry
from mimir.search.embedder import Embedder, ModelUnavailable
from mimir.search.index import ProjectIndex
from mimir.search.keywords import KeywordSearch
from mimir.search.query import Query, parse
from mimir.search.spelling import respell
from mimir.search.vectors import Vector

POOL = 30  # from each index, by keyword and again by meaning
_KEPT = 40
_KEYWORD_WEIGHT = 0.35  # beside the cosine, in choosing which to keep
_GIST_PASSAGES = 3


class Scope(msgspec.Struct, frozen=True):
    """Which memories a search may return. `only` has the allowed ids for each index, or None for all."""

    prefix: str = ""
    only: Sequence[Collection[int] | None] | None = None
    exclude: Collection[int] = ()


class Candidates(msgspec.Struct, frozen=True):
    """Parallel columns, one row a memory. A memory with no vector has 0 for `cosines`, `spans` and `gists`."""

    searched: float  # about how many passages they were chosen from
    entries: list[Entry]
    sources: Positions
    keywords: Floats  # BM25
    held: Floats  # which terms of the query it holds, as `KeywordSearch.held` gives them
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


class Meaning(msgspec.Struct, frozen=True):
    """What the model says beyond the candidates' own columns, and how to read its cosines."""

    query: Floats  # its direction
    between: Floats  # the cosine of each candidate's gist with each other's
    calibration: Calibration


class Retrieval(msgspec.Struct, frozen=True):
    """Everything that the later stages need. It holds no lock, and does not change with the indexes."""

    query: Query
    search: KeywordSearch
    meaning: Meaning | None  # None if the search is by keyword only
    found: Candidates


def retrieve(
    indexes: Sequence[ProjectIndex], text: str, embedder: Embedder | None, scope: Scope, limit: int
) -> Retrieval | None:
    """The candidates for a query, or None if there are none."""
    if not indexes or not len((query := parse(text)).terms):
        return None
    with _locked(indexes):
        respelt = respell(indexes, text, embedder.knows if embedder else lambda _: False)
    vector = None
    if embedder and any(index.vectors.count for index in indexes):
        with suppress(ModelUnavailable):  # an endpoint is down, and keywords must do
            vector = embedder.embed_query(respelt.text)
    with _locked(indexes):
        if not any(index.slot_of for index in indexes):
            return None
        search = KeywordSearch(indexes, query, respelt.variants)
        parts = []
        for source, index in enumerate(indexes):
            allowed = index.select(scope.prefix, scope.only[source] if scope.only else None, scope.exclude)
            parts.append(_gather(index, source, search, vector, allowed, max(POOL, limit)))
    if not (found := _joined(parts)).entries:
        return None
    rough = found.cosines + _KEYWORD_WEIGHT * found.keywords / (found.keywords.max() + 1e-9)
    rough += exactness(query, search, found)
    ids = np.array([entry.id for entry in found.entries])
    kept = found.take(np.lexsort((ids, found.sources, -rough))[: max(_KEPT, limit)])
    if not embedder or vector is None:
        return Retrieval(query, search, None, kept)
    meaning = Meaning(unit(vector.astype(np.float32)), all_dots(kept.gists), embedder.calibration)
    return Retrieval(query, search, meaning, kept)


def exactness(query: Query, search: KeywordSearch, found: Candidates) -> Floats:
    """The share of the query that is identifiers which a memory holds, or 1 if it holds all of a literal query."""
    exact = found.held == 1
    share: Floats = exact @ (search.weights * query.identifiers) / search.weights.sum()
    return np.maximum(share, exact.all(axis=1)) if query.literal else share


@contextmanager
def _locked(indexes: Sequence[ProjectIndex]) -> Iterator[None]:
    with ExitStack() as locks:
        for index in sorted(set(indexes), key=id):  # one order for all threads, or two could deadlock
            locks.enter_context(index.lock)
        yield


def _joined(parts: Sequence[Candidates]) -> Candidates:
    if len(parts) == 1:
        return parts[0]
    searched, entries, *columns = zip(*map(msgspec.structs.astuple, parts), strict=True)
    return Candidates(sum(searched), list(chain(*entries)), *map(np.concatenate, columns))


def _gather(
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
