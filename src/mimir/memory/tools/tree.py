"""memory_tree."""

from heapq import merge
from itertools import islice
from typing import Any

from sqlalchemy import Connection, func, select

from mimir.access.roles import Project
from mimir.contract import arguments, results
from mimir.contract.errors import InvalidParams, ServiceError
from mimir.contract.paths import depth_of, normalize_prefix
from mimir.memory.context import NO_PROJECT_YET, Call
from mimir.memory.store import records
from mimir.memory.store.drafts import clean_prefix
from mimir.memory.store.folders import empty_prefix_hint
from mimir.memory.store.records import Query
from mimir.memory.tools.registry import tool
from mimir.storage.tables.memory import folders, memories

_FOLDER_MARK = "/"  # ends a cursor that stands on a folder, which comes after the memory of the same path


@tool("memory_tree", "reads", "List the paths and titles of the project's memories.")
def tree(call: Call, wanted: arguments.Tree) -> results.Tree:
    prefix = clean_prefix(wanted.path_prefix)
    call.action.path = prefix or None
    after = _cursor(wanted.cursor)
    with call.read() as connection:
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


def _cursor(raw: str | None) -> str:
    try:
        return normalize_prefix(raw) + _FOLDER_MARK * (raw or "").endswith(_FOLDER_MARK)
    except ServiceError:
        raise InvalidParams("`cursor` must be the `next_cursor` of the previous page.") from None


def _live(project: Project, prefix: str, after: str, *columns: Any) -> Query:
    position = memories.c.path > after.removesuffix(_FOLDER_MARK)
    chosen = select(*columns).where(
        memories.c.project_id == project.id, records.IS_LIVE, *([position] if after else [])
    )
    return chosen.where(*records.under(prefix)).order_by(memories.c.path)


def _collapsed(
    connection: Connection, project: Project, entries: Query, prefix: str, wanted: arguments.Tree, after: str
) -> list[Query]:
    """One indexed range for each level of memories, then the folders of the last level."""
    in_project = folders.c.project_id == project.id
    deepest = (connection.scalar(select(func.max(folders.c.depth)).where(in_project)) or 0) + 1
    last = min(depth_of(prefix) + (wanted.depth or 1), deepest)
    position = folders.c.path > after[:-1] if after.endswith(_FOLDER_MARK) else folders.c.path >= after
    collapsed = (
        select(folders.c.path, folders.c.memory_count)
        .where(in_project, folders.c.depth == last, position, *records.below(folders.c.path, prefix))
        .order_by(folders.c.path)
        .limit(wanted.limit + 1)
    )
    return [
        *(entries.where(memories.c.depth == depth) for depth in range(max(1, depth_of(prefix)), last + 1)),
        collapsed,
    ]
