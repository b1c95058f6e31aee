"""memory_restore."""

from msgspec.structs import replace

from mimir.contract import arguments, results
from mimir.contract.errors import Conflict
from mimir.memory import lookup, saving
from mimir.memory.context import Call
from mimir.memory.store.changes import Save
from mimir.memory.store.drafts import clean_path
from mimir.memory.tools.registry import tool


@tool("memory_restore", "writes", "Bring back an old version, or undo a delete or supersession.")
def restore(call: Call, wanted: arguments.Restore) -> results.Written:
    call.action.path = path = clean_path(wanted.path)
    with call.read() as connection:
        seen = lookup.stored(connection, call, call.existing_project(connection, wanted, "write"), path)
        restored = replace(lookup.version_of(connection, seen, wanted.version), author="", updated_at=0)
    passages = call.components.model.passages_for_write(restored)
    with call.change(wanted) as change:
        latest = lookup.stored(change.connection, call, change.project, path)
        lookup.require_version(latest, wanted.expected_version)
        if latest.id != seen.id or (not wanted.version and latest.version != seen.version):
            raise Conflict(f"{path} changed during the restore, and is now at version {latest.version}.")
        saved, written = saving.save_one(change, Save(restored, latest, passages), "restore")
    if written.unchanged and not wanted.version:
        written.hint = "It was not deleted, so nothing changed. To go back, pass a `version` from memory_history."
    return saving.add_similar(call, change, saved, passages, written)
