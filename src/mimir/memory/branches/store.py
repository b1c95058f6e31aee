"""Stores branch versions, and makes one the current version once it is merged."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import asdict, replace
from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert

from mimir.contract.arguments import Cite, Operation
from mimir.memory.store import records
from mimir.memory.store.changes import Change
from mimir.memory.store.records import StoredMemory
from mimir.storage.tables.memory import branch_versions, memories

MOST_IN_PROJECT = 1000  # the newest are offered
_COLUMNS = dict(branch_versions.c.items(), id=memories.c.id, path=memories.c.path, version=memories.c.version)
_QUERIES = {
    with_body: records.select_records(_COLUMNS, with_body=with_body)
    .add_columns(branch_versions.c.id)
    .select_from(branch_versions.join(memories))
    .where(records.IS_LIVE)
    .order_by(branch_versions.c.id.desc())
    .limit(MOST_IN_PROJECT)
    for with_body in (True, False)
}
_OF_PROJECT = _QUERIES[False].where(branch_versions.c.project_id == bindparam("project_id"))
_OF_MEMORIES = _QUERIES[True].where(branch_versions.c.memory_id.in_(bindparam("ids", expanding=True)))
_BY_ID = _QUERIES[True].where(
    branch_versions.c.project_id == bindparam("project_id"), branch_versions.c.id.in_(bindparam("ids", expanding=True))
)


class BranchVersion(NamedTuple):
    """A row is never changed: a new text gets a new id. `memory` has the id, path and version of the current one."""

    id: int
    memory: StoredMemory


def of_project(connection: Connection, project_id: int) -> list[BranchVersion]:
    """Newest first, without bodies."""
    return _fetch(connection, _OF_PROJECT, project_id=project_id)


def of_memories(connection: Connection, memory_ids: Collection[int]) -> list[BranchVersion]:
    return _fetch(connection, _OF_MEMORIES, ids=list(memory_ids))


def by_id(connection: Connection, project_id: int, ids: Collection[int]) -> list[BranchVersion]:
    return _fetch(connection, _BY_ID, project_id=project_id, ids=list(ids))


def keep_beside(change: Change, memory: StoredMemory, current: StoredMemory, operation: Operation) -> None:
    """Stores a branch version in place of the one that its writer had on that branch."""
    version = change.next_version(replace(memory, author="", updated_at=0, stale=None), current, operation)
    version.superseded_by = memory.superseded_by
    c = branch_versions.c
    same_place = (c.memory_id == current.id, c.author == version.author, c.branch.is_not_distinct_from(version.branch))
    change.connection.execute(delete(branch_versions).where(*same_place))
    values = {name: value for name, value in asdict(version).items() if name in c and name != "id"}
    change.connection.execute(insert(branch_versions), values | {"memory_id": current.id})
    change.touch()


def supersede_on_merge(change: Change, obsolete: StoredMemory, successor: str, grounds: list[Cite]) -> None:
    """Keeps a branch version that only points to the successor. Merging it supersedes the memory."""
    word = f"On this branch, [[{successor}]] supersedes this memory."
    pointer = StoredMemory(obsolete.title, word, word, obsolete.kind, cites=grounds, superseded_by=successor)
    keep_beside(change, pointer, obsolete, "write")


def drop_overtaken(change: Change, saved: Sequence[StoredMemory]) -> None:
    """Drops the branch versions that these new current ones repeat, or that their writer had on the same branch."""
    current = {memory.id: memory for memory in saved}
    overtaken = [
        id_
        for id_, version in of_memories(change.connection, current.keys())
        for new in [current[version.id]]
        if version.body == new.body
        or (
            new.updated_at == change.now and new.commit and (version.author, version.branch) == (new.author, new.branch)
        )
    ]
    if overtaken:
        drop(change, branch_versions.c.id.in_(overtaken))


def drop(change: Change, condition: ColumnElement[bool]) -> None:
    doomed = delete(branch_versions).where(branch_versions.c.project_id == change.project.id, condition)
    if change.connection.execute(doomed).rowcount:
        change.touch()


def _fetch(connection: Connection, query: records.Query, **parameters: object) -> list[BranchVersion]:
    found = connection.execute(query, parameters)
    return [BranchVersion(row[-1], StoredMemory(*row[:-1])) for row in found]
