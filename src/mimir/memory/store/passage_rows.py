"""Keeps a memory's rows in `passages` in step with its text. A row with no vector is work for the backlog."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select

from mimir.search.embedder import Passage
from mimir.storage.tables.memory import passages

_OF_MEMORIES = passages.c.memory_id.in_(bindparam("ids", expanding=True))
_STORED = select(passages.c.memory_id, passages.c.model, passages.c.hash, passages.c.vector).where(_OF_MEMORIES)
_DELETE = delete(passages).where(_OF_MEMORIES)
_DELETE_PENDING = _DELETE.where(passages.c.vector.is_(None))
_INSERT = insert(passages)


class PassageSet(NamedTuple):
    """A memory's passages under one model."""

    model: str
    passages: list[Passage]
    vectors: Sequence[bytes | None] = ()  # of the first few passages, if they were made already


def replace(
    connection: Connection,
    project_id: int,
    revision: int,
    by_memory: Mapping[int, PassageSet | None],
    rewritten: Sequence[int],
) -> None:
    """A passage whose text stayed keeps its vector. Every row gets this revision, so indexes load them all again."""
    vectors = {}
    if rewritten:
        vectors = {
            (row.memory_id, row.model, row.hash): row.vector for row in connection.execute(_STORED, {"ids": rewritten})
        }
        connection.execute(_DELETE, {"ids": rewritten})
    new_rows = [
        {
            "memory_id": memory_id,
            "project_id": project_id,
            "model": split.model,
            "hash": passage.hash,
            "span_start": passage.start,
            "span_end": passage.end,
            "revision": revision,
            "failures": 0,
            "leased_until": 0,
            "vector": vectors.get((memory_id, split.model, passage.hash)) or vector,
        }
        for memory_id, split in by_memory.items()
        if split
        for passage, vector in zip_longest(split.passages, split.vectors)
    ]
    if new_rows:
        connection.execute(_INSERT, new_rows)


def drop_pending(connection: Connection, memory_id: int) -> None:
    connection.execute(_DELETE_PENDING, {"ids": [memory_id]})
