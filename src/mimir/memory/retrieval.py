"""Ranks the memories of a project and those it includes for a query."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from mimir.access.roles import Project
from mimir.contract import limits
from mimir.memory.context import NO_PROJECT_YET, Call
from mimir.memory.store import records
from mimir.memory.store.records import StoredMemory
from mimir.search.index import ProjectIndex
from mimir.search.ranking import Hit, rank


class Found(NamedTuple):
    matches: list[tuple[Hit, StoredMemory]]
    shortfall: str | None  # why the answer may be less than it could be


def find(
    call: Call,
    projects: Sequence[Project],
    query: str,
    prefix: str,
    limit: int,
    only: Sequence[Collection[int]] | None = None,
    *,
    without_imports: bool = False,
) -> Found:
    """`only` gives, for each project, the ids that may be found. `without_imports` takes its place."""
    limits.check_size("The query", len(query), limits.QUERY_CHARS)
    if not projects:
        return Found([], NO_PROJECT_YET)
    model, cache = call.components.model, call.components.indexes
    embedder = model.get()
    indexes, shortfalls = zip(*(cache.for_search(project, embedder) for project in projects), strict=True)
    if without_imports and not any(only := [_written_ids(index) for index in indexes]):
        return Found([], None)
    branches, searched = call.branches, list(indexes)
    if branches.index:  # so that words which only a branch version has find its memory
        searched.append(branches.index)
        only = [*only, branches.documents_of(only[0])] if only else None
    hits = rank(searched, query.replace("\0", " "), embedder, prefix=prefix, limit=limit, only=only)
    matches = _with_memories(call, projects, hits) if hits else []
    shortfall = next(filter(None, shortfalls), None)
    if model.problem or not (shortfall or embedder):
        shortfall = f"Searched by keyword only: {(model.problem or 'the embedding model is switched off').rstrip('.')}."
    return Found(matches, shortfall)


def _written_ids(index: ProjectIndex) -> set[int]:
    with index.lock:
        return set(index.ids[index.written_at >= 0].tolist())


def _with_memories(call: Call, projects: Sequence[Project], hits: Sequence[Hit]) -> list[tuple[Hit, StoredMemory]]:
    """Each memory once, in the version that holds for the caller."""
    branches, matches = call.branches, []
    with call.read() as connection:
        ids = [branches.memory_of(hit.memory_id) for hit in hits]
        by_id = records.live_by_id(connection, (project.id for project in projects), ids, with_body=True)
        for hit, memory_id in zip(hits, ids, strict=True):
            if current := by_id.pop(memory_id, None):
                memory = branches.choose(connection, current)
                if memory is not current or hit.memory_id != memory_id:  # its span is not of this text
                    hit = replace(hit, source=0, memory_id=memory_id, start=0, end=0)
                matches.append((hit, memory))
    return matches
