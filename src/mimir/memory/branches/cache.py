"""Each project's branch versions, kept in this process until the project changes."""

import threading
from collections import OrderedDict, defaultdict
from typing import NamedTuple

from sqlalchemy import Connection

from mimir.access.roles import Project
from mimir.memory.branches import store
from mimir.memory.branches.store import BranchVersion
from mimir.search.documents import Document
from mimir.search.index import ProjectIndex

_MOST_PROJECTS = 256


class Branches(NamedTuple):
    """A project's branch versions, without their bodies."""

    by_id: dict[int, BranchVersion]
    by_memory: dict[int, list[BranchVersion]]
    words: ProjectIndex | None  # an index of them, each under the negative of its id


NONE = Branches({}, {}, None)


class BranchCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: OrderedDict[int, tuple[tuple[str, int], Branches]] = OrderedDict()

    def of(self, connection: Connection, project: Project) -> Branches:
        state = (project.epoch, project.revision)
        seen, branches = self._kept.get(project.id, (("", 0), NONE))
        if seen == state:
            return branches
        found = {version.id: version for version in store.of_project(connection, project.id)}
        if found != branches.by_id or seen[0] != project.epoch:
            branches = _indexed(connection, project.id, found) if found else NONE
        with self._lock:
            self._kept[project.id] = (state, branches)
            self._kept.move_to_end(project.id)
            if len(self._kept) > _MOST_PROJECTS:
                self._kept.popitem(last=False)
        return branches


def _indexed(connection: Connection, project_id: int, found: dict[int, BranchVersion]) -> Branches:
    by_memory, index, ids = defaultdict(list), ProjectIndex(), list(found)
    for version in found.values():
        by_memory[version.memory.id].append(version)
    for start in range(0, len(ids), 20):  # a few bodies at a time
        index.put(
            Document(-id_, each.path, each.title, each.summary, each.body, each.updated_at, each.imported, ())
            for id_, each, *_ in store.by_id(connection, project_id, ids[start : start + 20])
        )
    return Branches(found, dict(by_memory), index)
