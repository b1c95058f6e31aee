"""Passwords, and the logins that browsers hold."""

import hmac
import math
import unicodedata
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from mimir.access.audit import Audit
from mimir.access.caller import Caller
from mimir.access.names import checked_name
from mimir.access.tokens import new_token, token_hash
from mimir.contract.errors import Forbidden, InvalidParams, NotFound, RateLimited, Unauthorized
from mimir.storage import clock, counters, tables
from mimir.storage.database import AnyRow
from mimir.storage.tables.access import logins, password_links, users

LOGIN_DAYS = 30
SHORTEST_PASSWORD = 10
_LONGEST_PASSWORD = 256
_WINDOW = 300 * clock.SECOND
_TRIES = 10  # for one name from one address
_TRIES_FOR_NAME = 50
_TRIES_FROM_ADDRESS = 200  # generous, since everyone behind a proxy may share one
_HASHER = PasswordHasher()
_ACTIVE = select(users).where(users.c.disabled_at.is_(None))
_BY_LOGIN, _BY_LINK = (
    _ACTIVE.join(table).where(table.c.secret_hash == bindparam("hash"), table.c.expires_at > bindparam("now"))
    for table in (logins, password_links)
)
_WRONG = "The user name or the password is wrong."
_DEAD_LINK = "This link has been used or has expired. Ask an admin for a new one."


class Logins:
    """The methods that take a password give the secret of a new login."""

    def __init__(self, audit: Audit, *, has_passwords: bool = True) -> None:
        self.has_passwords = has_passwords
        self._audit = audit
        self._database = audit.database

    def require_passwords(self) -> None:
        if not self.has_passwords:
            raise Forbidden("Passwords are switched off on this server. Use single sign-on.")

    def caller(self, secret: str, address: str | None) -> Caller | None:
        with self._database.read() as connection:
            row = connection.execute(_BY_LOGIN, _holding(secret)).first()
        return _caller(row, address) if row else None

    def mark(self, secret: str) -> str:
        """Proof, for a browser to keep, that it once signed in with the password of this login's user."""
        with self._database.read() as connection:
            row = connection.execute(_BY_LOGIN, _holding(secret)).first()
        return _mark(row.password_hash) if row else ""

    def sign_in(self, name: str, password: str, address: str | None, mark: str = "") -> str:
        caller, hashed = self._verify(name, password, address, mark, "sign_in")
        with self._audit.change(caller, "sign_in") as (_, connection):
            return self._start(connection, caller, hashed)

    def sign_out(self, caller: Caller, secret: str) -> None:
        with self._audit.change(caller, "sign_out") as (_, connection):
            connection.execute(delete(logins).where(logins.c.secret_hash == token_hash(secret)))

    def link_holder(self, token: str, address: str | None) -> Caller:
        """Looking does not use the link up, so a chat program's preview does no harm."""
        with self._database.read() as connection:
            if row := connection.execute(_BY_LINK, _holding(token)).first():
                return _caller(row, address)
        raise NotFound(_DEAD_LINK)

    def use_link(self, token: str, password: str, address: str | None) -> str:
        caller, hashed = self.link_holder(token, address), _new_hash(password)
        with self._audit.change(caller, "password_set") as (_, connection):
            _spend_link(connection, token)
            return self._set_password(connection, caller, hashed)

    def sign_in_by_link(self, token: str, address: str | None) -> str:
        """The way in when passwords are off and the identity provider is down."""
        caller = self.link_holder(token, address)
        with self._audit.change(caller, "sign_in", "by a one-time link") as (_, connection):
            _spend_link(connection, token)
            return start_login(connection, caller.user_id)

    def change_password(self, caller: Caller, current: str, password: str, mark: str) -> str:
        hashed = _new_hash(password)
        try:
            self._verify(caller.user, current, caller.address, mark, "password_set")
        except Unauthorized:
            raise InvalidParams("The current password is wrong.") from None
        with self._audit.change(caller, "password_set") as (_, connection):
            return self._set_password(connection, caller, hashed)

    def _set_password(self, connection: Connection, caller: Caller, hashed: str) -> str:
        """Ends the user's other logins."""
        connection.execute(update(users).where(users.c.id == caller.user_id).values(password_hash=hashed))
        for table in (logins, password_links):
            connection.execute(delete(table).where(table.c.user_id == caller.user_id))
        return self._start(connection, caller, hashed)

    def _start(self, connection: Connection, caller: Caller, hashed: str) -> str:
        # The password may have been replaced, or its user disabled, while it was being checked.
        still = _ACTIVE.where(users.c.id == caller.user_id, users.c.password_hash == hashed).with_for_update()
        if not connection.execute(still).first():
            raise Unauthorized(_WRONG)
        return start_login(connection, caller.user_id)

    def _verify(self, name: str, password: str, address: str | None, mark: str, tool: str) -> tuple[Caller, str]:
        """The user and their password's hash. An unknown name takes as long, and fails alike."""
        self.require_passwords()
        try:
            name = checked_name("user", name)
        except InvalidParams:
            name = ""
        with self._database.read() as connection:
            row = connection.execute(_ACTIVE.where(users.c.name == name)).first()
        # An unknown name stays off the record: it may be a password typed in the wrong box.
        caller = _caller(row, address) if row else None
        limits = {
            f"sign-in-from:{address}": _TRIES_FROM_ADDRESS,
            f"sign-in:{token_hash(name)}:{address}": _TRIES,
            f"sign-in:{token_hash(name)}": _TRIES_FOR_NAME,
        }
        hashed = (row and row.password_hash) or _decoy()
        if hmac.compare_digest(mark.encode(errors="replace"), _mark(hashed).encode()):
            # The user's own browsers are counted apart, or anyone could lock them out by guessing.
            limits = {f"sign-in-marked:{token_hash(name)}": _TRIES}
        try:
            self._count_try(limits)
            if not _matches(hashed, password) or not caller:
                raise Unauthorized(_WRONG)
        except (RateLimited, Unauthorized) as error:
            self._audit.refusal(error, tool, caller, address)
            raise
        with self._database.write(durable=False) as connection:
            used = tables.access.counters.c.used
            for counter in limits:
                given_back = update(tables.access.counters).where(tables.access.counters.c.name == counter, used > 0)
                connection.execute(given_back.values(used=used - 1))
        return caller, hashed

    def _count_try(self, limits: dict[str, int]) -> None:
        """Counted before the check, so that tries in parallel get no more. A refusal rolls its counts back."""
        with self._database.write(durable=False) as connection:
            for counter, limit in limits.items():
                used, window_end = counters.add(self._database, connection, counter, 1, _WINDOW)
                if used > limit:
                    wait = max(1, math.ceil((window_end - clock.now()) / clock.SECOND))
                    raise RateLimited(f"Too many wrong passwords. Try again in {math.ceil(wait / 60)} min.", wait)


