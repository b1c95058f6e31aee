"""Gathers what a digest may show. Each query is a short indexed range, so the cost follows the budget."""

from collections.abc import Iterable
from itertools import product

from sqlalchemy import Connection, bindparam, select

from mimir.access.roles import Project
from mimir.contract import arguments, results
from mimir.contract.arguments import KINDS
from mimir.contract.limits import BYTES_PER_TOKEN
from mimir.contract.paths import depth_of
from mimir.memory import searching
from mimir.memory.context import NO_PROJECT_YET, Call
from mimir.memory.digest_layout import Material, Note, lay_out
from mimir.memory.listing import count_under
from mimir.memory.store import rows
from mimir.memory.store.drafts import clean_prefix
from mimir.memory.store.rows import MemoryRow
from mimir.storage.tables.memory import folders, memories

_SHORTEST_LINE_BYTES = 24
_RELEVANT = 10
_SMALL_FOLDER = 2000
_GROUP = ("pinned", "imported", "kind")
_NEWEST = (
    select(*(memories.c[name] for name in ("id", "path", "title", "summary", "cites", "stale", "updated_at", *_GROUP)))
    .where(rows.IN_PROJECT, rows.IS_LIVE)
    .limit(bindparam("most"))
)
_NEWEST_OF_GROUP = _NEWEST.where(*(memories.c[name] == bindparam(name) for name in _GROUP)).order_by(
    memories.c.updated_at.desc()
)


def digest(call: Call, wanted: arguments.Digest) -> results.Digest:
    prefix = clean_prefix(wanted.path_prefix)
    call.action.path = prefix or None
    budget = wanted.budget_tokens * BYTES_PER_TOKEN
    most = budget // _SHORTEST_LINE_BYTES + 1
    material = Material(is_local=call.components.is_local, prefix=prefix)
    with call.components.database.read() as connection:
        projects = call.readable(connection, wanted)
        for position, project in enumerate(projects):
            count = count_under(connection, project, prefix)
            material.total += count
            label = project.name if position else None
            for row in _newest(connection, project, prefix, count, most):
                note = _note(row, label, wanted.with_cites)
                note.kind, note.pinned, note.imported, note.updated_at = (
                    row.kind,
                    row.pinned,
                    row.imported,
                    row.updated_at,
                )
                material.notes.append(note)
        if projects:
            material.name = projects[0].name
            material.folders = _top_folders(connection, projects[0], prefix, budget // 8)
    hint = None if projects else NO_PROJECT_YET
    if wanted.query:
        matches, hint = searching.find(call, projects, wanted.query, prefix, _RELEVANT)
        material.relevant = [
            _note(row, projects[hit.source].name if hit.source else None, wanted.with_cites) for hit, row in matches
        ]
    laid_out = lay_out(material, budget)
    laid_out.hint = hint
    return laid_out


def _note(row: MemoryRow, project: str | None, with_cites: bool) -> Note:
    memory_id, path, title, summary, _, stale, *_ = row
    cites = rows.cites_of(row) if with_cites and not project else []
    return Note(memory_id, path, title, summary, project, bool(stale), cites)


def _newest(connection: Connection, project: Project, prefix: str, count: int, most: int) -> Iterable[MemoryRow]:
    if count <= (_SMALL_FOLDER if prefix else 2 * most):
        return connection.execute(
            _NEWEST.where(*rows.under(prefix)), {"project_id": project.id, "most": count + most}
        ).all()
    # An expression keeps the planner off the path index, where each group would read the whole of a large folder.
    statement = _NEWEST_OF_GROUP.where(*rows.under(prefix, memories.c.path + ""))
    groups = (dict(zip(_GROUP, group, strict=True)) for group in product((True, False), (False, True), KINDS))
    return [
        row
        for group in groups
        for row in connection.execute(statement, {"project_id": project.id, "most": most, **group})
    ]


def _top_folders(connection: Connection, project: Project, prefix: str, most: int) -> list[tuple[str, int]]:
    top = (
        folders.c.project_id == project.id,
        folders.c.depth == depth_of(prefix) + 1,
        *rows.below(folders.c.path, prefix),
    )
    listed = select(folders.c.path, folders.c.memory_count).where(*top).order_by(folders.c.path).limit(most + 1)
    return [(path, count) for path, count in connection.execute(listed)]
