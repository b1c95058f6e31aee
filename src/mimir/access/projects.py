"""Creating and governing projects."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, Table, delete, insert, literal, select, update

from mimir.access import grants, roles
from mimir.access.audit import Audit
from mimir.access.caller import CONSOLE, Caller
from mimir.access.grants import RANK, ROLES
from mimir.access.names import checked_name, name_from, unused_name
from mimir.access.roles import Project
from mimir.access.teams import team_id
from mimir.access.users import user_id
from mimir.contract.arguments import Role
from mimir.contract.errors import Conflict, InvalidParams
from mimir.contract.repos import repo_key
from mimir.storage import clock
from mimir.storage.tables.access import (
    access_requests,
    prefix_grants,
    project_grants,
    project_includes,
    project_repos,
    projects,
    team_grants,
    teams,
    users,
)
from mimir.storage.tables.base import new_epoch

Openness = Literal["private", "read", "write"]


class ProjectSettings(Struct):
    project: Project
    grants: dict[str, Role]
    includes: list[str]
    former_repos: list[str]
    team_grants: dict[str, Role]
    prefix_grants: list[tuple[str, str, Role]]  # the team, prefix and role of those that cover its repo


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
            by_user = select(users.c.name, project_grants.c.role).join(users).order_by(users.c.name)
            by_team = select(teams.c.name, team_grants.c.role).join(teams).order_by(teams.c.name)
            by_prefix = select(teams.c.name, prefix_grants.c.prefix, prefix_grants.c.role).join(teams)
            includes = select(projects.c.name).join(project_includes, project_includes.c.included_id == projects.c.id)
            repos = select(project_repos.c.repo).where(project_repos.c.project_id == found.id)
            return ProjectSettings(
                found,
                dict(connection.execute(by_user.where(project_grants.c.project_id == found.id)).all()),
                sorted(connection.scalars(includes.where(project_includes.c.project_id == found.id))),
                sorted(set(connection.scalars(repos)) - {found.repo}),
                dict(connection.execute(by_team.where(team_grants.c.project_id == found.id)).all()),
                sorted(connection.execute(by_prefix.where(grants.covers(literal(found.repo or ""))))),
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
            owner_id = user_id(connection, owner, active=True)
            project_id = self._insert(connection, name, key)
            if caller.is_admin or not _writes_through_team(connection, project_id, owner_id):
                _make_owner(connection, project_id, owner_id)
        return name

    def create_on_first_write(self, connection: Connection, caller: Caller, key: str) -> Project:
        """Creates a repo's project in the writer's transaction. Whoever loses a race gets the winner's project."""
        roles.require_may_create(caller)
        self._database.serialize(connection, "projects")
        if not roles.by_repo(connection, caller, key):
            roles.require_may_claim(connection, caller, key)
            project_id = self._insert(connection, _name_for_repo(connection, key), key)
            if not _writes_through_team(connection, project_id, caller.user_id):
                _make_owner(connection, project_id, caller.user_id)
        return roles.named(connection, caller, key)

    def create_private(self, connection: Connection, caller: Caller) -> None:
        """Creates the caller's private project in the writer's transaction."""
        roles.require_may_create(caller)
        self._database.serialize(connection, "projects")
        if not roles.private(connection, caller):
            self._insert(connection, roles.stored_private_name(caller), None, "private")

    def grant(self, caller: Caller, project: str, user: str, role: Role | None) -> None:
        """Gives a user a role in place of the one they had, or with no role revokes their grant."""
        with self._regrant(caller, project, user, role) as (connection, found):
            grantee = {"project_id": found.id, "user_id": user_id(connection, user)}
            _replace_grant(connection, project_grants, grantee, role)
            met = ROLES[1 : RANK[role] + 1]
            connection.execute(delete(access_requests).filter_by(**grantee).where(access_requests.c.role.in_(met)))

    def grant_team(self, caller: Caller, project: str, team: str, role: Role | None) -> None:
        """As `grant`, for a team."""
        with self._regrant(caller, project, f"team {team}", role) as (connection, found):
            _replace_grant(
                connection, team_grants, {"project_id": found.id, "team_id": team_id(connection, team)}, role
            )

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
            action.project = (found if tool == "project_delete" else roles.shareable(found)).name
            roles.lock(connection, found.id)
            yield connection, roles.managed(connection, caller, found.name)
            action.project_id = found.id

    @contextmanager
    def _regrant(
        self, caller: Caller, project: str, grantee: str, role: Role | None
    ) -> Iterator[tuple[Connection, Project]]:
        """A change of grants. Only the command line may take a project's last owner away."""
        tool, detail = ("project_grant", f"{grantee} {role}") if role else ("project_revoke", grantee)
        with self._change(caller, tool, project, detail) as (connection, found):
            had_owner = roles.owners(connection, found.id)
            yield connection, found
            if had_owner and caller is not CONSOLE and not roles.owners(connection, found.id):
                raise Conflict("That would leave the project with no owner. Make someone else an owner first.")

    def _insert(self, connection: Connection, name: str, key: str | None, openness: Openness | None = None) -> int:
        values = insert(projects).values(
            name=name,
            repo=key,
            open_role=_role(openness or self._default_access),
            epoch=new_epoch(),
            revision=0,
            memory_count=0,
            created_at=clock.now(),
        )
        project_id: int = connection.execute(values.returning(projects.c.id)).scalar_one()
        if key:
            connection.execute(insert(project_repos).values(repo=key, project_id=project_id))
        return project_id


def _writes_through_team(connection: Connection, new_project_id: int, creator_id: int) -> bool:
    """Whether a prefix grant lets the creator write. If so they get no grant of their own, which would outlast it."""
    return any(each.role != "read" for each in grants.find(connection, project_id=new_project_id, user_id=creator_id))


def _make_owner(connection: Connection, project_id: int, owner_id: int) -> None:
    connection.execute(insert(project_grants).values(project_id=project_id, user_id=owner_id, role="owner"))


def _replace_grant(connection: Connection, table: Table, grantee: dict[str, int], role: Role | None) -> None:
    connection.execute(delete(table).filter_by(**grantee))
    if role:
        connection.execute(insert(table).values(**grantee, role=role))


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
    roles.require_may_claim(connection, caller, key)
