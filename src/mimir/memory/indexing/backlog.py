"""Passages without a vector. It is a query, claimed under expiring leases, so no process can lose or repeat work."""

import threading
from collections.abc import Sequence
from functools import lru_cache

from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, select, update

from mimir.access import roles
from mimir.contract.errors import NotFound
from mimir.memory.indexing.analyses import in_slices
from mimir.memory.indexing.embedding_model import EmbeddingModel
from mimir.memory.store import passage_rows, records
from mimir.memory.store.passage_rows import PassageSet
from mimir.search.embedder import Embedder, Passage
from mimir.storage import clock
from mimir.storage.counters import has_lapsed
from mimir.storage.database import AnyRow, Database
from mimir.storage.tables.access import projects
from mimir.storage.tables.base import Time
from mimir.storage.tables.memory import memories, passages

MAX_FAILURES = 3  # then a passage is set aside until a process loads the model again
_BATCH = 32
_ADOPTED_AT_ONCE = 100
_RECENT_CUTS = 4
_LEASE = 15 * clock.SECOND
_WITHOUT_VECTOR = (passages.c.model == bindparam("model_id"), passages.c.vector.is_(None))
PENDING = (*_WITHOUT_VECTOR, passages.c.failures < MAX_FAILURES)
_FREE = (*PENDING, has_lapsed(passages.c.leased_until, bindparam("now", type_=Time), _LEASE))
_NEXT_PROJECT = (
    select(passages.c.project_id)
    .where(*_FREE, passages.c.project_id > bindparam("after"))
    .order_by(passages.c.project_id)
    .limit(1)
)
# Newest first, so that a fresh note does not wait behind an import.
_CLAIMABLE = (
    select(passages.c.id, passages.c.memory_id, passages.c.model, passages.c.hash)
    .where(*_FREE, passages.c.project_id == bindparam("project_id"))
    .order_by(passages.c.id.desc())
    .limit(_BATCH)
    .with_for_update(skip_locked=True)
)
_LEASE_THEM = update(passages).where(passages.c.id.in_(bindparam("ids", expanding=True)))
_STORE = (
    update(passages)
    .where(passages.c.id == bindparam("row_id"), passages.c.vector.is_(None))
    # After a restore, the id may name another passage.
    .where(*(passages.c[name] == bindparam(f"its_{name}") for name in ("project_id", "model", "hash")))
    .values(failures=passages.c.failures + bindparam("failed"), leased_until=0)
)
_TEXTS = select(memories.c.id, memories.c.title, memories.c.summary, memories.c.body).where(
    memories.c.id.in_(bindparam("ids", expanding=True))
)
_VERSION = (memories.c.revision, memories.c.written_at)  # a revision alone recurs after a restore
_ADVANCE = update(projects).where(projects.c.id == bindparam("row_id"))
_IS_CUT = exists().where(passages.c.memory_id == memories.c.id)


