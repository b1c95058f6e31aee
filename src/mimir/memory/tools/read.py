"""memory_read."""

from collections.abc import Sequence

from sqlalchemy import Connection

from mimir.access.roles import Project
from mimir.contract import arguments, results
from mimir.contract.errors import InvalidParams, NotFound
from mimir.contract.limits import READ_PAGE_CHARS
from mimir.memory import lookup
from mimir.memory.context import Call
from mimir.memory.store import links, records
from mimir.memory.store.drafts import clean_path
from mimir.memory.store.records import StoredMemory
from mimir.memory.tools.registry import tool

_LONGEST_SUCCESSION = 20
_MOST_BACKLINKS = 20


@tool("memory_read", "reads", "Read one memory by path.")
def read(call: Call, wanted: arguments.Read) -> results.Memory:
    call.action.path = path = clean_path(wanted.path)
    with call.read() as connection:
        projects = call.readable(connection, wanted)
        project, latest, moved = _find(connection, call, projects, path, any_state=bool(wanted.version))
        version = lookup.version_of(connection, latest, wanted.version)
        if latest.is_live and (wanted.branch or not wanted.version):
            latest = version = call.branches.choose(connection, latest, wanted.branch)
        memory = version.shown()
        memory.unmerged, memory.other_version = call.branches.is_unmerged(version), call.branches.other_version(latest)
        if wanted.branch and not memory.unmerged:
            raise NotFound(f"{latest.path} has no unmerged version on that branch.", advice="Read it without `branch`.")
        memory.path, memory.superseded_by, memory.hint = latest.path, None, moved
        if latest.state == "superseded":
            memory.superseded_by, is_live = _successor(connection, latest)
            advice = "Read that one." if is_live else "That one is gone too; memory_restore brings this one back."
            memory.hint = f"This memory is out of date: {memory.superseded_by} superseded it. {advice}"
        elif not latest.is_live:
            memory.hint = "This memory was deleted. memory_restore brings it back."
        elif version is not latest:
            memory.hint = f"This is the old version {version.version}; the current one is {latest.version}."
        if wanted.level == "L2" and not wanted.offset:
            linking = list(links.leading_to(connection, latest).items())[:_MOST_BACKLINKS]
            memory.linked_from = [results.Entry(path=other, title=title) for other, title in linking]
    memory.project = call.label(project)
    if version is latest and wanted.level != "L0":
        call.components.uses.count([latest])
    if wanted.level == "L0":
        memory.summary = None
    elif wanted.level == "L2":
        _add_page(memory, version.body, wanted.offset, wanted.length or READ_PAGE_CHARS)
    return memory


def _add_page(memory: results.Memory, body: str, offset: int, length: int) -> None:
    if offset > len(body):
        raise InvalidParams(f"`offset` is past the end: the body has {len(body):,} characters.")
    end = offset + min(length, READ_PAGE_CHARS)
    memory.body = body[offset:end]
    if end < len(body):
        memory.next_offset = end
        same = f"branch {memory.branch or 'HEAD'}" if memory.unmerged else f"version {memory.version}"
        memory.hint = memory.hint or f"There is more: read again with offset {end} and {same}."


def _find(
    connection: Connection, call: Call, projects: Sequence[Project], path: str, *, any_state: bool
) -> tuple[Project, StoredMemory, str | None]:
    """The memory, its project, and word of a move. A live one in an included project comes before a retired one."""
    retired = []
    for project in projects:
        memory = records.at_path(connection, project.id, path)
        moved = None if memory else lookup.moved_from(connection, project.id, [path]).get(path)
        if project.is_private and (memory or moved):
            call.audit_under(project.name)
        if memory:
            if memory.is_live:
                return project, memory, None
            retired.append((project, memory))
        elif moved:
            word = lookup.where_it_went(connection, call, project, path, moved)
            home = lookup.readable_home(connection, call, moved)
            if not home or moved.state not in ("live", "superseded"):
                raise NotFound(f"{word} It was deleted there." if home else word)
            return home, moved, word
    for project, memory in retired:
        if memory.state == "superseded" or (any_state and memory.state != "erased"):
            return project, memory, None
    raise lookup.missing(connection, projects, path, retired[0][1] if retired else None)


def _successor(connection: Connection, memory: StoredMemory) -> tuple[str, bool]:
    """The end of the line of succession, and whether reading it gives a current memory."""
    for _ in range(_LONGEST_SUCCESSION):
        path = memory.superseded_by or ""
        successor = records.at_path(connection, memory.project_id, path)
        if not successor:
            return path, bool(lookup.moved_from(connection, memory.project_id, [path]))
        if successor.state != "superseded":
            return path, successor.is_live
        memory = successor
    return path, True
