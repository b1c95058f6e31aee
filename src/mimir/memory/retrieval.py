"""Ranks the memories of a project and those it includes for a query."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from mimir.access.roles import Project
from mimir.contract import limits
from mimir.memory.context import NO_PROJECT_YET, Call
from mimir.memory.store import records
from mimir.memory.store.records import StoredMemory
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
) -> Found:
    """`only` gives, for each project, the ids that may be found."""
    limits.check_size("The query", len(query), limits.QUERY_CHARS)
    if not projects:
        return Found([], NO_PROJECT_YET)
    model, cache = call.components.model, call.components.indexes
    embedder = model.get()
    indexes, shortfalls = zip(*(cache.for_search(project, embedder) for project in projects), strict=True)
    hits = rank(indexes, query.replace("\0", " "), embedder, prefix=prefix, limit=limit, only=only)
    by_id = {}
    if hits:
        with call.read() as connection:
            ids = (hit.memory_id for hit in hits)
            by_id = records.live_by_id(connection, (project.id for project in projects), ids, with_body=True)
    shortfall = next(filter(None, shortfalls), None)
    if not shortfall and not embedder:
        shortfall = f"Searched by keyword only: {model.problem or 'the embedding model is switched off'}."
    return Found([(hit, by_id[hit.memory_id]) for hit in hits if hit.memory_id in by_id], shortfall)
