"""memory_prune, which deletes the imports whose files are gone."""

from mimir.contract import arguments, limits, results
from mimir.memory import importing
from mimir.memory.context import Call
from mimir.memory.store import drafts, records
from mimir.memory.tools.registry import tool


@tool("memory_prune", "writes")
def prune(call: Call, wanted: arguments.Prune) -> results.Counted:
    limits.check_size("The prune", len(wanted.paths), limits.INGEST_FILES, "paths")
    paths = [drafts.clean_path(path) for path in wanted.paths]
    with call.change(wanted) as change:
        found = records.at_paths(change.connection, change.project.id, paths).values()
        imports = [memory for memory in found if memory.is_live and memory.imported]
        gone = {memory.path: memory for memory in imports if not importing.is_ahead_of(memory, wanted.origin)}
        for memory in gone.values():
            change.retire(memory, "pruned")
        call.name_paths(gone, "pruned")
    return results.Counted(count=len(gone))
