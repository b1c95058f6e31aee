"""Users."""

from datetime import datetime
from urllib.parse import urlsplit

from msgspec import Struct
from sqlalchemy import Connection, delete, func, insert, select, update

from mimir.access import grants
from mimir.access.audit import Audit
from mimir.access.caller import CONSOLE, Caller
from mimir.access.groups import set_groups
from mimir.access.names import checked_name
from mimir.access.tokens import new_token, token_hash
from mimir.contract.errors import Conflict, NotFound, Unauthorized
from mimir.storage import clock
from mimir.storage.database import AnyRow
from mimir.storage.tables.access import credentials, device_codes, identities, logins, password_links, users
from mimir.storage.tables.spend import route_grants

FIRST_USER = "admin"
LINK_DAYS = 3
_USERS = select(users, identities.c.issuer, identities.c.email, identities.c.subject).outerjoin(identities)


class User(Struct):
    name: str
    is_admin: bool
    has_password: bool
    disabled: bool
    created_at: datetime
    disabled_by_provider: bool
    identity: str | None  # their address or subject at the identity provider
    identity_host: str | None


class Affected(Struct):
    keys: list[str]
    ownerless_projects: list[str]


class Users:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._database = audit.database

    def create_first(self) -> None:
        """Gives an empty database its admin."""
        anyone = select(users.c.id).limit(1)
        with self._database.read() as connection:
            if connection.scalar(anyone):
                return
        with self._database.write() as connection:
            self._database.serialize(connection, "users")
            if not connection.scalar(anyone):
                connection.execute(insert(users).values(name=FIRST_USER, is_admin=True, created_at=clock.now()))

    def add(self, caller: Caller, name: str, *, is_admin: bool = False) -> str:
        with self._audit.change(caller, "user_add", name + " (admin)" * is_admin) as (_, connection):
            caller.require_admin()
            name = checked_name("user", name)
            self._database.serialize(connection, "users")
            if connection.scalar(select(users.c.id).where(users.c.name == name)):
                raise Conflict(f"The user {name} exists already.")
            connection.execute(insert(users).values(name=name, is_admin=is_admin, created_at=clock.now()))
        return name

    def all(self, caller: Caller) -> list[User]:
        caller.require_admin()
        with self._database.read() as connection:
            return [_user(row) for row in connection.execute(_USERS.order_by(users.c.name))]

    def get(self, caller: Caller, name: str) -> User:
        if name != caller.user:
            caller.require_admin()
        with self._database.read() as connection:
            return _user(find_user(connection, name))

    def set_admin(self, caller: Caller, name: str, is_admin: bool) -> None:
        with self._audit.change(caller, "user_promote" if is_admin else "user_demote", name) as (_, connection):
            caller.require_admin()
            target = user_id(connection, name)
            if target == caller.user_id and not is_admin:
                raise Conflict("You cannot give up your own admin rights. Ask another admin.")
            connection.execute(update(users).where(users.c.id == target).values(is_admin=is_admin))

    def disable(self, caller: Caller, name: str) -> Affected:
        with self._audit.change(caller, "user_disable", name) as (_, connection):
            caller.require_admin()
            target = user_id(connection, name)
            if target == caller.user_id:
                raise Conflict("You cannot disable yourself. Ask another admin.")
            mark_disabled(connection, target, by_provider=False)
            keys = select(credentials.c.name).where(credentials.c.user_id == target, credentials.c.revoked_at.is_(None))
            owned = {grant.project for grant in grants.find(connection, user_id=target) if grant.role == "owner"}
            still_owned = {grant.project for grant in grants.find(connection, owners_only=True)}
            return Affected(sorted(connection.scalars(keys)), sorted(owned - still_owned))

    def enable(self, caller: Caller, name: str) -> None:
        """Undoes a disabling. The admin's word counts as the provider's, for as long as that would."""
        with self._audit.change(caller, "user_enable", name) as (_, connection):
            caller.require_admin()
            target = user_id(connection, name)
            mark_enabled(connection, target)
            lapsed = update(identities).where(identities.c.user_id == target)
            connection.execute(lapsed.values(confirmed_at=clock.now()))

    def unlink(self, caller: Caller, name: str) -> None:
        """Detaches a user from the identity provider, and so from the teams that follow its groups."""
        with self._audit.change(caller, "user_sso_unlink", name) as (_, connection):
            caller.require_admin()
            target = user_id(connection, name)
            if not connection.execute(delete(identities).where(identities.c.user_id == target)).rowcount:
                raise NotFound(f"The user {name} is not linked to an identity provider.")
            set_groups(self._database, connection, target, frozenset())

    def password_link(self, caller: Caller, name: str) -> str:
        """The path of a one-time page for setting a password. It replaces the user's earlier one."""
        token = new_token()
        with self._audit.change(caller, "user_link", name) as (_, connection):
            caller.require_admin()
            target = user_id(connection, name, active=True)
            # Whoever holds the link becomes the user, with their private memories and without the provider's checks.
            if caller is not CONSOLE and find_user(connection, name).subject:
                raise Conflict(f"{name} signs in through the identity provider. Only `mimir user link` overrides that.")
            connection.execute(delete(password_links).where(password_links.c.user_id == target))
            expires_at = clock.now() + LINK_DAYS * clock.DAY
            connection.execute(
                insert(password_links).values(user_id=target, secret_hash=token_hash(token), expires_at=expires_at)
            )
        return f"/password/{token}"

    def local_caller(self) -> Caller:
        """Who works on the data folder when there is no server."""
        with self._database.read() as connection:
            row = connection.execute(select(users).where(users.c.name == FIRST_USER)).one()
        if row.disabled_at:
            raise Unauthorized(f"The user {FIRST_USER} is disabled. Run: mimir user enable {FIRST_USER}")
        return Caller(user_id=row.id, user=row.name, is_admin=row.is_admin, address=CONSOLE.address)

    def anyone_has_a_password(self) -> bool:
        with self._database.read() as connection:
            return bool(connection.scalar(select(func.count(users.c.password_hash))))

    def anyone_can_get_in(self) -> bool:
        with self._database.read() as connection:
            has_key = connection.scalar(select(credentials.c.id).limit(1))
        return bool(has_key) or self.anyone_has_a_password()


