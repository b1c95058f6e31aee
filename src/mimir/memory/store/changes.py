"""One revision of a project: every change to its memories goes through here, under the project's lock."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, Executable, bindparam, delete, insert, select, update

from mimir.access import roles
from mimir.access.audit import Action, printable
from mimir.access.roles import Project
from mimir.contract.arguments import Operation, Origin
from mimir.contract.limits import PATH_CHARS
from mimir.contract.paths import depth_of, folders_of
from mimir.memory.store import citations, links, passage_rows, records
from mimir.memory.store.passage_rows import PassageSet
from mimir.memory.store.records import State, StoredMemory
from mimir.storage import clock
from mimir.storage.database import Database
from mimir.storage.tables import memory as tables
from mimir.storage.tables.access import projects
from mimir.storage.tables.base import new_epoch
from mimir.storage.tables.memory import folders, former_paths, memories, memory_versions

_COPIED = [column.name for column in memory_versions.c if column.name in memories.c]
_ARCHIVE = insert(memory_versions).from_select(
    ["memory_id", "replaced_at", *_COPIED],
    select(
        memories.c.id, bindparam("now", type_=memories.c.written_at.type), *(memories.c[name] for name in _COPIED)
    ).where(memories.c.id.in_(bindparam("ids", expanding=True)), memories.c.state != "erased"),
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
_FORGET_PATH = delete(former_paths).where(*(column == bindparam(column.name) for column in former_paths.primary_key))
_NOT_RETIRED = dict.fromkeys(("retirement", "retired_at", "retired_by", "retired_credential_id", "superseded_by"))
_RETIREMENTS: dict[State, Operation] = {"deleted": "delete", "superseded": "supersede", "pruned": "prune"}
_SLICE = 500


class Save(NamedTuple):
    """A memory's next version. An empty `author` or `updated_at` means the caller and now."""

    memory: StoredMemory
    existing: StoredMemory | None  # with its body
    passages: PassageSet | None  # None without a model


