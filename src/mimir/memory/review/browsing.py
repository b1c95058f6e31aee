"""What a person sees and an agent has no use for: the folder tree, retired memories, and which key did what."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import Column, ColumnElement, Connection, and_, select, tuple_

from mimir.contract import arguments, results
from mimir.contract.paths import depth_of, folders_of
from mimir.memory import filters, lookup
from mimir.memory.branches import store as branches
from mimir.memory.context import Call
from mimir.memory.store import links, records, uses
from mimir.memory.store.drafts import clean_path, clean_prefix
from mimir.memory.store.records import StoredMemory
from mimir.storage import clock
from mimir.storage.tables.access import credentials, users
from mimir.storage.tables.memory import folders, memories

Position = tuple[int, int]  # a stored time and an id, in a list that is ordered by time
_FOLDERS_SHOWN = 40
_LEVELS_SHOWN = 5


class Record(NamedTuple):
    """One version of a memory, as a page shows it."""

    memory: results.Memory
    stored: StoredMemory
    written_at: datetime
    key: str | None  # the credential that made it, as user/name
    retired_at: datetime | None

    @property
    def actor(self) -> str:
        """Who made this version."""
        return self.key or self.stored.actor or self.stored.author


Listing = tuple[list[Record], str | None]  # a page, and where it ends if there is more


class Surroundings(NamedTuple):
    """What a memory's page shows beside its text."""

    links: dict[str, links.Destination | None]  # by href
    linked_from: dict[str, str]  # titles, by path
    use: uses.Use | None
    branch_versions: dict[int, Record]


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


def surroundings(call: Call, scope: arguments.Scoped, shown: Record, branch_version: int) -> Surroundings:
    """The links are those of the branch version with that id, if there is one."""
    memory = shown.stored
    with call.read() as connection:
        project = call.existing_project(connection, scope)
        unmerged = {each.id: each.memory for each in branches.of_memories(connection, [memory.id])}
        here = replace(unmerged.get(branch_version, memory), project_id=project.id, path=shown.memory.path)
        return Surroundings(
            links.leading_from(connection, here),
            links.leading_to(connection, here),
            uses.of(connection, [memory.id]).get(memory.id),
            dict(zip(unmerged, for_pages(connection, [*unmerged.values()]), strict=True)),
        )


def new_place(call: Call, scope: arguments.Scoped, path: str) -> tuple[str, str] | None:
    """The project and path to which a memory was moved from this one, if the caller may read it there."""
    call.action.path = path = clean_path(path)
    with call.read() as connection:
        moved = lookup.moved_from(connection, call.existing_project(connection, scope).id, [path]).get(path)
        home = moved and lookup.readable_home(connection, call, moved)
    return (home.name, moved.path) if moved and home else None


def count_inside(call: Call, scope: arguments.Scoped, folder: str) -> int:
    call.action.path = folder = clean_path(folder)
    with call.read() as connection:
        place = (folders.c.depth == depth_of(folder), folders.c.path == folder)
        own = folders.c.project_id == call.existing_project(connection, scope).id
        return connection.scalar(select(folders.c.memory_count).where(own, *place)) or 0


def listed(call: Call, wanted: arguments.Search, after: str | Position | None) -> Listing:
    """A page of the current memories that pass a search's filters: by path if `after` is one, else newest first."""
    with call.read() as connection:
        passing = filters.conditions(wanted, call.existing_project(connection, wanted).id)
    condition = and_(records.IS_LIVE, *records.under(clean_prefix(wanted.path_prefix)), *passing)
    if isinstance(after, str):
        return by_path(call, wanted, condition, after, wanted.limit)
    return by_time(call, wanted, memories.c.updated_at, condition, after, wanted.limit)


def versions(call: Call, wanted: arguments.History, before: int | None, limit: int) -> list[Record]:
    """A page of versions, newest first."""
    call.action.path = path = clean_path(wanted.path)
    with call.read() as connection:
        latest = lookup.stored(connection, call, call.existing_project(connection, wanted), path)
        return for_pages(connection, records.versions(connection, latest, before, limit))


def retired(call: Call, scope: arguments.Scoped, after: Position | None, limit: int) -> Listing:
    """Deleted, pruned and superseded memories that can still be restored."""
    return by_time(call, scope, memories.c.retired_at, memories.c.retired_at.is_not(None), after, limit)


def by_path(call: Call, scope: arguments.Scoped, condition: ColumnElement[bool], after: str, limit: int) -> Listing:
    with call.read() as connection:
        project = call.existing_project(connection, scope)
        chosen = records.WITHOUT_BODY.where(memories.c.project_id == project.id, condition, memories.c.path > after)
        found = records.fetch(connection, chosen.order_by(memories.c.path).limit(limit + 1))
        return for_pages(connection, found[:limit]), found[limit - 1].path if len(found) > limit else None


def by_time(
    call: Call,
    scope: arguments.Scoped,
    time: Column[Any],
    condition: ColumnElement[bool],
    after: Position | None,
    limit: int,
    *,
    oldest_first: bool = False,
) -> Listing:
    """A page, whose end is given as `time-id`."""
    place = tuple_(time, memories.c.id)
    order = (time, memories.c.id) if oldest_first else (time.desc(), memories.c.id.desc())
    with call.read() as connection:
        project = call.existing_project(connection, scope)
        chosen = records.WITHOUT_BODY.where(memories.c.project_id == project.id, condition)
        if after:  # the first condition of each pair lets the index be used
            beyond = (time >= after[0], place > after) if oldest_first else (time <= after[0], place < after)
            chosen = chosen.where(*beyond)
        found = records.fetch(connection, chosen.order_by(*order).limit(limit + 1))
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
