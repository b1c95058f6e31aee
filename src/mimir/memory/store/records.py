"""The typed record of a memory, and the queries that read it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal, Protocol

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Select, and_, bindparam, literal_column, or_, select

from mimir.contract import results
from mimir.contract.arguments import Cite, Kind, Operation, Origin
from mimir.storage import clock
from mimir.storage.tables.memory import memories, memory_versions

# A pruned import returns if its file does. An erased memory was deleted too long ago to restore, and only its path
# stays, so that an ingest does not revive it.
State = Literal["live", "superseded", "deleted", "pruned", "erased"]
RESTORABLE_DAYS = 30
Query = Select[*tuple[Any, ...]]


class Text(Protocol):
    """What search reads of a memory."""

    title: str
    summary: str
    body: str


class Content(Struct):
    """What a memory says. Two versions with equal content are the same."""

    title: str
    summary: str
    body: str
    kind: Kind = "note"
    pinned: bool = False
    cites: list[Cite] = []


class StoredMemory(Content):
    """One version of a memory. Each field is a column of both `memories` and `memory_versions`."""

    path: str = ""
    author: str = ""  # of the text; a move or an undo keeps it, with `updated_at`
    updated_at: int = 0
    imported: bool = False  # the text is a file's, and nobody has edited it
    source: str | None = None  # that file's name
    source_hash: str | None = None  # None if no checkout can tell whether the file has changed
    stale: results.Staleness | None = None
    commit: str | None = None  # of the checkout in which the text was written
    branch: str | None = None
    base_at: int | None = None  # the commit time of the newest default branch that any of its writers had fetched

    # `Change` fills in the rest.
    id: int = 0
    project_id: int = 0
    version: int = 0
    size: int = 0  # of the body, in bytes
    operation: Operation = "write"
    actor: str = ""  # a user, or user/key
    credential_id: int | None = None
    written_at: int = 0
    restores: int | None = None  # the version that an undo put back
    state: State = "live"
    retirement: Operation | None = None
    retired_at: int | None = None
    retired_by: str | None = None
    retired_credential_id: int | None = None
    superseded_by: str | None = None

    @property
    def is_live(self) -> bool:
        return self.state == "live"

    @property
    def place(self) -> tuple[int, str]:
        return self.project_id, self.path

    @property
    def checked_cites(self) -> list[Cite]:
        return results.with_source_hash(self.cites, self.source, self.source_hash)

    def is_newer_than(self, origin: Origin | None) -> bool:
        """Whether it was written with commits of the default branch that this checkout has not fetched."""
        return bool(origin and 0 < origin.base_at * clock.SECOND < (self.base_at or 0) <= clock.now())

    def says_the_same(self, other: Content) -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in Content.__struct_fields__)

    def shown(self, *, with_body: bool = False) -> results.Memory:
        fields = {name: getattr(self, name) for name in _SHOWN}
        fields |= {"updated_at": clock.to_datetime(self.updated_at), "body": self.body if with_body else None}
        return results.Memory(**fields)


def select_records(columns: Mapping[str, ColumnElement[Any]], *, with_body: bool) -> Query:
    """A query whose rows are the arguments of `StoredMemory`."""
    chosen = columns if with_body else {**columns, "body": literal_column("''")}
    return select(*(chosen[name] for name in StoredMemory.__struct_fields__))


_SHOWN = [name for name in results.Memory.__struct_fields__ if name in StoredMemory.__struct_fields__]
_OLD_COLUMNS = dict(memory_versions.c.items(), id=memory_versions.c.memory_id)
WHOLE = select_records(dict(memories.c.items()), with_body=True)
WITHOUT_BODY = select_records(dict(memories.c.items()), with_body=False)
OLD_WHOLE = select_records(_OLD_COLUMNS, with_body=True)
OLD_WITHOUT_BODY = select_records(_OLD_COLUMNS, with_body=False)
# A literal, since a bound value cannot use the partial indexes.
IS_LIVE = memories.c.state == literal_column("'live'")
IN_PROJECT = memories.c.project_id == bindparam("project_id")
_AT_PATHS = WHOLE.where(IN_PROJECT, memories.c.path.in_(bindparam("paths", expanding=True)))
_AT_EITHER_PATH = WHOLE.where(IN_PROJECT, memories.c.path.in_([bindparam("one"), bindparam("other")]))
_LIVE_BY_ID = (
    memories.c.id.in_(bindparam("ids", expanding=True)),
    # An expression keeps the planner on the primary key.
    (memories.c.project_id + 0).in_(bindparam("project_ids", expanding=True)),
    IS_LIVE,
)
_BY_ID = {True: WHOLE.where(*_LIVE_BY_ID), False: WITHOUT_BODY.where(*_LIVE_BY_ID)}


def fetch(connection: Connection, query: Query, parameters: Mapping[str, Any] | None = None) -> list[StoredMemory]:
    """Runs a query that was built on `select_records`."""
    return [StoredMemory(*row) for row in connection.execute(query, parameters).all()]


def first(connection: Connection, query: Query, parameters: Mapping[str, Any] | None = None) -> StoredMemory | None:
    return next(iter(fetch(connection, query, parameters)), None)


def at_path(connection: Connection, project_id: int, path: str) -> StoredMemory | None:
    """The memory that a path names, in any state. `x.md` and `x` name the same one, unless both are stored."""
    found = fetch(connection, _AT_EITHER_PATH, {"project_id": project_id, "one": path, "other": other_spelling(path)})
    return min(found, key=lambda memory: memory.path != path, default=None)


def at_paths(connection: Connection, project_id: int, paths: Collection[str]) -> dict[str, StoredMemory]:
    """As `at_path`, for many."""
    spellings = [*paths, *map(other_spelling, paths)]
    stored = {each.path: each for each in fetch(connection, _AT_PATHS, {"project_id": project_id, "paths": spellings})}
    return {path: found for path in paths if (found := stored.get(path) or stored.get(other_spelling(path)))}


def live_by_id(
    connection: Connection, project_ids: Iterable[int], ids: Iterable[int], *, with_body: bool = False
) -> dict[int, StoredMemory]:
    """Those of the ids that are live memories of these projects."""
    found = fetch(connection, _BY_ID[with_body], {"ids": list(ids), "project_ids": list(project_ids)})
    return {memory.id: memory for memory in found}


def at_version(connection: Connection, memory_id: int, version: int) -> StoredMemory | None:
    """One version with its body, whether it is the latest or an earlier one."""
    old = memory_versions.c
    return first(connection, WHOLE.where(memories.c.id == memory_id, memories.c.version == version)) or first(
        connection, OLD_WHOLE.where(old.memory_id == memory_id, old.version == version)
    )


def versions(connection: Connection, latest: StoredMemory, before: int | None, limit: int) -> list[StoredMemory]:
    """A page of a memory's versions, newest first. The earlier ones have no body."""
    old = memory_versions.c
    earlier = OLD_WITHOUT_BODY.where(old.memory_id == latest.id, old.version < min(before or 2**31, latest.version))
    found = fetch(connection, earlier.order_by(old.version.desc()).limit(limit))
    return (found if before and before <= latest.version else [latest, *found])[:limit]


def other_spelling(path: str) -> str:
    return plain_path(path) if plain_path(path) != path else f"{path}.md"


def plain_path(path: str) -> str:
    """The spelling under which a new memory is stored."""
    return path if f"/{path}".endswith(("/.md", "/..md", "/...md")) else path.removesuffix(".md")


def name_of(path: str) -> str:
    return plain_path(path).rpartition("/")[2]


def below(column: ColumnElement[str], prefix: str) -> list[ColumnElement[bool]]:
    """Conditions for the paths strictly inside a folder. "0" is the character after "/"."""
    return [column > f"{prefix}/", column < f"{prefix}0"] if prefix else []


def under(prefix: str, path: ColumnElement[str] = memories.c.path) -> list[ColumnElement[bool]]:
    """Conditions for a prefix: the path itself and all that is inside it, as one range of the path index."""
    return [and_(path >= prefix, path < f"{prefix}0", or_(path == prefix, path > f"{prefix}/"))] if prefix else []