def why_disabled(user: AnyRow) -> str:
    if user.disabled_by_provider:
        return "Your identity provider no longer vouches for you. Sign in to Mimir in a browser to get back in."
    return "Ask an admin."


def mark_disabled(connection: Connection, target: int, *, by_provider: bool) -> None:
    """Ends the user's logins. Their credentials are refused for as long as they stay disabled."""
    disabling = update(users).where(users.c.id == target)
    connection.execute(disabling.values(disabled_at=clock.now(), disabled_by_provider=by_provider))
    for table in (logins, password_links, device_codes):
        connection.execute(delete(table).where(table.c.user_id == target))


def mark_enabled(connection: Connection, target: int) -> None:
    # Grants that the disabling ended stay over, though upkeep may not have closed them yet.
    keys = select(credentials.c.id).join(users).where(users.c.id == target, users.c.disabled_at.is_not(None))
    still_open = update(route_grants).where(route_grants.c.key_id.in_(keys), route_grants.c.ended_at.is_(None))
    connection.execute(still_open.values(expires_at=route_grants.c.created_at))
    connection.execute(update(users).where(users.c.id == target).values(disabled_at=None, disabled_by_provider=False))


def find_user(connection: Connection, name: str) -> AnyRow:
    name = checked_name("user", name)
    row = connection.execute(_USERS.where(users.c.name == name)).first()
    if row is None:
        raise NotFound(f"There is no user {name}. An admin adds one with: mimir user add {name}")
    return row


def user_id(connection: Connection, name: str, *, active: bool = False) -> int:
    row = find_user(connection, name)
    if active and row.disabled_at:
        raise Conflict(f"The user {row.name} is disabled. An admin undoes that with: mimir user enable {row.name}")
    return int(row.id)


def _user(row: AnyRow) -> User:
    return User(
        name=row.name,
        is_admin=row.is_admin,
        has_password=bool(row.password_hash),
        disabled=bool(row.disabled_at),
        created_at=clock.to_datetime(row.created_at),
        disabled_by_provider=row.disabled_by_provider,
        identity=row.email or row.subject,
        identity_host=row.issuer and urlsplit(row.issuer).hostname,
    )
