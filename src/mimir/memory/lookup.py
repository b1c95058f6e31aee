"""Finds the memory that a path names, or explains why there is none."""

from collections.abc import Sequence
from difflib import get_close_matches

from sqlalchemy import Connection, bindparam, select

from mimir.access import roles
from mimir.access.roles import Project
from mimir.contract.errors import Conflict, NotFound
from mimir.memory.context import NO_PROJECT_YET, Call
from mimir.memory.store import records
from mimir.memory.store.records import StoredMemory
from mimir.storage.tables.memory import former_paths, memories

_NEIGHBOURS = 100

_MOVED_FROM = (
    records.WHOLE.add_columns(former_paths.c.path)
    .join(former_paths)
    .where(former_paths.c.project_id == bindparam("project_id"))
    .where(former_paths.c.path.in_(bindparam("paths", expanding=True)))
)


def stored(connection: Connection, call: Call, project: Project, path: str) -> StoredMemory:
    """The project's own memory at a path, in any state that can still be restored."""
    memory = records.at_path(connection, project.id, path)
    if not memory or memory.state == "erased":
        raise not_here(connection, call, project, path, memory)
    return memory


def live(connection: Connection, call: Call, project: Project, path: str) -> StoredMemory:
    """The project's own current memory at a path."""
    memory = records.at_path(connection, project.id, path)
    if not memory or not memory.is_live:
        raise not_here(connection, call, project, path, memory)
    return memory


def version_of(connection: Connection, latest: StoredMemory, version: int | None) -> StoredMemory:
    if version in (None, latest.version):
        return latest
    if found := records.at_version(connection, latest.id, version or 0):
        return found
    problem = f"{latest.path} has no version {version}; its latest is {latest.version}."
    raise NotFound(problem, advice="See memory_history.")


def require_version(latest: StoredMemory, expected: int | None) -> None:
    if expected not in (None, latest.version):
        raise Conflict(
            f"{latest.path} is at version {latest.version} (by {latest.actor or latest.author}), not {expected}.",
            advice=f"Read it, merge your change, and send it with expected_version {latest.version}.",
        )


def moved_from(connection: Connection, project_id: int, paths: Sequence[str]) -> dict[str, StoredMemory]:
    """The memories that were moved away from these paths. They may be in projects that the caller cannot read."""
    spellings = {spelling: path for path in paths for spelling in (records.other_spelling(path), path)}
    found = connection.execute(_MOVED_FROM, {"project_id": project_id, "paths": list(spellings)})
    return {spellings[row[-1]]: StoredMemory(*row[:-1]) for row in found}


def readable_home(connection: Connection, call: Call, memory: StoredMemory) -> Project | None:
    """A moved memory's project, if the caller may read it."""
    return next(
        (each for each in roles.every(connection, call.caller) if each.id == memory.project_id and each.role), None
    )


def where_it_went(connection: Connection, call: Call, project: Project, path: str, moved: StoredMemory) -> str:
    if moved.project_id == project.id:
        return f"{path} was moved to {moved.path}."
    if home := readable_home(connection, call, moved):
        return f"{path} was moved to {moved.path} in the project {home.name}."
    return f"{path} was moved to a project that you cannot read."


def not_here(connection: Connection, call: Call, project: Project, path: str, retired: StoredMemory | None) -> NotFound:
    """For the tools that keep to the current project, though the caller may have read the path through another."""
    if not retired:
        if moved := moved_from(connection, project.id, [path]).get(path):
            return NotFound(where_it_went(connection, call, project, path, moved))
        for other in call.also_readable(connection, project):
            if (memory := records.at_path(connection, other.id, path)) and memory.is_live:
                if other.is_private:
                    call.audit_under(other.name)
                return NotFound(
                    f"{path} belongs to the included project {other.name}.", advice="Pass that as `project`."
                )
    return missing(connection, [project], path, retired)


def missing(connection: Connection, projects: Sequence[Project], path: str, retired: StoredMemory | None) -> NotFound:
    if not projects:
        return NotFound(NO_PROJECT_YET)
    if retired and retired.state == "superseded":
        return NotFound(f"{path} was superseded by {retired.superseded_by}.", advice="memory_restore brings it back.")
    if retired and retired.state != "erased":
        advice = f"memory_restore brings it back within {records.RESTORABLE_DAYS} days."
        return NotFound(f"{path} was deleted.", advice=advice)
    if close := _close_paths(connection, projects, path):
        return NotFound(f"There is no memory at {path}. Close paths: {', '.join(close)}.")
    return NotFound(f"There is no memory at {path}.", advice="memory_tree and memory_search show what there is.")


def _close_paths(connection: Connection, projects: Sequence[Project], path: str) -> list[str]:
    """Looks among its neighbours in path order, so that a miss costs the same in a project of any size."""
    column = memories.c.path
    nearby: list[str] = []
    for project in projects:
        some = select(column).where(memories.c.project_id == project.id, memories.c.state == "live").limit(_NEIGHBOURS)
        nearby += connection.scalars(some.where(column > path).order_by(column))
        nearby += connection.scalars(some.where(column < path).order_by(column.desc()))
    leaf = path.rpartition("/")[2]
    related = [other for other in nearby if other.startswith(f"{path}/") or other.rpartition("/")[2] == leaf]
    shortened = {other[-80:]: other for other in nearby}  # comparing is quadratic in the length
    alike = [shortened[match] for match in get_close_matches(path[-80:], shortened)]
    return list(dict.fromkeys(related[:3] + alike))[:3]
