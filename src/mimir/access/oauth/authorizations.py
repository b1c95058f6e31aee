"""An authorization's life in the database: consent, its code, its tokens and its end.

A refresh token is the authorization's lasting secret followed by a part that changes at each use. A spent token
therefore still leads to its authorization, and a replay is noticed with no record of old tokens.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from authlib.oauth2.rfc6749 import AuthorizationCodeMixin, InvalidGrantError, TokenMixin
from sqlalchemy import ColumnElement, delete, insert, select, update

from mimir.access import credentials, roles
from mimir.access.audit import Audit
from mimir.access.caller import Caller
from mimir.access.names import checked_name, name_from, unused_name
from mimir.access.oauth.clients import Client, scope_of
from mimir.access.tokens import new_token, token_hash
from mimir.storage import clock
from mimir.storage.database import AnyRow
from mimir.storage.tables.access import access_tokens, authorizations
from mimir.storage.tables.access import credentials as table

ACCESS_SECONDS = 3600
IDLE_DAYS = 90
_CODE_LIFE = timedelta(minutes=10)
_REFRESH_PREFIX = "mimir_refresh_"
_LASTING_LENGTH = len(new_token(_REFRESH_PREFIX))
_AUTHORIZATIONS = credentials.WITH_USER.add_columns(authorizations).join(authorizations)


@dataclass(frozen=True)
class Authorization(AuthorizationCodeMixin, TokenMixin):
    """A stored authorization, in the shape that Authlib asks of a code and of a token."""

    row: AnyRow
    lasting_secret: str = ""  # known only when it was found by a refresh token
    code_challenge_method = "S256"

    @property
    def code_challenge(self) -> str:
        return str(self.row.code_challenge)

    @property
    def is_active(self) -> bool:
        return credentials.status_of(self.row) == "active"

    def get_redirect_uri(self) -> str:
        return str(self.row.redirect_uri)

    def get_scope(self) -> str:
        return scope_of(read_only=self.row.read_only)

    def check_client(self, client: Any) -> bool:
        return bool(client.id == self.row.client_id)


class Authorizations:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._database = audit.database

    def create(
        self,
        caller: Caller,
        client: Client,
        *,
        code: str,
        code_challenge: str,
        redirect_uri: str,
        read_only: bool,
        project_names: Sequence[str],
    ) -> None:
        """Records a consent. The credential lapses with its code unless the client redeems that."""
        with self._audit.change(caller, "oauth_authorize") as (action, connection):
            self._database.serialize(connection, "keys")
            base = checked_name("key", name_from(client.name, "client"))
            taken = credentials.names_in_use(connection, caller.user_id)
            name = unused_name(f"client-{base}" if base.isdigit() else base, taken)
            credential_id = credentials.add(
                connection,
                (roles.visible(connection, caller, project).id for project in project_names),
                _CODE_LIFE,
                kind="oauth",
                user_id=caller.user_id,
                name=name,
                read_only=read_only,
                secret_hash=token_hash(new_token()),
                last_four="",
            )
            bound_to = {"client_id": client.id, "redirect_uri": redirect_uri, "code_challenge": code_challenge}
            connection.execute(
                insert(authorizations).values(credential_id=credential_id, code_hash=token_hash(code), **bound_to)
            )
            action.detail = f"{credentials.label(caller.user, name, credential_id)} {redirect_uri}"

    def by_code(self, code: str) -> Authorization | None:
        """Finds it whether or not the code has been used."""
        row = self._find(authorizations.c.code_hash == token_hash(code))
        return Authorization(row) if row else None

    def by_refresh_token(self, token: str) -> Authorization | None:
        """Finds it whether or not the token has been used."""
        row = self._find(table.c.secret_hash == token_hash(token[:_LASTING_LENGTH]))
        return Authorization(row, token[:_LASTING_LENGTH]) if row else None

    def by_access_token(self, token: str) -> Authorization | None:
        owner = select(access_tokens.c.credential_id).where(access_tokens.c.secret_hash == token_hash(token))
        row = self._find(table.c.id == owner.scalar_subquery())
        return Authorization(row) if row else None

    def issue(self, authorization: Authorization, spent_token: str | None, address: str | None) -> dict[str, Any]:
        """Trades the code, or the refresh token given, for new tokens. Using either twice revokes the authorization."""
        row, now = authorization.row, clock.now()
        lasting = authorization.lasting_secret or new_token(_REFRESH_PREFIX)
        access_token, refresh_token = new_token(credentials.ACCESS_TOKEN_PREFIX), new_token(lasting)
        unspent = update(authorizations).filter_by(
            credential_id=row.id, refresh_hash=token_hash(spent_token) if spent_token else None
        )
        with self._database.write() as connection:
            if is_first_use := connection.execute(unspent.values(refresh_hash=token_hash(refresh_token))).rowcount:
                renewed = {"secret_hash": token_hash(lasting), "expires_at": now + IDLE_DAYS * clock.DAY}
                connection.execute(update(table).where(table.c.id == row.id).values(renewed))
                # The token before this one stays good for calls that are under way.
                own = access_tokens.c.credential_id == row.id
                latest = select(access_tokens.c.secret_hash).where(own).order_by(access_tokens.c.expires_at.desc())
                connection.execute(
                    delete(access_tokens).where(own, access_tokens.c.secret_hash.not_in(latest.limit(1)))
                )
                stored = {"secret_hash": token_hash(access_token), "expires_at": now + ACCESS_SECONDS * clock.SECOND}
                connection.execute(insert(access_tokens).values(credential_id=row.id, **stored))
        if not is_first_use:
            self.revoke(authorization, f"its {'refresh token' if spent_token else 'code'} was used twice", address)
            raise InvalidGrantError("This was used before, so the authorization is revoked. Sign in again.")
        with self._audit.action(credentials.caller_of(row, address), "oauth_token", is_read=True):
            return {
                "token_type": "Bearer",
                "access_token": access_token,
                "expires_in": ACCESS_SECONDS,
                "refresh_token": refresh_token,
                "scope": authorization.get_scope(),
            }

    def revoke(self, authorization: Authorization, reason: str, address: str | None) -> None:
        row = authorization.row
        if not row.revoked_at:
            detail = f"{credentials.label(row.user, row.name, row.id)}: {reason}"
            with self._audit.change(credentials.caller_of(row, address), "key_revoke", detail) as (_, connection):
                credentials.mark_revoked(connection, row.id)

    def _find(self, which: ColumnElement[bool]) -> AnyRow | None:
        with self._database.read() as connection:
            return connection.execute(_AUTHORIZATIONS.where(which)).first()
