"""Which project is meant, and what the caller may do in it. Every access rule is here."""

from msgspec import Struct
from sqlalchemy import Connection, Text, bindparam, cast, exists, literal, or_, select, union_all

from mimir.access import grants
from mimir.access.audit import printable
from mimir.access.caller import Caller
from mimir.access.grants import RANK, ROLES
from mimir.access.names import checked_name
from mimir.contract.arguments import Role
from mimir.contract.errors import Forbidden, InvalidParams, NotFound, ProjectRequired
from mimir.contract.repos import repo_key
from mimir.contract.tools import PRIVATE_PROJECT
from mimir.storage.database import AnyRow
from mimir.storage.tables.access import prefix_grants, project_includes, project_repos, projects, team_members, teams

_OWNERS_NAMED = 3
_PROJECTS_NAMED = 20
# A private project is stored as "@" and its user's id, which no one can type as a name. It has no grants.
_PRIVATE_MARK = "@"
_OWN_PRIVATE_NAME = literal(_PRIVATE_MARK, Text) + cast(bindparam("user_id"), Text)
_private = projects.alias()
_PROJECTS = select(
    *projects.c["id", "name", "repo", "open_role", "epoch", "revision", "memory_count"],
    or_(
        exists().where(project_includes.c.project_id == projects.c.id).correlate(projects),
        exists().where(_private.c.name == _OWN_PRIVATE_NAME, _private.c.memory_count > 0),
    ).label("has_includes"),
    *grants.best_ranks(bindparam("user_id")),
)
_BY_NAME = _PROJECTS.where(projects.c.name == bindparam("wanted"))
_BY_REPO = _PROJECTS.where(
    projects.c.id
    == select(project_repos.c.project_id).where(project_repos.c.repo == bindparam("wanted")).scalar_subquery()
)
_INCLUDED = _PROJECTS.where(
    projects.c.id.in_(
        union_all(
            select(project_includes.c.included_id).where(project_includes.c.project_id == bindparam("wanted")),
            select(_private.c.id).where(_private.c.name == _OWN_PRIVATE_NAME, _private.c.memory_count > 0),
        )
    )
).order_by(projects.c.name)
_LOCK = select(projects.c.revision).where(projects.c.id == bindparam("id")).with_for_update(key_share=True)


class Project(Struct, frozen=True):
    """A project as one caller sees it."""

    id: int
    name: str
    repo: str | None
    open_role: Role | None
    epoch: str
    revision: int
    memory_count: int
    has_includes: bool  # or the caller has private memories, which every project's searches cover too
    role: Role | None  # after the limits of the caller's credential

    @property
    def is_private(self) -> bool:
        return self.name == PRIVATE_PROJECT

    def allows(self, role: Role) -> bool:
        return RANK[self.role] >= RANK[role]


class NoAccess(Forbidden):
    """A refusal that a grant would cure."""

    def __init__(self, message: str, project: str, role: Role) -> None:
        super().__init__(message, advice=f"Your user can do that on the server's page /request?project={project}.")
        self.project = project
        self.role = role


def by_repo(connection: Connection, caller: Caller, key: str) -> Project | None:
    row = connection.execute(_BY_REPO, {"user_id": caller.user_id, "wanted": key}).first()
    return _project(row, caller) if row else None


def names_private(name: str | None) -> bool:
    return (name or "").strip().lower() == PRIVATE_PROJECT


def stored_private_name(caller: Caller) -> str:
    return f"{_PRIVATE_MARK}{caller.user_id}"


def is_anyones_private(connection: Connection, project_id: int) -> bool:
    name = connection.scalar(select(projects.c.name).where(projects.c.id == project_id))
    return (name or "").startswith(_PRIVATE_MARK)


def private(connection: Connection, caller: Caller) -> Project | None:
    """The caller's private project, or None before their first write to it."""
    if caller.project_ids is not None:
        raise Forbidden(f"This key is held to certain projects, and so does not reach {PRIVATE_PROJECT}.")
    row = connection.execute(_BY_NAME, {"user_id": caller.user_id, "wanted": stored_private_name(caller)}).first()
    return _project(row, caller) if row else None


def named(connection: Connection, caller: Caller, name_or_repo: str) -> Project:
    """Checks no access: follow it with `require`."""
    if names_private(name_or_repo):
        if found := private(connection, caller):
            return found
        raise NotFound(f"You have no private memories yet. The first write to {PRIVATE_PROJECT} creates that project.")
    try:
        is_repo = "/" in name_or_repo or ":" in name_or_repo
        wanted = repo_key(name_or_repo) if is_repo else checked_name("project", name_or_repo)
    except InvalidParams:
        wanted = "of that name"
    else:
        statement = _BY_REPO if is_repo else _BY_NAME
        if row := connection.execute(statement, {"user_id": caller.user_id, "wanted": wanted}).first():
            return _project(row, caller)
    raise NotFound(f"There is no project {printable(wanted, 200)}. See project_list, or `mimir project list`.")


