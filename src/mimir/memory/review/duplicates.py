"""Pairs of memories that say nearly the same, and the three ways to settle one: keep both, keep one, or merge."""

from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import select

from mimir.contract import arguments, results
from mimir.contract.errors import InvalidParams
from mimir.memory import saving
from mimir.memory.context import Call
from mimir.memory.review import browsing
from mimir.memory.review.browsing import Record
from mimir.memory.review.seen import Seen, as_seen
from mimir.memory.store import drafts, records
from mimir.memory.store.changes import Change, Save
from mimir.memory.store.records import StoredMemory
from mimir.search.duplicates import EXAMINED, duplicate_pairs
from mimir.storage.tables.memory import distinct_pairs

_MOST_FOUND = 1000  # well above what a page shows, so that the pairs which were kept crowd out no others
_LARGEST_SHOWN = 64_000  # bytes of a body


class Pairs(NamedTuple):
    pairs: list[tuple[Record, Record]]  # the newer first; a very long memory comes without its body
    next_skip: int | None
    shortfall: str | None  # what the index still lacks


def find(call: Call, scope: arguments.Scoped, skip: int, limit: int) -> Pairs:
    with call.read() as connection:
        project = call.existing_project(connection, scope)
    index, shortfall = call.components.indexes.for_search(project, call.components.model.get())
    with index.lock:
        written = int((index.written_at >= 0).sum())
    pairs = duplicate_pairs(index, _MOST_FOUND, min(skip, written))
    with call.read() as connection:
        kept = select(distinct_pairs).where(distinct_pairs.c.memory_id.in_({*map(min, pairs)}))
        distinct = {tuple(row) for row in connection.execute(kept)}
        pairs = [pair for pair in pairs if (min(pair), max(pair)) not in distinct][:limit]
        found = records.live_by_id(connection, [project.id], {each for pair in pairs for each in pair})
        short = [id_ for id_, memory in found.items() if memory.size <= _LARGEST_SHOWN]
        found |= records.live_by_id(connection, [project.id], short, with_body=True)
        by_id = {record.stored.id: record for record in browsing.for_pages(connection, [*found.values()])}
    for id_ in short:
        by_id[id_].memory.body = by_id[id_].stored.body
    shown = [(by_id[newer], by_id[older]) for newer, older in pairs if newer in by_id and older in by_id]
    return Pairs(shown, skip + EXAMINED if skip + EXAMINED < written else None, shortfall)


def keep_both(call: Call, scope: arguments.Scoped, one: Seen, other: Seen) -> None:
    """Remembers that the two are separate facts, through later edits and moves."""
    with call.change(scope) as change:
        first, second = sorted(_pair(change, one, other), key=lambda memory: memory.id)
        call.action.path, call.action.detail = first.path, f"and {second.path}"
        remember = call.components.database.upsert(distinct_pairs).on_conflict_do_nothing()
        change.connection.execute(remember, {"memory_id": first.id, "other_id": second.id})


def keep_one(call: Call, scope: arguments.Scoped, kept: Seen, dropped: Seen) -> bool:
    """Supersedes one by the other. True if the one that stays has taken over a pin."""
    with call.change(scope) as change:
        successor, obsolete = _pair(change, kept, dropped)
        if takes_pin := obsolete.pinned and not successor.pinned:
            pinned = replace(successor, pinned=True)
            change.save([Save(pinned, successor, call.components.model.passages(pinned))], "edit")
        _supersede(call, change, obsolete, successor)
    return takes_pin


def merge(call: Call, wanted: arguments.Write, kept: Seen, dropped: Seen) -> results.Written:
    """Gives one of the two the merged text and supersedes the other, in one step."""
    draft = drafts.draft(kept.path, wanted.body, wanted.title, wanted.summary, cites=wanted.cites, options=wanted)
    passages = call.components.model.passages_for_write(draft)
    with call.change(wanted) as change:
        successor, obsolete = _pair(change, kept, dropped)
        _, written = saving.save_one(change, Save(draft.over(successor), successor, passages), "edit")
        _supersede(call, change, obsolete, successor)
    written.redacted = draft.redacted
    return written


def _pair(change: Change, one: Seen, other: Seen) -> tuple[StoredMemory, StoredMemory]:
    first, second = as_seen(change, one), as_seen(change, other)
    if first.id == second.id:
        raise InvalidParams("Choose two different memories.")
    return first, second


def _supersede(call: Call, change: Change, obsolete: StoredMemory, successor: StoredMemory) -> None:
    call.action.path, call.action.detail = obsolete.path, f"superseded by {successor.path}"
    change.retire(obsolete, "superseded", successor.path)