class Change:
    """Holds the lock of `project`, and takes another project's when a memory moves there."""

    def __init__(self, connection: Connection, action: Action, project: Project, origin: Origin | None = None) -> None:
        self.connection = connection
        self.origin = origin or Origin()
        self._action = action
        self._revisions: dict[int, int] = {}
        self._gained: dict[int, Counter[str]] = defaultdict(Counter)  # live memories, by project and folder
        self.project = replace(project, revision=self.lock(project.id) - 1)  # `finish` advances it
        self.now = clock.now()

    def lock(self, project_id: int) -> int:
        """Takes a project's lock, and gives the revision that this change will be there."""
        if project_id not in self._revisions:
            self._revisions[project_id] = roles.lock(self.connection, project_id) + 1
        return self._revisions[project_id]

    def save(self, saves: Sequence[Save], operation: Operation) -> list[StoredMemory]:
        """Writes one or more memories of one project as the next version at their paths, and gives them as stored."""
        saved = [(existing, self.next_version(memory, existing, operation)) for memory, existing, _ in saves]
        rewritten = [old.id for old, _ in saved if old]
        self._archive(rewritten)
        if rewritten:
            self.connection.execute(_UPDATE, [self._columns(new) | {"row_id": old.id} for old, new in saved if old])
        if fresh := {new.path: new for old, new in saved if not old}:
            for path, memory_id in self.connection.execute(_INSERT, [*map(self._columns, fresh.values())]):
                fresh[path].id = memory_id
            self._take_paths([*fresh.values()])
        for old, new in saved:
            self._count(new, 0 if old and old.is_live else 1)
        passages = {new.id: save.passages for (_, new), save in zip(saved, saves, strict=True)}
        project_id = saved[0][1].project_id
        passage_rows.replace(self.connection, project_id, self.lock(project_id), passages, rewritten)
        citations.update(self.connection, saved)
        links.update(self.connection, saved)
        return [new for _, new in saved]

    def move(
        self, moves: Sequence[tuple[StoredMemory, str]], project_id: int, operation: Operation = "move"
    ) -> list[StoredMemory]:
        """Gives each memory its new path in that project, in order, as a version. It needs no bodies."""
        revision = self.lock(project_id)
        moved = [
            replace(old, path=path, project_id=project_id, version=old.version + 1, **self._made_by(operation, old))
            for old, path in moves
        ]
        ids = [memory.id for memory in moved]
        self._archive(ids)
        self._relocate([(old, new) for (old, _), new in zip(moves, moved, strict=True)])
        changed = {"version", *self._made_by(operation, moved[0])}
        self.connection.execute(
            _UPDATE,
            [self._place(new) | {name: getattr(new, name) for name in changed} | {"row_id": new.id} for new in moved],
        )
        for start in range(0, len(ids), _SLICE):
            self._bring_along(ids[start : start + _SLICE], project_id, revision)
        return moved

    def set_aside(self, retired: StoredMemory) -> str | None:
        """Frees the path of a memory that is no longer live. Gives the path at which it can still be restored."""
        if retired.state == "erased":
            self.connection.execute(delete(memories).where(memories.c.id == retired.id))
            return None
        aside = replace(retired, path=aside_path(retired))
        self.connection.execute(_UPDATE, self._place(aside) | {"row_id": aside.id})
        self._count(aside, 0)
        return aside.path

    def put_back(self, aside: StoredMemory, path: str) -> None:
        """Returns a memory that was set aside to its path, which must be free."""
        returned = replace(aside, path=path)
        self.connection.execute(_UPDATE, self._place(returned) | {"row_id": returned.id})
        self._take_paths([returned])
        self._count(returned, 0)

    def retire(
        self, memory: StoredMemory, state: State, successor: str | None = None, operation: Operation | None = None
    ) -> None:
        """Takes a memory out of search, tree and digest."""
        values = {
            "state": state,
            "superseded_by": successor,
            "retirement": operation or _RETIREMENTS[state],
            "retired_at": self.now,
            "base_at": self._base_at(memory),
            "retired_by": self._actor,
            "retired_credential_id": self._action.caller.credential_id,
        }
        self.connection.execute(_UPDATE, values | {"row_id": memory.id, "revision": self.lock(memory.project_id)})
        passage_rows.drop_pending(self.connection, memory.id)
        self._count(memory, -memory.is_live)

    def erase(self, memory: StoredMemory) -> None:
        """Removes a memory for good, with its versions and passages."""
        self.connection.execute(delete(memories).where(memories.c.id == memory.id))
        self._count(memory, -memory.is_live)
        self._void_indexes(memory.project_id)

    def finish(self) -> None:
        for project_id, gained in self._gained.items():
            advanced = {"row_id": project_id, "new_revision": self.lock(project_id), "gained": gained.pop("")}
            self.connection.execute(_ADVANCE, advanced)
            counts: list[dict[str, Any]] = [
                {"project_id": project_id, "depth": depth_of(path), "path": path, "memory_count": count}
                for path, count in gained.items()
                if count
            ]
            if counts:
                self.connection.execute(_count_folders(type(self._action.database)), counts)
            if shrunk := [count for count in counts if count["memory_count"] < 0]:
                self.connection.execute(_DROP_EMPTY_FOLDER, shrunk)
        if self.project.id in self._gained:
            self.project = replace(self.project, revision=self.lock(self.project.id))

    def touch(self) -> None:
        """Advances the project's revision for a change that is stored apart from its memories."""
        self._gained[self.project.id][""] += 0

    @property
    def branch(self) -> str:
        return printable(self.origin.branch, 200)

    @property
    def _actor(self) -> str:
        caller = self._action.caller
        return f"{caller.user}/{caller.credential_name}" if caller.credential_name else caller.user

    def _made_by(self, operation: Operation, memory: StoredMemory) -> dict[str, Any]:
        who = {"actor": self._actor, "credential_id": self._action.caller.credential_id}
        if operation == "merge":  # any reader may notice a merge, but undo must find the writer
            who = {"actor": memory.actor, "credential_id": memory.credential_id}
        restores = memory.restores if operation == "undo" else None
        return who | {"operation": operation, "written_at": self.now, "restores": restores}

    def next_version(self, memory: StoredMemory, existing: StoredMemory | None, operation: Operation) -> StoredMemory:
        """The memory as this change would store it."""
        if not memory.author and operation != "restore":
            memory = replace(memory, commit=self.origin.commit or None, branch=self.branch or None)
        return replace(
            memory,
            **self._made_by(operation, memory) | _NOT_RETIRED,
            id=existing.id if existing else 0,
            project_id=existing.project_id if existing else self.project.id,
            path=existing.path if existing else memory.path,
            version=existing.version + 1 if existing else 1,
            state="live",
            size=len(memory.body.encode()),
            base_at=self._base_at(existing),
            author=memory.author or self._action.caller.user,
            updated_at=min(self.now, memory.updated_at or self.now),
        )

    def _base_at(self, existing: StoredMemory | None) -> int | None:
        known = (self.origin.base_at * clock.SECOND, existing.base_at or 0 if existing else 0)
        return min(max(known), self.now) or None

    def _columns(self, memory: StoredMemory) -> dict[str, Any]:
        return {name: value for name, value in asdict(memory).items() if name != "id"} | self._place(memory)

    def _place(self, memory: StoredMemory) -> dict[str, Any]:
        path, project_id = memory.path, memory.project_id
        derived = {"name": records.name_of(path), "depth": depth_of(path), "revision": self.lock(project_id)}
        return derived | {"project_id": project_id, "path": path}

    def _archive(self, ids: Sequence[int]) -> None:
        for start in range(0, len(ids), _SLICE):
            self.connection.execute(_ARCHIVE, {"ids": ids[start : start + _SLICE], "now": self.now})

    def _relocate(self, moves: Sequence[tuple[StoredMemory, StoredMemory]]) -> None:
        """Leaves word at each old path of where its memory went."""
        left = [
            {"project_id": old.project_id, "path": old.path, "name": records.name_of(old.path), "memory_id": old.id}
            for old, _ in moves
        ]
        self.connection.execute(insert(former_paths), left)
        self._take_paths([new for _, new in moves])
        for old, new in moves:
            self._count(old, -old.is_live)
            self._count(new, new.is_live)
        if (source := moves[0][0].project_id) != moves[0][1].project_id:
            self._void_indexes(source)
            return
        renamed = {old.path: new.path for old, new in moves}
        superseded = select(memories.c.id, memories.c.superseded_by).where(
            memories.c.project_id == source, memories.c.retired_at.is_not(None), memories.c.state == "superseded"
        )
        for memory_id, successor in self.connection.execute(superseded).all():
            if successor in renamed:
                self.connection.execute(_UPDATE, {"row_id": memory_id, "superseded_by": renamed[successor]})

    def _take_paths(self, arrived: Sequence[StoredMemory]) -> None:
        self.connection.execute(_FORGET_PATH, [{"project_id": each.project_id, "path": each.path} for each in arrived])

    def _bring_along(self, ids: Sequence[int], project_id: int, revision: int) -> None:
        """Moves the rows that belong to moved memories. Their vectors hold, since no passage contains the path."""
        self.connection.execute(delete(tables.analyses).where(tables.analyses.c.memory_id.in_(ids)))
        for table in (tables.passages, tables.citations, tables.links, tables.uses, tables.branch_versions):
            values = {"project_id": project_id} | ({"revision": revision} if "revision" in table.c else {})
            self.connection.execute(update(table).where(table.c.memory_id.in_(ids)).values(values))

    def _void_indexes(self, project_id: int) -> None:
        """An index learns of changes from the project's rows, so it cannot learn that one has vanished."""
        self.connection.execute(update(projects).where(projects.c.id == project_id).values(epoch=new_epoch()))

    def _count(self, memory: StoredMemory, gained: int) -> None:
        for folder in ("", *folders_of(memory.path)):
            self._gained[memory.project_id][folder] += gained


def aside_path(memory: StoredMemory) -> str:
    return f"{memory.path[: PATH_CHARS - 40]}~{memory.state}-{memory.id}"


@cache
def _count_folders(kind: type[Database]) -> Executable:
    new = kind.upsert(folders)
    total = folders.c.memory_count + new.excluded.memory_count
    return new.on_conflict_do_update(index_elements=folders.primary_key, set_={"memory_count": total})
