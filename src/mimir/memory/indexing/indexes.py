"""This process's search indexes: caches of the database, caught up on use and dropped under a memory cap."""

import threading
import time
from collections import OrderedDict
from contextlib import suppress

from sqlalchemy import bindparam, select, tuple_

from mimir.access.roles import Project
from mimir.memory.indexing import analyses, backlog
from mimir.memory.indexing.backlog import Backlog
from mimir.search.embedder import Embedder, ModelUnavailable
from mimir.search.index import PassageVector, ProjectIndex
from mimir.storage.database import Database
from mimir.storage.tables.access import projects
from mimir.storage.tables.memory import memories, passages

_LOADING = "The project's index is still loading, so this covers only part of it. Search again shortly."
_STILL_EMBEDDING = "Some memories are still being embedded. They match by keyword now, and by meaning soon."
_BRIEF_SECONDS = 1.0
_PATIENT_SECONDS = 40.0
_PATIENT_SEARCHES = 16
_VECTOR_SLICE = 1000
_EMBEDDED_IN_SEARCH = 12
_SHORT_BODY_BYTES = 4000
_PAST_EVERY_ID = 2**62
_AFTER = tuple_(bindparam("revision"), bindparam("id"))
_SPAN = (passages.c.memory_id, passages.c.span_start, passages.c.span_end)
_CHANGED_VECTORS = (
    select(*_SPAN, passages.c.vector, passages.c.revision, passages.c.id)
    .where(passages.c.project_id == bindparam("project_id"), tuple_(passages.c.revision, passages.c.id) > _AFTER)
    .where(passages.c.model == bindparam("model_id"), passages.c.vector.is_not(None))
    .order_by(passages.c.revision, passages.c.id)
    .limit(_VECTOR_SLICE)
)
_NEWEST_PENDING = (
    select(*_SPAN, passages.c.id, passages.c.hash, memories.c.size)
    .join(memories)
    .where(*backlog.PENDING, passages.c.project_id == bindparam("project_id"))
    .order_by(passages.c.id.desc())
    .limit(_EMBEDDED_IN_SEARCH + 1)
)


class _CachedIndex:
    """An index, and how far it has read."""

    def __init__(self, epoch: str) -> None:
        self.epoch = epoch
        self.index = ProjectIndex()
        self.lock = threading.Lock()
        self.counted_bytes = 0
        self.revision = 0
        self.memories_after = (0, 0)  # revision and id
        self.vectors_after = (0, 0)
        self.model_id: str | None = None
        self.lacks_vectors = False
        self.has_uncut = True  # until a look finds none, since each look reads the whole project
        self.pending_checked_at = -1  # a revision
        self.newest_pending = 0  # a passage id
        self.embedded_early: set[int] = set()


