"""Makes room for the memories that an undo returns to their paths."""

from collections.abc import Collection, Sequence

from sqlalchemy import select

from mimir.memory.review.undo_plan import Step
from mimir.memory.store import records
from mimir.memory.store.changes import Change, aside_path
from mimir.memory.store.records import StoredMemory
from mimir.storage.tables.access import projects
from mimir.storage.tables.memory import former_paths, memories


def blocked(change: Change, steps: Sequence[Step]) -> set[int]:
    """The ids of the moved memories that cannot go back: their project is gone, or a memory that stays has the path."""
    stuck, holders = set(), {}
    for step in steps:
        if not step.target or (home := step.target.memory).place == step.current.place:
            continue
        if not change.connection.scalar(select(projects.c.id).where(projects.c.id == home.project_id)):
            stuck.add(home.id)
            continue
        change.lock(home.project_id)
        holder = records.at_path(change.connection, *home.place)
        holders[home.id] = holder.id if holder and holder.is_live else None
    leaving = {None, *holders, *(step.current.id for step in steps if not step.target)}
    while more := {id_ for id_, holder in holders.items() if holder not in leaving - stuck} - stuck:
        stuck |= more
    return stuck


def vacate(change: Change, returning: StoredMemory) -> None:
    """Frees a path that is not `blocked`. A live memory there has its own step to come, as after a swap."""
    holder = records.at_path(change.connection, *returning.place)
    if holder and holder.id != returning.id:
        if holder.is_live:
            change.move([(holder, aside_path(holder))], holder.project_id)
        else:
            change.set_aside(holder)


def is_set_aside(memory: StoredMemory) -> bool:
    return memory.path.endswith(f"~{memory.state}-{memory.id}")


def return_set_aside(change: Change, undone: Sequence[StoredMemory], reviving: Collection[int], since: int) -> None:
    """Gives the paths that the undone moves had taken back to the retired memories that had them."""
    left = select(former_paths.c.project_id, former_paths.c.path)
    left = left.where(former_paths.c.memory_id.in_([memory.id for memory in undone]))
    removed = {memory.place: memory for memory in undone if not memory.is_live and not memory.restores}
    for project_id, path in [*change.connection.execute(left), *removed]:
        beside = (memories.c.project_id == project_id, memories.c.path > f"{path}~", memories.c.path < f"{path}~~")
        found = records.fetch(change.connection, records.WITHOUT_BODY.where(*beside))
        owed = [
            each for each in found if is_set_aside(each) and (each.id in reviving or (each.retired_at or 0) < since)
        ]
        if owed:
            if holder := removed.get((project_id, path)):
                change.set_aside(holder)
            change.put_back(max(owed, key=lambda each: each.retired_at or 0), path)
