"""API keys: the credentials whose secret is sent as it is."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, update

from mimir.access import credentials, roles
from mimir.access.caller import Caller
from mimir.access.names import checked_name, unused_name
from mimir.access.tokens import new_token, token_hash
from mimir.access.users import user_id
from mimir.contract.errors import Conflict, InvalidParams
from mimir.storage.database import AnyRow
from mimir.storage.tables.access import credentials as table

PREFIX = "mimir_"
_LONGEST_LIFE = timedelta(days=36500)


class Keys(credentials.Credentials):
    """Mints and rotates API keys. What it inherits sees no other kind of credential."""

    kinds = ("key",)

    def create(
        self,
        caller: Caller,
        user: str,
        *,
        name: str | None = None,
        expires_in: timedelta | None = None,
        read_only: bool = False,
        project_names: Sequence[str] = (),
        number_name: bool = False,
    ) -> str:
        """The new key's secret, which cannot be had again. With `number_name`, a name that is taken gets a suffix."""
        secret = new_token(PREFIX)
        with self._audit.change(caller, "key_create", user) as (action, connection):
            if checked_name("user", user) != caller.user:
                caller.require_admin()
            if expires_in is not None and not timedelta(0) < expires_in <= _LONGEST_LIFE:
                raise InvalidParams("A key's lifetime must be above zero and at most 100 years.")
            owner = user_id(connection, user, active=True)
            self._database.serialize(connection, "keys")
            taken = credentials.names_in_use(connection, owner)
            wanted = checked_name("key", name or "key")
            name = unused_name(wanted, taken) if number_name or not name else wanted
            if name.isdigit():
                raise InvalidParams("A key's name cannot be a number, which would read as another key's id.")
            if name in taken:
                raise Conflict(f"{user} has a key named {name}. Choose another name, or rotate or revoke that one.")
            key_id = credentials.add(
                connection,
                (roles.visible(connection, caller, project).id for project in project_names),
                expires_in,
                kind="key",
                user_id=owner,
                name=name,
                read_only=read_only,
                **_stored(secret),
            )
            action.detail = credentials.label(user, name, key_id)
        return secret

    def rotate(self, caller: Caller, key: str) -> str:
        """A new secret for the same key, so its limits, expiry and budget stay. The old secret ends at once."""
        secret = new_token(PREFIX)
        with self._audit.change(caller, "key_rotate") as (action, connection):
            row = find_key(connection, caller, key)
            action.detail = credentials.label(row.user, row.name, row.id)
            if (status := credentials.status_of(row)) != "active":
                raise Conflict(f"That key is {status}, and a new secret would be too. Create a new key.")
            connection.execute(update(table).where(table.c.id == row.id).values(_stored(secret)))
        return secret


def find_key(connection: Connection, caller: Caller, key: str) -> AnyRow:
    return credentials.find(connection, caller, key, Keys.kinds)


def _stored(secret: str) -> dict[str, Any]:
    return {"secret_hash": token_hash(secret), "last_four": secret[-4:]}
