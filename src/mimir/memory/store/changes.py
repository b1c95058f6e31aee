"""One revision of a project: every change to its memories goes through here, under the project's lock."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, Executable, bindparam, delete, insert, select, update

from mimir.access.audit import Action
from mimir.access.roles import Project
from mimir.contract.paths import depth_of, folders_of
from mimir.memory.store import passage_rows, rows
from mimir.memory.store.drafts import Draft
from mimir.memory.store.passage_rows import PassageSet
from mimir.memory.store.rows import MemoryRow
from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables.access import projects
from mimir.storage.tables.memory import folders, memories, memory_versions

_COPIED = [column.name for column in memory_versions.c if column.name in memories.c]
_ARCHIVE = insert(memory_versions).from_select(
    ["memory_id", "replaced_at", *_COPIED],
    select(
        memories.c.id, bindparam("now", type_=memories.c.written_at.type), *(memories.c[name] for name in _COPIED)
    ).where(memories.c.id == bindparam("row_id")),
)
_INSERT = insert(memories).returning(memories.c.path, memories.c.id)
_UPDATE = update(memories).where(memories.c.id == bindparam("row_id"))
_ADVANCE = (
    update(projects)
    .where(projects.c.id == bindparam("row_id"))
    .values(revision=bindparam("new_revision"), memory_count=projects.c.memory_count + bindparam("gained"))
)
_DROP_EMPTY_FOLDER = delete(folders).where(
    *(column == bindparam(column.name) for column in folders.primary_key), folders.c.memory_count == 0
)


class Save(NamedTuple):
    draft: Draft
    existing: MemoryRow | None
    cut: PassageSet | None  # None without a model


def content(draft: Draft, existing: MemoryRow | None) -> dict[str, Any]:
    """The columns that make two versions the same or not."""
    kept = existing if existing and existing.state in (rows.LIVE, rows.SUPERSEDED) else None
    return {
        "title": draft.title,
        "summary": draft.summary,
        "body": draft.body,
        "kind": draft.kind or (kept.kind if kept else "note"),
        "pinned": draft.pinned if draft.pinned is not None else bool(kept and kept.pinned),
        "cites": rows.to_json(draft.cites) if draft.cites is not None else kept.cites if kept else None,
    }


def is_unchanged(draft: Draft, existing: MemoryRow | None) -> bool:
    if not existing or existing.state != rows.LIVE:
        return False
    return all(getattr(existing, name) == value for name, value in content(draft, existing).items())


@cache
def _count_folders(kind: type[Database]) -> Executable:
    new = kind.upsert(folders)
    total = folders.c.memory_count + new.excluded.memory_count
    return new.on_conflict_do_update(index_elements=folders.primary_key, set_={"memory_count": total})


class Change:
    def __init__(self, connection: Connection, action: Action, project: Project, last_revision: int) -> None:
        self.connection = connection
        self.project = replace(project, revision=last_revision)  # `finish` advances it
        self._action = action
        self._revision = last_revision + 1
        self.now = clock.now()
        self._gained: Counter[str] = Counter()  # live memories, by folder; "" is the project

    def save(self, saves: Sequence[Save]) -> dict[str, int]:
        """Writes each draft as its path's next version. Gives the ids by path."""
        ids = {save.draft.path: save.existing.id for save in saves if save.existing}
        if rewrites := [(save, save.existing) for save in saves if save.existing]:
            if archived := [{"row_id": row.id, "now": self.now} for _, row in rewrites if row.state != rows.ERASED]:
                self.connection.execute(_ARCHIVE, archived)
            self.connection.execute(_UPDATE, [self._columns(save) | {"row_id": row.id} for save, row in rewrites])
        rewritten = list(ids.values())
        if fresh := [self._columns(save) for save in saves if not save.existing]:
            ids.update({row.path: row.id for row in self.connection.execute(_INSERT, fresh)})
        for draft, existing, _ in saves:
            self._count(draft.path, 0 if existing and existing.state == rows.LIVE else 1)
        cuts = {ids[save.draft.path]: save.cut for save in saves}
        passage_rows.replace(self.connection, self.project.id, self._revision, cuts, rewritten)
        return ids

    def retire(self, row: MemoryRow, state: str, successor: str | None = None) -> None:
        """Takes a memory out of search, tree and digest."""
        values = {"state": state, "superseded_by": successor, "stale": None, "revision": self._revision}
        self.connection.execute(
            _UPDATE, values | {"row_id": row.id, "retired_at": self.now, "retired_key_id": self._action.caller.key_id}
        )
        passage_rows.drop_pending(self.connection, row.id)
        self._count(row.path, -(row.state == rows.LIVE))

    def erase(self, row: MemoryRow) -> None:
        """Removes a memory with its versions and passages. The caller renews the project's epoch."""
        self.connection.execute(delete(memories).where(memories.c.id == row.id))
        self._count(row.path, -(row.state == rows.LIVE))

    def finish(self) -> None:
        if not self._gained:
            return
        self.project = replace(self.project, revision=self._revision)
        gained = self._gained.pop("")
        self.connection.execute(_ADVANCE, {"row_id": self.project.id, "new_revision": self._revision, "gained": gained})
        counts: list[dict[str, Any]] = [
            {"project_id": self.project.id, "depth": depth_of(path), "path": path, "memory_count": gained}
            for path, gained in self._gained.items()
            if gained
        ]
        if counts:
            self.connection.execute(_count_folders(type(self._action.database)), counts)
        if shrunk := [count for count in counts if count["memory_count"] < 0]:
            self.connection.execute(_DROP_EMPTY_FOLDER, shrunk)

    def _count(self, path: str, gained: int) -> None:
        for folder in ("", *folders_of(path)):
            self._gained[folder] += gained

    def _columns(self, save: Save) -> dict[str, Any]:
        draft, existing, _ = save
        return content(draft, existing) | {
            "project_id": self.project.id,
            "path": draft.path,
            "depth": depth_of(draft.path),
            "revision": self._revision,
            "version": existing.version + 1 if existing else 1,
            "state": rows.LIVE,
            "imported": draft.imported,
            "updated_at": min(self.now, draft.updated_at) if draft.updated_at and not existing else self.now,
            "written_at": self.now,
            "author": self._action.caller.user,
            "key_id": self._action.caller.key_id,
            "size": len(draft.body.encode()),
            **dict.fromkeys(("retired_at", "retired_key_id", "superseded_by", "stale")),
        }
