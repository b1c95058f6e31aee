"""Search over a project and those it includes."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, select

from mimir.access.roles import Project
from mimir.contract import arguments, limits, results
from mimir.contract.errors import InvalidParams
from mimir.memory.context import NO_PROJECT_YET, Call
from mimir.memory.listing import count_under, empty_prefix_hint
from mimir.memory.store import rows
from mimir.memory.store.drafts import clean_prefix
from mimir.memory.store.rows import MemoryRow
from mimir.search.ranking import Hit, rank
from mimir.search.snippets import snippet
from mimir.storage.tables.memory import memories

_SHOWN = ("id", "path", "title", "summary", "cites", "stale", "body")
_BY_ID = select(*(memories.c[name] for name in _SHOWN)).where(
    memories.c.id.in_(bindparam("ids", expanding=True)), rows.IS_LIVE
)
_NOTHING = "Nothing in memory bears on this. Once you have worked it out, save it with memory_write."


class Found(NamedTuple):
    matches: list[tuple[Hit, MemoryRow]]
    shortfall: str | None  # why the answer may be less than it could be


def search(call: Call, wanted: arguments.Search) -> results.Search:
    if not wanted.query.strip():
        raise InvalidParams("`query` is empty. Say what you are looking for; memory_tree lists everything.")
    prefix = clean_prefix(wanted.path_prefix)
    call.action.path = prefix or None
    with call.components.database.read() as connection:
        projects = call.readable(connection, wanted)
        if projects and prefix and not any(count_under(connection, project, prefix) for project in projects):
            return results.Search(results=[], hint=empty_prefix_hint(prefix))
    found = find(call, projects, wanted.query, prefix, wanted.limit)
    matches = [
        results.Match(
            path=path,
            title=title,
            summary=summary,
            score=round(hit.score, 4),
            snippet=snippet(wanted.query, summary, body, hit.start, hit.end),
            project=projects[hit.source].name if hit.source else None,
            stale=rows.staleness_of(row) if stale else None,
            cites=rows.cites_of(row) if wanted.with_cites and not hit.source else [],
        )
        for hit, row in found.matches
        for _, path, title, summary, _, stale, body in [row]
    ]
    return results.Search(results=matches, hint=found.shortfall or (None if matches else _NOTHING))


def find(call: Call, projects: Sequence[Project], query: str, prefix: str, limit: int) -> Found:
    limits.check_size("The query", len(query), limits.QUERY_CHARS)
    if not projects:
        return Found([], NO_PROJECT_YET)
    model = call.components.model
    embedder = model.get()
    indexes, shortfalls = zip(
        *(call.components.indexes.for_search(project, embedder) for project in projects), strict=True
    )
    hits = rank(indexes, query.replace("\0", " "), embedder, prefix=prefix, limit=limit)
    by_id = {}
    if hits:
        with call.components.database.read() as connection:
            by_id = {row[0]: row for row in connection.execute(_BY_ID, {"ids": [hit.memory_id for hit in hits]}).all()}
    shortfall = next(filter(None, shortfalls), None)
    if not shortfall and not embedder:
        shortfall = f"Searched by keyword only: {model.problem or 'the embedding model is switched off'}."
    return Found([(hit, by_id[hit.memory_id]) for hit in hits if hit.memory_id in by_id], shortfall)
