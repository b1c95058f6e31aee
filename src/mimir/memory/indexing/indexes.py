"""This process's search indexes: caches of the database, caught up on use and dropped under a memory cap."""

import threading
import time
from collections import OrderedDict

from sqlalchemy import bindparam, select, tuple_

from mimir.access.roles import Project
from mimir.memory.indexing import analyses, backlog
from mimir.memory.indexing.backlog import Backlog
from mimir.search.embedder import Embedder
from mimir.search.index import PassageVector, ProjectIndex
from mimir.storage.database import Database
from mimir.storage.tables.memory import memories, passages

_LOADING = "The project's index is still loading, so this covers only part of it. Search again shortly."
_STILL_EMBEDDING = "Some memories are still being embedded. They match by keyword now, and by meaning soon."
_SIMILAR_SECONDS = 0.2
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


class Loaded:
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
        self.pending_checked_at = -1  # a revision
        self.newest_pending = 0  # a passage id
        self.embedded_early: set[int] = set()


class Indexes:
    def __init__(self, database: Database, backlog: Backlog, max_bytes: int) -> None:
        self._database = database
        self._backlog = backlog
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._loaded: OrderedDict[int, Loaded] = OrderedDict()
        self._patient_searches = threading.Semaphore(_PATIENT_SEARCHES)
        self.size_bytes = 0

    def __len__(self) -> int:
        return len(self._loaded)

    def for_search(self, project: Project, embedder: Embedder | None) -> tuple[ProjectIndex, str | None]:
        """The index with every write up to the project's revision, or else what it lacks."""
        loaded = self._get(project)
        is_current = self._refresh(loaded, project, embedder, _BRIEF_SECONDS)
        # Only a few searches may sit out a long load, or they would hold every thread of the server.
        if not is_current and self._patient_searches.acquire(blocking=False):
            try:
                is_current = self._refresh(loaded, project, embedder, _PATIENT_SECONDS)
            finally:
                self._patient_searches.release()
        if not is_current:
            return loaded.index, _LOADING
        return loaded.index, _STILL_EMBEDDING if loaded.lacks_vectors else None

    def for_similar(self, project: Project, embedder: Embedder | None) -> tuple[ProjectIndex, bool]:
        """The index as far as it gets in a moment, and whether it is current."""
        loaded = self._get(project)
        return loaded.index, self._refresh(loaded, project, embedder, _SIMILAR_SECONDS, embed_newest=False)

    def _refresh(
        self, loaded: Loaded, project: Project, embedder: Embedder | None, seconds: float, *, embed_newest: bool = True
    ) -> bool:
        """False if the time ran out. The next call goes on from there."""
        deadline = time.monotonic() + seconds
        if not loaded.lock.acquire(timeout=seconds):
            return False
        try:
            if not self._catch_up(loaded, project.id, project.revision, embedder, deadline):
                return False
            if embed_newest and embedder and loaded.pending_checked_at < project.revision:
                self._embed_newest(loaded, project.id, embedder)
                loaded.pending_checked_at = project.revision
            return True
        finally:
            loaded.lock.release()

    def _get(self, project: Project) -> Loaded:
        with self._lock:
            loaded = self._loaded.get(project.id)
            if not loaded or loaded.epoch != project.epoch:
                self.size_bytes -= loaded.counted_bytes if loaded else 0
                loaded = self._loaded[project.id] = Loaded(project.epoch)
            self._loaded.move_to_end(project.id)
            return loaded

    def _catch_up(
        self, loaded: Loaded, project_id: int, revision: int, embedder: Embedder | None, deadline: float
    ) -> bool:
        model_id = embedder.id if embedder else None
        if model_id and model_id != loaded.model_id:  # the model arrived after the index was built
            loaded.model_id, loaded.vectors_after, loaded.revision = model_id, (0, 0), 0
        if loaded.revision >= revision and loaded.counted_bytes:
            return True
        try:
            for read_slice in (self._read_memories, self._read_vectors):
                while read_slice(loaded, project_id):
                    if time.monotonic() > deadline:
                        return False
        finally:
            self._account(project_id, loaded)
        # A vector past `revision` may belong to a memory not yet read, so the next pass reads those rows again.
        loaded.revision = revision
        loaded.memories_after = loaded.vectors_after = (revision, _PAST_EVERY_ID)
        return True

    def _read_memories(self, loaded: Loaded, project_id: int) -> bool:
        found = analyses.changed_memories(self._database, project_id, loaded.memories_after)
        if found:
            loaded.index.remove([row[0] for row in found if row[2] != "live"])
            loaded.index.put(analyses.live_documents(self._database, project_id, loaded.epoch, found))
            loaded.memories_after = (found[-1].revision, found[-1].id)
            # Putting a memory drops its vectors, and the cursor may be past them already.
            loaded.vectors_after = min(loaded.vectors_after, (found[0].revision, 0))
        return len(found) == analyses.SLICE

    def _read_vectors(self, loaded: Loaded, project_id: int) -> bool:
        if not loaded.model_id:
            return False
        revision, row_id = loaded.vectors_after
        after = {"project_id": project_id, "model_id": loaded.model_id, "revision": revision, "id": row_id}
        with self._database.read() as connection:
            found = connection.execute(_CHANGED_VECTORS, after).all()
        if found:
            loaded.index.add_vectors([PassageVector(*row[:4]) for row in found])
            loaded.vectors_after = (found[-1].revision, found[-1].id)
        return len(found) == _VECTOR_SLICE

    def _embed_newest(self, loaded: Loaded, project_id: int, embedder: Embedder) -> None:
        """Makes the latest short writes findable by meaning now, without their writers having waited for it."""
        with self._database.read() as connection:
            pending = connection.execute(_NEWEST_PENDING, {"project_id": project_id, "model_id": embedder.id}).all()
        self._read_vectors(loaded, project_id)  # those that the backlog stored since the catch-up
        wanted = [
            row
            for row in pending[:_EMBEDDED_IN_SEARCH]
            if row.id > loaded.newest_pending and row.size <= _SHORT_BODY_BYTES
        ]
        if wanted:
            vectors = zip(wanted, self._backlog.vectors_for(embedder, wanted), strict=True)
            loaded.index.add_vectors([PassageVector(*row[:3], vector) for row, vector in vectors if vector])
        ids = {row.id for row in pending}
        loaded.embedded_early = ids & loaded.embedded_early | {row.id for row in wanted}
        loaded.newest_pending = max([loaded.newest_pending, *ids])
        loaded.lacks_vectors = bool(ids - loaded.embedded_early)

    def _account(self, project_id: int, loaded: Loaded) -> None:
        """Drops the least recently used indexes until the rest fit. The one in use stays, whatever its size."""
        with self._lock:
            if self._loaded.get(project_id) is not loaded:
                return
            size = loaded.index.size_bytes
            self.size_bytes += size - loaded.counted_bytes
            loaded.counted_bytes = size
            self._loaded.move_to_end(project_id)
            while self.size_bytes > self._max_bytes and len(self._loaded) > 1:
                self.size_bytes -= self._loaded.popitem(last=False)[1].counted_bytes
