"""Takes back what one credential did. Each step is a new version, so history can take it back in turn."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, exists, select

from mimir.contract.arguments import Scoped
from mimir.contract.errors import Conflict, InvalidParams
from mimir.memory import lookup
from mimir.memory.branches import store as branches
from mimir.memory.context import Call
from mimir.memory.review import browsing, undo_paths
from mimir.memory.review.seen import Seen, as_seen
from mimir.memory.review.undo_plan import TIDIED, Activity, Step, plan
from mimir.memory.store import drafts, records
from mimir.memory.store.changes import Change, Save
from mimir.memory.store.passage_rows import PassageSet
from mimir.memory.store.records import StoredMemory
from mimir.memory.store.retention import VERSION_DAYS
from mimir.storage import clock
from mimir.storage.tables.access import credentials
from mimir.storage.tables.memory import branch_versions, former_paths, memories, memory_versions

MOST_COUNTED = 1000
_SLICE = 100
Paths = dict[int, str]  # of the memories that were put back, by id
Passages = Mapping[tuple[int, int], PassageSet | None]  # by memory and version


class Preview(NamedTuple):
    steps: list[Step]
    pending: int  # memories still to be put back, from this page on, counted up to about MOST_COUNTED
    next_after: int | None


class Progress(NamedTuple):
    undone: int
    left: int
    next_after: int | None


def activity(credential_id: int, since: datetime | None) -> Activity:
    """What a credential did from that time on, or as far back as undo reaches."""
    earliest = clock.now() - VERSION_DAYS * clock.DAY
    if since and clock.to_stored(since) < earliest:
        raise InvalidParams(f"Undo reaches back {VERSION_DAYS} days, for which every version is kept.")
    return Activity(credential_id, clock.to_stored(since) if since else earliest)


def active_credentials(call: Call, scope: Scoped) -> dict[int, str]:
    """The names of those that changed a memory here, within undo's reach."""
    since = clock.now() - VERSION_DAYS * clock.DAY
    with call.read() as connection:
        project = call.existing_project(connection, scope, "owner")
        ids: set[int] = set()
        for c in (memories.c, memory_versions.c):
            for credential, time in ((c.credential_id, c.written_at), (c.retired_credential_id, c.retired_at)):
                recent = (c.project_id == project.id, credential.is_not(None), time >= since)
                if c is memories.c:
                    ids.update(connection.scalars(select(credential).where(*recent).distinct()))
                else:  # earlier versions are indexed by credential, not by project
                    was_active = exists().where(credential == credentials.c.id, *recent)
                    ids.update(connection.scalars(select(credentials.c.id).where(was_active)))
        ids.update(each.memory.credential_id or 0 for each in branches.of_project(connection, project.id))
        ids.update(connection.scalars(_moved_out(project.id, since).with_only_columns(memories.c.credential_id)))
        return browsing.credential_names(connection, ids)


