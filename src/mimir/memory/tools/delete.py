"""memory_delete."""

from mimir.contract import arguments, results
from mimir.memory import lookup
from mimir.memory.context import Call
from mimir.memory.store import records
from mimir.memory.store.changes import Save
from mimir.memory.store.drafts import clean_path
from mimir.memory.tools.registry import tool


@tool("memory_delete", "writes", "Delete a memory. Restorable for 30 days.")
def delete(call: Call, wanted: arguments.Delete) -> results.Deleted:
    call.action.path = path = clean_path(wanted.path)
    with call.change(wanted) as change:
        memory = records.at_path(change.connection, change.project.id, path)
        if not memory or memory.state not in ("live", "superseded"):
            raise lookup.not_here(change.connection, call, change.project, path, memory)
        lookup.require_version(memory, wanted.expected_version)
        if not memory.is_live:  # a version holds one retirement, and an undo needs both
            [memory] = change.save([Save(memory, memory, None)], "delete")
        change.retire(memory, "deleted")
    return results.Deleted(deleted=True, path=memory.path)
