"""The lists of what deserves a person's look: stale, newly written, unused, or with broken links."""

from itertools import compress

from msgspec.structs import replace
from sqlalchemy import exists

from mimir.contract.arguments import Cite, Scoped
from mimir.contract.errors import Conflict
from mimir.memory import lookup
from mimir.memory.context import Call
from mimir.memory.review import browsing
from mimir.memory.review.browsing import Listing, Position, Record
from mimir.memory.review.seen import Seen, as_seen
from mimir.memory.store import drafts, links, records
from mimir.memory.store.changes import Save
from mimir.storage.tables import memory as tables
from mimir.storage.tables.memory import memories

_CHECKED_AT_ONCE = 200
_MOST_LINKS_CHECKED = 10_000  # for one page


def stale(call: Call, scope: Scoped, after: str, limit: int) -> Listing:
    return browsing.by_path(call, scope, memories.c.stale.is_not(None) & records.IS_LIVE, after, limit)


def agent_writes(call: Call, scope: Scoped, after: Position | None, limit: int) -> Listing:
    """Current memories that were last written with a key."""
    by_key = memories.c.credential_id.is_not(None) & records.IS_LIVE
    return browsing.by_time(call, scope, memories.c.written_at, by_key, after, limit)


def never_used(call: Call, scope: Scoped, after: Position | None, limit: int) -> Listing:
    """Current memories that no agent has read or been reminded of, oldest first. A pinned one is in every digest."""
    unused = records.IS_LIVE & ~memories.c.pinned & ~exists().where(tables.uses.c.memory_id == memories.c.id)
    return browsing.by_time(call, scope, memories.c.updated_at, unused, after, limit, oldest_first=True)


def broken_links(
    call: Call, scope: Scoped, after: str, limit: int
) -> tuple[list[tuple[Record, list[str]]], str | None]:
    """Current memories, each with the hrefs in it that lead nowhere; and where to go on, if there may be more."""
    linking = records.IS_LIVE & exists().where(tables.links.c.memory_id == memories.c.id)
    found: list[tuple[Record, list[str]]] = []
    end: str | None = after
    checked = 0
    while end is not None and len(found) <= limit and checked < _MOST_LINKS_CHECKED:
        some, end = browsing.by_path(call, scope, linking, end, _CHECKED_AT_ONCE)
        with call.read() as connection:
            stored = links.stored(connection, [record.stored.id for record in some])
            wanted = [targets for record in some for targets in stored[record.stored.id].values()]
            ends = iter(links.resolve(connection, call.existing_project(connection, scope).id, wanted))
        checked += len(wanted)
        for record in some:
            hrefs = stored[record.stored.id]
            if broken := sorted(compress(hrefs, [next(ends) is None for _ in hrefs])):
                found.append((record, broken))
    return found[:limit], found[limit - 1][0].memory.path if len(found) > limit else end


def mend_cites(call: Call, scope: Scoped, seen: Seen) -> None:
    """For a stale memory that is still true: its citations follow renamed files, and lose what is gone."""
    call.action.path = path = drafts.clean_path(seen.path)
    with call.read() as connection:
        memory = seen.require(lookup.stored(connection, call, call.existing_project(connection, scope, "write"), path))
    if not (staleness := memory.stale):
        raise Conflict(f"{path} is no longer marked stale.")
    verdicts = {verdict.file: verdict for verdict in staleness.cites}
    cites = []
    for cite in memory.cites:
        if not (verdict := verdicts.get(cite.file)):
            cites.append(cite)
        elif verdict.reason == "quote_gone":
            cites.append(Cite(verdict.renamed_to or cite.file))
        elif verdict.renamed_to or verdict.reason == "file_changed":
            cites.append(Cite(verdict.renamed_to or cite.file, cite.quote))
    # An import's file would be found changed again by the next check. The next ingest records it afresh.
    source_hash = None if memory.source in verdicts else memory.source_hash
    mended = replace(memory, cites=list(dict.fromkeys(cites)), stale=None, source_hash=source_hash)
    passages = call.components.model.passages(mended)
    with call.change(scope) as change:
        change.save([Save(mended, as_seen(change, seen), passages)], "edit")