class Backlog:
    """Finds the passages that have no vector, embeds them in batches and stores the vectors."""

    def __init__(self, database: Database, model: EmbeddingModel) -> None:
        self._database = database
        self._model = model
        self._last_project = 0
        self._adopted_at: int | None = None  # the sum of all revisions at the last look
        # A long memory takes many batches, and cutting it for each would cost more than embedding it.
        self._passages_of = lru_cache(_RECENT_CUTS)(Embedder.passages)
        self.has_work = threading.Event()

    def pending(self) -> int:
        """Count the passages that wait for a vector, plus the memories not yet cut into passages."""
        if self._model.is_off:
            return 0
        embedder = self._model.loaded
        uncut = select(func.count()).select_from(memories).where(records.IS_LIVE)
        with self._database.read() as connection:
            if not embedder:
                return connection.scalar(uncut.where(~_IS_CUT)) or 0
            # Once adoption is over there are none, and counting them would read every memory.
            waiting = connection.scalar(uncut.where(_uncut_by(embedder))) if self._adopted_at is None else 0
            count = select(func.count()).select_from(passages).where(*PENDING)
            return (waiting or 0) + (connection.scalar(count, {"model_id": embedder.id}) or 0)

    def has_uncut(self, embedder: Embedder, project_id: int) -> bool:
        """Whether some of the project's memories still wait for `adopt`, as after a change of model."""
        uncut = exists().where(memories.c.project_id == project_id, records.IS_LIVE, _uncut_by(embedder))
        with self._database.read() as connection:
            return bool(connection.scalar(select(uncut)))

    def set_aside(self) -> int:
        if not (embedder := self._model.loaded):
            return 0
        count = select(func.count()).where(*_WITHOUT_VECTOR, passages.c.failures >= MAX_FAILURES)
        with self._database.read() as connection:
            return connection.scalar(count, {"model_id": embedder.id}) or 0

    def embed_batch(self, embedder: Embedder) -> bool:
        """Embeds some passages of the next project in turn. False when none are free.

        If the model is out of reach, it raises `ModelUnavailable`, and the passages are free again when the lease ends.
        """
        with self._database.read() as connection:
            free = {"model_id": embedder.id, "now": self._database.now(connection)}
            project_id = connection.scalar(_NEXT_PROJECT, free | {"after": self._last_project})
            project_id = project_id or connection.scalar(_NEXT_PROJECT, free | {"after": 0})
        if not project_id:
            self._passages_of.cache_clear()  # or a purged memory's text would stay in RAM
            return False
        self._last_project = project_id
        with self._database.write(durable=False) as connection:
            now = self._database.now(connection)
            claimed = connection.execute(_CLAIMABLE, free | {"project_id": project_id, "now": now}).all()
            connection.execute(_LEASE_THEM, {"ids": [row.id for row in claimed], "leased_until": now + _LEASE})
        if claimed:
            self._store(project_id, claimed, self.vectors_for(embedder, claimed, background=True))
        return bool(claimed)

    def vectors_for(
        self, embedder: Embedder, wanted: Sequence[AnyRow], *, background: bool = False
    ) -> list[bytes | None]:
        """Embed these rows of `passages`. A vector is None where the model failed or the memory has changed since."""
        hashes = {row.hash for row in wanted}
        by_hash: dict[bytes, Passage] = {}
        with self._database.read() as connection:
            texts = connection.execute(_TEXTS, {"ids": list({row.memory_id for row in wanted})}).all()
        for _, *text in texts:
            by_hash |= {
                passage.hash: passage for passage in self._passages_of(embedder, *text) if passage.hash in hashes
            }
        vectors = self._model.embed(embedder, list(by_hash.values()), background=background)
        return list(map(dict(zip(by_hash, vectors, strict=True)).get, (row.hash for row in wanted)))

    def adopt(self, embedder: Embedder, stop: threading.Event) -> None:
        """Cuts the memories that were written without this model, or under another."""
        uncut = select(memories.c.project_id, memories.c.id, memories.c.size).where(
            records.IS_LIVE, _uncut_by(embedder)
        )
        with self._database.read() as connection:
            revisions = int(connection.scalar(select(func.sum(projects.c.revision))) or 0)
            found = connection.execute(uncut).all() if revisions != self._adopted_at else []
        by_project: dict[int, list[AnyRow]] = {}
        for row in found:
            by_project.setdefault(row.project_id, []).append(row)
        for project_id, rows in by_project.items():
            for some in in_slices(rows, _ADOPTED_AT_ONCE):
                if stop.is_set():
                    return
                self._cut(embedder, project_id, [row.id for row in some])
                self.has_work.set()
        self._adopted_at = revisions

    def retry_set_aside(self, embedder: Embedder) -> None:
        if self.set_aside():
            with self._database.write(durable=False) as connection:
                connection.execute(
                    update(passages).where(*_WITHOUT_VECTOR).values(failures=0), {"model_id": embedder.id}
                )

    def _cut(self, embedder: Embedder, project_id: int, ids: list[int]) -> None:
        with self._database.read() as connection:
            texts = connection.execute(_TEXTS.add_columns(*_VERSION), {"ids": ids}).all()
        cuts = {}
        for memory_id, title, summary, body, *version in texts:
            cuts[memory_id, *version] = PassageSet(embedder.id, embedder.passages(title, summary, body))
        still_uncut = select(memories.c.id, *_VERSION).where(memories.c.id.in_(ids), _uncut_by(embedder))
        with self._database.write() as connection:
            if revision := _advance(connection, project_id):
                unchanged = {row.id: cuts[tuple(row)] for row in connection.execute(still_uncut) if tuple(row) in cuts}
                passage_rows.replace(connection, project_id, revision, unchanged, rewritten=[])

    def _store(self, project_id: int, claimed: Sequence[AnyRow], vectors: Sequence[bytes | None]) -> None:
        # Durable, since an index that had seen a revision which a crash then took back would miss the next write.
        with self._database.write() as connection:
            if revision := _advance(connection, project_id):
                values = [
                    {"row_id": row.id, "vector": vector, "failed": int(vector is None), "revision": revision}
                    | {"its_project_id": project_id, "its_model": row.model, "its_hash": row.hash}
                    for row, vector in zip(claimed, vectors, strict=True)
                ]
                connection.execute(_STORE, values)


def _uncut_by(embedder: Embedder) -> ColumnElement[bool]:
    return ~_IS_CUT.where(passages.c.model == embedder.id)


def _advance(connection: Connection, project_id: int) -> int | None:
    """Lock the project and advance its revision. Return the new one, or None if the project is gone."""
    try:
        revision = roles.lock(connection, project_id) + 1
    except NotFound:
        return None
    connection.execute(_ADVANCE, {"row_id": project_id, "revision": revision})
    return revision
