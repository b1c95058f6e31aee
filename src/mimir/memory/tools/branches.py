"""The tools with which a checkout keeps unmerged work apart: memory_grounds and memory_merge."""

from msgspec.structs import replace

from mimir.contract import arguments, results
from mimir.memory.branches import store
from mimir.memory.context import Call
from mimir.memory.store import records
from mimir.memory.store.changes import Save
from mimir.memory.store.drafts import clean_path
from mimir.memory.tools.registry import tool
from mimir.storage.tables.memory import branch_versions


@tool("memory_grounds", "reads")
def grounds(call: Call, wanted: arguments.AtPath) -> results.Grounds:
    """Gives the citations of a memory and of its branch versions, by which a writer tells if its work is merged."""
    call.action.path = path = clean_path(wanted.path)
    call.action.is_trivial = True
    with call.read() as connection:
        own = [project for project in call.readable(connection, wanted) if not call.label(project)]
        if not own or not (memory := records.at_path(connection, own[0].id, path)) or not memory.is_live:
            return results.Grounds(cites=None)
        call.branches.choose(connection, memory)
    return results.Grounds(cites=memory.checked_cites)


@tool("memory_merge", "writes")
def merge(call: Call, wanted: arguments.Merge) -> results.Counted:
    """Makes branch versions current, once a checkout has found them true of the default branch."""
    with call.read() as connection:
        project = call.existing_project(connection, wanted, "write")
        found = store.by_id(connection, project.id, wanted.ids)
    passages = {id_: call.components.model.passages(version) for id_, version in found}
    merged = []
    with call.change(wanted) as change:
        for id_, version in reversed(store.by_id(change.connection, project.id, passages.keys())):
            if not (current := records.at_path(change.connection, project.id, version.path)) or not current.is_live:
                continue
            if version.superseded_by:
                change.retire(current, "superseded", version.superseded_by)
            else:
                memory = replace(version, pinned=current.pinned or version.pinned, updated_at=0)
                change.save([Save(memory, current, passages[id_])], "merge")
            merged.append(current.path)
        store.drop(change, branch_versions.c.id.in_(passages))
        call.name_paths(merged, "merged")
    return results.Counted(count=len(merged))
