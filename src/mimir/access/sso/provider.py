"""The OpenID Connect provider. Authlib builds the requests and checks the tokens."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client

from mimir.access.audit import printable
from mimir.access.tokens import token_hash
from mimir.contract.errors import Unauthorized, Unavailable

log = logging.getLogger(__name__)
Tokens = Mapping[str, Any]
_GOOGLE = "accounts.google.com"
_ENTRA = "login.microsoftonline."
_TIMEOUT_SECONDS = 10
_TRUE = (True, "true", "1")  # some providers send a string
# Entra answers interaction_required when a policy bars the person.
_REFUSALS = ("invalid_grant", "access_denied", "interaction_required", "login_required", "consent_required")


class Person(NamedTuple):
    """Someone as the provider describes them."""

    subject: str
    name: str  # a suggestion for their user name
    email: str | None  # for display only
    domain: str | None  # set only if the provider vouches for it
    groups: frozenset[str]


class Attempt(NamedTuple):
    """The one-time values of a sign-in. All follow from a secret in the browser, so any replica can finish it."""

    state: str
    nonce: str
    code_verifier: str

    @classmethod
    def of(cls, secret: str) -> "Attempt":
        return cls(*(token_hash(f"{name}:{secret}") for name in cls._fields))


class GrantRefused(Unauthorized):
    """The provider no longer honours a code or a refresh token."""


class _Client(OAuth2Mixin[httpx2.Response], OpenIDMixin, BaseApp[httpx2.Response]):
    client_cls = OAuth2Client


class Provider:
    """Nothing is fetched until it is needed, so the server starts while the provider is down."""

    def __init__(
        self, issuer: str, client_id: str, client_secret: str, *, scopes: str | None, groups_claim: str
    ) -> None:
        self.issuer = issuer.rstrip("/")  # or adding a slash to the setting would make everyone a stranger
        self.host = urlsplit(issuer).hostname or issuer
        self._scopes = scopes
        self._groups_claim = groups_claim
        self._client = _Client(
            FrameworkIntegration("oidc"),
            client_id=client_id,
            client_secret=client_secret,
            server_metadata_url=f"{self.issuer}/.well-known/openid-configuration",
            client_kwargs={"code_challenge_method": "S256", "timeout": _TIMEOUT_SECONDS},
        )

    def authorization_url(self, redirect_uri: str, attempt: Attempt) -> str:
        with self._asking() as metadata:
            optional = [
                scope for scope in ("groups", "offline_access") if scope in metadata.get("scopes_supported", ())
            ]
            asked = {"scope": self._scopes or " ".join(["openid", "email", "profile", *optional])}
            # The standard gives a refresh token only with this prompt. Entra needs none, and would want an admin.
            if not self.host.startswith(_ENTRA):
                asked["prompt"] = "consent"
            if self.host == _GOOGLE:
                asked["access_type"] = "offline"
            return str(self._client.create_authorization_url(redirect_uri, **attempt._asdict(), **asked)["url"])

    def redeem(self, redirect_uri: str, attempt: Attempt, code: str, named_issuer: str) -> tuple[Person, str | None]:
        """Exchanges the code that the browser brought back, for the person and their refresh token."""
        with self._asking() as metadata:
            if named_issuer and named_issuer != metadata["issuer"]:
                raise Unauthorized("The answer came from another identity provider. Sign in again.")
            tokens = self._client.fetch_access_token(
                redirect_uri, grant_type="authorization_code", code=code, code_verifier=attempt.code_verifier
            )
            if "id_token" not in tokens:
                raise Unauthorized("The identity provider sent no ID token. Its scopes must include openid.")
        return self.person(tokens, attempt.nonce), tokens.get("refresh_token")

    def refresh(self, refresh_token: str) -> Tokens:
        with self._asking():
            return self._client.fetch_access_token(grant_type="refresh_token", refresh_token=refresh_token)

    def person(self, tokens: Tokens, nonce: str | None = None) -> Person:
        """Reads the ID token and the user info, since providers differ in which of them holds the groups."""
        with self._asking() as metadata:
            signed: Mapping[str, Any] = self._client.parse_id_token(tokens, nonce) or {}
            # Without its expiry, Authlib uses the token as it is and spends no refresh token on it.
            bearer = {"access_token": tokens["access_token"], "token_type": "Bearer", "userinfo": signed}
            user_info = self._client.userinfo(token=bearer) if "userinfo_endpoint" in metadata else {}
            return self._described(signed, user_info)

    def _described(self, signed: Mapping[str, Any], user_info: Mapping[str, Any]) -> Person:
        claims = {**user_info, **signed}
        email = str(claims.get("email") or "")
        is_verified = any(  # xms_edov is Entra's word for it
            reply.get("email") == email and reply.get(name) in _TRUE
            for reply in (signed, user_info)
            for name in ("email_verified", "xms_edov")
        )
        domain = email.rpartition("@")[2] if is_verified and "@" in email else None
        if self.host == _GOOGLE:  # a private Google account can keep a company's address; only Workspace sets hd
            domain = claims.get("hd")
        groups = claims.get(self._groups_claim) or []
        return Person(
            subject=str(claims["sub"]),
            name=str(claims.get("preferred_username") or email or claims.get("name") or "").partition("@")[0],
            email=printable(email, 320) or None,
            domain=domain.lower() if domain else None,
            groups=frozenset(map(str, groups if isinstance(groups, list) else [groups])),
        )

    @contextmanager
    def _asking(self) -> Iterator[Mapping[str, Any]]:
        """Gives the provider's metadata, and turns whatever goes wrong with it into a ServiceError."""
        try:
            metadata = self._client.load_server_metadata()
            if "client_secret_basic" not in metadata.get(
                "token_endpoint_auth_methods_supported", ["client_secret_basic"]
            ):
                self._client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
            yield metadata
        except AuthlibBaseError as error:
            cause = printable(f"{error.error}: {error.description}", 200).rstrip(".: ")
            if error.error in _REFUSALS:
                raise GrantRefused(f"The identity provider refused ({cause}). Sign in again.") from None
            log.warning("the identity provider's answer was not accepted: %s", cause)
            raise Unauthorized(f"The identity provider's answer was not accepted ({cause}).") from None
        except (httpx2.HTTPError, ValueError, KeyError) as error:
            log.warning("the identity provider cannot be used: %s %s", type(error).__name__, printable(str(error), 200))
            raise Unavailable(f"The identity provider at {self.host} gave no usable answer. Try again.") from None
