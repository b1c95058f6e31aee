"""Asking for access to a project, and an owner's answer."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import delete, select

from mimir.access import roles
from mimir.access.audit import Audit, printable
from mimir.access.caller import Caller
from mimir.access.grants import RANK
from mimir.access.users import user_id
from mimir.contract.arguments import Role
from mimir.contract.errors import Conflict, NotFound
from mimir.storage import clock
from mimir.storage.tables.access import access_requests, project_grants, projects, users

LONGEST_NOTE = 300
_PENDING = (
    select(access_requests, projects.c.name.label("project"), users.c.name.label("user"))
    .select_from(access_requests.join(projects).join(users))
    .where(users.c.disabled_at.is_(None))
    .order_by(access_requests.c.created_at)
)


class AccessRequest(NamedTuple):
    project: str
    user: str
    role: Role
    note: str
    created_at: datetime


class AccessRequests:
    """A user has at most one request open in a project; asking again replaces it."""

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._database = audit.database

    def ask(self, caller: Caller, project: str, role: Role, note: str) -> list[str]:
        """Files the request, and gives the owners who will see it."""
        with self._audit.change(caller, "access_request", role) as (action, connection):
            found = roles.named(connection, caller, project)
            action.project = found.name
            if found.allows(role):
                raise Conflict(f"You have {found.role} access to {found.name} already.")
            values = {"role": role, "note": printable(note, LONGEST_NOTE), "created_at": clock.now()}
            first = self._database.upsert(access_requests).values(project_id=found.id, user_id=caller.user_id, **values)
            connection.execute(first.on_conflict_do_update(index_elements=["project_id", "user_id"], set_=values))
            return roles.owners(connection, found.id)

    def pending(self, caller: Caller) -> list[AccessRequest]:
        """The caller's own requests and those that they may answer, oldest first."""
        with self._database.read() as connection:
            rows = connection.execute(_PENDING).all()
            if rows and not caller.is_admin:
                owned = {project.id for project in roles.every(connection, caller) if project.allows("owner")}
                rows = [row for row in rows if row.project_id in owned or row.user_id == caller.user_id]
        return [
            AccessRequest(row.project, row.user, row.role, row.note, clock.to_datetime(row.created_at)) for row in rows
        ]

    def answer(self, caller: Caller, project: str, user: str, role: Role, *, approve: bool) -> None:
        """`role` is the one that the owner was shown, so a request that has changed since is not approved unseen."""
        tool = "access_approve" if approve else "access_decline"
        with self._audit.change(caller, tool, f"{user} {role}") as (action, connection):
            found = roles.managed(connection, caller, project)
            action.project = found.name
            roles.lock(connection, found.id)
            asker = {"project_id": found.id, "user_id": user_id(connection, user)}
            if not connection.execute(delete(access_requests).filter_by(**asker, role=role)).rowcount:
                raise NotFound("That request has been answered or changed.")
            if approve and RANK[connection.scalar(select(project_grants.c.role).filter_by(**asker))] < RANK[role]:
                first = self._database.upsert(project_grants).values(**asker, role=role)
                connection.execute(first.on_conflict_do_update(index_elements=list(asker), set_={"role": role}))
