"""Creating and governing projects."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select, update

from mimir.access import roles
from mimir.access.audit import Audit
from mimir.access.caller import Caller
from mimir.access.names import checked_name, name_from, unused_name
from mimir.access.roles import Project
from mimir.access.users import user_id
from mimir.contract.arguments import Role
from mimir.contract.errors import Conflict, InvalidParams
from mimir.contract.repos import repo_key
from mimir.storage import clock
from mimir.storage.tables.access import project_grants, project_includes, project_repos, projects, users
from mimir.storage.tables.base import new_epoch

Openness = Literal["private", "read", "write"]


class ProjectSettings(Struct):
    project: Project
    grants: dict[str, Role]
    includes: list[str]
    former_repos: list[str]


class Projects:
    """A `project` argument is a name or a repo. Owners and admins may change a project."""

    def __init__(self, audit: Audit, default_access: Openness) -> None:
        self._audit = audit
        self._database = audit.database
        self._default_access = default_access

    def all(self, caller: Caller) -> list[Project]:
        """Those that the caller may read; for an admin also the rest, with no role."""
        with self._database.read() as connection:
            return [project for project in roles.every(connection, caller) if project.role or caller.is_admin]

    def get(self, caller: Caller, project: str, role: Role = "read") -> Project:
        with self._database.read() as connection:
            return roles.require(connection, caller, roles.named(connection, caller, project), role)

    def settings(self, caller: Caller, project: str) -> ProjectSettings:
        with self._database.read() as connection:
            found = roles.managed(connection, caller, project)
            grants = select(users.c.name, project_grants.c.role).join(users).order_by(users.c.name)
            includes = select(projects.c.name).join(project_includes, project_includes.c.included_id == projects.c.id)
            repos = select(project_repos.c.repo).where(project_repos.c.project_id == found.id)
            return ProjectSettings(
                found,
                {
                    row.name: row.role
                    for row in connection.execute(grants.where(project_grants.c.project_id == found.id))
                },
                sorted(connection.scalars(includes.where(project_includes.c.project_id == found.id))),
                sorted(set(connection.scalars(repos)) - {found.repo}),
            )

    def create(self, caller: Caller, owner: str, *, name: str | None = None, repo: str | None = None) -> str:
        with self._audit.change(caller, "project_create", f"owner {owner}") as (action, connection):
            if owner != caller.user:
                caller.require_admin()
            self._database.serialize(connection, "projects")
            key = repo_key(repo) if repo else None
            if key:
                _require_free_repo(connection, caller, key, None)
            if name:
                name = _free_name(connection, name)
            elif key:
                name = _name_for_repo(connection, key)
            else:
                raise InvalidParams("A project needs a name or a repo.")
            action.project = name
            self._insert(connection, user_id(connection, owner, active=True), name, key)
        return name

    def create_on_first_write(self, connection: Connection, caller: Caller, key: str) -> Project:
        """In the writer's transaction. Whoever loses a race gets the winner's project, with their own role in it."""
        roles.require_may_create(caller)
        self._database.serialize(connection, "projects")
        if not roles.by_repo(connection, caller, key):
            self._insert(connection, caller.user_id, _name_for_repo(connection, key), key)
        return roles.named(connection, caller, key)

    def grant(self, caller: Caller, project: str, user: str, role: Role | None) -> None:
        """No role revokes the grant."""
        tool, detail = ("project_grant", f"{user} {role}") if role else ("project_revoke", user)
        with self._change(caller, tool, project, detail) as (connection, found):
            grantee = user_id(connection, user)
            held = delete(project_grants).where(project_grants.c.project_id == found.id)
            connection.execute(held.where(project_grants.c.user_id == grantee))
            if role:
                connection.execute(insert(project_grants).values(project_id=found.id, user_id=grantee, role=role))
            if not caller.is_admin and not roles.owners(connection, found.id):
                raise Conflict("That would leave the project with no owner. Make someone else an owner first.")

    def open(self, caller: Caller, project: str, openness: Openness) -> None:
        with self._change(caller, "project_open", project, openness) as (connection, found):
            connection.execute(update(projects).where(projects.c.id == found.id).values(open_role=_role(openness)))

    def include(self, caller: Caller, project: str, other: str) -> None:
        with self._change(caller, "project_include", project, other) as (connection, found):
            included = roles.visible(connection, caller, other)
            if included.id == found.id:
                raise InvalidParams("A project cannot include itself.")
            link = self._database.upsert(project_includes).values(project_id=found.id, included_id=included.id)
            connection.execute(link.on_conflict_do_nothing())

    def exclude(self, caller: Caller, project: str, other: str) -> None:
        with self._change(caller, "project_exclude", project, other) as (connection, found):
            links = delete(project_includes).where(project_includes.c.project_id == found.id)
            connection.execute(links.where(project_includes.c.included_id == roles.named(connection, caller, other).id))

    def rename(self, caller: Caller, project: str, name: str) -> str:
        with self._change(caller, "project_rename", project, name) as (connection, found):
            self._database.serialize(connection, "projects")
            name = _free_name(connection, name, found.name)
            connection.execute(update(projects).where(projects.c.id == found.id).values(name=name))
        return name

    def move(self, caller: Caller, project: str, repo: str) -> None:
        """Changes the repo. The old key stays as an alias."""
        key = repo_key(repo)
        with self._change(caller, "project_move", project, key) as (connection, found):
            self._database.serialize(connection, "projects")
            _require_free_repo(connection, caller, key, found.id)
            alias = self._database.upsert(project_repos).values(repo=key, project_id=found.id)
            connection.execute(alias.on_conflict_do_nothing())
            connection.execute(update(projects).where(projects.c.id == found.id).values(repo=key))

    def delete(self, caller: Caller, project: str) -> None:
        """For good, with every memory and version."""
        with self._change(caller, "project_delete", project, None) as (connection, found):
            connection.execute(delete(projects).where(projects.c.id == found.id))
        self._database.scrub()

    @contextmanager
    def _change(
        self, caller: Caller, tool: str, project: str, detail: str | None
    ) -> Iterator[tuple[Connection, Project]]:
        with self._audit.change(caller, tool, detail) as (action, connection):
            found = roles.named(connection, caller, project)
            action.project = found.name
            roles.lock(connection, found.id)
            yield connection, roles.managed(connection, caller, found.name)

    def _insert(self, connection: Connection, owner_id: int, name: str, key: str | None) -> None:
        values = insert(projects).values(
            name=name,
            repo=key,
            open_role=_role(self._default_access),
            epoch=new_epoch(),
            revision=0,
            memory_count=0,
            created_at=clock.now(),
        )
        project_id = connection.scalar(values.returning(projects.c.id))
        connection.execute(insert(project_grants).values(project_id=project_id, user_id=owner_id, role="owner"))
        if key:
            connection.execute(insert(project_repos).values(repo=key, project_id=project_id))


def _role(openness: Openness) -> str | None:
    return None if openness == "private" else openness


def _free_name(connection: Connection, raw: str, own: str | None = None) -> str:
    name = checked_name("project", raw)
    if name != own and connection.scalar(select(projects.c.id).where(projects.c.name == name)):
        raise Conflict(f"A project named {name} exists already. Choose another name.")
    return name


def _name_for_repo(connection: Connection, key: str) -> str:
    base = name_from(key.rpartition("/")[2])
    alike = select(projects.c.name).where(projects.c.name.startswith(base, autoescape=True))
    return unused_name(base, set(connection.scalars(alike)))


def _require_free_repo(connection: Connection, caller: Caller, key: str, own_id: int | None) -> None:
    if (holder := roles.by_repo(connection, caller, key)) and holder.id != own_id:
        raise Conflict(f"The repo {key} belongs to the project {holder.name}. One repo is one project.")
