"""The memory service. Every edge calls a tool through here, and so gets the same rules and audit."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from mimir.access.audit import Audit
from mimir.access.caller import Caller
from mimir.access.projects import Projects
from mimir.memory.branches.cache import BranchCache
from mimir.memory.context import Call, Components
from mimir.memory.indexing.backlog import Backlog
from mimir.memory.indexing.embedding_model import EmbeddingModel
from mimir.memory.indexing.indexes import Indexes
from mimir.memory.indexing.workers import Workers
from mimir.memory.store.uses import UseCounter
from mimir.memory.tools import TOOLS


class MemoryService:
    """Opens audited calls, in which an edge runs a tool.

    with service.call(caller, "memory_search") as call:
        found = TOOLS["memory_search"].run(call, arguments.Search(project="shop", query="token rotation"))
    """

    def __init__(
        self, audit: Audit, projects: Projects, *, model: EmbeddingModel, index_bytes: int, is_local: bool
    ) -> None:
        database = audit.database
        backlog = Backlog(database, model)
        indexes = Indexes(database, backlog, index_bytes)
        self.components = Components(
            database, projects, model, backlog, indexes, UseCounter(database), BranchCache(), is_local
        )
        self.workers = Workers(self.components)
        self._audit = audit
        self._has_adopted = False

    @contextmanager
    def call(self, caller: Caller, tool: str, *, is_read: bool = False, is_sampled: bool = False) -> Iterator[Call]:
        """Leaves one audit row, unless sampled. `is_read` is for actions that are not in the table of tools."""
        is_read = TOOLS[tool].effect == "reads" if tool in TOOLS else is_read
        with self._audit.action(caller, tool, is_read=is_read, is_sampled=is_sampled) as action:
            yield Call(self.components, action)

    def close(self) -> None:
        self.workers.stop()
        self.components.uses.flush()

    def embed_some(self) -> bool:
        """One batch of the backlog, for a process that runs no workers. False when there is no more to do."""
        if not (embedder := self.components.model.fetch()):
            return False
        if not self._has_adopted:
            self.components.backlog.adopt(embedder, threading.Event())
            self._has_adopted = True
        return self.components.backlog.embed_batch(embedder)
