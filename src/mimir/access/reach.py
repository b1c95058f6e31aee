"""What each person can really do in a project, and where that comes from."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import select

from mimir.access import grants, roles
from mimir.access.audit import Audit
from mimir.access.caller import Caller
from mimir.access.grants import RANK, Grant
from mimir.access.users import find_user
from mimir.contract.arguments import Role
from mimir.storage.tables.access import users


class Access(NamedTuple):
    project: str
    user: str
    is_disabled: bool
    sources: list[tuple[Role, str]]  # each role that the user holds and where it comes from, the best first

    @property
    def role(self) -> Role | None:
        return self.sources[0][0] if self.sources else None

    def __str__(self) -> str:
        if not self.sources:
            return f"{self.user} has no access to {self.project}."
        held = f"{self.role} access to {self.project} through {self.sources[0][1]}."
        if self.is_disabled:
            return f"{self.user} is disabled. Once enabled, they will have {held}"
        return f"{self.user} has {held}"


def in_project(audit: Audit, caller: Caller, project: str) -> list[Access]:
    """Everyone who has a grant in the project, their own or a team's. For its owners and for admins."""
    with audit.database.read() as connection:
        found = roles.managed(connection, caller, project)
        disabled = set(connection.scalars(select(users.c.name).where(users.c.disabled_at.is_not(None))))
        by_user = defaultdict(list)
        for grant in grants.find(connection, project_id=found.id):
            by_user[grant.user].append(grant)
    return [_access(found, user, user in disabled, held) for user, held in by_user.items()]


def of_user(audit: Audit, caller: Caller, user: str) -> list[Access]:
    """Every project that the user can reach. For that user and for admins."""
    if user != caller.user:
        caller.require_admin()
    with audit.database.read() as connection:
        row = find_user(connection, user)
        by_project = defaultdict(list)
        for grant in grants.find(connection, user_id=row.id):
            by_project[grant.project].append(grant)
        every = roles.every(connection, Caller(user_id=row.id, user=row.name))
    found = (_access(project, row.name, bool(row.disabled_at), by_project[project.name]) for project in every)
    return [access for access in found if access.role]


def of_user_in_project(audit: Audit, caller: Caller, user: str, project: str) -> Access:
    """For that user, the project's owners, and admins."""
    with audit.database.read() as connection:
        row = find_user(connection, user)
        found = (roles.named if row.id == caller.user_id else roles.managed)(connection, caller, project)
        held = grants.find(connection, project_id=found.id, user_id=row.id)
    return _access(found, row.name, bool(row.disabled_at), held)


def _access(project: roles.Project, user: str, is_disabled: bool, held: list[Grant]) -> Access:
    sources = [(grant.role, grant.source) for grant in held]
    if project.open_role:
        sources.append((project.open_role, "the project being open to all"))
    return Access(project.name, user, is_disabled, sorted(sources, key=lambda source: -RANK[source[0]]))
