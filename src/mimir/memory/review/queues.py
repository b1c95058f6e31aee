"""What deserves a person's look, and the remedies that no tool gives in one step."""

from msgspec.structs import replace
from sqlalchemy import select

from mimir.contract import arguments
from mimir.contract.arguments import Cite
from mimir.contract.errors import Conflict, InvalidParams
from mimir.memory import reading
from mimir.memory.context import Call
from mimir.memory.review import browsing
from mimir.memory.review.browsing import Position, Record
from mimir.memory.store import drafts, rows
from mimir.memory.store.changes import Change, Save
from mimir.memory.store.rows import MemoryRow
from mimir.search.duplicates import EXAMINED, duplicate_pairs
from mimir.storage.tables.memory import memories

Pair = tuple[Record, Record]
Seen = tuple[str, int]  # a path, and the version of it that the person was shown


def stale(call: Call, scope: arguments.Scoped, after: str, limit: int) -> tuple[list[Record], str | None]:
    with call.components.database.read() as connection:
        project = call.existing_project(connection, scope)
        marked = select(*rows.WITHOUT_BODY).where(
            memories.c.project_id == project.id, memories.c.stale.is_not(None), memories.c.path > after
        )
        found = connection.execute(marked.order_by(memories.c.path).limit(limit + 1)).all()
        return browsing.records(connection, found[:limit]), found[limit - 1].path if len(found) > limit else None


def duplicates(call: Call, scope: arguments.Scoped, skip: int) -> tuple[list[Pair], int | None, str | None]:
    """Pairs with the newer first, the `skip` of the next page, and what the index still lacks."""
    with call.components.database.read() as connection:
        project = call.existing_project(connection, scope)
    index, shortfall = call.components.indexes.for_search(project, call.components.model.get())
    with index.lock:
        written = int((index.written_at >= 0).sum())
    pairs = duplicate_pairs(index, skip=min(skip, written))
    named = select(*rows.WITHOUT_BODY).where(memories.c.id.in_({each for pair in pairs for each in pair}), rows.IS_LIVE)
    with call.components.database.read() as connection:
        found = connection.execute(named).all()
        by_id = {row.id: record for row, record in zip(found, browsing.records(connection, found), strict=True)}
    shown = [(by_id[newer], by_id[older]) for newer, older in pairs if newer in by_id and older in by_id]
    return shown, skip + EXAMINED if skip + EXAMINED < written else None, shortfall


def agent_writes(
    call: Call, scope: arguments.Scoped, after: Position | None, limit: int
) -> tuple[list[Record], str | None]:
    """Current memories that were last written with a key."""
    by_key = memories.c.key_id.is_not(None) & rows.IS_LIVE
    return browsing.newest_first(call, scope, memories.c.written_at, by_key, after, limit)


def supersede(call: Call, scope: arguments.Scoped, kept: Seen, dropped: Seen) -> None:
    with call.change(scope) as change:
        successor, obsolete = as_seen(change, kept), as_seen(change, dropped)
        if successor.id == obsolete.id:
            raise InvalidParams("A memory cannot supersede itself.")
        call.action.path, call.action.detail = obsolete.path, f"by {successor.path}"
        change.retire(obsolete, rows.SUPERSEDED, successor.path)


def mend_cites(call: Call, scope: arguments.Scoped, seen: Seen) -> None:
    """For a stale memory that is still true: its citations follow renamed files, and lose what is gone."""
    call.action.path = path = drafts.clean_path(seen[0])
    with call.components.database.read() as connection:
        row = reading.stored(connection, call, call.existing_project(connection, scope, "write"), path)
    if not (staleness := rows.staleness_of(row)):
        raise Conflict(f"{path} is no longer marked stale.")
    verdicts = {verdict.file: verdict for verdict in staleness.cites}
    cites = []
    for cite in rows.cites_of(row):
        if not (verdict := verdicts.get(cite.file)):
            cites.append(cite)
        elif verdict.reason == "quote_gone":
            cites.append(Cite(verdict.renamed_to or cite.file))
        elif verdict.renamed_to:
            cites.append(Cite(verdict.renamed_to, cite.quote))
    draft = replace(drafts.draft_of(row, path), cites=list(dict.fromkeys(cites)), imported=False)
    cut = call.components.model.cut(draft)
    with call.change(scope) as change:
        as_seen(change, seen)
        change.save([Save(draft, as_seen(change, (path, row.version)), cut)])


def as_seen(change: Change, seen: Seen) -> MemoryRow:
    path, version = drafts.clean_path(seen[0]), seen[1]
    row = rows.at_path(change.connection, change.project.id, path)
    if not row or (row.state, row.version) != (rows.LIVE, version):
        raise Conflict(f"{path} has changed since this page was shown, so nothing was done. Look at it again.")
    return row
