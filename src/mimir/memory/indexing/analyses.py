"""Reads changed memories for an index, and keeps the analyses that it had to make for the next cold load."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from msgspec.structs import replace
from sqlalchemy import Executable, and_, bindparam, case, exc, select, tuple_

from mimir.contract.errors import Unavailable
from mimir.memory.store import records
from mimir.search.documents import ANALYSIS_FORMAT, Document, analyse
from mimir.storage import clock
from mimir.storage.database import AnyRow, Database
from mimir.storage.tables.access import projects
from mimir.storage.tables.memory import analyses, memories

_SLICE_ROWS = 200
_SLICE_BYTES = 2 * 1024 * 1024
_SMALL_BYTES = _SLICE_BYTES // _SLICE_ROWS
_FEW = 20  # analysing these is part of a quick call, and not worth a transaction
_FEW_CHARS = 30_000
_IS_CURRENT = and_(
    analyses.c.memory_id == memories.c.id,
    analyses.c.revision == memories.c.revision,
    analyses.c.format == ANALYSIS_FORMAT,
)
_COLUMNS = ("id", "revision", "state", "path", "title", "summary", "updated_at", "imported", "cites", "size")
_TEXT = (case((analyses.c.memory_id.is_(None), memories.c.body), else_=""), analyses.c.analysed)
_LISTED = (
    select(*(memories.c[name] for name in _COLUMNS))
    .outerjoin(analyses, _IS_CURRENT)
    .where(
        records.IN_PROJECT, tuple_(memories.c.revision, memories.c.id) > tuple_(bindparam("revision"), bindparam("id"))
    )
    .order_by(memories.c.revision, memories.c.id)
    .limit(bindparam("limit"))
)
_CHANGED = _LISTED.add_columns(*_TEXT)
# One query is enough for ordinary notes. Large ones are read by a second, once it is known how many fit a slice.
_CHANGED_IF_SMALL = _LISTED.add_columns(*(case((memories.c.size <= _SMALL_BYTES, column)) for column in _TEXT))
_EPOCH = select(projects.c.epoch).where(projects.c.id == bindparam("project_id"))


def in_slices(rows: Iterable[AnyRow], most: int) -> Iterator[list[AnyRow]]:
    """Group rows of `memories` so that a group's bodies, going by their `size`, take a bounded amount of RAM."""
    group: list[AnyRow] = []
    size = 0
    for row in rows:
        group.append(row)
        size += row.size
        if len(group) == most or size >= _SLICE_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def changed_memories(database: Database, project_id: int, after: tuple[int, int]) -> tuple[list[AnyRow], bool]:
    """Read the next slice of memories, in any state, after a revision and an id. Also say whether more may follow."""
    position = {"project_id": project_id, "revision": after[0], "id": after[1]}
    with database.read() as connection:
        listed = connection.execute(_CHANGED_IF_SMALL, position | {"limit": _SLICE_ROWS}).all()
        changed = next(in_slices(listed, _SLICE_ROWS), [])
        if any(row.size > _SMALL_BYTES for row in changed):
            changed = list(connection.execute(_CHANGED, position | {"limit": len(changed)}))
            return changed, True
    return changed, len(listed) == _SLICE_ROWS


def live_documents(database: Database, project_id: int, epoch: str, changed: list[AnyRow]) -> list[Document]:
    """Turn the live rows of `changed` into documents. `epoch` is the project's, from before the rows were read."""
    documents, made, tomorrow = [], [], clock.now() + clock.DAY
    for row in changed:
        memory_id, revision, state, path, title, summary, updated_at, imported, cites, _, body, analysed = row
        if state == "live":
            # Written under a clock that ran ahead, it would count as newer than all its corrections.
            updated_at = updated_at if updated_at < tomorrow else 1
            files = tuple(cite.file for cite in cites)
            document = Document(memory_id, path, title, summary, body, updated_at, imported, files, analysed)
            if not analysed:
                document = replace(document, analysed=(analysed := analyse(document)))
                made.append(
                    {"memory_id": memory_id, "revision": revision, "format": ANALYSIS_FORMAT, "analysed": analysed}
                )
            documents.append(document)
    if len(made) > _FEW or sum(len(document.body) for document in documents) > _FEW_CHARS:
        # Only a cache: it waits for no lock, and a memory may have been purged meanwhile.
        with suppress(Unavailable, exc.IntegrityError), database.write(durable=False, wait=0.01) as connection:
            # After a restore, the same ids and revisions name other texts.
            if connection.scalar(_EPOCH, {"project_id": project_id}) == epoch:
                connection.execute(_keep(type(database)), made).all()
    return documents


@cache
def _keep(kind: type[Database]) -> Executable:
    new = kind.upsert(analyses)
    latest = {name: new.excluded[name] for name in ("revision", "format", "analysed")}
    # With RETURNING, SQLAlchemy sends many rows as one statement.
    return new.on_conflict_do_update(index_elements=analyses.primary_key, set_=latest).returning(analyses.c.memory_id)
