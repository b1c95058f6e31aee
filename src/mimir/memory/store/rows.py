"""Reading rows of `memories`, and what their columns mean."""

import msgspec
from sqlalchemy import ColumnElement, Connection, and_, bindparam, literal_column, or_, select

from mimir.contract import results
from mimir.contract.arguments import Cite
from mimir.storage import clock
from mimir.storage.database import AnyRow
from mimir.storage.tables.memory import memories, memory_versions

LIVE = "live"
SUPERSEDED = "superseded"
DELETED = "deleted"
PRUNED = "pruned"  # an import whose file went away; it returns if the file does
ERASED = "erased"  # deleted too long ago to restore; the path stays so that an ingest does not revive it
RESTORABLE_DAYS = 30

MemoryRow = AnyRow
# A literal, since a bound value cannot use the partial indexes.
IS_LIVE = memories.c.state == literal_column("'live'")
WITHOUT_BODY = [column for column in memories.c if column.name != "body"]
IN_PROJECT = memories.c.project_id == bindparam("project_id")
_AT_PATH = select(memories).where(IN_PROJECT, memories.c.path == bindparam("path"))
_AT_PATHS = select(memories).where(IN_PROJECT, memories.c.path.in_(bindparam("paths", expanding=True)))
_CITES = msgspec.json.Decoder(list[Cite])
_STALENESS = msgspec.json.Decoder(results.Staleness)


def at_path(connection: Connection, project_id: int, path: str) -> MemoryRow | None:
    """In any state."""
    return connection.execute(_AT_PATH, {"project_id": project_id, "path": path}).first()


def at_paths(connection: Connection, project_id: int, paths: list[str]) -> dict[str, MemoryRow]:
    return {row.path: row for row in connection.execute(_AT_PATHS, {"project_id": project_id, "paths": paths})}


def at_version(connection: Connection, current: MemoryRow, version: int) -> MemoryRow | None:
    if version == current.version:
        return current
    old = select(memory_versions).where(memory_versions.c.memory_id == current.id, memory_versions.c.version == version)
    return connection.execute(old).first()


def below(column: ColumnElement[str], prefix: str) -> list[ColumnElement[bool]]:
    """Conditions for the paths strictly inside a folder. "0" is the character after "/"."""
    return [column > f"{prefix}/", column < f"{prefix}0"] if prefix else []


def under(prefix: str, path: ColumnElement[str] = memories.c.path) -> list[ColumnElement[bool]]:
    """Conditions for a prefix: the path itself and all that is inside it, as one range of the path index."""
    return [and_(path >= prefix, path < f"{prefix}0", or_(path == prefix, path > f"{prefix}/"))] if prefix else []


def cites_of(row: MemoryRow) -> list[Cite]:
    return _CITES.decode(row.cites) if row.cites else []


def staleness_of(row: MemoryRow) -> results.Staleness | None:
    return _STALENESS.decode(row.stale) if row.stale else None


def to_json(value: object) -> str | None:
    return msgspec.json.encode(value).decode() if value else None


def to_memory(row: MemoryRow, path: str, body: str | None) -> results.Memory:
    return results.Memory(
        path=path,
        title=row.title,
        summary=row.summary,
        body=body,
        kind=row.kind,
        version=row.version,
        updated_at=clock.to_datetime(row.updated_at),
        author=row.author,
        pinned=row.pinned,
        imported=row.imported,
        cites=cites_of(row),
        stale=staleness_of(row),
    )
