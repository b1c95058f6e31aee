"""Stores the links between memories, and finds where each one leads."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select

from mimir.contract.links import ANY_FOLDER, hrefs, targets, targets_that_match
from mimir.contract.paths import depth_of
from mimir.memory.store import records
from mimir.memory.store.records import StoredMemory
from mimir.storage.tables.memory import folders, former_paths, links, memories

Targets = Mapping[str, Sequence[str]]  # by href
_OF_MEMORIES = links.c.memory_id.in_(bindparam("ids", expanding=True))
_STORED = select(links.c.memory_id, links.c.href, links.c.target).where(_OF_MEMORIES).order_by(links.c.choice)
_FORMER = select(former_paths.c.path).where(
    former_paths.c.memory_id == bindparam("id"), former_paths.c.project_id == bindparam("project_id")
)
_LINKING = (
    select(links.c.memory_id, links.c.href, memories.c.path, memories.c.title)
    .join(memories)
    .where(links.c.project_id == bindparam("project_id"), links.c.target.in_(bindparam("targets", expanding=True)))
    .where(records.IS_LIVE, links.c.memory_id != bindparam("id"))
    .limit(200)
)
_SLICE = 500


class Destination(NamedTuple):
    """Where a link leads. For a memory that has left the project, `path` is its former one."""

    path: str
    memory_id: int | None  # None for a folder


def update(connection: Connection, saved: Sequence[tuple[StoredMemory | None, StoredMemory]]) -> None:
    """A link that was there before keeps its targets, so that it still holds after its memory has moved."""
    changed = [(old, new) for old, new in saved if not old or old.body != new.body]
    ids = [old.id for old, _ in changed if old and hrefs(old.body)]
    before = stored(connection, ids) if ids else {}
    if before:
        connection.execute(delete(links).where(_OF_MEMORIES), {"ids": ids})
    rows = [
        {"memory_id": new.id, "project_id": new.project_id, "href": href, "choice": choice, "target": target}
        for _, new in changed
        for href in hrefs(new.body)
        for choice, target in enumerate(before.get(new.id, {}).get(href) or targets(href, new.path))
    ]
    if rows:
        connection.execute(insert(links), rows)


def stored(connection: Connection, memory_ids: Collection[int]) -> dict[int, dict[str, list[str]]]:
    """The targets of each link in these memories."""
    found: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for memory_id, href, target in connection.execute(_STORED, {"ids": list(memory_ids)}):
        found[memory_id][href].append(target)
    return found


def resolve(connection: Connection, project_id: int, wanted: Iterable[Sequence[str]]) -> list[Destination | None]:
    """For each link's targets, the first that exists. None is a broken link."""
    choices = list(wanted)
    every = list({target for each in choices for target in each})
    known: dict[str, Destination] = {}
    for start in range(0, len(every), _SLICE):
        known |= _destinations(connection, project_id, every[start : start + _SLICE])
    return [next((known[target] for target in each if target in known), None) for each in choices]


def leading_from(connection: Connection, memory: StoredMemory) -> dict[str, Destination | None]:
    """Where each link in a version's body leads, by its href."""
    kept = stored(connection, [memory.id])[memory.id]
    found = hrefs(memory.body)
    choices = (kept.get(href) or targets(href, memory.path) for href in found)
    return dict(zip(found, resolve(connection, memory.project_id, choices), strict=True))


def leading_to(connection: Connection, memory: StoredMemory) -> dict[str, str]:
    """The titles of the live memories that link to this one, by path."""
    own = {"id": memory.id, "project_id": memory.project_id}
    paths = [memory.path, *connection.scalars(_FORMER, own)]
    matching = [target for path in paths for target in targets_that_match(path)]
    if not (candidates := connection.execute(_LINKING, own | {"targets": matching}).all()):
        return {}
    # A link may have a likelier target than this memory.
    known = stored(connection, {row.memory_id for row in candidates})
    ends = resolve(connection, memory.project_id, (known[row.memory_id][row.href] for row in candidates))
    leading_here = (row for row, end in zip(candidates, ends, strict=True) if end and end.memory_id == memory.id)
    return dict(sorted((row.path, row.title) for row in leading_here))


def _destinations(connection: Connection, project_id: int, wanted: Sequence[str]) -> dict[str, Destination]:
    """A live memory comes before a former path, a superseded memory or a folder; a short path before a long one."""
    exact = [target for target in wanted if not target.startswith(ANY_FOLDER)]
    spellings = [*exact, *(f"{target}.md" for target in exact)]
    names = [records.name_of(target) for target in wanted if target.startswith(ANY_FOLDER)]
    current, former = memories.c, former_paths.c
    matches = []
    for table, paths_from in ((current, memories), (former, former_paths.join(memories))):
        readable = select(table.path, current.path, current.id, current.project_id, current.state).select_from(
            paths_from
        )
        readable = readable.where(table.project_id == project_id, current.state.in_(["live", "superseded"]))
        for column, values in ((table.path, spellings), (table.name, names)):
            rows = connection.execute(readable.where(column.in_(values))).all() if values else []
            matches += [
                (
                    (state != "live", table is former, len(path), path),
                    Destination(now if home == project_id else path, id_),
                )
                for path, now, id_, home, state in rows
            ]
    found: dict[str, Destination] = {}
    for (*_, path), destination in sorted(matches):
        for target in targets_that_match(path):
            found.setdefault(target, destination)
    if missing := [target for target in exact if target not in found]:
        here = (folders.c.project_id == project_id, folders.c.depth.in_({*map(depth_of, missing)}))
        for path in connection.scalars(select(folders.c.path).where(*here, folders.c.path.in_(missing))):
            found[path] = Destination(path, None)
    return found
