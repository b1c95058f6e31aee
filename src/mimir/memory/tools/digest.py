"""memory_digest. Each query for what it may show is a short indexed range, so the cost follows the budget."""

from collections.abc import Iterable
from itertools import product

from sqlalchemy import Connection, bindparam, select

from mimir.access.roles import Project
from mimir.contract import arguments, results
from mimir.contract.arguments import KINDS
from mimir.contract.limits import BYTES_PER_TOKEN
from mimir.contract.paths import depth_of
from mimir.memory import retrieval
from mimir.memory.context import NO_PROJECT_YET, Call
from mimir.memory.digest.layout import Material, Note, lay_out
from mimir.memory.store import records
from mimir.memory.store.drafts import clean_prefix
from mimir.memory.store.folders import count_under
from mimir.memory.store.records import StoredMemory
from mimir.memory.tools.registry import tool
from mimir.storage.tables.memory import folders, memories

_SHORTEST_LINE_BYTES = 24
_RELEVANT = 10
_SMALL_FOLDER = 2000
_GROUP = ("pinned", "imported", "kind")
_NEWEST = records.WITHOUT_BODY.where(records.IN_PROJECT, records.IS_LIVE).limit(bindparam("most"))
_NEWEST_OF_GROUP = _NEWEST.where(*(memories.c[name] == bindparam(name) for name in _GROUP)).order_by(
    memories.c.updated_at.desc()
)


@tool("memory_digest", "reads", "What the team knows about this project. Call it once at the start of a session.")
def digest(call: Call, wanted: arguments.Digest) -> results.Digest:
    prefix = clean_prefix(wanted.path_prefix)
    call.action.path = prefix or None
    budget = wanted.budget_tokens * BYTES_PER_TOKEN
    most = budget // _SHORTEST_LINE_BYTES + 1
    material = Material(is_local=call.components.is_local, prefix=prefix)
    with call.read() as connection:
        projects = call.readable(connection, wanted)
        for project in projects:
            count = count_under(connection, project, prefix)
            material.total += count
            newest = _newest(connection, project, prefix, count, most)
            material.notes += [_note(memory, call.label(project), wanted.with_cites) for memory in newest]
        if projects:
            material.name = projects[0].name
            material.folders = _top_folders(connection, projects[0], prefix, budget // 8)
    hint = None if projects else NO_PROJECT_YET
    if wanted.query:
        matches, hint = retrieval.find(call, projects, wanted.query, prefix, _RELEVANT)
        material.relevant = [_note(row, call.label(projects[hit.source]), wanted.with_cites) for hit, row in matches]
    laid_out = lay_out(material, budget)
    laid_out.hint = hint
    return laid_out


def _note(memory: StoredMemory, project: str | None, with_cites: bool) -> Note:
    cites = memory.cites if with_cites and not project else []
    text = (memory.id, memory.path, memory.title, memory.summary)
    return Note(
        *text, project, bool(memory.stale), cites, memory.kind, memory.pinned, memory.imported, memory.updated_at
    )


def _newest(connection: Connection, project: Project, prefix: str, count: int, most: int) -> Iterable[StoredMemory]:
    if count <= (_SMALL_FOLDER if prefix else 2 * most):
        return records.fetch(
            connection, _NEWEST.where(*records.under(prefix)), {"project_id": project.id, "most": count + most}
        )
    # An expression keeps the planner off the path index, where each group would read the whole of a large folder.
    statement = _NEWEST_OF_GROUP.where(*records.under(prefix, memories.c.path + ""))
    groups = (dict(zip(_GROUP, group, strict=True)) for group in product((True, False), (False, True), KINDS))
    return [
        row
        for group in groups
        for row in records.fetch(connection, statement, {"project_id": project.id, "most": most, **group})
    ]


def _top_folders(connection: Connection, project: Project, prefix: str, most: int) -> list[tuple[str, int]]:
    top = (
        folders.c.project_id == project.id,
        folders.c.depth == depth_of(prefix) + 1,
        *records.below(folders.c.path, prefix),
    )
    listed = select(folders.c.path, folders.c.memory_count).where(*top).order_by(folders.c.path).limit(most + 1)
    return [(path, count) for path, count in connection.execute(listed)]
