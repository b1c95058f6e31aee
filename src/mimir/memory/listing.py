"""Listing memories and projects, a page at a time."""

from heapq import merge
from itertools import islice
from typing import Any

from sqlalchemy import Connection, Select, func, select

from mimir.access import roles
from mimir.access.roles import Project
from mimir.contract import arguments, results
from mimir.contract.errors import InvalidParams, ServiceError
from mimir.contract.paths import depth_of, normalize_prefix
from mimir.memory.context import NO_PROJECT_YET, Call
from mimir.memory.store import rows
from mimir.memory.store.drafts import clean_prefix
from mimir.storage.tables.memory import folders, memories

AnySelect = Select[*tuple[Any, ...]]
_PAGE_BYTES = 4 * 1024 * 1024
_FOLDER_MARK = "/"  # ends a cursor that stands on a folder, which comes after the memory of the same path


def tree(call: Call, wanted: arguments.Tree) -> results.Tree:
    prefix = clean_prefix(wanted.path_prefix)
    call.action.path = prefix or None
    after = _cursor(wanted.cursor)
    with call.components.database.read() as connection:
        if not (project := call.project(connection, wanted)):
            return results.Tree(entries=[], folders=[], next_cursor=None, hint=NO_PROJECT_YET)
        entries = _live(project, prefix, after, memories.c.path, memories.c.title).limit(wanted.limit + 1)
        if wanted.depth is None:
            statements = [entries]
        else:
            statements = _collapsed(connection, project, entries, prefix, wanted, after)
        sources = [connection.execute(statement).all() for statement in statements]
    found = list(islice(merge(*sources, key=lambda row: str(row.path)), wanted.limit + 1))
    page = results.Tree(entries=[], folders=[], next_cursor=None)
    for path, detail in found[: wanted.limit]:
        if isinstance(detail, int):
            page.folders.append(results.Folder(path=path, count=detail))
        else:
            page.entries.append(results.Entry(path=path, title=detail))
    if len(found) > wanted.limit:
        path, detail = found[wanted.limit - 1]
        page.next_cursor = path + _FOLDER_MARK * isinstance(detail, int)
        page.hint = "There is more: pass `next_cursor` as `cursor`, or narrow it with `path_prefix` or `depth`."
    elif prefix and not found and not after:
        page.hint = empty_prefix_hint(prefix)
    return page


def listing(call: Call, wanted: arguments.Listing) -> results.Listing:
    """Whole memories, for export and the citation check."""
    prefix = clean_prefix(wanted.path_prefix)
    with call.components.database.read() as connection:
        if not (project := call.project(connection, wanted)):
            return results.Listing(memories=[], next_cursor=None, hint=NO_PROJECT_YET)
        after = _cursor(wanted.cursor)
        sizes = connection.execute(
            _live(project, prefix, after, memories.c.path, memories.c.size).limit(wanted.limit)
        ).all()
        last, room = None, _PAGE_BYTES
        for path, size in sizes:
            last, room = path, room - size * wanted.with_bodies
            if room < 0:
                break
        columns = memories.c if wanted.with_bodies else rows.WITHOUT_BODY
        found = connection.execute(_live(project, prefix, after, *columns).where(memories.c.path <= (last or ""))).all()
    return results.Listing(
        memories=[rows.to_memory(row, row.path, row.body if wanted.with_bodies else None) for row in found],
        next_cursor=last if room < 0 or len(sizes) == wanted.limit else None,
    )


def project_list(call: Call, _: arguments.Arguments) -> results.Projects:
    with call.components.database.read() as connection:
        return results.Projects(
            projects=[shown for each in roles.every(connection, call.caller) if (shown := _shown(each))]
        )


def project_info(call: Call, wanted: arguments.Scoped) -> results.ProjectInfo:
    with call.components.database.read() as connection:
        project = call.project(connection, wanted) if wanted.project or wanted.repo else None
        return results.ProjectInfo(
            user=call.caller.user,
            read_only=call.caller.read_only,
            project=_shown(project) if project else None,
            owners=roles.owners(connection, project.id) if project else [],
        )


def count_under(connection: Connection, project: Project, prefix: str) -> int:
    if not prefix:
        return project.memory_count
    folder = (folders.c.project_id == project.id, folders.c.depth == depth_of(prefix), folders.c.path == prefix)
    itself = select(memories.c.id).where(memories.c.project_id == project.id, memories.c.path == prefix, rows.IS_LIVE)
    return (connection.scalar(select(folders.c.memory_count).where(*folder)) or 0) + bool(connection.scalar(itself))


def empty_prefix_hint(prefix: str) -> str:
    return f"There are no memories under {prefix}. memory_tree with depth 1 shows the folders."


def _shown(project: Project) -> results.Project | None:
    if not project.role:
        return None
    return results.Project(name=project.name, repo=project.repo, role=project.role, memory_count=project.memory_count)


def _cursor(raw: str | None) -> str:
    try:
        return normalize_prefix(raw) + _FOLDER_MARK * (raw or "").endswith(_FOLDER_MARK)
    except ServiceError:
        raise InvalidParams("`cursor` must be the `next_cursor` of the previous page.") from None


def _live(project: Project, prefix: str, after: str, *columns: Any) -> AnySelect:
    position = memories.c.path > after.removesuffix(_FOLDER_MARK)
    chosen = select(*columns).where(memories.c.project_id == project.id, rows.IS_LIVE, *([position] if after else []))
    return chosen.where(*rows.under(prefix)).order_by(memories.c.path)


def _collapsed(
    connection: Connection, project: Project, entries: AnySelect, prefix: str, wanted: arguments.Tree, after: str
) -> list[AnySelect]:
    """One indexed range for each level of memories, then the folders of the last level."""
    in_project = folders.c.project_id == project.id
    deepest = (connection.scalar(select(func.max(folders.c.depth)).where(in_project)) or 0) + 1
    last = min(depth_of(prefix) + (wanted.depth or 1), deepest)
    position = folders.c.path > after[:-1] if after.endswith(_FOLDER_MARK) else folders.c.path >= after
    collapsed = (
        select(folders.c.path, folders.c.memory_count)
        .where(in_project, folders.c.depth == last, position, *rows.below(folders.c.path, prefix))
        .order_by(folders.c.path)
        .limit(wanted.limit + 1)
    )
    return [
        *(entries.where(memories.c.depth == depth) for depth in range(max(1, depth_of(prefix)), last + 1)),
        collapsed,
    ]
