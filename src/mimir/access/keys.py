"""API keys."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import Connection, bindparam, insert, or_, select, update

from mimir.access import roles
from mimir.access.audit import Audit, printable
from mimir.access.caller import Caller
from mimir.access.names import checked_name, unused_name
from mimir.access.tokens import new_token, token_hash
from mimir.access.users import user_id
from mimir.contract.errors import Conflict, InvalidParams, NotFound, Unauthorized
from mimir.storage import clock
from mimir.storage.database import AnyRow
from mimir.storage.tables.access import api_keys, key_projects, projects, users

PREFIX = "mimir_"
_LONGEST_LIFE = timedelta(days=36500)
_KEYS = select(api_keys, users.c.name.label("user"), users.c.is_admin, users.c.disabled_at).join(users)
_BY_SECRET = _KEYS.where(api_keys.c.secret_hash == bindparam("secret_hash"))
_HELD_TO = select(key_projects.c.project_id).where(key_projects.c.key_id == bindparam("key_id"))
Status = Literal["active", "expired", "revoked", "disabled"]


class Key(Struct):
    id: int
    name: str
    user: str
    last_four: str
    status: Status
    read_only: bool
    projects: list[str] | None  # None: all of its user's
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None


class Keys:
    """A key is named by its id, its name, or `user/name`."""

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._database = audit.database

    def authenticate(self, authorization: str | None, address: str | None = None) -> Caller:
        """The caller behind an Authorization header. Nothing is cached, so a revocation holds from the next call."""
        scheme, _, token = (authorization or "").strip().partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token:
            raise Unauthorized("No key was sent. Send `Authorization: Bearer mimir_…`; `mimir key create` mints one.")
        if "$" in token or "{" in token:
            raise Unauthorized("The key is an unexpanded variable. Set it in the environment that starts the agent.")
        with self._database.read() as connection:
            row = connection.execute(_BY_SECRET, {"secret_hash": token_hash(token)}).first()
            if row is None:
                raise Unauthorized("This server does not know that key. Check it, or mint one with `mimir key create`.")
            if (status := _status(row)) == "disabled":
                raise Unauthorized("This key's user is disabled. Ask an admin.")
            if status != "active":
                raise Unauthorized(f"This key is {status}. Mint a new one with `mimir key create`.")
            held_to = frozenset(connection.scalars(_HELD_TO, {"key_id": row.id})) if row.restricted else None
        if clock.now() - (row.last_used_at or 0) > 60 * clock.SECOND:
            self._audit.note_key_use(row.id)
        return Caller(
            user_id=row.user_id,
            user=row.user,
            is_admin=row.is_admin,
            key_id=row.id,
            key_name=row.name,
            read_only=row.read_only,
            project_ids=held_to,
            address=address,
        )

    def create(
        self,
        caller: Caller,
        user: str,
        *,
        name: str | None = None,
        expires_in: timedelta | None = None,
        read_only: bool = False,
        project_names: Sequence[str] = (),
    ) -> str:
        """The new key's secret, which cannot be had again."""
        secret = new_token(PREFIX)
        with self._audit.change(caller, "key_create", user) as (action, connection):
            if checked_name("user", user) != caller.user:
                caller.require_admin()
            if expires_in is not None and not timedelta(0) < expires_in <= _LONGEST_LIFE:
                raise InvalidParams("A key's lifetime must be above zero and at most 100 years.")
            owner = user_id(connection, user, active=True)
            self._database.serialize(connection, "keys")
            in_use = select(api_keys.c.name).where(api_keys.c.user_id == owner, api_keys.c.revoked_at.is_(None))
            taken = set(connection.scalars(in_use))
            name = checked_name("key", name) if name else unused_name("key", taken)
            if name.isdigit():
                raise InvalidParams("A key's name cannot be a number, which would read as another key's id.")
            if name in taken:
                raise Conflict(f"{user} has a key named {name}. Choose another name, or rotate or revoke that one.")
            held_to = {roles.visible(connection, caller, project).id for project in project_names}
            action.detail = f"{user}/{name}"
            now = clock.now()
            values = {
                "user_id": owner,
                "name": name,
                "read_only": read_only,
                "restricted": bool(held_to),
                "created_at": now,
                "expires_at": now + int(expires_in.total_seconds() * clock.SECOND) if expires_in else None,
            }
            key_id = connection.scalar(insert(api_keys).values(values | _stored(secret)).returning(api_keys.c.id))
            for project_id in held_to:
                connection.execute(insert(key_projects).values(key_id=key_id, project_id=project_id))
        return secret

    def all(self, caller: Caller, user: str | None = None) -> list[Key]:
        """One user's keys, or everyone's for an admin."""
        if user != caller.user:
            caller.require_admin()
        with self._database.read() as connection:
            owned = [api_keys.c.user_id == user_id(connection, user)] if user else []
            rows = connection.execute(_KEYS.where(*owned).order_by(api_keys.c.id)).all()
            held_to: dict[int, list[str]] = {}
            names = select(api_keys.c.id, projects.c.name).select_from(key_projects).join(api_keys).join(projects)
            for key_id, project in connection.execute(names.where(*owned).order_by(projects.c.name)):
                held_to.setdefault(key_id, []).append(project)
        return [
            Key(
                id=row.id,
                name=row.name,
                user=row.user,
                last_four=row.last_four,
                status=_status(row),
                read_only=row.read_only,
                projects=held_to.get(row.id, []) if row.restricted else None,
                created_at=clock.to_datetime(row.created_at),
                expires_at=row.expires_at and clock.to_datetime(row.expires_at),
                last_used_at=row.last_used_at and clock.to_datetime(row.last_used_at),
            )
            for row in rows
        ]

    def rotate(self, caller: Caller, key: str) -> str:
        """A new secret for the same key, so its limits, expiry and budget stay. The old secret ends at once."""
        secret = new_token(PREFIX)
        with self._audit.change(caller, "key_rotate") as (action, connection):
            row = find_key(connection, caller, key)
            action.detail = f"{row.user}/{row.name}"
            if (status := _status(row)) != "active":
                raise Conflict(f"That key is {status}, and a new secret would be too. Create a new key.")
            connection.execute(update(api_keys).where(api_keys.c.id == row.id).values(_stored(secret)))
        return secret

    def revoke(self, caller: Caller, key: str) -> str:
        """Gives the key's `user/name`."""
        with self._audit.change(caller, "key_revoke") as (action, connection):
            row = find_key(connection, caller, key)
            action.detail = f"{row.user}/{row.name}"
            connection.execute(update(api_keys).where(api_keys.c.id == row.id).values(revoked_at=clock.now()))
        return action.detail


