"""Reads changed memories for an index, and keeps the analyses that it had to make for the next cold load."""

from contextlib import suppress
from functools import cache

from msgspec.structs import replace
from sqlalchemy import Executable, and_, bindparam, case, exc, select, tuple_

from mimir.contract.errors import Unavailable
from mimir.memory.store import records
from mimir.search.documents import ANALYSIS_FORMAT, Document, analyse
from mimir.storage.database import AnyRow, Database
from mimir.storage.tables.access import projects
from mimir.storage.tables.memory import analyses, memories

SLICE = 200
_FEW = 20  # analysing these is part of a quick call, and not worth a transaction
_FEW_CHARS = 30_000
_IS_CURRENT = and_(
    analyses.c.memory_id == memories.c.id,
    analyses.c.revision == memories.c.revision,
    analyses.c.format == ANALYSIS_FORMAT,
)
_CHANGED = (
    select(
        *(
            memories.c[name]
            for name in ("id", "revision", "state", "path", "title", "summary", "updated_at", "imported", "cites")
        )
    )
    .add_columns(case((analyses.c.memory_id.is_(None), memories.c.body), else_=""), analyses.c.analysed)
    .outerjoin(analyses, _IS_CURRENT)
    .where(
        records.IN_PROJECT, tuple_(memories.c.revision, memories.c.id) > tuple_(bindparam("revision"), bindparam("id"))
    )
    .order_by(memories.c.revision, memories.c.id)
    .limit(SLICE)
)
_EPOCH = select(projects.c.epoch).where(projects.c.id == bindparam("project_id"))


def changed_memories(database: Database, project_id: int, after: tuple[int, int]) -> list[AnyRow]:
    """The next slice, in any state, after a revision and an id."""
    with database.read() as connection:
        return list(
            connection.execute(_CHANGED, {"project_id": project_id, "revision": after[0], "id": after[1]}).all()
        )


def live_documents(database: Database, project_id: int, epoch: str, changed: list[AnyRow]) -> list[Document]:
    """`epoch` is the project's, from before `changed` was read."""
    documents: list[Document] = []
    missing = []
    for row in changed:
        memory_id, revision, state, path, title, summary, updated_at, imported, cites, body, analysed = row
        if state == "live":
            files = tuple(cite.file for cite in cites)
            if not analysed:
                missing.append((len(documents), revision))
            documents.append(Document(memory_id, path, title, summary, body, updated_at, imported, files, analysed))
    if len(missing) > _FEW or sum(len(document.body) for document in documents) > _FEW_CHARS:
        made = []
        for position, revision in missing:
            document = documents[position] = replace(documents[position], analysed=analyse(documents[position]))
            made.append(
                {
                    "memory_id": document.id,
                    "revision": revision,
                    "format": ANALYSIS_FORMAT,
                    "analysed": document.analysed,
                }
            )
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
