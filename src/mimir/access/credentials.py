"""Credentials: what an agent holds to act for a user. An API key is one kind, and an OAuth authorization another."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import Connection, bindparam, insert, or_, select, update

from mimir.access.audit import Audit, printable
from mimir.access.caller import Caller, RefusedCredential
from mimir.access.tokens import token_hash
from mimir.access.users import user_id, why_disabled
from mimir.contract.errors import Conflict, NotFound, Unauthorized
from mimir.storage import clock
from mimir.storage.database import AnyRow
from mimir.storage.tables.access import access_tokens, credential_projects, credentials, projects, users

Kind = Literal["key", "oauth"]
Status = Literal["active", "expired", "revoked", "disabled"]
ACCESS_TOKEN_PREFIX = "mimir_oauth_"
WITH_USER = select(
    credentials, users.c.name.label("user"), users.c.is_admin, users.c.disabled_at, users.c.disabled_by_provider
).join(users)
_BY_KEY = WITH_USER.where(credentials.c.secret_hash == bindparam("hash"), credentials.c.kind == "key")
_BY_ACCESS_TOKEN = WITH_USER.join(access_tokens).where(
    access_tokens.c.secret_hash == bindparam("hash"), access_tokens.c.expires_at > bindparam("now")
)
_HELD_TO = select(credential_projects.c.project_id).where(credential_projects.c.credential_id == bindparam("id"))


class Credential(Struct):
    id: int
    kind: Kind
    name: str
    user: str
    last_four: str  # of a key's secret
    status: Status
    read_only: bool
    projects: list[str] | None  # None: all of its user's
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None


class Credentials:
    """Checks, lists and revokes credentials. One is named by its id, its name, or `user/name`."""

    kinds: tuple[Kind, ...] = ("key", "oauth")

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._database = audit.database

    def authenticate(self, authorization: str | None, address: str | None = None) -> Caller:
        """The caller behind an Authorization header. Nothing is cached, so a revocation holds from the next call."""
        token = _bearer_token(authorization)
        is_oauth = token.startswith(ACCESS_TOKEN_PREFIX)
        if is_oauth and "oauth" not in self.kinds:
            raise Unauthorized("An OAuth token is good for /mcp only. Use an API key here.")
        with self._database.read() as connection:
            held = {"hash": token_hash(token), "now": clock.now()}
            row = connection.execute(_BY_ACCESS_TOKEN if is_oauth else _BY_KEY, held).first()
            if row is None or status_of(row) != "active":
                raise _refusal(row, is_oauth)
            held_to = frozenset(connection.scalars(_HELD_TO, {"id": row.id})) if row.restricted else None
        if clock.now() - (row.last_used_at or 0) > 60 * clock.SECOND:
            self._audit.note_use(row.id)
        return caller_of(row, address, held_to)

    def all(self, caller: Caller, user: str | None = None) -> list[Credential]:
        """One user's credentials, or everyone's for an admin."""
        if user != caller.user:
            caller.require_admin()
        with self._database.read() as connection:
            wanted = [credentials.c.user_id == user_id(connection, user)] if user else []
            wanted.append(credentials.c.kind.in_(self.kinds))
            rows = connection.execute(WITH_USER.where(*wanted).order_by(credentials.c.id)).all()
            held_to: dict[int, list[str]] = {}
            names = select(credentials.c.id, projects.c.name).select_from(credential_projects)
            for id_, project in connection.execute(names.join(credentials).join(projects).where(*wanted)):
                held_to.setdefault(id_, []).append(project)
        return [
            Credential(
                id=row.id,
                kind=row.kind,
                name=row.name,
                user=row.user,
                last_four=row.last_four,
                status=status_of(row),
                read_only=row.read_only,
                projects=sorted(held_to.get(row.id, [])) if row.restricted else None,
                created_at=clock.to_datetime(row.created_at),
                expires_at=row.expires_at and clock.to_datetime(row.expires_at),
                last_used_at=row.last_used_at and clock.to_datetime(row.last_used_at),
            )
            for row in rows
        ]

    def revoke(self, caller: Caller, credential: str) -> str:
        """Ends a credential for good, and gives its `user/name`."""
        with self._audit.change(caller, "key_revoke") as (action, connection):
            row = find(connection, caller, credential, self.kinds)
            action.detail = label(row.user, row.name, row.id)
            mark_revoked(connection, row.id)
        return f"{row.user}/{row.name}"


def add(connection: Connection, project_ids: Iterable[int], lifetime: timedelta | None, **values: Any) -> int:
    """Stores a credential that is held to these projects, if any are given, and returns its id."""
    held_to, now = set(project_ids), clock.now()
    expires_at = now + int(lifetime.total_seconds() * clock.SECOND) if lifetime else None
    values |= {"restricted": bool(held_to), "created_at": now, "expires_at": expires_at}
    id_: int = connection.execute(insert(credentials).values(values).returning(credentials.c.id)).scalar_one()
    for project_id in held_to:
        connection.execute(insert(credential_projects).values(credential_id=id_, project_id=project_id))
    return id_


def mark_revoked(connection: Connection, credential_id: int) -> None:
    connection.execute(update(credentials).where(credentials.c.id == credential_id).values(revoked_at=clock.now()))


def names_in_use(connection: Connection, owner_id: int) -> set[str]:
    in_use = select(credentials.c.name).where(credentials.c.user_id == owner_id, credentials.c.revoked_at.is_(None))
    return set(connection.scalars(in_use))


def find(connection: Connection, caller: Caller, wanted: str, kinds: Iterable[Kind]) -> AnyRow:
    """The unrevoked credential, of those the caller may manage, that has this id, name, `user/name` or secret."""
    statement = WITH_USER.where(credentials.c.revoked_at.is_(None), credentials.c.kind.in_(kinds))
    if not caller.is_admin:
        statement = statement.where(credentials.c.user_id == caller.user_id)
    shown = printable(wanted, 170)
    user, _, name = shown.lower().rpartition("/")
    if user:
        statement = statement.where(users.c.name == user)
    if shown.isascii() and shown.isdigit() and len(shown) < 18:
        statement = statement.where(credentials.c.id == int(shown))
    else:
        statement = statement.where(or_(credentials.c.name == name, credentials.c.secret_hash == token_hash(wanted)))
    rows = connection.execute(statement).all()
    if not rows:
        raise NotFound(f"No key in use is called {shown}. See: mimir key list")
    if len(rows) > 1:
        raise Conflict(f"Several keys have that name. Give one of: {', '.join(f'{r.user}/{r.name}' for r in rows)}")
    return rows[0]


def label(user: str, name: str, credential_id: int) -> str:
    """Names a credential in the audit log. The id tells it from an earlier one of the same name."""
    return f"{user}/{name} #{credential_id}"


def caller_of(row: AnyRow, address: str | None, project_ids: frozenset[int] | None = None) -> Caller:
    return Caller(
        user_id=row.user_id,
        user=row.user,
        is_admin=row.is_admin,
        credential_id=row.id,
        credential_name=row.name,
        read_only=row.read_only,
        project_ids=project_ids,
        address=address,
    )


def status_of(row: AnyRow) -> Status:
    if row.revoked_at:
        return "revoked"
    if row.expires_at is not None and row.expires_at <= clock.now():
        return "expired"
    return "disabled" if row.disabled_at else "active"


def _bearer_token(authorization: str | None) -> str:
    scheme, _, token = (authorization or "").strip().partition(" ")
    token = token.strip()
    if scheme.lower() != "bearer" or not token:
        raise Unauthorized("No key was sent. Send `Authorization: Bearer mimir_…`; `mimir key create` mints one.")
    if "$" in token or "{" in token:
        raise Unauthorized("The key is an unexpanded variable. Set it in the environment that starts the agent.")
    return token


def _refusal(row: AnyRow | None, is_oauth: bool) -> Unauthorized:
    if row is None and is_oauth:
        return Unauthorized("This token has expired, or is not from this server.")
    if row is None:
        return Unauthorized("This server does not know that key. Check it, or mint one with `mimir key create`.")
    if (status := status_of(row)) == "disabled":
        message = f"This key's user is disabled. {why_disabled(row)}"
    elif is_oauth:
        message = f"This authorization is {status}. Sign in again."
    else:
        message = f"This key is {status}. Get a new one with `mimir login` or `mimir key create`."
    return RefusedCredential(message, caller_of(row, None))
