"""What a person sees and an agent has no use for: the folder tree, retired memories, and which key did what."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, select, tuple_

from mimir.contract import arguments, results
from mimir.contract.paths import depth_of, folders_of
from mimir.memory import reading
from mimir.memory.context import Call
from mimir.memory.store import rows
from mimir.memory.store.drafts import clean_path, clean_prefix
from mimir.memory.store.rows import MemoryRow
from mimir.storage import clock
from mimir.storage.tables.access import api_keys, users
from mimir.storage.tables.memory import folders, memories, memory_versions

Position = tuple[int, int]  # a stored time and an id, in a list that runs newest first
_FOLDERS_SHOWN = 40
_LEVELS_SHOWN = 5


class Record(NamedTuple):
    """One version of a memory."""

    memory: results.Memory
    state: str
    written_at: datetime
    key_id: int | None
    key: str | None  # user/name
    retired_at: datetime | None
    retired_by_key: str | None
    is_put_back: bool


class Level(NamedTuple):
    """The folders directly inside one."""

    parent: str
    folders: list[results.Folder]
    more_after: str | None


def tree(call: Call, wanted: arguments.Tree) -> list[Level]:
    """The folders in and around `path_prefix`, outermost level first. `cursor` pages the innermost."""
    prefix = clean_prefix(wanted.path_prefix)
    trail = ["", *folders_of(prefix), prefix] if prefix else [""]
    levels = []
    with call.components.database.read() as connection:
        project = call.existing_project(connection, wanted)
        for parent, opened in list(zip(trail, [*trail[1:], None], strict=True))[-_LEVELS_SHOWN:]:
            inside = select(folders.c.path, folders.c.memory_count).where(
                folders.c.project_id == project.id,
                folders.c.depth == depth_of(parent) + 1,
                *rows.below(folders.c.path, parent),
            )
            start = [] if opened else [folders.c.path > (wanted.cursor or "")]
            found = connection.execute(inside.where(*start).order_by(folders.c.path).limit(_FOLDERS_SHOWN + 1)).all()
            shown = list(found[:_FOLDERS_SHOWN])
            more_after = shown[-1].path if len(found) > len(shown) else None
            if opened and all(row.path != opened for row in shown):
                shown += connection.execute(inside.where(folders.c.path == opened))
            levels.append(Level(parent, [results.Folder(path=path, count=count) for path, count in shown], more_after))
    return levels


def record(call: Call, wanted: arguments.Read) -> tuple[Record, int]:
    """A version with its whole body, in any state and of this project only; and the number of the latest."""
    call.action.path = path = clean_path(wanted.path)
    with call.components.database.read() as connection:
        current = reading.stored(connection, call, call.existing_project(connection, wanted), path)
        row = reading.version_of(connection, current, wanted.version or current.version)
        [found] = records(connection, [row], path)
    found.memory.body = row.body
    return found, current.version


def versions(call: Call, wanted: arguments.AtPath, before: int | None, limit: int) -> list[Record]:
    """Newest first, without bodies."""
    call.action.path = path = clean_path(wanted.path)
    old = memory_versions.c
    with call.components.database.read() as connection:
        current = reading.stored(connection, call, call.existing_project(connection, wanted), path)
        earlier = select(*(column for column in old if column.name != "body")).where(
            old.memory_id == current.id, old.version < (before or current.version)
        )
        found = connection.execute(earlier.order_by(old.version.desc()).limit(limit)).all()
        return records(connection, (found if before else [current, *found])[:limit], path)


def retired(call: Call, scope: arguments.Scoped, after: Position | None, limit: int) -> tuple[list[Record], str | None]:
    """Deleted, pruned and superseded memories that can still be restored."""
    return newest_first(call, scope, memories.c.retired_at, memories.c.retired_at.is_not(None), after, limit)


def newest_first(
    call: Call,
    scope: arguments.Scoped,
    time: Column[Any],
    condition: ColumnElement[bool],
    after: Position | None,
    limit: int,
) -> tuple[list[Record], str | None]:
    """A page, and the position of its end as `time-id` if there is more."""
    with call.components.database.read() as connection:
        project = call.existing_project(connection, scope)
        chosen = select(*rows.WITHOUT_BODY).where(memories.c.project_id == project.id, condition)
        if after:
            chosen = chosen.where(time <= after[0], tuple_(time, memories.c.id) < after)
        found = connection.execute(chosen.order_by(time.desc(), memories.c.id.desc()).limit(limit + 1)).all()
        last = found[limit - 1] if len(found) > limit else None
        return records(connection, found[:limit]), f"{getattr(last, time.name)}-{last.id}" if last else None


def records(connection: Connection, found: Sequence[MemoryRow], path: str | None = None) -> list[Record]:
    names = key_names(connection, (key_id for row in found for key_id in (row.key_id, row.retired_key_id)))
    shown = []
    for row in found:
        memory = rows.to_memory(row, path or row.path, None)
        memory.superseded_by = row.superseded_by
        written = clock.to_datetime(row.written_at), row.key_id, names.get(row.key_id)
        retired_at = clock.to_datetime(row.retired_at) if row.retired_at else None
        shown.append(Record(memory, row.state, *written, retired_at, names.get(row.retired_key_id), is_put_back(row)))
    return shown


def is_put_back(row: MemoryRow) -> bool:
    """Whether an undo wrote this version. It then has the date of the one that it copies."""
    return bool(row.version > 1 and row.updated_at != row.written_at)


def key_names(connection: Connection, key_ids: Iterable[int | None]) -> dict[int, str]:
    """A revoked key's name may be given to another, so it is told apart."""
    if not (wanted := set(key_ids) - {None}):
        return {}
    named = select(api_keys, users.c.name.label("user")).join(users).where(api_keys.c.id.in_(wanted))
    return {
        key.id: f"{key.user}/{key.name}" + (f" (…{key.last_four}, revoked)" if key.revoked_at else "")
        for key in connection.execute(named.order_by(users.c.name, api_keys.c.name, api_keys.c.id))
    }
