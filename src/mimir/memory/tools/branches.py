"""The tools with which a checkout keeps unmerged work apart: memory_grounds and memory_merge."""

from msgspec.structs import replace

from mimir.contract import arguments, results
from mimir.memory.branches import merging, store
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
    return results.Grounds(
        cites=memory.checked_cites, branch=memory.branch or "", is_newer=memory.is_newer_than(wanted.origin)
    )


@tool("memory_merge", "writes")
def merge(call: Call, wanted: arguments.Merge) -> results.Counted:
    """Makes branch versions current, once a checkout has found them true of the default branch."""
    with call.read() as connection:
        project = call.existing_project(connection, wanted, "write")
        found = store.by_id(connection, project.id, wanted.ids)
    passages = {each.id: call.components.model.passages(each.memory) for each in found}
    merged = []
    with call.change(wanted) as change:
        for id_, version, base_version, _ in reversed(store.by_id(change.connection, project.id, passages.keys())):
            current = records.at_path(change.connection, project.id, version.path)
            if not current or not current.is_live or current.is_newer_than(wanted.origin):
                continue
            store.drop(change, branch_versions.c.id == id_)
            if version.imported and not current.imported:
                continue  # someone has edited the memory, so it no longer follows its file
            if version.superseded_by:
                change.retire(current, "superseded", version.superseded_by)
            else:
                base = records.at_version(change.connection, current.id, base_version) or current
                memory = replace(merging.merged(base, version, current), updated_at=0)
                if memory.says_the_same(current):
                    continue
                split = passages[id_] if memory.says_the_same(version) else call.components.model.passages(memory)
                change.save([Save(memory, current, split)], "merge")
            merged.append(current.path)
        call.name_paths(merged, "merged")
    return results.Counted(count=len(merged))
