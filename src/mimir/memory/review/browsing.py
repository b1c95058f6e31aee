"""What a person sees and an agent has no use for: the folder tree, retired memories, and which key did what."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, select, tuple_

from mimir.contract import arguments, results
from mimir.contract.paths import depth_of, folders_of
from mimir.memory import lookup
from mimir.memory.context import Call
from mimir.memory.store import records
from mimir.memory.store.drafts import clean_path, clean_prefix
from mimir.memory.store.records import StoredMemory
from mimir.storage import clock
from mimir.storage.tables.access import credentials, users
from mimir.storage.tables.memory import folders, memories

Position = tuple[int, int]  # a stored time and an id, in a list that runs newest first
_FOLDERS_SHOWN = 40
_LEVELS_SHOWN = 5


class Record(NamedTuple):
    """One version of a memory, as a page shows it."""

    memory: results.Memory
    stored: StoredMemory
    written_at: datetime
    key: str | None  # the credential that made it, as user/name
    retired_at: datetime | None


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
    with call.read() as connection:
        project = call.existing_project(connection, wanted)
        for parent, opened in list(zip(trail, [*trail[1:], None], strict=True))[-_LEVELS_SHOWN:]:
            inside = select(folders.c.path, folders.c.memory_count).where(
                folders.c.project_id == project.id,
                folders.c.depth == depth_of(parent) + 1,
                *records.below(folders.c.path, parent),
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
    with call.read() as connection:
        latest = lookup.stored(connection, call, call.existing_project(connection, wanted), path)
        [found] = for_pages(connection, [lookup.version_of(connection, latest, wanted.version)])
    found.memory.path, found.memory.body = latest.path, found.stored.body
    return found, latest.version


def versions(call: Call, wanted: arguments.History, before: int | None, limit: int) -> list[Record]:
    """A page of versions, newest first."""
    call.action.path = path = clean_path(wanted.path)
    with call.read() as connection:
        latest = lookup.stored(connection, call, call.existing_project(connection, wanted), path)
        return for_pages(connection, records.versions(connection, latest, before, limit))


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
    with call.read() as connection:
        project = call.existing_project(connection, scope)
        chosen = records.WITHOUT_BODY.where(memories.c.project_id == project.id, condition)
        if after:
            chosen = chosen.where(time <= after[0], tuple_(time, memories.c.id) < after)
        found = records.fetch(connection, chosen.order_by(time.desc(), memories.c.id.desc()).limit(limit + 1))
        last = found[limit - 1] if len(found) > limit else None
        return for_pages(connection, found[:limit]), f"{getattr(last, time.name)}-{last.id}" if last else None


def for_pages(connection: Connection, found: Sequence[StoredMemory]) -> list[Record]:
    names = credential_names(connection, (each.credential_id for each in found))
    return [
        Record(
            each.shown(),
            each,
            clock.to_datetime(each.written_at),
            names.get(each.credential_id or 0),
            clock.to_datetime(each.retired_at) if each.retired_at else None,
        )
        for each in found
    ]


def credential_names(connection: Connection, ids: Iterable[int | None]) -> dict[int, str]:
    """Each as user/name. A revoked key's name may be given to another, so it is told apart."""
    if not (wanted := set(ids) - {None}):
        return {}
    named = select(credentials, users.c.name.label("user")).join(users).where(credentials.c.id.in_(wanted))
    return {
        key.id: f"{key.user}/{key.name}" + (f" (…{key.last_four}, revoked)" if key.revoked_at else "")
        for key in connection.execute(named.order_by(users.c.name, credentials.c.name, credentials.c.id))
    }
