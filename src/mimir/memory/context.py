"""What a tool works with: the service's components and the project that its call is about."""

import posixpath
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from sqlalchemy import Connection

from mimir.access import roles
from mimir.access.audit import Action, printable
from mimir.access.caller import Caller
from mimir.access.projects import Projects
from mimir.access.roles import Project
from mimir.contract.arguments import Role, Scoped
from mimir.contract.errors import NotFound
from mimir.contract.repos import repo_key
from mimir.contract.tools import PRIVATE_PROJECT
from mimir.memory.branches.cache import BranchCache
from mimir.memory.branches.choice import BranchChoice
from mimir.memory.indexing.backlog import Backlog
from mimir.memory.indexing.embedding_model import EmbeddingModel
from mimir.memory.indexing.indexes import Indexes
from mimir.memory.store.changes import Change
from mimir.memory.store.uses import UseCounter
from mimir.storage.database import Database

NO_PROJECT_YET = "This repo has no memories yet. The first memory_write creates its project."


@dataclass(frozen=True)
class Components:
    database: Database
    projects: Projects
    model: EmbeddingModel
    backlog: Backlog
    indexes: Indexes
    uses: UseCounter
    branches: BranchCache
    is_local: bool


@dataclass
class Call:
    components: Components
    action: Action
    branches: BranchChoice = field(default_factory=BranchChoice)  # of the project that `readable` found
    _own_project_id: int | None = None

    @property
    def caller(self) -> Caller:
        return self.action.caller

    def read(self) -> AbstractContextManager[Connection]:
        return self.components.database.read()

    def project(self, connection: Connection, scope: Scoped, role: Role = "read") -> Project | None:
        """None for a repo that has no project yet, and for the private project before its first write."""
        if roles.names_private(scope.project):
            self.action.project = PRIVATE_PROJECT
            found = roles.private(connection, self.caller)
        elif scope.project:
            found = roles.named(connection, self.caller, scope.project)
        elif scope.repo:
            key = repo_key(scope.repo)
            if not (found := roles.by_repo(connection, self.caller, key)):
                self.audit_under(printable(key, 200))
        else:
            found = roles.implied(connection, self.caller)
        if not found:
            if role != "read":
                roles.require_may_create(self.caller)
            return None
        self.audit_under(found.name)
        return roles.require(connection, self.caller, found, role)

    def audit_under(self, project_name: str) -> None:
        """Names the audit row's project. A call that has met the private one stays there, which hides its paths."""
        if self.action.project != PRIVATE_PROJECT:
            self.action.project = project_name

    def existing_project(self, connection: Connection, scope: Scoped, role: Role = "read") -> Project:
        if found := self.project(connection, scope, role):
            return found
        raise NotFound(NO_PROJECT_YET)

    def created_project(self, connection: Connection, scope: Scoped, role: Role = "write") -> Project:
        """As `existing_project`, but creates a repo's project or the private one in this transaction, if need be."""
        if found := self.project(connection, scope, role):
            return found
        if scope.project:
            self.components.projects.create_private(connection, self.caller)
        else:
            self.components.projects.create_on_first_write(connection, self.caller, repo_key(scope.repo or ""))
        return self.existing_project(connection, scope, role)

    def readable(self, connection: Connection, scope: Scoped) -> list[Project]:
        """The project if it exists, then the others that its searches cover. `label` tells them apart."""
        if not (found := self.project(connection, scope)):
            return self.also_readable(connection, None)
        self._own_project_id = found.id
        self.branches = BranchChoice(self.components.branches.of(connection, found), scope.holding, self.caller.user)
        return [found, *self.also_readable(connection, found)]

    def also_readable(self, connection: Connection, project: Project | None) -> list[Project]:
        """The caller's private project and the ones that this project includes."""
        return roles.included(connection, self.caller, project)

    def label(self, project: Project) -> str | None:
        """What a result calls one of the `readable` projects: nothing, if it is the one that the call is about."""
        return None if project.id == self._own_project_id else project.name

    def name_paths(self, paths: Collection[str], outcome: str) -> None:
        """Records in the audit row that several memories had this outcome: their common folder, and the first paths."""
        self.action.path = posixpath.commonpath(list(paths)) or None if paths else None
        self.action.detail = f"{len(paths)} {outcome}" + (f": {', '.join(sorted(paths)[:20])}" if paths else "")

    def check_may_write(self, scope: Scoped) -> Project | None:
        """Refuses before the work of preparing a write. `change` checks again."""
        with self.read() as connection:
            return self.project(connection, scope, "write")

    @contextmanager
    def change(self, scope: Scoped, role: Role = "write", *, may_create: bool = False) -> Iterator[Change]:
        """One durable transaction under the project's lock, with the call's audit row."""
        with self.action.transaction() as connection:
            project = (self.created_project if may_create else self.existing_project)(connection, scope, role)
            change = Change(connection, self.action, project, scope.origin)
            yield change
            change.finish()
        self.components.backlog.has_work.set()
