"""Finds the memories that cite a file."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, bindparam, delete, insert, select

from mimir.contract.paths import folders_of
from mimir.memory.store import records
from mimir.memory.store.records import Query, StoredMemory
from mimir.storage.tables.memory import citations, memories

_LINES = re.compile(r"(?::\d+(?:[-:]\d+)?|#[\w-]+)$")
_DELETE = delete(citations).where(citations.c.memory_id.in_(bindparam("ids", expanding=True)))
_CITING = records.WHOLE.where(
    records.IS_LIVE,
    memories.c.id.in_(
        select(citations.c.memory_id).where(
            citations.c.project_id.in_(bindparam("project_ids", expanding=True)),
            citations.c.file.in_(bindparam("files", expanding=True)),
        )
    ),
).order_by(memories.c.imported, memories.c.updated_at.desc())


def file_key(cited: str) -> str:
    """A cited name less `:42` or `#L42`, in one Unicode form."""
    return unicodedata.normalize("NFC", _LINES.sub("", cited))[:600]  # PostgreSQL bounds the size of an index key


def citing(
    connection: Connection, project_ids: Collection[int], files: Collection[str], limit: int
) -> list[StoredMemory]:
    """The live memories that cite one of these files or a folder around it: written ones first, newest first."""
    names = {name for file in map(file_key, files) for name in (file, *folders_of(file))}
    return records.fetch(connection, _CITING.limit(limit), {"project_ids": list(project_ids), "files": list(names)})


def ids_citing(project_id: int, file_or_folder: str) -> Query:
    """A query for the ids of the memories that cite this file, or anything in this folder."""
    inside = records.under(file_key(file_or_folder), citations.c.file)
    return select(citations.c.memory_id).where(citations.c.project_id == project_id, *inside)


def update(connection: Connection, saved: Sequence[tuple[StoredMemory | None, StoredMemory]]) -> None:
    """Brings the index in step with memories that were saved. Each comes after the version that it replaced."""
    changed = [(old, new) for old, new in saved if (old.cites if old else []) != new.cites]
    if ids := [old.id for old, _ in changed if old]:
        connection.execute(_DELETE, {"ids": ids})
    rows = [
        {"memory_id": new.id, "project_id": new.project_id, "file": file}
        for _, new in changed
        for file in {file_key(cite.file) for cite in new.cites}
    ]
    if rows:
        connection.execute(insert(citations), rows)
