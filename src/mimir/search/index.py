"""One project's memories, held in RAM in the form that ranking needs.

Each version of a memory takes the next *slot*, which numbers it in every array. Slots of replaced and removed
memories count for nothing in any score, and are squeezed out once they hold a fifth of the index.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, compress
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from mimir.search import analysis
from mimir.search.analysis import Terms
from mimir.search.arrays import Positions, with_room
from mimir.search.documents import ROW_BYTES, Document, Entry, unpack
from mimir.search.postings import Matches, Postings
from mimir.search.vectors import Vectors
from mimir.search.vocabulary import Vocabulary

_FIXED_BYTES = 6_000


class PassageVector(msgspec.Struct, frozen=True):
    """`end` is 0 for the head."""

    memory_id: int
    start: int
    end: int
    vector: bytes


class ProjectIndex:
    """Safe to share between threads. Ranking reads the attributes while it holds `lock`."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.postings = Postings()
        self.vectors = Vectors()
        self.vocabulary = Vocabulary()
        self.entries: list[Entry] = []
        self.slot_of: dict[int, int] = {}
        self.total_length = 0
        self.total_passages = 0
        self._alive = np.zeros(0, np.bool_)
        self._ids = np.zeros(0, np.int64)
        self._lengths = np.zeros(0, np.float32)
        self._written_at = np.zeros(0, np.int64)
        self._entry_bytes = 0
        self._dead_bytes = 0
        self._words_when_pruned = 0

    @property
    def alive(self) -> NDArray[np.bool_]:
        return self._alive[: len(self.entries)]

    @property
    def ids(self) -> NDArray[np.int64]:
        return self._ids[: len(self.entries)]

    @property
    def lengths(self) -> NDArray[np.float32]:
        """Words in each slot."""
        return self._lengths[: len(self.entries)]

    @property
    def written_at(self) -> NDArray[np.int64]:
        """When each slot was written, or -1 for an import and for a slot no longer in use."""
        return self._written_at[: len(self.entries)]

    @property
    def size_bytes(self) -> int:
        """An estimate of the memory held."""
        parts = self.postings.size_bytes + self.vectors.size_bytes + self.vocabulary.size_bytes
        return _FIXED_BYTES + self._entry_bytes + parts

    def frequencies(self, terms: Terms) -> NDArray[np.int64]:
        """How many live memories hold each term."""
        if len(self.slot_of) == len(self.entries):
            return self.postings.sizes(terms)
        return self.live_sizes(self.postings.find(terms))

    def live_sizes(self, matches: Matches) -> NDArray[np.int64]:
        """How many of each term's matches are live memories."""
        if len(self.slot_of) == len(self.entries):
            return matches.sizes
        dead = matches.term_at((~self.alive.take(matches.slots)).nonzero()[0])
        return matches.sizes - np.bincount(dead, minlength=len(matches.sizes))

    def select(self, prefix: str, only: Collection[int] | None, exclude: Collection[int]) -> NDArray[np.bool_]:
        """Marks the live slots that are under `prefix`, among the ids `only` and not among the ids `exclude`."""
        selected = self.alive.copy()
        if prefix:
            selected &= self._marked(self.postings.find(np.array([analysis.folder_term(prefix.strip("/"))])).slots)
        if only is not None:
            selected &= self._marked(self._slots(only))
        selected[self._slots(exclude)] = False
        return selected

    def put(self, documents: Iterable[Document]) -> None:
        """Add or replace memories, searchable on return. A replaced memory loses its vectors."""
        if not (unpacked := list(map(unpack, documents))):
            return
        entries, terms, counts, spellings = zip(*unpacked, strict=True)
        with self.lock:
            first = len(self.entries)
            slots = np.arange(first, first + len(entries), dtype=np.int32).repeat(list(map(len, terms)))
            self.postings.add(np.concatenate(terms), slots, np.concatenate(counts))
            self.vocabulary.add(chain.from_iterable(spellings))
            self._reshape(lambda column: with_room(column, first + len(entries)))
            for entry in entries:
                self._retire(entry.id)
                self._admit(entry)
            self._compact_if_due()

    def add_vectors(self, vectors: Sequence[PassageVector]) -> None:
        """Passages that already have a vector, and those of unknown memories, are passed over."""
        with self.lock:
            fresh: dict[int, dict[tuple[int, int], bytes]] = {}
            for given in vectors:
                if (slot := self.slot_of.get(given.memory_id)) is not None:
                    fresh.setdefault(slot, {})[given.start, given.end] = given.vector
            for slot, passages in fresh.items():
                if rows := self.entries[slot].rows:
                    for start, end in self.vectors.spans.take(rows, axis=0).tolist():
                        passages.pop((start, end), None)
            if any(fresh.values()):
                self._append_vectors(fresh)

    def remove(self, ids: Sequence[int]) -> None:
        with self.lock:
            for memory_id in ids:
                self._retire(memory_id)
            self._compact_if_due()

    def _slots(self, ids: Collection[int]) -> Positions:
        return np.array([self.slot_of[memory_id] for memory_id in ids if memory_id in self.slot_of], np.intp)

    def _marked(self, slots: Positions) -> NDArray[np.bool_]:
        marked = np.zeros(len(self.entries), np.bool_)
        marked[slots] = True
        return marked

    def _append_vectors(self, fresh: dict[int, dict[tuple[int, int], bytes]]) -> None:
        row = self.vectors.count
        slots = [slot for slot, passages in fresh.items() for _ in passages]
        spans = [span for passages in fresh.values() for span in passages]
        packed = b"".join([vector for passages in fresh.values() for vector in passages.values()])
        self.vectors.append(slots, spans, np.frombuffer(packed, np.int8).reshape(len(slots), -1))
        self.total_passages += len(slots)
        self._entry_bytes += ROW_BYTES * len(slots)
        for slot, passages in fresh.items():
            entry = self.entries[slot]
            if (0, 0) in passages:
                entry.head_row = row + list(passages).index((0, 0))
            entry.rows += tuple(range(row, row + len(passages)))
            row += len(passages)

    def _reshape(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> None:
        columns = (self._alive, self._ids, self._lengths, self._written_at)
        self._alive, self._ids, self._lengths, self._written_at = map(change, columns)

    def _admit(self, entry: Entry) -> None:
        slot = self.slot_of[entry.id] = len(self.entries)
        self.entries.append(entry)
        self._alive[slot] = True
        self._ids[slot] = entry.id
        self._lengths[slot] = entry.length
        self._written_at[slot] = -1 if entry.imported else entry.updated_at
        self.total_length += entry.length
        self._entry_bytes += entry.size_bytes

    def _retire(self, memory_id: int) -> None:
        if (slot := self.slot_of.pop(memory_id, None)) is not None:
            self._alive[slot] = False
            self._written_at[slot] = -1
            self.total_length -= int(self._lengths[slot])
            self.total_passages -= len(self.entries[slot].rows)
            self._dead_bytes += self.entries[slot].size_bytes

    def _compact_if_due(self) -> None:
        if 5 * self._dead_bytes <= self._entry_bytes:
            return
        kept = self.alive.nonzero()[0]
        new_slots = np.where(self.alive, np.cumsum(self.alive) - 1, -1).astype(np.int32)
        self.postings.renumber(new_slots)
        new_rows = self.vectors.renumber(new_slots).tolist()
        self.entries = [self.entries[slot] for slot in kept.tolist()]
        self.slot_of = {entry.id: slot for slot, entry in enumerate(self.entries)}
        for entry in self.entries:
            entry.rows = tuple(new_rows[row] for row in entry.rows)
            entry.head_row = None if entry.head_row is None else new_rows[entry.head_row]
        self._reshape(lambda column: column[kept])
        self._entry_bytes -= self._dead_bytes
        self._dead_bytes = 0
        if len(self.vocabulary.words) > 2 * self._words_when_pruned:  # rarely, since it analyses every word
            self._prune_vocabulary()

    def _prune_vocabulary(self) -> None:
        terms = {word: found[0] for word in self.vocabulary.words if (found := analysis.word_terms(word))}
        held = self.postings.sizes(np.fromiter(terms.values(), np.int64)) > 0
        self.vocabulary = Vocabulary(compress(terms, held))
        self._words_when_pruned = len(self.vocabulary.words)
