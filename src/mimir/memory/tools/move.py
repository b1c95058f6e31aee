"""memory_move."""

from collections.abc import Sequence

from mimir.access.roles import Project
from mimir.contract import arguments, limits, results
from mimir.contract.errors import Conflict, Forbidden, InvalidParams, TooLarge
from mimir.contract.paths import normalize_path
from mimir.memory import lookup
from mimir.memory.context import Call
from mimir.memory.store import records
from mimir.memory.store.changes import Change
from mimir.memory.store.drafts import clean_path, clean_prefix
from mimir.memory.store.records import StoredMemory
from mimir.memory.tools.registry import tool
from mimir.storage.tables.memory import memories

_DESCRIPTION = "Rename or move a memory or a folder, also to another project. History and links follow."
_SLICE = 400
Moves = Sequence[tuple[StoredMemory, str]]


@tool("memory_move", "writes", _DESCRIPTION, is_idempotent=False)
def move(call: Call, wanted: arguments.Move) -> results.Moved:
    call.action.path = path = clean_path(wanted.path)
    with call.change(wanted) as change:
        target = target_project(call, change, wanted.to_project)
        moves = plan(call, change, path, wanted.to, wanted.expected_version)
        if target.id == change.project.id and moves[0][0].path == moves[0][1]:
            raise InvalidParams(f"{path} is there already.", advice="Give another path as `to`, or a `to_project`.")
        aside = carry_out(change, moves, target)
        audit(call, change, target, len(moves), to := _destination(path, wanted.to))
    moved = results.Moved(moved=len(moves), path=to, project=target.name if target.id != change.project.id else None)
    if aside:
        moved.hint = f"A deleted or superseded memory had that path. It can be restored at {', '.join(aside[:3])}."
    return moved


def plan(call: Call, change: Change, path: str, to: str | None, expected_version: int | None) -> Moves:
    """The memory at `path` and those inside it, each with its new path, in an order in which no two collide."""
    named = records.at_path(change.connection, change.project.id, path)
    inside = records.WITHOUT_BODY.where(records.IN_PROJECT, records.IS_LIVE, *records.below(memories.c.path, path))
    found = records.fetch(change.connection, inside.limit(limits.MOVED + 1), {"project_id": change.project.id})
    if len(found) > limits.MOVED:
        raise TooLarge(f"{path} holds over {limits.MOVED:,} memories, the most for one move. Move it in parts.")
    destination = _destination(path, to)
    moves = [(memory, normalize_path(destination + memory.path[len(path) :])) for memory in found]
    if named and named.is_live:
        lookup.require_version(named, expected_version)
        moves.append((named, destination))
    if not moves:
        raise lookup.not_here(change.connection, call, change.project, path, named)
    return sorted(moves, key=lambda pair: len(pair[1]), reverse=len(destination) > len(path))


def carry_out(change: Change, moves: Moves, target: Project) -> list[str]:
    """Moves all or none. Gives the new paths of the retired memories that were in the way."""
    if target.id != change.project.id and not change.project.allows("owner"):
        # History goes along, so a writer could otherwise take a memory where no one can restore it.
        raise Forbidden(f"Only an owner of {change.project.name} may move memories out of it. Write a copy instead.")
    change.lock(target.id)
    moving, aside = {memory.id for memory, _ in moves}, []
    for start in range(0, len(moves), _SLICE):
        paths = [path for _, path in moves[start : start + _SLICE]]
        for holder in {
            each.id: each for each in records.at_paths(change.connection, target.id, paths).values()
        }.values():
            if holder.is_live and holder.id not in moving:
                advice = "Choose another path, or delete that memory first."
                raise Conflict(f"{holder.path} exists already, so nothing was moved. {advice}")
            if not holder.is_live and (path := change.set_aside(holder)):
                aside.append(path)
    change.move(moves, target.id)
    return aside


def audit(call: Call, change: Change, target: Project, count: int, to: str) -> None:
    """Describes a move in the audit row. The log names no private path, so it is recorded in the team's project."""
    if change.project.is_private:
        call.action.project, call.action.path = target.name, to
        call.action.detail = f"{count} from {change.project.name}"
    else:
        call.action.project = change.project.name
        place = target.name if target.is_private else to + f" in {target.name}" * (target.id != change.project.id)
        call.action.detail = f"{count} to {place}"


def _destination(path: str, to: str | None) -> str:
    if to and to.rstrip().endswith(("/", "\\")):
        to = f"{clean_prefix(to)}/{path.rpartition('/')[2]}"
    return records.plain_path(clean_path(to or path))


def target_project(call: Call, change: Change, name_or_repo: str | None) -> Project:
    if not name_or_repo:
        return change.project
    is_repo = "/" in name_or_repo or ":" in name_or_repo
    scope = arguments.Scoped(repo=name_or_repo) if is_repo else arguments.Scoped(project=name_or_repo)
    return call.created_project(change.connection, scope)
