"""Reading one memory and its history."""

from collections.abc import Sequence
from difflib import get_close_matches

from sqlalchemy import Connection, select

from mimir.access import roles
from mimir.access.roles import Project
from mimir.contract import arguments, results
from mimir.contract.errors import InvalidParams, NotFound
from mimir.contract.limits import READ_PAGE_CHARS
from mimir.memory.context import NO_PROJECT_YET, Call
from mimir.memory.store import rows
from mimir.memory.store.drafts import clean_path
from mimir.memory.store.rows import MemoryRow
from mimir.storage import clock
from mimir.storage.tables.memory import memories, memory_versions

_NEIGHBOURS = 100
_LONGEST_SUCCESSION = 20


def read(call: Call, wanted: arguments.Read, page_chars: int = READ_PAGE_CHARS) -> results.Memory:
    call.action.path = path = clean_path(wanted.path)
    with call.components.database.read() as connection:
        projects = call.readable(connection, wanted)
        project, current = _find(connection, projects, path, any_state=bool(wanted.version))
        row = version_of(connection, current, wanted.version or current.version)
        memory = rows.to_memory(row, path, None)
        if current.state == rows.SUPERSEDED:
            memory.superseded_by, is_live = _successor(connection, current)
            advice = "Read that one." if is_live else "That one is gone too; memory_restore brings this one back."
            memory.hint = f"This memory is out of date: {memory.superseded_by} superseded it. {advice}"
        elif current.state != rows.LIVE:
            memory.hint = "This memory was deleted. memory_restore brings it back."
        elif row is not current:
            memory.hint = f"This is the old version {row.version}; the current one is {current.version}."
    if project is not projects[0]:
        memory.project = project.name
    if wanted.level == "L0":
        memory.summary = None
    elif wanted.level == "L2":
        if wanted.offset > len(row.body):
            raise InvalidParams(f"`offset` is past the end: the body has {len(row.body):,} characters.")
        end = wanted.offset + page_chars
        memory.body = row.body[wanted.offset : end]
        if end < len(row.body):
            memory.next_offset = end
            memory.hint = memory.hint or f"There is more: read again with offset {end} and version {row.version}."
    return memory


def history(call: Call, wanted: arguments.AtPath) -> results.History:
    call.action.path = path = clean_path(wanted.path)
    old = memory_versions.c
    with call.components.database.read() as connection:
        if not (project := call.project(connection, wanted)):
            return results.History(versions=[], hint=NO_PROJECT_YET)
        current = stored(connection, call, project, path)
        earlier = select(old.version, old.author, old.updated_at, old.title).order_by(old.version.desc())
        found = connection.execute(earlier.where(old.memory_id == current.id, old.version < current.version)).all()
    versions = [
        results.Version(
            version=row.version, author=row.author, updated_at=clock.to_datetime(row.updated_at), title=row.title
        )
        for row in (current, *found)
    ]
    hint = None if current.state == rows.LIVE else f"This memory was {current.state}. memory_restore brings it back."
    return results.History(versions=versions, hint=hint)


def stored(connection: Connection, call: Call, project: Project, path: str) -> MemoryRow:
    """The project's own memory at a path, in any state that can still be restored."""
    row = rows.at_path(connection, project.id, path)
    if not row or row.state == rows.ERASED:
        raise not_here(connection, call, project, path, row)
    return row


def not_here(connection: Connection, call: Call, project: Project, path: str, retired: MemoryRow | None) -> NotFound:
    """For the tools that keep to the current project, though the caller may have read the path through an include."""
    for other in roles.included(connection, call.caller, project) if not retired else ():
        if (row := rows.at_path(connection, other.id, path)) and row.state == rows.LIVE:
            return NotFound(f"{path} belongs to the included project {other.name}. Pass that as `project`.")
    return _missing(connection, [project], path, retired)


def version_of(connection: Connection, current: MemoryRow, version: int) -> MemoryRow:
    if row := rows.at_version(connection, current, version):
        return row
    raise NotFound(f"{current.path} has no version {version}; its latest is {current.version}. See memory_history.")


def _missing(connection: Connection, projects: Sequence[Project], path: str, retired: MemoryRow | None) -> NotFound:
    if not projects:
        return NotFound(NO_PROJECT_YET)
    if retired and retired.state != rows.ERASED:
        return NotFound(f"{path} was deleted. memory_restore brings it back within {rows.RESTORABLE_DAYS} days.")
    close = _close_paths(connection, projects, path)
    advice = f"Close paths: {', '.join(close)}." if close else "memory_tree and memory_search show what there is."
    return NotFound(f"There is no memory at {path}. {advice}")


def _find(
    connection: Connection, projects: Sequence[Project], path: str, *, any_state: bool
) -> tuple[Project, MemoryRow]:
    """A live memory in an included project comes before a retired one in the project itself."""
    retired = []
    for project in projects:
        if row := rows.at_path(connection, project.id, path):
            if row.state == rows.LIVE:
                return project, row
            retired.append((project, row))
    for project, row in retired:
        if row.state == rows.SUPERSEDED or (any_state and row.state != rows.ERASED):
            return project, row
    raise _missing(connection, projects, path, retired[0][1] if retired else None)


def _successor(connection: Connection, row: MemoryRow) -> tuple[str, bool]:
    """The end of the line of succession, and whether it is live."""
    for _ in range(_LONGEST_SUCCESSION):
        successor = rows.at_path(connection, row.project_id, row.superseded_by)
        if not successor or successor.state != rows.SUPERSEDED:
            return row.superseded_by, bool(successor and successor.state == rows.LIVE)
        row = successor
    return row.superseded_by, True


def _close_paths(connection: Connection, projects: Sequence[Project], path: str) -> list[str]:
    """Looks among its neighbours in path order, so that a miss costs the same in a project of any size."""
    column = memories.c.path
    nearby: list[str] = []
    for project in projects:
        live = (
            select(column).where(memories.c.project_id == project.id, memories.c.state == rows.LIVE).limit(_NEIGHBOURS)
        )
        nearby += connection.scalars(live.where(column > path).order_by(column))
        nearby += connection.scalars(live.where(column < path).order_by(column.desc()))
    leaf = path.rpartition("/")[2]
    related = [other for other in nearby if other.startswith(f"{path}/") or other.rpartition("/")[2] == leaf]
    shortened = {other[-80:]: other for other in nearby}  # comparing is quadratic in the length
    alike = [shortened[match] for match in get_close_matches(path[-80:], shortened)]
    return list(dict.fromkeys(related[:3] + alike))[:3]
