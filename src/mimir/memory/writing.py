"""Writing, restoring and deleting one memory."""

import logging

from sqlalchemy import bindparam, select

from mimir.contract import arguments, limits, results
from mimir.contract.errors import Conflict, InvalidParams, NotFound, Unavailable
from mimir.memory import reading
from mimir.memory.context import Call
from mimir.memory.store import drafts, rows
from mimir.memory.store.changes import Change, Save, is_unchanged
from mimir.memory.store.drafts import clean_path
from mimir.memory.store.rows import MemoryRow
from mimir.search.documents import Document
from mimir.search.duplicates import similar
from mimir.storage.tables.memory import memories

log = logging.getLogger(__name__)
_TITLES = select(memories.c.id, memories.c.path, memories.c.title).where(
    memories.c.id.in_(bindparam("ids", expanding=True)), rows.IS_LIVE
)


def write(call: Call, wanted: arguments.Write) -> results.Written:
    call.action.path = path = clean_path(wanted.path)
    call.check_may_write(wanted)
    limits.check_size("`supersedes`", len(wanted.supersedes), limits.SUPERSEDES, "entries")
    obsolete = list(dict.fromkeys(map(clean_path, wanted.supersedes)))
    if path in obsolete:
        raise InvalidParams("A memory cannot supersede itself: writing a path again already replaces it.")
    cites = wanted.cites or ([] if wanted.clear_cites else None)
    draft = drafts.draft(
        wanted.path, wanted.body, wanted.title, wanted.summary, kind=wanted.kind, pinned=wanted.pinned, cites=cites
    )
    cut = call.components.model.cut_for_write(draft)
    with call.change(wanted, may_create=True) as change:
        save = Save(draft, rows.at_path(change.connection, change.project.id, path), cut)
        _check_version(path, save.existing, wanted.expected_version)
        memory_id, written = _save(change, save)
        written.superseded = [old for old in obsolete if _supersede(call, change, old, path)]
    if save.existing and save.existing.state == rows.SUPERSEDED:
        written.hint = f"This path had been superseded by {save.existing.superseded_by}, and is now current again."
    return _with_similar(call, change, memory_id, save, written)


def restore(call: Call, wanted: arguments.Restore) -> results.Written:
    call.action.path = path = clean_path(wanted.path)
    with call.components.database.read() as connection:
        project = call.existing_project(connection, wanted, "write")
        seen = reading.stored(connection, call, project, path)
        draft = drafts.draft_of(reading.version_of(connection, seen, wanted.version or seen.version), path)
    cut = call.components.model.cut_for_write(draft)
    with call.change(wanted) as change:
        save = Save(draft, reading.stored(change.connection, call, change.project, path), cut)
        if save.existing and (
            save.existing.id != seen.id or (not wanted.version and save.existing.version != seen.version)
        ):
            raise Conflict(f"{path} changed during the restore, and is now at version {save.existing.version}.")
        memory_id, written = _save(change, save)
    if written.unchanged and not wanted.version:
        written.hint = "It was not deleted, so nothing changed. To go back, pass a `version` from memory_history."
    return _with_similar(call, change, memory_id, save, written)


def delete(call: Call, wanted: arguments.AtPath) -> results.Deleted:
    call.action.path = path = clean_path(wanted.path)
    with call.change(wanted) as change:
        row = rows.at_path(change.connection, change.project.id, path)
        if not row or row.state not in (rows.LIVE, rows.SUPERSEDED):
            raise reading.not_here(change.connection, call, change.project, path, row)
        if row.state == rows.SUPERSEDED:  # a version holds one retirement, and an undo needs both
            change.save([Save(drafts.draft_of(row, path), row, None)])
            row = reading.stored(change.connection, call, change.project, path)
        change.retire(row, rows.DELETED)
    return results.Deleted(deleted=True, path=path)


def _check_version(path: str, existing: MemoryRow | None, expected: int | None) -> None:
    current = existing.version if existing and existing.state == rows.LIVE else 0
    if expected is None or expected == current:
        return
    if existing and current:
        raise Conflict(
            f"{path} is at version {current} (by {existing.author}), not {expected}. "
            f"Read it, merge your change, and write with expected_version {current}."
        )
    if existing and existing.state == rows.SUPERSEDED:
        raise Conflict(f"{path} was superseded by {existing.superseded_by}. Write there, or use memory_restore first.")
    raise Conflict(f"{path} does not exist, so its current version is 0, not {expected}.")


def _save(change: Change, save: Save) -> tuple[int, results.Written]:
    draft, existing, _ = save
    live = existing if existing and existing.state == rows.LIVE else None
    written = results.Written(
        path=draft.path,
        version=existing.version + 1 if existing else 1,
        created=not live,
        similar=[],
        redacted=draft.redacted,
        kept_cites=rows.cites_of(live) if live and draft.cites is None else [],
    )
    if live and is_unchanged(draft, live):
        written.version, written.unchanged = live.version, True
        return live.id, written
    if live:
        written.replaced = results.Replaced(author=live.author, size=live.size, version=live.version)
    return change.save([save])[draft.path], written


def _supersede(call: Call, change: Change, path: str, successor: str) -> bool:
    row = rows.at_path(change.connection, change.project.id, path)
    if not row:
        problem = reading.not_here(change.connection, call, change.project, path, row)
        raise NotFound(f"Nothing was written, since `supersedes` names an unknown path. {problem}")
    if row.state == rows.LIVE:
        change.retire(row, rows.SUPERSEDED, successor)
    return bool(row.state == rows.LIVE)


def _with_similar(call: Call, change: Change, memory_id: int, save: Save, written: results.Written) -> results.Written:
    """The write is committed by now, so nothing here may fail it."""
    draft, _, cut = save
    cites = draft.cites if draft.cites is not None else written.kept_cites
    files = tuple(cite.file for cite in cites)
    document = Document(
        memory_id, draft.path, draft.title, draft.summary, draft.body, change.now, draft.imported, files
    )
    is_complete = False
    try:
        index, is_complete = call.components.indexes.for_similar(change.project, call.components.model.loaded)
        if ids := similar(index, document, cut.vectors[0] if cut and cut.vectors else None):
            with call.components.database.read() as connection:
                found = {row.id: row for row in connection.execute(_TITLES, {"ids": ids})}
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