def implied(connection: Connection, caller: Caller) -> Project:
    """The project of a call that names none, which only a credential that is held to one project has."""
    readable = [project for project in every(connection, caller) if project.role]
    if caller.project_ids is not None and len(caller.project_ids) == len(readable) == 1:
        return readable[0]
    names = ", ".join(project.name for project in readable[:_PROJECTS_NAMED])
    raise ProjectRequired(
        "Say which project: pass `repo` (what `git remote get-url origin` prints) or `project` "
        "(a name from project_list), or send the header X-Mimir-Repo."
        + (f" You can use {names}{', and more' * (len(readable) > _PROJECTS_NAMED)}." if names else "")
    )


def require(connection: Connection, caller: Caller, project: Project, role: Role) -> Project:
    if project.allows(role):
        return project
    if caller.project_ids is not None and project.id not in caller.project_ids:
        raise Forbidden("This key is held to other projects. Use another key.")
    if caller.read_only and project.role:
        raise Forbidden("This key is read-only. Use a key that may write.")
    whom = " or ".join(owners(connection, project.id)[:_OWNERS_NAMED]) or "an admin"
    raise NoAccess(
        f"You have no {role} access to the project {project.name}. Ask {whom} for it.",
        project.name,
        role,
    )


def require_may_create(caller: Caller) -> None:
    if caller.read_only:
        raise Forbidden("This key is read-only. Use a key that may write.")
    if caller.project_ids is not None:
        raise Forbidden("This repo has no project, and a key that is held to some projects cannot create one.")


def require_may_claim(connection: Connection, caller: Caller, key: str) -> None:
    """Repos under a prefix that teams may write in are theirs, or an outsider could own what their agents read."""
    writing = select(teams.c.id, teams.c.name, prefix_grants.c.prefix).join(prefix_grants)
    holders = connection.execute(writing.where(grants.covers(literal(key)), prefix_grants.c.role != "read")).all()
    if holders and not caller.is_admin:
        own = set(connection.scalars(select(team_members.c.team_id).where(team_members.c.user_id == caller.user_id)))
        if own.isdisjoint(team.id for team in holders):
            raise Forbidden(
                f"Repos under {holders[0].prefix} belong to the team {holders[0].name}. "
                "Ask an admin to add you to it, or to create the project."
            )


def visible(connection: Connection, caller: Caller, name_or_repo: str) -> Project:
    """A project that the caller may refer to: one they can read, or any for an admin."""
    project = shareable(named(connection, caller, name_or_repo))
    return project if caller.is_admin else require(connection, caller, project, "read")


def shareable(project: Project) -> Project:
    if project.is_private:
        raise Forbidden(f"{PRIVATE_PROJECT} is yours alone. To share one of its memories, move it to another project.")
    return project


def managed(connection: Connection, caller: Caller, name_or_repo: str) -> Project:
    """A project whose settings the caller may change: one they own, or any for an admin."""
    project = named(connection, caller, name_or_repo)
    return project if caller.is_admin else require(connection, caller, project, "owner")


def included(connection: Connection, caller: Caller, project: Project | None) -> list[Project]:
    """The caller's private project and those that this one includes, where the caller may read them."""
    if project and (project.is_private or not project.has_includes):
        return []
    rows = connection.execute(_INCLUDED, {"user_id": caller.user_id, "wanted": project.id if project else 0})
    return [other for row in rows if (other := _project(row, caller)).role]


def every(connection: Connection, caller: Caller) -> list[Project]:
    """All but other users' private projects. Those with no `role` are not the caller's to see."""
    listed = or_(~projects.c.name.startswith(_PRIVATE_MARK), projects.c.name == _OWN_PRIVATE_NAME)
    rows = connection.execute(_PROJECTS.where(listed).order_by(projects.c.name), {"user_id": caller.user_id})
    return [_project(row, caller) for row in rows]


def owners(connection: Connection, project_id: int) -> list[str]:
    """The active users who own the project, themselves or through a team."""
    return sorted({grant.user for grant in grants.find(connection, project_id=project_id, owners_only=True)})


def lock(connection: Connection, project_id: int) -> int:
    """Takes the lock that orders a project's commits, and gives its revision."""
    revision: int | None = connection.scalar(_LOCK, {"id": project_id})
    if revision is None:
        raise NotFound("The project has just been deleted.")
    return revision


def _project(row: AnyRow, caller: Caller) -> Project:
    project_id, name, repo, open_role, epoch, revision, memory_count, has_includes, *ranks = row
    role = ROLES[max(RANK[open_role], *ranks)]
    if name.startswith(_PRIVATE_MARK):
        name, role = PRIVATE_PROJECT, "owner" if name == stored_private_name(caller) else None
    if caller.project_ids is not None and project_id not in caller.project_ids:
        role = None
    elif caller.read_only and role:
        role = "read"
    return Project(project_id, name, repo, open_role, epoch, revision, memory_count, bool(has_includes), role)
