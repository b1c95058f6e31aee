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
from mimir.memory.digest.worth import worth
from mimir.memory.store import records, uses
from mimir.memory.store.drafts import clean_prefix
from mimir.memory.store.folders import count_under
from mimir.memory.store.records import StoredMemory
from mimir.memory.tools.registry import tool
from mimir.storage import clock
from mimir.storage.tables.memory import folders, memories

_SHORTEST_LINE_BYTES = 24
_RELEVANT = 10
_SMALL_FOLDER = 2000
_IN_USE = 1.5  # faded uses: more than one read in passing
_SHALLOWEST = (
    select(memories.c.path, memories.c.title, memories.c.imported)
    .where(records.IN_PROJECT, records.IS_LIVE)
    .order_by(memories.c.depth, memories.c.path)
    .limit(600)
)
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
    call.components.uses.flush(wait=0.02)
    with call.read() as connection:
        projects = call.readable(connection, wanted)
        for project in projects:
            count = count_under(connection, project, prefix)
            material.total += count
            material.notes += _candidates(connection, call, project, wanted, prefix, count, most)
            if not call.label(project):
                material.name = project.name
                material.folders = _top_folders(connection, project, prefix, budget // 8)
                material.imports = _imports(connection, project, prefix)
    hint = None if material.name else NO_PROJECT_YET
    if wanted.query:
        matches, hint = retrieval.find(call, projects, wanted.query, prefix, _RELEVANT)
        matches = [(hit, memory) for hit, memory in matches if not hit.weak]
        material.relevant = [_note(call, memory, projects[hit.source], wanted) for hit, memory in matches]
    laid_out = lay_out(material, budget)
    laid_out.hint = hint
    return laid_out


def _candidates(
    connection: Connection, call: Call, project: Project, wanted: arguments.Digest, prefix: str, count: int, most: int
) -> list[Note]:
    """The most used memories, and the newest of each kind."""
    now, used = clock.now(), uses.most_used(connection, project.id, prefix, most)
    found = {memory.id: (memory, 0.0) for memory in _newest(connection, project, prefix, count, most)}
    found |= {memory.id: (memory, use.recent) for memory, use in used}
    notes = []
    for current, recent_uses in found.values():
        memory = call.branches.choose(connection, current)
        notes.append(note := _note(call, memory, project, wanted))
        note.worth, note.is_used = worth(memory, recent_uses, now), recent_uses >= _IN_USE
    return notes


def _note(call: Call, memory: StoredMemory, project: Project, wanted: arguments.Digest) -> Note:
    label = call.label(project)
    cites = memory.checked_cites if wanted.with_cites and not label else []
    text = (memory.id, memory.path, memory.title, memory.summary)
    note = Note(*text, label, bool(memory.stale), cites, memory.kind, memory.pinned, memory.imported, memory.updated_at)
    if call.branches.other_version(memory):
        note.remark = "unmerged version" if call.branches.is_unmerged(memory) else "a branch has another version"
    return note


def _imports(connection: Connection, project: Project, prefix: str) -> list[tuple[str, str]]:
    """Paths and titles for the map, from among the project's shallowest memories."""
    shallowest = _SHALLOWEST.where(*records.under(prefix)) if prefix else _SHALLOWEST
    found = connection.execute(shallowest, {"project_id": project.id})
    return [(path, title) for path, title, imported in found if imported]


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
