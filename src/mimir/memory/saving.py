"""What the tools that save one memory share: the outcome of the save, and the look for similar memories."""

import logging

from mimir.contract import results
from mimir.contract.arguments import Operation
from mimir.contract.errors import Unavailable
from mimir.memory.context import Call
from mimir.memory.store import records
from mimir.memory.store.changes import Change, Save
from mimir.memory.store.passage_rows import PassageSet
from mimir.memory.store.records import StoredMemory
from mimir.search.documents import Document
from mimir.search.duplicates import similar

log = logging.getLogger(__name__)


def save_one(change: Change, save: Save, operation: Operation) -> tuple[StoredMemory, results.Written]:
    """Makes no version if the memory already says that."""
    live = save.existing if save.existing and save.existing.is_live else None
    is_unchanged = bool(live and live.says_the_same(save.memory))
    saved = live if live and is_unchanged else change.save([save], operation)[0]
    written = results.Written(
        path=saved.path, version=saved.version, created=not live, similar=[], redacted=[], unchanged=is_unchanged
    )
    if live and not is_unchanged:
        written.replaced = results.Replaced(author=live.author, size=live.size, version=live.version)
    return saved, written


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
