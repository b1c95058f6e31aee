"""Pins, moves or deletes the memories that a person has selected: all of them, or none."""

from collections import Counter

from msgspec.structs import replace

from mimir.contract.arguments import Scoped
from mimir.contract.errors import Conflict, InvalidParams
from mimir.contract.results import Moved
from mimir.memory.branches import store as branches
from mimir.memory.context import Call
from mimir.memory.review import browsing
from mimir.memory.review.browsing import Record
from mimir.memory.review.seen import Seen, Selection, as_seen, as_selected
from mimir.memory.store import drafts, records
from mimir.memory.store.changes import Save
from mimir.memory.tools import move as moving
from mimir.storage.tables.memory import branch_versions


def selected(call: Call, scope: Scoped, selection: Selection) -> list[Record]:
    with call.read() as connection:
        project = call.existing_project(connection, scope)
        return browsing.for_pages(connection, as_selected(connection, project.id, selection))


def pin(call: Call, scope: Scoped, selection: Selection, pinned: bool) -> None:
    with call.read() as connection:
        project = call.existing_project(connection, scope, "write")
        ids = [each.id for each in as_selected(connection, project.id, selection) if each.pinned != pinned]
        whole = records.live_by_id(connection, [project.id], ids, with_body=True)
    passages = {id_: call.components.model.passages(memory) for id_, memory in whole.items()}
    with call.change(scope) as change:
        latest = as_selected(change.connection, project.id, selection)
        changing = [replace(each, body=whole[each.id].body) for each in latest if each.id in whole]
        if changing:
            change.save([Save(replace(each, pinned=pinned), each, passages[each.id]) for each in changing], "edit")
        call.name_paths([each.path for each in changing], "pinned" if pinned else "unpinned")


def delete(call: Call, scope: Scoped, selection: Selection) -> None:
    with call.change(scope) as change:
        doomed = as_selected(change.connection, change.project.id, selection)
        for memory in doomed:
            change.retire(memory, "deleted")
        call.name_paths([memory.path for memory in doomed], "deleted")


def delete_one(call: Call, scope: Scoped, seen: Seen) -> None:
    call.action.path = drafts.clean_path(seen.path)
    with call.change(scope) as change:
        change.retire(as_seen(change, seen), "deleted")


def move(call: Call, scope: Scoped, selection: Selection, folder: str, to_project: str | None) -> Moved:
    """Puts each memory directly into the folder, under its own name."""
    folder = drafts.clean_prefix(folder)
    with call.change(scope) as change:
        target = moving.target_project(call, change, to_project)
        chosen = as_selected(change.connection, change.project.id, selection)
        moves = [(each, drafts.clean_path(f"{folder}/{records.name_of(each.path)}")) for each in chosen]
        [(path, claims)] = Counter(path for _, path in moves).most_common(1)
        if claims > 1:
            raise Conflict(f"{claims} of these would become {path}, so nothing was moved. Rename one first.")
        if not (moves := [(each, path) for each, path in moves if (each.project_id, each.path) != (target.id, path)]):
            raise InvalidParams("They are there already. Choose another folder or project.")
        moving.carry_out(change, moves, target)
        call.name_paths([each.path for each, _ in moves], "moved")
        sources = call.action.detail
        moving.audit(call, change, target, len(moves), folder or "the top")
        if not change.project.is_private:
            call.action.detail = f"{call.action.detail}; {sources}"
    return Moved(moved=len(moves), path=folder, project=target.name if target.id != change.project.id else None)


def discard_branch_version(call: Call, scope: Scoped, version_id: int) -> None:
    """A branch version never changes, so its id names what was shown."""
    with call.change(scope) as change:
        if not (found := branches.by_id(change.connection, change.project.id, [version_id])):
            raise Conflict("That version has been merged, rewritten or discarded since the page was shown.")
        memory = found[0].memory
        call.action.path, call.action.detail = memory.path, f"of {memory.author} on branch {memory.branch or 'HEAD'}"
        branches.drop(change, branch_versions.c.id == version_id)
