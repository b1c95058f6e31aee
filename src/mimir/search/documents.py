"""A memory as the index takes it, and what the index keeps of it."""

import struct
import sys
import zlib
from collections.abc import Sequence
from importlib.metadata import version

import msgspec
import numpy as np
from numpy.typing import NDArray

from mimir.search import analysis
from mimir.search.analysis import Terms

_VERSION = 2  # raise it with any change to what `analyse` gives
ANALYSIS_FORMAT = zlib.crc32(f"{_VERSION} {version('tantivy')} {sys.byteorder}".encode()) >> 1
ROW_BYTES = 40
_ENTRY_BYTES = 400
_OPENING_TERMS = 500
_SIZES = struct.Struct("iii")  # distinct terms, words of the title, and words in all


class Document(msgspec.Struct, frozen=True):
    id: int
    path: str
    title: str
    summary: str
    body: str
    updated_at: int  # microseconds
    imported: bool
    cited_files: tuple[str, ...]
    analysed: bytes | None = None  # from `analyse`; with it, the body is not read


class Entry(msgspec.Struct, gc=False):
    """What is kept of a document. `words` is `analysis.word_codes` of its text, the title's first."""

    id: int
    path: str
    title: str
    summary: str
    updated_at: int
    imported: bool
    cited_files: tuple[str, ...]
    words: bytes
    title_words: int
    rows: tuple[int, ...] = ()  # in `ProjectIndex.vectors`
    head_row: int | None = None

    @property
    def length(self) -> int:
        return len(self.words) // 2

    @property
    def size_bytes(self) -> int:
        parts = (self.path, self.title, self.summary, self.words, *self.cited_files)
        return _ENTRY_BYTES + sum(map(sys.getsizeof, parts)) + ROW_BYTES * len(self.rows)


def shared_words(one: Entry, other: Entry) -> float:
    """The share of the larger vocabulary that both memories have."""
    first, second = (set(memoryview(entry.words).cast("H")) for entry in (one, other))
    return len(first & second) / max(len(first), len(second), 1)


def opening_words(entries: Sequence[Entry], most: int) -> tuple[NDArray[np.int32], NDArray[np.uint16]]:
    """The first words of all the entries laid end to end: whose each one is, and its code."""
    openings = [entry.words[: 2 * most] for entry in entries]
    owners = np.arange(len(entries), dtype=np.int32).repeat([len(opening) // 2 for opening in openings])
    return owners, np.frombuffer(b"".join(openings), np.uint16)


def analyse(document: Document) -> bytes:
    """The slow part of indexing, in a form that can be stored.

    It holds the sizes, the distinct terms, their counts, the words in order, and the distinct spellings.
    """
    title, body = analysis.terms(document.title), analysis.terms(document.body)
    # A summary is usually the body's opening, which should not count twice.
    repeated = set(analysis.word_terms(document.summary.rstrip("…"))).issubset(body[:_OPENING_TERMS].tolist())
    text = np.concatenate((title, body) if repeated else (title, analysis.terms(document.summary), body))
    found = np.concatenate((text, analysis.terms(document.path), analysis.folder_terms(document.path)))
    terms, counts = np.unique(found, return_counts=True)
    words = analysis.word_codes(text)
    sizes = _SIZES.pack(len(terms), len(analysis.word_codes(title)), len(words))
    spellings = analysis.spellings("\n".join((document.path, document.title, document.summary, document.body)))
    parts = (terms, np.minimum(counts, 255).astype(np.uint8), words)
    return b"".join([sizes, *(part.tobytes() for part in parts), " ".join(sorted(spellings)).encode()])


def unpack(document: Document) -> tuple[Entry, Terms, NDArray[np.uint8], list[str]]:
    """A document's entry, its distinct terms, how often it holds each, and its spellings."""
    packed = document.analysed or analyse(document)
    distinct, title_words, length = _SIZES.unpack_from(packed)
    counts_at = _SIZES.size + 8 * distinct
    words_at = counts_at + distinct
    entry = Entry(
        document.id,
        document.path,
        document.title,
        document.summary,
        document.updated_at,
        document.imported,
        document.cited_files,
        packed[words_at : words_at + 2 * length],
        title_words,
    )
    return (
        entry,
        np.frombuffer(packed, np.int64, distinct, _SIZES.size),
        np.frombuffer(packed, np.uint8, distinct, counts_at),
        packed[words_at + 2 * length :].decode().split(),
    )
