"""The three ways in which a role is granted: to a user, to a team, and to a team for every repo under a prefix."""

from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, case, func, null, select, union_all

from mimir.contract.arguments import Role
from mimir.contract.errors import InvalidParams
from mimir.contract.repos import repo_key
from mimir.storage.tables.access import prefix_grants, project_grants, projects, team_grants, team_members, teams, users

ROLES: tuple[Role | None, ...] = (None, "read", "write", "owner")  # each allows all that those before it do
RANK = {role: rank for rank, role in enumerate(ROLES)}


class Grant(NamedTuple):
    """One reason why a user has a role in a project."""

    project: str
    user: str
    role: Role
    team: str | None  # None: granted to the user
    prefix: str | None

    @property
    def source(self) -> str:
        if not self.team:
            return "a direct grant"
        return f"the team {self.team}" + (f", for {self.prefix}" if self.prefix else "")


def covers(repo: ColumnElement[Any]) -> ColumnElement[bool]:
    """Whether a prefix grant applies to this repo."""
    return func.substr(repo, 1, func.length(prefix_grants.c.prefix)) == prefix_grants.c.prefix


# Each gives the user, role, team and prefix of the grants that apply to a row of `projects`.
_WAYS: tuple[Select[*tuple[Any, ...]], ...] = (
    select(project_grants.c.user_id, project_grants.c.role, null().label("team_id"), null().label("prefix")).where(
        project_grants.c.project_id == projects.c.id
    ),
    select(team_members.c.user_id, team_grants.c.role, team_members.c.team_id, null().label("prefix")).where(
        team_grants.c.project_id == projects.c.id, team_grants.c.team_id == team_members.c.team_id
    ),
    select(team_members.c.user_id, prefix_grants.c.role, team_members.c.team_id, prefix_grants.c.prefix).where(
        covers(projects.c.repo), prefix_grants.c.team_id == team_members.c.team_id
    ),
)


def best_ranks(user_id: ColumnElement[Any]) -> list[ColumnElement[int]]:
    """Columns for a query of `projects`: the rank of the user's best role by each of the ways."""
    return [
        way.with_only_columns(func.coalesce(func.max(_rank(way.selected_columns.role)), 0))
        .where(way.selected_columns.user_id == user_id)
        .correlate(projects)
        .scalar_subquery()
        for way in _WAYS
    ]


def find(
    connection: Connection, *, project_id: int | None = None, user_id: int | None = None, owners_only: bool = False
) -> list[Grant]:
    """The grants of a project, of a user, or of both. `owners_only` also leaves out disabled users."""
    team_names = select(teams.c.name).correlate_except(teams)
    parts = []
    for way in reversed(_WAYS):  # the first part gives each column its type
        holder, role, team_id, prefix = way.selected_columns
        team = team_names.where(teams.c.id == team_id).scalar_subquery() if way is not _WAYS[0] else null()
        part = way.with_only_columns(projects.c.name, users.c.name, role, team, prefix).where(users.c.id == holder)
        if project_id is not None:
            part = part.where(projects.c.id == project_id)
        if user_id is not None:
            part = part.where(holder == user_id)
        parts.append(part.where(role == "owner", users.c.disabled_at.is_(None)) if owners_only else part)
    found = [Grant(*row) for row in connection.execute(union_all(*parts))]
    return sorted(found, key=lambda each: (each.project, each.user, -RANK[each.role], each.source))


def repo_prefix(text: str) -> str:
    """The one spelling of a prefix. It ends in a slash, so that `acme/` never covers `acme-labs`."""
    with suppress(InvalidParams):
        if (key := repo_key(f"{text.strip().rstrip('/*')}/*")).endswith("/*"):
            return key.removesuffix("*")
    raise InvalidParams("A prefix is the start of a repo with its host, such as github.com/acme/.")


def _rank(role: ColumnElement[str]) -> ColumnElement[int]:
    return case({name: rank for name, rank in RANK.items() if name}, value=role)
