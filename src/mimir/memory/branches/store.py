"""Stores branch versions, and makes one the current version once it is merged."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import asdict, replace
from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert

from mimir.contract.arguments import Cite, Evidence, Operation
from mimir.memory.store import drafts, records
from mimir.memory.store.changes import Change
from mimir.memory.store.records import StoredMemory
from mimir.storage.tables.memory import branch_versions, memories

MOST_IN_PROJECT = 1000  # the newest are offered
_COLUMNS = dict(branch_versions.c.items(), id=memories.c.id, path=memories.c.path, version=memories.c.version)
_QUERIES = {
    with_body: records.select_records(_COLUMNS, with_body=with_body)
    .add_columns(branch_versions.c.id, branch_versions.c.base_version, branch_versions.c.evidence)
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
    base_version: int
    evidence: Evidence


def of_project(connection: Connection, project_id: int) -> list[BranchVersion]:
    """Newest first, without bodies."""
    return _fetch(connection, _OF_PROJECT, project_id=project_id)


def of_memories(connection: Connection, memory_ids: Collection[int]) -> list[BranchVersion]:
    return _fetch(connection, _OF_MEMORIES, ids=list(memory_ids))


def by_id(connection: Connection, project_id: int, ids: Collection[int]) -> list[BranchVersion]:
    return _fetch(connection, _BY_ID, project_id=project_id, ids=list(ids))


def keep_beside(
    change: Change,
    memory: StoredMemory,
    current: StoredMemory,
    operation: Operation,
    evidence: Evidence,
    parent: BranchVersion | None = None,
) -> None:
    """Stores a branch version, made from `parent`, in place of the one that its writer had on that branch."""
    version = change.next_version(replace(memory, author="", updated_at=0, stale=None), current, operation)
    version.superseded_by = memory.superseded_by
    c, evidence = branch_versions.c, drafts.clean_evidence(evidence)
    # Detached checkouts have no name to tell them apart.
    same_place = (
        c.branch == version.branch
        if version.branch
        else c.branch.is_(None) & ((c.id == (parent.id if parent else 0)) | (c.evidence == evidence))
    )
    drop(change, (c.memory_id == current.id) & (c.author == version.author) & same_place)
    values = {name: value for name, value in asdict(version).items() if name in c and name != "id"}
    base_version = parent.base_version if parent else current.version
    values |= {"memory_id": current.id, "base_version": base_version, "evidence": evidence}
    change.connection.execute(insert(branch_versions), values)
    change.touch()


def supersede_on_merge(
    change: Change, obsolete: StoredMemory, successor: str, cites: list[Cite], evidence: Evidence
) -> None:
    """Keeps a branch version that only points to the successor. Merging it supersedes the memory."""
    word = f"On this branch, [[{successor}]] supersedes this memory."
    pointer = StoredMemory(obsolete.title, word, word, obsolete.kind, cites=cites, superseded_by=successor)
    keep_beside(change, pointer, obsolete, "write", evidence)


def drop_repeated(change: Change, saved: Sequence[StoredMemory]) -> None:
    """Drops the branch versions that say what these new current ones say."""
    said = {memory.id: (memory.summary, memory.body, memory.cites) for memory in saved}
    repeated = [
        each.id
        for each in of_memories(change.connection, said.keys())
        if (each.memory.summary, each.memory.body, each.memory.cites) == said[each.memory.id]
    ]
    if repeated:
        drop(change, branch_versions.c.id.in_(repeated))


def drop(change: Change, condition: ColumnElement[bool]) -> None:
    doomed = delete(branch_versions).where(branch_versions.c.project_id == change.project.id, condition)
    if change.connection.execute(doomed).rowcount:
        change.touch()


def _fetch(connection: Connection, query: records.Query, **parameters: object) -> list[BranchVersion]:
    found = connection.execute(query, parameters)
    return [BranchVersion(row[-3], StoredMemory(*row[:-3]), *row[-2:]) for row in found]
