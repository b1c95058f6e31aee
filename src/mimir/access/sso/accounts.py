"""Which user a person at the provider is, and whether they may get in."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from mimir.access.audit import Audit
from mimir.access.caller import Caller
from mimir.access.groups import set_groups
from mimir.access.logins import start_login
from mimir.access.names import checked_name, name_from, unused_name
from mimir.access.sso.provider import Person, Provider
from mimir.access.users import mark_disabled, mark_enabled
from mimir.contract.errors import Conflict, Forbidden
from mimir.storage import clock
from mimir.storage.database import AnyRow
from mimir.storage.tables.access import identities, users

LINKED = select(users, identities).join(identities)


class Admission(NamedTuple):
    """Who may get in: anyone with a verified address in one of the domains, and anyone in one of the groups."""

    domains: frozenset[str]
    groups: frozenset[str]

    def admits(self, person: Person) -> bool:
        return person.domain in self.domains or not self.groups.isdisjoint(person.groups)


class SingleSignOn:
    """A person is known by issuer and subject alone. An address never leads to an existing user."""

    def __init__(self, audit: Audit, provider: Provider, admission: Admission) -> None:
        self.audit = audit
        self.provider = provider
        self.admission = admission
        self._database = audit.database

    def sign_in(self, person: Person, refresh_token: str | None, address: str | None) -> str:
        """Starts a login and gives its secret. Someone who is new becomes a user."""
        with self.audit.action(Caller(user_id=0, user="", address=address), "sign_in") as action:
            action.detail = f"{person.email or person.subject} at {self.provider.host}"
            self._require_admitted(person)
            with action.transaction() as connection:
                self._database.serialize(connection, "users")
                user = self._user_of(connection, person) or self._add_user(connection, person)
                action.caller = Caller(user_id=user.id, user=user.name, address=address)
                if user.disabled_at and not user.disabled_by_provider:
                    raise Forbidden(f"The user {user.name} is disabled. Ask an admin.")
                action.detail = " ".join([action.detail, *self.confirm(connection, user.id, person, refresh_token)])
                return start_login(connection, user.id)

    def link(self, caller: Caller, person: Person, refresh_token: str | None) -> str | None:
        """Ties the caller's account to the person. If signing in had made them a second user, gives its name."""
        with self.audit.action(caller, "user_sso_link") as action:
            action.detail = f"{person.email or person.subject} at {self.provider.host}"
            self._require_admitted(person)
            with action.transaction() as connection:
                self._database.serialize(connection, "users")
                own = identities.c.user_id == caller.user_id
                if connection.scalar(
                    select(identities.c.subject).where(own, identities.c.issuer == self.provider.issuer)
                ):
                    raise Conflict("Your account is linked already. An admin undoes that with `mimir user unlink`.")
                if second := self._user_of(connection, person):
                    if second.password_hash or second.is_admin or second.disabled_at:
                        raise Conflict(f"That identity belongs to the user {second.name}. Ask an admin to unlink it.")
                    mark_disabled(connection, second.id, by_provider=False)
                    action.detail += f", disabling {second.name}"
                connection.execute(delete(identities).where(own | (identities.c.user_id == (second and second.id))))
                self._add_identity(connection, caller.user_id, person)
                self.confirm(connection, caller.user_id, person, refresh_token)
        return second.name if second else None

    def confirm(self, connection: Connection, user_id: int, person: Person, refresh_token: str | None) -> list[str]:
        """Records that the provider vouches for the user now, and gives what that changed."""
        values = {"email": person.email, "confirmed_at": clock.now(), "checked_at": clock.now()}
        kept = {"refresh_token": refresh_token} if refresh_token else {}
        was_lapsed = connection.scalar(
            select(users.c.disabled_by_provider).where(users.c.id == user_id).with_for_update()
        )
        connection.execute(update(identities).where(identities.c.user_id == user_id).values(values | kept))
        if was_lapsed:
            mark_enabled(connection, user_id)
        return ["enabled"] * bool(was_lapsed) + set_groups(self._database, connection, user_id, person.groups)

    def suspend(self, user: AnyRow, reason: str) -> None:
        """Disables a user until the provider vouches for them again, unless it has since `user` was read."""
        if user.disabled_at:
            return
        with self.audit.change(Caller(user_id=user.id, user=user.name), "sso_suspend", reason) as (action, connection):
            unchanged = LINKED.where(users.c.id == user.id, identities.c.confirmed_at == user.confirmed_at)
            if connection.execute(unchanged.where(users.c.disabled_at.is_(None)).with_for_update()).first():
                mark_disabled(connection, user.id, by_provider=True)
            else:
                action.detail = f"{reason}; overtaken, so nothing changed"

    def _require_admitted(self, person: Person) -> None:
        if self.admission.admits(person):
            return
        with self._database.read() as connection:
            user = self._user_of(connection, person)
        if user:
            self.suspend(user, "no longer in an allowed domain or group")
        unverified = " The provider has not verified that address." if person.email and not person.domain else ""
        raise Forbidden(
            f"{person.email or 'Your account'} is in no domain or group that may use this server."
            f"{unverified if self.admission.domains else ''} Ask an admin."
        )

    def _user_of(self, connection: Connection, person: Person) -> AnyRow | None:
        same = LINKED.where(identities.c.issuer == self.provider.issuer, identities.c.subject == person.subject)
        return connection.execute(same).first()

    def _add_user(self, connection: Connection, person: Person) -> AnyRow:
        base = checked_name("user", name_from(person.name, "user"))
        alike = select(users.c.name).where(users.c.name.startswith(base, autoescape=True))
        name = unused_name(base, set(connection.scalars(alike)))
        added = insert(users).values(name=name, is_admin=False, created_at=clock.now()).returning(users)
        user = connection.execute(added).one()
        self._add_identity(connection, user.id, person)
        return user

    def _add_identity(self, connection: Connection, user_id: int, person: Person) -> None:
        values = {"issuer": self.provider.issuer, "subject": person.subject, "confirmed_at": 0, "checked_at": 0}
        connection.execute(insert(identities).values(user_id=user_id, **values))
