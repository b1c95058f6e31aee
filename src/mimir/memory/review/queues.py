"""What deserves a person's look, and the remedies that no tool gives in one step."""

from msgspec.structs import replace

from mimir.contract import arguments
from mimir.contract.arguments import Cite
from mimir.contract.errors import Conflict, InvalidParams
from mimir.memory import lookup
from mimir.memory.context import Call
from mimir.memory.review import browsing
from mimir.memory.review.browsing import Position, Record
from mimir.memory.store import drafts, records
from mimir.memory.store.changes import Change, Save
from mimir.memory.store.records import StoredMemory
from mimir.search.duplicates import EXAMINED, duplicate_pairs
from mimir.storage.tables.memory import memories

Pair = tuple[Record, Record]
Seen = tuple[str, int]  # a path, and the version of it that the person was shown


def stale(call: Call, scope: arguments.Scoped, after: str, limit: int) -> tuple[list[Record], str | None]:
    with call.read() as connection:
        project = call.existing_project(connection, scope)
        marked = records.WITHOUT_BODY.where(
            memories.c.project_id == project.id, memories.c.stale.is_not(None), records.IS_LIVE, memories.c.path > after
        )
        found = records.fetch(connection, marked.order_by(memories.c.path).limit(limit + 1))
        return browsing.for_pages(connection, found[:limit]), found[limit - 1].path if len(found) > limit else None


def duplicates(call: Call, scope: arguments.Scoped, skip: int) -> tuple[list[Pair], int | None, str | None]:
    """Pairs with the newer first, the `skip` of the next page, and what the index still lacks."""
    with call.read() as connection:
        project = call.existing_project(connection, scope)
    index, shortfall = call.components.indexes.for_search(project, call.components.model.get())
    with index.lock:
        written = int((index.written_at >= 0).sum())
    pairs = duplicate_pairs(index, skip=min(skip, written))
    with call.read() as connection:
        found = records.live_by_id(connection, [project.id], {each for pair in pairs for each in pair})
        by_id = {record.stored.id: record for record in browsing.for_pages(connection, [*found.values()])}
    shown = [(by_id[newer], by_id[older]) for newer, older in pairs if newer in by_id and older in by_id]
    return shown, skip + EXAMINED if skip + EXAMINED < written else None, shortfall


def agent_writes(
    call: Call, scope: arguments.Scoped, after: Position | None, limit: int
) -> tuple[list[Record], str | None]:
    """Current memories that were last written with a key."""
    by_key = memories.c.credential_id.is_not(None) & records.IS_LIVE
    return browsing.newest_first(call, scope, memories.c.written_at, by_key, after, limit)


def supersede(call: Call, scope: arguments.Scoped, kept: Seen, dropped: Seen) -> None:
    with call.change(scope) as change:
        successor, obsolete = as_seen(change, kept), as_seen(change, dropped)
        if successor.id == obsolete.id:
            raise InvalidParams("A memory cannot supersede itself.")
        call.action.path, call.action.detail = obsolete.path, f"by {successor.path}"
        change.retire(obsolete, "superseded", successor.path)


def mend_cites(call: Call, scope: arguments.Scoped, seen: Seen) -> None:
    """For a stale memory that is still true: its citations follow renamed files, and lose what is gone."""
    call.action.path = path = drafts.clean_path(seen[0])
    with call.read() as connection:
        memory = lookup.stored(connection, call, call.existing_project(connection, scope, "write"), path)
    if not (staleness := memory.stale):
        raise Conflict(f"{path} is no longer marked stale.")
    verdicts = {verdict.file: verdict for verdict in staleness.cites}
    cites = []
    for cite in memory.cites:
        if not (verdict := verdicts.get(cite.file)):
            cites.append(cite)
        elif verdict.reason != "file_gone":
            cites.append(Cite(verdict.renamed_to or cite.file))
        elif verdict.renamed_to:
            cites.append(Cite(verdict.renamed_to, cite.quote))
    mended = replace(memory, cites=list(dict.fromkeys(cites)), stale=None)
    if memory.source in verdicts:  # it goes on following its file, and is checked again after the next ingest
        mended.source, mended.source_hash = verdicts[memory.source].renamed_to or memory.source, None
    passages = call.components.model.passages(mended)
    with call.change(scope) as change:
        as_seen(change, seen)
        change.save([Save(mended, as_seen(change, (path, memory.version)), passages)], "edit")


def as_seen(change: Change, seen: Seen) -> StoredMemory:
    path, version = drafts.clean_path(seen[0]), seen[1]
    memory = records.at_path(change.connection, change.project.id, path)
    if not memory or (memory.state, memory.version) != ("live", version):
        raise Conflict(f"{path} has changed since this page was shown, so nothing was done. Look at it again.")
    return memory
