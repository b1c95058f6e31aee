"""memory_edit."""

from mimir.contract import arguments, results
from mimir.contract.errors import InvalidParams
from mimir.memory import editing, lookup, saving
from mimir.memory.context import Call
from mimir.memory.store import drafts
from mimir.memory.store.changes import Save
from mimir.memory.store.drafts import Draft
from mimir.memory.store.passage_rows import PassageSet
from mimir.memory.store.records import StoredMemory
from mimir.memory.tools.registry import tool

_DESCRIPTION = (
    "Change part of a memory without resending it: `find` with `replace`, `append`, "
    "or only its title, summary, kind, pin or cites."
)
_NO_CHANGE = {*arguments.Scoped.__struct_fields__, "path", "expected_version"}


@tool("memory_edit", "writes", _DESCRIPTION, is_idempotent=False)
def edit(call: Call, wanted: arguments.Edit) -> results.Written:
    call.action.path = path = drafts.clean_path(wanted.path)
    with call.read() as connection:
        current = lookup.live(connection, call, call.existing_project(connection, wanted, "write"), path)
        held = saving.held_version(connection, current, wanted)
        seen = held.memory if held else current
    _require_a_change(wanted)
    lookup.require_version(current, wanted.expected_version)
    draft, passages = _prepare(call, seen, wanted)
    with call.change(wanted) as change:
        current = lookup.live(change.connection, call, change.project, path)
        lookup.require_version(current, wanted.expected_version)
        held = saving.held_version(change.connection, current, wanted)
        if (latest := held.memory if held else current) != seen:
            draft, passages = _prepare(call, latest, wanted)  # under the lock, no other edit can come between
        _, written = saving.save_one(change, Save(draft.over(latest), current, passages), "edit", held)
    written.redacted = draft.redacted
    if draft.summary != latest.summary and not wanted.summary and editing.has_own_summary(latest):
        written.hint = (
            "The summary may no longer have been true, so it now follows the body. Pass `summary` to set one."
        )
    return written


def _require_a_change(wanted: arguments.Edit) -> None:
    nothing = arguments.Edit(path="")
    if all(getattr(wanted, name) == getattr(nothing, name) for name in {*wanted.__struct_fields__} - _NO_CHANGE):
        raise InvalidParams(
            "The edit changes nothing.",
            advice="Send `find` with `replace`, `append`, `title`, `summary`, `kind`, `pinned` or `cites`.",
        )


def _prepare(call: Call, memory: StoredMemory, wanted: arguments.Edit) -> tuple[Draft, PassageSet | None]:
    body = editing.edited_body(memory, wanted)
    title, summary = editing.kept_labels(memory, body)
    title, summary = (
        kept if sent is None else sent for kept, sent in ((title, wanted.title), (summary, wanted.summary))
    )
    cites = wanted.cites or ([] if wanted.clear_cites else None)
    draft = drafts.draft(memory.path, body, title, summary, cites=cites, options=wanted)
    return draft, call.components.model.passages(draft)
