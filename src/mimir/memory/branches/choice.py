"""Chooses, for one call, between each memory's current version and its branch versions."""

from collections.abc import Collection

from msgspec.structs import replace
from sqlalchemy import Connection

from mimir.contract import results
from mimir.memory.branches import store
from mimir.memory.branches.cache import NONE, Branches
from mimir.memory.branches.store import BranchVersion
from mimir.memory.store.records import StoredMemory
from mimir.storage import clock

_MENTIONED_FOR = 30 * clock.DAY  # after that its branch is taken for abandoned, though its checkouts still get it


class BranchChoice:
    def __init__(self, branches: Branches = NONE, holding: Collection[int] | None = None, user: str = "") -> None:
        self.index = branches.words
        self._branches = branches
        self._holding = holding
        self._user = user
        self._current: dict[int, StoredMemory] = {}  # of the memories in the result that have branch versions
        self._chosen: dict[int, BranchVersion] = {}

    def memory_of(self, document_id: int) -> int:
        """The memory that a document of any index stands for."""
        return self._branches.by_id[-document_id].memory.id if document_id < 0 else document_id

    def documents_of(self, memory_ids: Collection[int]) -> list[int]:
        return [-id_ for id_, version in self._branches.by_id.items() if version.memory.id in memory_ids]

    def choose(self, connection: Connection, current: StoredMemory, branch: str | None = None) -> StoredMemory:
        """The version that holds for the caller, or the one from a named branch; otherwise the current one."""
        if not (versions := self._branches.by_memory.get(current.id)):
            return current
        self._current[current.id] = current
        held = [version for version in versions if version.id in (self._holding or ())]
        if branch:
            held = [version for version in (*held, *versions) if branch_name(version.memory) == branch]
        if not held or not (whole := store.by_id(connection, current.project_id, [held[0].id])):
            return current
        self._chosen[current.id] = whole[0]
        return replace(whole[0].memory, pinned=current.pinned or whole[0].memory.pinned, superseded_by=None)

    def is_unmerged(self, memory: StoredMemory) -> bool:
        return memory.id in self._chosen

    def other_version(self, memory: StoredMemory) -> str | None:
        """Tells the reader of a memory that went through `choose` what else there is."""
        if memory.id in self._chosen:
            return (
                f"This is the unmerged version from branch {branch_name(memory)}. "
                f"The default branch has another: read version {memory.version}."
            )
        recent = clock.now() - _MENTIONED_FOR
        # An import of a file as it was before is no news.
        others = [
            each.memory
            for each in self._branches.by_memory.get(memory.id, ())
            if each.memory.written_at > max(recent, memory.updated_at if each.memory.imported else 0)
        ]
        if not others:
            return None
        return f"{others[0].author} has an unmerged version on branch {branch_name(others[0])}: read it with `branch`."

    def to_judge(self) -> list[results.BranchVersion]:
        """The branch versions of the memories in the result, for a caller with a checkout."""
        return [
            results.BranchVersion(
                id=id_,
                branch=version.branch or "",
                cites=version.checked_cites,
                current_cites=current.checked_cites,
                is_own=version.author == self._user,
                evidence=evidence,
            )
            for current in (self._current.values() if self._holding is not None else ())
            for id_, version, _, evidence in self._branches.by_memory[current.id]
        ]


def branch_name(memory: StoredMemory) -> str:
    return memory.branch or "HEAD"