class Indexes:
    """Keeps an index for each project in use, and applies the rows that it has missed before each use."""

    def __init__(self, database: Database, backlog: Backlog, max_bytes: int) -> None:
        self._database = database
        self._backlog = backlog
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._cached: OrderedDict[int, _CachedIndex] = OrderedDict()
        self._patient_searches = threading.Semaphore(_PATIENT_SEARCHES)
        self.size_bytes = 0

    def __len__(self) -> int:
        return len(self._cached)

    def for_search(self, project: Project, embedder: Embedder | None) -> tuple[ProjectIndex, str | None]:
        """Return the project's index, and a hint if it lacks some writes or vectors."""
        cached = self._get(project)
        is_current = self._refresh(cached, project, embedder, _BRIEF_SECONDS)
        # Only a few searches may sit out a long load, or they would hold every thread of the server.
        if not is_current and self._patient_searches.acquire(blocking=False):
            try:
                is_current = self._refresh(cached, project, embedder, _PATIENT_SECONDS)
            finally:
                self._patient_searches.release()
        if not is_current:
            return cached.index, _LOADING
        return cached.index, _STILL_EMBEDDING if cached.lacks_vectors else None

    def for_similar(self, project: Project, embedder: Embedder | None) -> tuple[ProjectIndex, bool]:
        """Return the project's index without waiting for a long load, and whether it is current."""
        cached = self._get(project)
        return cached.index, self._refresh(cached, project, embedder, _BRIEF_SECONDS, embed_newest=False)

    def drop_outdated(self) -> None:
        """Drop the indexes of projects that were purged, restored or deleted, so that erased text leaves RAM."""
        with self._lock:
            held = dict(self._cached)
        if not held:
            return
        with self._database.read() as connection:
            epochs = {row.id: row.epoch for row in connection.execute(select(projects.c.id, projects.c.epoch))}
        with self._lock:
            for project_id, cached in held.items():
                if cached.epoch != epochs.get(project_id) and self._cached.get(project_id) is cached:
                    self.size_bytes -= self._cached.pop(project_id).counted_bytes

    def _refresh(
        self,
        cached: _CachedIndex,
        project: Project,
        embedder: Embedder | None,
        seconds: float,
        *,
        embed_newest: bool = True,
    ) -> bool:
        """Bring an index up to date. Return False if the time ran out; the next call goes on from there."""
        deadline = time.monotonic() + seconds
        if not cached.lock.acquire(timeout=seconds):
            return False
        try:
            if not self._catch_up(cached, project.id, project.revision, embedder, deadline):
                return False
            if embed_newest and embedder and cached.pending_checked_at < project.revision:
                self._embed_newest(cached, project.id, embedder)
                cached.pending_checked_at = project.revision
            return True
        finally:
            cached.lock.release()

    def _get(self, project: Project) -> _CachedIndex:
        with self._lock:
            cached = self._cached.get(project.id)
            if not cached or cached.epoch != project.epoch:
                self.size_bytes -= cached.counted_bytes if cached else 0
                cached = self._cached[project.id] = _CachedIndex(project.epoch)
            self._cached.move_to_end(project.id)
            return cached

    def _catch_up(
        self, cached: _CachedIndex, project_id: int, revision: int, embedder: Embedder | None, deadline: float
    ) -> bool:
        model_id = embedder.id if embedder else None
        if model_id and model_id != cached.model_id:  # the model arrived after the index was built
            cached.model_id, cached.vectors_after, cached.revision = model_id, (0, 0), 0
        if cached.revision >= revision and cached.counted_bytes:
            return True
        try:
            for read_slice in (self._read_memories, self._read_vectors):
                while read_slice(cached, project_id):
                    if time.monotonic() > deadline:
                        return False
        finally:
            self._evict_over_cap(project_id, cached)
        # A vector past `revision` may belong to a memory not yet read, so the next pass reads those rows again.
        cached.revision = revision
        cached.memories_after = cached.vectors_after = (revision, _PAST_EVERY_ID)
        return True

    def _read_memories(self, cached: _CachedIndex, project_id: int) -> bool:
        found, has_more = analyses.changed_memories(self._database, project_id, cached.memories_after)
        if found:
            cached.index.remove([row[0] for row in found if row[2] != "live"])
            cached.index.put(analyses.live_documents(self._database, project_id, cached.epoch, found))
            cached.memories_after = (found[-1].revision, found[-1].id)
            # Putting a memory drops its vectors, and the cursor may be past them already.
            cached.vectors_after = min(cached.vectors_after, (found[0].revision, 0))
        return has_more

    def _read_vectors(self, cached: _CachedIndex, project_id: int) -> bool:
        if not cached.model_id:
            return False
        revision, row_id = cached.vectors_after
        after = {"project_id": project_id, "model_id": cached.model_id, "revision": revision, "id": row_id}
        with self._database.read() as connection:
            found = connection.execute(_CHANGED_VECTORS, after).all()
        if found:
            cached.index.add_vectors([PassageVector(*row[:4]) for row in found])
            cached.vectors_after = (found[-1].revision, found[-1].id)
        return len(found) == _VECTOR_SLICE

    def _embed_newest(self, cached: _CachedIndex, project_id: int, embedder: Embedder) -> None:
        """Makes the latest short writes findable by meaning now, without their writers having waited for it."""
        with self._database.read() as connection:
            pending = connection.execute(_NEWEST_PENDING, {"project_id": project_id, "model_id": embedder.id}).all()
        self._read_vectors(cached, project_id)  # those that the backlog stored since the catch-up
        wanted = [
            row
            for row in pending[:_EMBEDDED_IN_SEARCH]
            if row.id > cached.newest_pending and row.size <= _SHORT_BODY_BYTES
        ]
        ids = {row.id for row in pending}
        cached.embedded_early &= ids
        if wanted:
            with suppress(ModelUnavailable):
                vectors = zip(wanted, self._backlog.vectors_for(embedder, wanted), strict=True)
                cached.index.add_vectors([PassageVector(*row[:3], vector) for row, vector in vectors if vector])
                cached.embedded_early |= {row.id for row in wanted}
        cached.newest_pending = max([cached.newest_pending, *ids])
        cached.has_uncut = cached.has_uncut and self._backlog.has_uncut(embedder, project_id)
        cached.lacks_vectors = cached.has_uncut or bool(ids - cached.embedded_early)

    def _evict_over_cap(self, project_id: int, cached: _CachedIndex) -> None:
        """Drops the least recently used indexes until the rest fit. The one in use stays, whatever its size."""
        with self._lock:
            if self._cached.get(project_id) is not cached:
                return
            size = cached.index.size_bytes
            self.size_bytes += size - cached.counted_bytes
            cached.counted_bytes = size
            self._cached.move_to_end(project_id)
            while self.size_bytes > self._max_bytes and len(self._cached) > 1:
                self.size_bytes -= self._cached.popitem(last=False)[1].counted_bytes
