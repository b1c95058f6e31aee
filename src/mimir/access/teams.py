"""Teams, whose members are kept by hand or follow a group at the identity provider."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, delete, insert, select

from mimir.access.audit import Audit
from mimir.access.caller import Caller
from mimir.access.grants import repo_prefix
from mimir.access.groups import follow_group
from mimir.access.names import checked_name
from mimir.access.users import user_id
from mimir.contract.arguments import Role
from mimir.contract.errors import Conflict, NotFound
from mimir.storage.database import AnyRow
from mimir.storage.tables.access import (
    prefix_grants,
    projects,
    team_grants,
    team_members,
    teams,
    users,
)


class Team(Struct):
    name: str
    group: str | None
    members: list[str]
    projects: dict[str, Role]
    prefixes: dict[str, Role]


class Teams:
    """Admins manage teams and their prefixes. A project's owners grant it to a team, through `Projects`."""

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._database = audit.database

    def names(self) -> list[str]:
        """Any user may know these, in order to grant to a team."""
        with self._database.read() as connection:
            return list(connection.scalars(select(teams.c.name).order_by(teams.c.name)))

    def all(self, caller: Caller) -> list[Team]:
        caller.require_admin()
        with self._database.read() as connection:
            return _teams(connection)

    def get(self, caller: Caller, name: str) -> Team:
        caller.require_admin()
        with self._database.read() as connection:
            return _teams(connection, teams.c.id == team_id(connection, name))[0]

    def of_user(self, caller: Caller, user: str) -> list[str]:
        if user != caller.user:
            caller.require_admin()
        with self._database.read() as connection:
            joined = select(teams.c.name).join(team_members).where(team_members.c.user_id == user_id(connection, user))
            return sorted(connection.scalars(joined))

    def create(self, caller: Caller, name: str, group: str | None = None) -> str:
        with self._audit.change(caller, "team_create", f"{name} {group or ''}".strip()) as (_, connection):
            caller.require_admin()
            name = checked_name("team", name)
            self._database.serialize(connection, "teams")
            if connection.scalar(select(teams.c.id).where(teams.c.name == name)):
                raise Conflict(f"The team {name} exists already.")
            connection.execute(insert(teams).values(name=name))
            follow_group(connection, team_id(connection, name), group)
        return name

    def follow(self, caller: Caller, name: str, group: str | None) -> None:
        """Replaces the members with a provider group's. With no group, the present ones are kept by hand."""
        with self._change(caller, "team_follow", name, group or "no group") as (connection, team):
            follow_group(connection, team.id, group)

    def delete(self, caller: Caller, name: str) -> None:
        with self._change(caller, "team_delete", name, "") as (connection, team):
            connection.execute(delete(teams).where(teams.c.id == team.id))

    def add(self, caller: Caller, name: str, user: str) -> None:
        with self._change(caller, "team_add", name, user) as (connection, team):
            _require_kept_by_hand(team)
            member = self._database.upsert(team_members).values(team_id=team.id, user_id=user_id(connection, user))
            connection.execute(member.on_conflict_do_nothing())

    def remove(self, caller: Caller, name: str, user: str) -> None:
        with self._change(caller, "team_remove", name, user) as (connection, team):
            _require_kept_by_hand(team)
            members = delete(team_members).where(team_members.c.team_id == team.id)
            if not connection.execute(members.where(team_members.c.user_id == user_id(connection, user))).rowcount:
                raise NotFound(f"{user} is not in the team {team.name}.")

    def grant_prefix(self, caller: Caller, name: str, prefix: str, role: Role | None) -> str:
        """Gives the team a role in every repo under the prefix, or with no role ends that. Returns the prefix."""
        prefix = repo_prefix(prefix)
        tool = "team_grant" if role else "team_revoke"
        with self._change(caller, tool, name, f"{prefix} {role or ''}") as (connection, team):
            held = delete(prefix_grants).where(prefix_grants.c.team_id == team.id, prefix_grants.c.prefix == prefix)
            if not connection.execute(held).rowcount and not role:
                raise NotFound(f"The team {team.name} has no grant for {prefix}.")
            if role:
                connection.execute(insert(prefix_grants).values(team_id=team.id, prefix=prefix, role=role))
        return prefix

    @contextmanager
    def _change(self, caller: Caller, tool: str, name: str, detail: str) -> Iterator[tuple[Connection, AnyRow]]:
        with self._audit.change(caller, tool, f"{name} {detail}".strip()) as (_, connection):
            caller.require_admin()
            self._database.serialize(connection, "teams")
            yield connection, connection.execute(select(teams).where(teams.c.id == team_id(connection, name))).one()


def team_id(connection: Connection, name: str) -> int:
    name = checked_name("team", name)
    found: int | None = connection.scalar(select(teams.c.id).where(teams.c.name == name))
    if found is None:
        raise NotFound(f"There is no team {name}. An admin adds one with: mimir team create {name}")
    return found


def _require_kept_by_hand(team: AnyRow) -> None:
    if team.provider_group:
        raise Conflict(f"The team {team.name} follows the group {team.provider_group}. Change that at the provider.")


def _teams(connection: Connection, *which: ColumnElement[bool]) -> list[Team]:
    members: dict[int, list[str]] = defaultdict(list)
    for id_, user in connection.execute(
        select(teams.c.id, users.c.name).select_from(teams).join(team_members).join(users).where(*which)
    ):
        members[id_].append(user)
    by_project: dict[int, dict[str, Role]] = defaultdict(dict)
    by_prefix: dict[int, dict[str, Role]] = defaultdict(dict)
    granted = select(teams.c.id, projects.c.name, team_grants.c.role).select_from(teams).join(team_grants)
    prefixes = select(teams.c.id, prefix_grants.c.prefix, prefix_grants.c.role).join(prefix_grants)
    for roles, statement in ((by_project, granted.join(projects)), (by_prefix, prefixes)):
        for id_, target, role in sorted(connection.execute(statement.where(*which))):
            roles[id_][target] = role
    return [
        Team(row.name, row.provider_group, sorted(members[row.id]), by_project[row.id], by_prefix[row.id])
        for row in connection.execute(select(teams).where(*which).order_by(teams.c.name))
    ]