def find_key(connection: Connection, caller: Caller, key: str) -> AnyRow:
    """The unrevoked key, of those the caller may manage, that has this id, name, `user/name` or secret."""
    statement = _KEYS.where(api_keys.c.revoked_at.is_(None))
    if not caller.is_admin:
        statement = statement.where(api_keys.c.user_id == caller.user_id)
    shown = printable(key, 170)
    user, _, name = shown.lower().rpartition("/")
    if user:
        statement = statement.where(users.c.name == user)
    if shown.isascii() and shown.isdigit() and len(shown) < 18:
        statement = statement.where(api_keys.c.id == int(shown))
    else:
        statement = statement.where(or_(api_keys.c.name == name, api_keys.c.secret_hash == token_hash(key)))
    rows = connection.execute(statement).all()
    if not rows:
        raise NotFound(f"No key in use is called {shown}. See: mimir key list")
    if len(rows) > 1:
        raise Conflict(f"Several keys have that name. Give one of: {', '.join(f'{r.user}/{r.name}' for r in rows)}")
    return rows[0]


def _stored(secret: str) -> dict[str, Any]:
    return {"secret_hash": token_hash(secret), "last_four": secret[-4:]}


def _status(row: AnyRow) -> Status:
    if row.revoked_at:
        return "revoked"
    if row.expires_at is not None and row.expires_at <= clock.now():
        return "expired"
    return "disabled" if row.disabled_at else "active"
