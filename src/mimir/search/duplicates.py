"""Near-duplicates: memories that say nearly the same, of which the newer is likelier to be true."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mimir.search import analysis
from mimir.search.arrays import Floats, all_dots, largest, unit
from mimir.search.documents import Document, Entry, opening_words, unpack
from mimir.search.index import ProjectIndex
from mimir.search.keywords import rarity
from mimir.search.statements import CORRECTION_WORDS, PARAPHRASE, RELATED, are_duplicates

_RAREST_TERMS = 10
_POSTINGS_READ = 5_000
_COMPARED = 12
EXAMINED = 50  # each takes about a millisecond in a large project
_COMPARED_IN_SEARCH = 100
_BUCKETS = 512
_OPENING_WORDS = 30


def similar(index: ProjectIndex, document: Document, head_vector: bytes | None, limit: int = 3) -> list[int]:
    """The ids of other memories that say nearly the same as `document`, nearest first."""
    with index.lock:
        entry = index.entries[index.slot_of[document.id]] if document.id in index.slot_of else None
    if not entry or entry.updated_at != document.updated_at:
        entry = unpack(document)[0]
    head = unit(np.frombuffer(head_vector, np.int8).astype(np.float32)) if head_vector else None
    with index.lock:
        return [other.id for other in _near_duplicates(index, entry, head)[:limit]]


def duplicate_pairs(index: ProjectIndex, limit: int = 50, skip: int = 0) -> list[tuple[int, int]]:
    """(newer, older) ids, found from the memories most recently written, imports and the first `skip` aside."""
    with index.lock:
        recent = largest(index.written_at, skip + EXAMINED)
        recent = recent[index.written_at[recent] >= 0]
        recent = recent[np.argsort(-index.written_at[recent], kind="stable")]
        entries = [index.entries[slot] for slot in recent[skip : skip + EXAMINED]]
    pairs: dict[tuple[int, int], None] = {}
    for entry in entries:
        with index.lock:  # taken for each, so that searches are not kept waiting
            if entry.id in index.slot_of:
                entry = index.entries[index.slot_of[entry.id]]
                for other in _near_duplicates(index, entry, _head(index, entry)):
                    newer, older = sorted((entry, other), key=lambda one: (one.updated_at, one.id), reverse=True)
                    pairs[newer.id, older.id] = None
        if len(pairs) >= limit:
            break
    return list(pairs)[:limit]


def pairs_among(entries: Sequence[Entry], cosines: Floats, wanted: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """Which of the `wanted` pairs of positions are near-duplicates. Each matrix has rows for the first few only."""
    limit = len(wanted)
    short = np.array([entry.length <= CORRECTION_WORDS for entry in entries])
    floors = np.where(short[:limit, None] & short, RELATED, PARAPHRASE)
    wanted = wanted & ((cosines >= floors) | (cosines == 0))  # 0 where either has no vector
    if not wanted.any():
        return []
    pairs = np.argwhere(wanted & (_share_words(entries, limit) | (cosines >= PARAPHRASE))).tolist()
    return [
        (one, other)
        for one, other in pairs[:_COMPARED_IN_SEARCH]
        if are_duplicates(entries[one], entries[other], float(cosines[one, other]) or None)
    ]


def _share_words(entries: Sequence[Entry], limit: int) -> NDArray[np.bool_]:
    """A quick test of the first few entries against all, which spares most pairs a close reading."""
    owners, codes = opening_words(entries, _OPENING_WORDS)
    holds = np.zeros((len(entries), _BUCKETS), np.float32)
    holds[owners, codes % _BUCKETS] = 1
    sizes = holds.sum(axis=1)
    enough = np.maximum(0.75 * np.minimum(sizes[:limit, None], sizes) - 1.5, 1)
    shared: NDArray[np.bool_] = all_dots(holds, limit) >= enough
    return shared


def _head(index: ProjectIndex, entry: Entry) -> Floats | None:
    return None if entry.head_row is None else index.vectors.directions(np.array([entry.head_row]))[0]


def _near_duplicates(index: ProjectIndex, entry: Entry, head: Floats | None) -> list[Entry]:
    found: list[tuple[float, int, int, Entry]] = []
    for other in _sharing_rare_words(index, entry):
        other_head = None if head is None else _head(index, other)
        cosine = None if head is None or other_head is None else float(head @ other_head)
        if other.id != entry.id and other.path != entry.path and are_duplicates(entry, other, cosine):
            found.append((-(cosine or 0), -other.updated_at, len(found), other))
    return [other for *_, other in sorted(found)]


def _sharing_rare_words(index: ProjectIndex, entry: Entry) -> list[Entry]:
    """Reads the postings of the rarest words only, so that a write hardly slows as the project grows."""
    terms = analysis.terms(f"{entry.title}\n{entry.summary}")
    terms = np.unique(terms[terms & analysis.KIND == analysis.WORD])
    sizes = index.postings.sizes(terms)
    order = np.argsort(sizes)
    order = order[sizes[order] > 0][:_RAREST_TERMS]
    order = order[sizes[order].cumsum() - sizes[order] < _POSTINGS_READ]
    matches = index.postings.find(terms[order])
    slots, owners = np.unique(matches.slots, return_inverse=True)
    shared = np.bincount(owners, rarity(matches.sizes, len(index.entries)).repeat(matches.sizes))
    lengths = (index.lengths[slots] + 1) / (entry.length + 1)
    scores = shared * np.minimum(lengths, 1 / lengths) ** 0.5 * index.alive[slots]
    best = np.lexsort((-index.written_at[slots], -scores))[:_COMPARED]
    return [index.entries[slot] for slot in slots[best[scores[best] > 0]].tolist()]
