"""Builds a project's index in process, keeping passage vectors on disk between runs."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from mimir.contract.markdown import describe
from mimir.search.documents import Document
from mimir.search.embedder import Embedder
from mimir.search.index import PassageVector, ProjectIndex


def document(number: int, title: str, body: str, path: str = "") -> Document:
    """The memory that `memory_write` would store. A higher number is a later write."""
    path = path or f"n/{number}"
    derived, summary = describe(body, path)
    return Document(number, path, title or derived, summary, body, number, False, ())


class Indexer:
    def __init__(self, embedder: Embedder, cache: Path) -> None:
        self.embedder = embedder
        self._cache = sqlite3.connect(cache, timeout=600)
        self._cache.execute("create table if not exists vectors (model, hash, vector, primary key (model, hash))")

    def index(self, documents: Iterable[Document]) -> ProjectIndex:
        index, documents = ProjectIndex(), list(documents)
        index.put(documents)
        with self._cache:
            index.add_vectors(
                [
                    PassageVector(memory.id, passage.start, passage.end, self._vector(passage.hash, passage.text))
                    for memory in documents
                    for passage in self.embedder.passages(memory.title, memory.summary, memory.body)
                ]
            )
        return index

    def _vector(self, digest: bytes, text: str) -> bytes:
        key = (self.embedder.id.partition("-")[0], digest)  # the rest of the id is the version of the cutting
        if row := self._cache.execute("select vector from vectors where model = ? and hash = ?", key).fetchone():
            return bytes(row[0])
        vector = self.embedder.embed(text)
        self._cache.execute("insert into vectors values (?, ?, ?)", (*key, vector))
        return vector
