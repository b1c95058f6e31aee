"""memory_write."""

from mimir.contract import arguments, limits, results
from mimir.contract.errors import Conflict, InvalidParams, NotFound
from mimir.memory import lookup, saving
from mimir.memory.branches import store as branches
from mimir.memory.context import Call
from mimir.memory.store import drafts, records
from mimir.memory.store.changes import Change, Save
from mimir.memory.store.records import StoredMemory
from mimir.memory.tools.registry import tool

_ITSELF = "A memory cannot supersede itself: writing a path again already replaces it."
_DESCRIPTION = (
    "Save something durable: a convention, a gotcha, a decision with its reason. "
    "Writing a path again replaces it and keeps the old version."
)


@tool("memory_write", "writes", _DESCRIPTION)
def write(call: Call, wanted: arguments.Write) -> results.Written:
    call.action.path = path = drafts.clean_path(wanted.path)
    call.check_may_write(wanted)
    limits.check_size("`supersedes`", len(wanted.supersedes), limits.SUPERSEDES, "entries")
    obsolete = list(dict.fromkeys(map(drafts.clean_path, wanted.supersedes)))
    if path in obsolete:
        raise InvalidParams(_ITSELF)
    cites = wanted.cites or ([] if wanted.clear_cites else None)
    draft = drafts.draft(wanted.path, wanted.body, wanted.title, wanted.summary, cites=cites, options=wanted)
    passages = call.components.model.passages_for_write(draft)
    with call.change(wanted, may_create=True) as change:
        existing = records.at_path(change.connection, change.project.id, path)
        _check_expected(call, change, path, existing, wanted.expected_version)
        held = saving.held_version(change.connection, existing, wanted)
        memory = draft.over(held.memory if held else existing)
        saved, written = saving.save_one(change, Save(memory, existing, passages), "write", held)
        written.superseded = [gone for old in obsolete if (gone := _supersede(call, change, old, saved, memory.cites))]
        call.action.detail = f"supersedes {', '.join(written.superseded)}" if written.superseded else None
    written.redacted = draft.redacted
    written.kept_cites = memory.cites if cites is None and not (written.created or written.unmerged) else []
    if existing and existing.state == "superseded":
        written.hint = f"This path had been superseded by {existing.superseded_by}, and is now current again."
    if obsolete and change.origin.unmerged:
        written.hint = "This rests on unmerged code, so what it supersedes stays current elsewhere until the merge."
    return saving.add_similar(call, change, saved, passages, written)


def _check_expected(call: Call, change: Change, path: str, existing: StoredMemory | None, expected: int | None) -> None:
    if existing and existing.is_live:
        lookup.require_version(existing, expected)
    elif expected == 0:
        return
    elif not existing and (moved := lookup.moved_from(change.connection, change.project.id, [path]).get(path)):
        # Otherwise an agent that knows the old path would start a second memory, to contradict the first.
        if moved.is_live:
            word = lookup.where_it_went(change.connection, call, change.project, path, moved)
            raise Conflict(word, advice="Write there, or pass expected_version 0 to start a new memory here.")
    elif expected and existing and existing.state == "superseded":
        advice = "Write there, or use memory_restore first."
        raise Conflict(f"{path} was superseded by {existing.superseded_by}.", advice=advice)
    if expected and not (existing and existing.is_live):
        raise Conflict(f"{path} does not exist, so its current version is 0, not {expected}.")


def _supersede(
    call: Call, change: Change, path: str, successor: StoredMemory, cites: list[arguments.Cite]
) -> str | None:
    """The stored path of the memory that this retired, if it was live."""
    memory = records.at_path(change.connection, change.project.id, path)
    if not memory:
        problem = lookup.not_here(change.connection, call, change.project, path, None)
        cause = f"Nothing was written, since `supersedes` names an unknown path. {problem.message}"
        raise NotFound(cause, advice=problem.advice)
    if memory.id == successor.id:  # under its other spelling
        raise InvalidParams(_ITSELF)
    if not memory.is_live:
        return None
    if evidence := change.origin.unmerged:
        branches.supersede_on_merge(change, memory, successor.path, cites, evidence)
        return None
    change.retire(memory, "superseded", successor.path)
    return memory.path