def start_login(connection: Connection, user_id: int) -> str:
    secret, expires_at = new_token(), clock.now() + LOGIN_DAYS * clock.DAY
    connection.execute(insert(logins).values(secret_hash=token_hash(secret), user_id=user_id, expires_at=expires_at))
    return secret


def _spend_link(connection: Connection, token: str) -> None:
    if not connection.execute(delete(password_links).filter_by(secret_hash=token_hash(token))).rowcount:
        raise NotFound(_DEAD_LINK)


def _holding(secret: str) -> dict[str, object]:
    return {"hash": token_hash(secret), "now": clock.now()}


def _caller(row: AnyRow, address: str | None) -> Caller:
    return Caller(user_id=row.id, user=row.name, is_admin=row.is_admin, address=address)


def _mark(hashed: str) -> str:
    """The hash's random salt keeps this from telling anything about the password."""
    return token_hash(f"mark:{hashed}")


def _new_hash(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= _LONGEST_PASSWORD:
        raise InvalidParams(f"A password has {SHORTEST_PASSWORD} to {_LONGEST_PASSWORD} characters.")
    return _HASHER.hash(unicodedata.normalize("NFKC", password))


def _matches(hashed: str, password: str) -> bool:
    try:
        return _HASHER.verify(hashed, unicodedata.normalize("NFKC", password[: 4 * _LONGEST_PASSWORD]))
    except VerificationError:
        return False


@cache
def _decoy() -> str:
    return _HASHER.hash(new_token())