def preview(call: Call, scope: Scoped, wanted: Activity, after: int, limit: int) -> Preview:
    with call.read() as connection:
        project = call.existing_project(connection, scope, "owner")
        steps: list[Step] = []
        # Memories that have been put back already need no step, and do not count.
        while len(steps) <= MOST_COUNTED and (
            ids := _touched(connection, project.id, wanted, after, MOST_COUNTED // 2)
        ):
            steps += sorted(plan(connection, project.id, ids, wanted), key=lambda step: step.current.id)
            after = ids[-1]
        pending = [step for step in steps if step.effect != "leave"]
        displaced = _displaced(connection, project.id, pending, {step.current.id for step in steps})
    shown = {step.current.path for step in steps[:limit]}
    revivals = [Step("revive", each, None) for each in displaced if each.superseded_by in shown]
    page = sorted([*steps[:limit], *revivals], key=lambda step: step.current.path)
    return Preview(page, len(pending) + len(displaced), steps[limit - 1].current.id if len(steps) > limit else None)


def undo_some(call: Call, scope: Scoped, wanted: Activity, after: int) -> Progress:
    """Undoes the next memories in one short transaction, so that other writers never wait long. It can be repeated."""
    with call.read() as connection:
        project = call.existing_project(connection, scope, "owner")
        ids = _touched(connection, project.id, wanted, after, _SLICE)
        name = browsing.credential_names(connection, [wanted.credential_id]).get(wanted.credential_id)
        passages = _split_targets(call, connection, plan(connection, project.id, ids, wanted))
    with call.change(scope, "owner") as change:
        steps = plan(change.connection, project.id, ids, wanted)
        undone = _apply_all(call, change, steps, wanted, passages)
        unmerged = branch_versions.c
        branches.drop(change, (unmerged.credential_id == wanted.credential_id) & (unmerged.written_at >= wanted.since))
        call.name_paths(undone.values(), f"undone of key {name} since {clock.to_datetime(wanted.since):%Y-%m-%d %H:%M}")
    left = sum(step.current.id not in undone for step in steps)
    return Progress(len(undone), left, ids[-1] if len(ids) == _SLICE else None)


def undo_write(call: Call, scope: Scoped, seen: Seen) -> None:
    """Undoes one version that a credential made, with the supersessions that came with it."""
    call.action.path = path = drafts.clean_path(seen.path)
    with call.read() as connection:
        memory = lookup.stored(connection, call, call.existing_project(connection, scope, "write"), path)
        if not memory.credential_id:
            raise Conflict(f"{path} was last changed by a person. Its history has the earlier versions.")
        wanted = activity(memory.credential_id, clock.to_datetime(memory.written_at))
        passages = _split_targets(call, connection, plan(connection, memory.project_id, [memory.id], wanted))
    with call.change(scope) as change:
        as_seen(change, seen)
        steps = plan(change.connection, memory.project_id, [memory.id], wanted)
        if not _apply_all(call, change, steps, wanted, passages) and steps:
            raise Conflict(f"Another memory now has the path that {path} came from. Move one of them by hand.")


def _touched(connection: Connection, project_id: int, wanted: Activity, after: int, limit: int) -> list[int]:
    """The ids of memories that the credential changed in this project or moved out of it, in order."""
    old = memory_versions.c
    moved_out = _moved_out(project_id, wanted.since).where(memories.c.id > after)
    ids = set(connection.scalars(moved_out.order_by(memories.c.id).limit(limit)))
    for c, id_ in ((memories.c, memories.c.id), (old, old.memory_id)):
        for credential, time in ((c.credential_id, c.written_at), (c.retired_credential_id, c.retired_at)):
            own = (c.project_id == project_id, credential == wanted.credential_id, time >= wanted.since, id_ > after)
            ids.update(connection.scalars(select(id_).where(*own).distinct().order_by(id_).limit(limit)))
    return sorted(ids)[:limit]


def _moved_out(project_id: int, since: int) -> records.Query:
    left = select(former_paths.c.memory_id).where(former_paths.c.project_id == project_id)
    elsewhere = (memories.c.id.in_(left), memories.c.project_id != project_id, memories.c.written_at >= since)
    return select(memories.c.id).where(*elsewhere)


def _whole(connection: Connection, version: StoredMemory) -> StoredMemory:
    if not (found := records.at_version(connection, version.id, version.version)):
        raise Conflict(f"{version.path} has just been purged. Try again.")
    return found


def _split_targets(call: Call, connection: Connection, steps: Sequence[Step]) -> Passages:
    """Splits the versions that will be put back into passages, before the lock is taken."""
    targets = (step.target.memory for step in steps if step.target and step.effect != "leave")
    return {(each.id, each.version): call.components.model.passages(_whole(connection, each)) for each in targets}


def _apply_all(call: Call, change: Change, steps: Sequence[Step], wanted: Activity, passages: Passages) -> Paths:
    """Removes what the credential created, and then takes back the latest changes first."""
    acting = [step for step in steps if step.effect != "leave"]
    blocked = undo_paths.blocked(change, acting)
    acting = [step for step in acting if step.current.id not in blocked]
    acting.sort(key=lambda step: (step.target is not None, -step.current.written_at))
    displaced = _displaced(change.connection, change.project.id, acting, {step.current.id for step in steps})
    waiting = [step.current.id for step in acting if step.target and undo_paths.is_set_aside(step.target.memory)]
    done = [_apply(call, change, step, passages) for step in acting if step.current.id not in waiting]
    undo_paths.return_set_aside(change, done, waiting, wanted.since)
    done += [
        _apply(call, change, step, passages) for step in plan(change.connection, change.project.id, waiting, wanted)
    ]
    for memory in (_latest(change.connection, each.id) for each in displaced):
        revival = Save(replace(memory, restores=memory.version), memory, call.components.model.passages(memory))
        done += change.save([revival], "undo")
    return {memory.id: memory.path for memory in done}


def _apply(call: Call, change: Change, step: Step, passages: Passages) -> StoredMemory:
    """Takes one step, and gives the memory as it then stands."""
    current, target = _latest(change.connection, step.current.id), step.target
    old = replace(current, restores=None)
    if target:
        tidied = {name: getattr(target.memory, name) for name in TIDIED}
        old = replace(_whole(change.connection, target.memory), restores=target.origin, **tidied)
    if has_moved := old.place != current.place:
        undo_paths.vacate(change, old)
    is_only_moved = has_moved and current.is_live and current.says_the_same(old) and current.stale == old.stale
    if not is_only_moved:
        split = passages.get((old.id, old.version)) or (call.components.model.passages(old) if target else None)
        # The old date comes back too: with today's, the old text would outrank the newer notes that correct it.
        [current] = change.save([Save(old, current, split)], "undo")
    if has_moved:
        [current] = change.move([(replace(current, restores=old.restores), old.path)], old.project_id, "undo")
    # As pruned, an import can still come back with its file.
    state = target.state if target else "pruned" if current.imported else "deleted"
    if state != current.state:
        change.retire(current, state, old.superseded_by if target else None, "undo")
    return replace(current, state=state)


def _latest(connection: Connection, memory_id: int) -> StoredMemory:
    return records.fetch(connection, records.WHOLE.where(memories.c.id == memory_id))[0]


def _displaced(connection: Connection, project_id: int, steps: Sequence[Step], planned: set[int]) -> list[StoredMemory]:
    """The memories that gave way to a text which these steps take away, whoever chose that text over them."""
    since = {step.current.path: step.text_since for step in steps if step.text_since}
    recent = (records.IN_PROJECT, memories.c.retired_at >= min(since.values(), default=clock.now()))
    named = (memories.c.retirement == "supersede", memories.c.superseded_by.in_(since))
    found = records.fetch(connection, records.WITHOUT_BODY.where(*recent, *named), {"project_id": project_id})
    return [
        each for each in found if (each.retired_at or 0) >= since[each.superseded_by or ""] and each.id not in planned
    ]
