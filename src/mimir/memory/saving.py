"""What the tools that save one memory share: the outcome of the save, and the look for similar memories."""

import logging

from msgspec.structs import replace
from sqlalchemy import Connection

from mimir.contract import results
from mimir.contract.arguments import Cite, Operation, Scoped
from mimir.contract.errors import Unavailable
from mimir.memory.branches import store as branches
from mimir.memory.branches.store import BranchVersion
from mimir.memory.context import Call
from mimir.memory.store import records
from mimir.memory.store.changes import Change, Save
from mimir.memory.store.passage_rows import PassageSet
from mimir.memory.store.records import StoredMemory
from mimir.search.documents import Document
from mimir.search.duplicates import similar

log = logging.getLogger(__name__)
_UNMERGED = (
    "This rests on code that is not on the default branch yet. Checkouts that have the code get this version; "
    "the others get it once the code is merged."
)
_BEHIND = (
    "This memory is about newer commits than this checkout has fetched, so only checkouts with your code get this "
    "version. To change it for everyone, pull and write it again."
)


def save_one(
    change: Change, save: Save, operation: Operation, parent: BranchVersion | None = None
) -> tuple[StoredMemory, results.Written]:
    """Makes no version if the memory already says that. Unmerged work is kept beside the current version."""
    live = save.existing if save.existing and save.existing.is_live else None
    written = results.Written(path="", version=0, created=not live, similar=[], redacted=[])
    if live and live.says_the_same(save.memory) and not parent:
        saved, written.unchanged = live, True
    elif live and (evidence := change.origin.unmerged):
        branches.keep_beside(change, _without(save.memory, evidence.absent), live, operation, evidence, parent)
        saved, written.unmerged, written.hint = live, True, _BEHIND if live.is_newer_than(change.origin) else _UNMERGED
    else:
        [saved] = change.save([save], operation)
        if live:
            written.replaced = results.Replaced(author=live.author, size=live.size, version=live.version)
            branches.drop_repeated(change, [saved])
    written.path, written.version = saved.path, saved.version
    return saved, written


def held_version(connection: Connection, current: StoredMemory | None, scope: Scoped) -> BranchVersion | None:
    """The branch version in the writer's checkout, from which unmerged work starts."""
    if not (current and scope.origin and scope.origin.unmerged and scope.holding):
        return None
    # A parallel edit gives that version a new id, so it is found again as the newest on the same branch.
    versions = [each for each in branches.of_memories(connection, [current.id]) if not each.memory.superseded_by]
    held = (each for each in versions if each.id in scope.holding)
    newer = (each for each in versions if each.id > max(scope.holding))
    return next(held, None) or next((each for each in newer if (each.memory.branch or "") == scope.origin.branch), None)


def _without(memory: StoredMemory, lost: list[Cite]) -> StoredMemory:
    """Drops the quotes of the code that unmerged work replaces, and keeps their files."""
    return replace(memory, cites=list(dict.fromkeys(Cite(c.file) if c in lost else c for c in memory.cites)))


def add_similar(
    call: Call, change: Change, saved: StoredMemory, passages: PassageSet | None, written: results.Written
) -> results.Written:
    """Names the memories that say nearly the same. The write is committed by now, so nothing here may fail it."""
    files = tuple(cite.file for cite in saved.cites)
    document = Document(saved.id, saved.path, saved.title, saved.summary, saved.body, change.now, saved.imported, files)
    is_complete = False
    try:
        index, is_complete = call.components.indexes.for_similar(change.project, call.components.model.loaded)
        if ids := similar(index, document, passages.vectors[0] if passages and passages.vectors else None):
            with call.read() as connection:
                found = records.live_by_id(connection, [change.project.id], ids)
            written.similar = [
                results.Entry(path=found[id_].path, title=found[id_].title) for id_ in ids if id_ in found
            ]
    except Unavailable:
        pass
    except Exception:
        log.exception("similar memories could not be looked up")
    if written.similar and not written.hint:
        written.hint = (
            "The `similar` memories say nearly the same. If this replaces one, write again with `supersedes`."
        )
    elif not is_complete and not written.hint:
        written.hint = "Saved. The index is still loading, so `similar` may be incomplete."
    return written
