"""Authlib's authorization server for one request, and the grants that tie it to Mimir's tables."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from authlib.oauth2 import OAuth2Error, rfc6749, rfc7009, rfc7636, rfc8628, rfc9207
from authlib.oauth2.rfc6749.requests import BasicOAuth2Payload, JsonRequest, OAuth2Request

from mimir.access.audit import Audit
from mimir.access.caller import Caller
from mimir.access.keys import Keys
from mimir.access.oauth import clients, devices
from mimir.access.oauth.authorizations import Authorization, Authorizations
from mimir.access.oauth.clients import Client
from mimir.access.rate_limit import RateLimit
from mimir.contract.errors import InvalidParams
from mimir.storage import clock

# Authlib refuses a request whose own address is not https. Behind a proxy that is unknown, so the edge decides.
_SECURE_URI = "https://localhost/"
Fields = Sequence[tuple[str, str]]


class Reply(NamedTuple):
    status: int
    body: Any
    headers: dict[str, str]


@dataclass(frozen=True)
class Consent:
    """What a user allows a client."""

    caller: Caller
    read_only: bool
    project_names: Sequence[str]


class AuthorizationRequest(NamedTuple):
    """A valid request, as the consent page shows it."""

    client: Client
    redirect_uri: str
    read_only: bool


class _Request(OAuth2Request[Client, Any]):
    def __init__(self, fields: Fields) -> None:
        super().__init__("POST", _SECURE_URI)
        self.resources = [value for name, value in fields if name == "resource"]
        single = [(name, value) for name, value in fields if name != "resource"]
        if len(dict(single)) < len(single):
            raise rfc6749.InvalidRequestError("A parameter is repeated.")
        self.payload = BasicOAuth2Payload(dict(single))

    @property
    def form(self) -> Mapping[str, str]:
        return self.payload.data


class OAuthServer(rfc6749.AuthorizationServer[Client, Any, Reply]):
    """Serves one request that came from `address` to `origin`. Its only resource is that origin's /mcp."""

    def __init__(
        self,
        audit: Audit,
        rate_limit: RateLimit,
        origin: str,
        address: str | None,
        fetch: Callable[[str], bytes] | None,
    ) -> None:
        super().__init__()
        self.origin, self.address, self.rate_limit = origin, address, rate_limit
        self.authorizations, self.devices, self.keys = Authorizations(audit), devices.DeviceCodes(audit), Keys(audit)
        self.fetch = fetch  # gets client ID metadata documents, if they are accepted
        self._described: Client | None = None
        self.register_grant(_CodeGrant, [_Pkce()])
        self.register_grant(_RefreshGrant)
        self.register_grant(_DeviceGrant)
        self.register_extension(_Issuer(origin))
        self.register_endpoint(clients.Registration)
        self.register_endpoint(_Revocation(self))
        self.register_endpoint(_DeviceAuthorization(self))

    def check(self, fields: Fields, caller: Caller) -> AuthorizationRequest:
        """Validates an authorization request. A fault is shown, not redirected, as anyone can register a redirect."""
        grant = self._consent_grant(fields, caller)
        return AuthorizationRequest(grant.client, grant.redirect_uri or "", grant.request.scope == "read")

    def answer(self, fields: Fields, caller: Caller, consent: Consent | None) -> str:
        """Records the user's consent, or their refusal, and gives the address to send them back to."""
        grant = self._consent_grant(fields, caller)
        return self.create_authorization_response(grant.request, consent, grant).headers["Location"]

    def register(self, body: bytes) -> Reply:
        request = JsonRequest("POST", _SECURE_URI)
        document = {}
        with suppress(ValueError, RecursionError):  # Authlib refuses an empty one
            document = msgspec.json.decode(body, type=dict[str, Any])
        # Some clients send null for what they leave out.
        request.payload = BasicOAuth2Payload({name: value for name, value in document.items() if value is not None})  # type: ignore[assignment]
        return self.create_endpoint_response(clients.Registration.ENDPOINT_NAME, request)

    def require_own_resource(self, request: Any) -> None:
        if any(each.lower().rstrip("/") not in (self.origin, f"{self.origin}/mcp") for each in request.resources):
            raise OAuth2Error("Tokens from here are only for this server's /mcp.", error="invalid_target")

    def query_client(self, client_id: str) -> Client:
        return self._described or Client(client_id)

    def save_token(self, token: dict[str, Any], request: OAuth2Request[Client, Any]) -> None:
        """Each grant stores its tokens as it makes them, in the transaction that spends what they replace."""

    def send_signal(self, name: str, *args: Any, **kwargs: Any) -> None:
        pass

    def create_oauth2_request(self, request: Any) -> OAuth2Request[Client, Any]:
        return request if isinstance(request, _Request) else _Request(request)

    def create_json_request(self, request: JsonRequest) -> JsonRequest:
        return request

    def handle_response(self, status: int | None, body: Any, headers: list[tuple[str, str]]) -> Reply:
        return Reply(status or 200, body, dict(headers))

    def _consent_grant(self, fields: Fields, caller: Caller) -> Any:
        try:
            request = _Request(fields)
            self.require_own_resource(request)
            self._described = clients.described(request.payload.client_id or "", self.fetch)
            return self.get_consent_grant(request, caller)
        except OAuth2Error as error:
            raise InvalidParams(f"The client's request is not valid ({error.error}). {error.description}") from None


class _Pkce(rfc7636.CodeChallenge):
    SUPPORTED_CODE_CHALLENGE_METHOD = ["S256"]  # noqa: RUF012


@dataclass
class _Issuer(rfc9207.IssuerParameter):
    issuer: str

    def get_issuer(self) -> str:
        return self.issuer


class _PublicGrant(rfc6749.BaseGrant[Client, Any]):
    TOKEN_ENDPOINT_AUTH_METHODS = ["none"]  # noqa: RUF012
    server: Any  # an OAuthServer, which Authlib's mixins do not let a subclass say

    def usable(self, authorization: Authorization | None) -> Authorization | None:
        self.server.require_own_resource(self.request)
        if (
            not authorization
            or not authorization.is_active
            or authorization.row.client_id != self.request.form["client_id"]
        ):
            return None
        self.server.rate_limit.spend(authorization.row.id)
        return authorization

    def authenticate_user(self, authorization: Authorization) -> Authorization:
        return authorization

    def generate_token(self, user: Any = None, *_: Any, **__: Any) -> dict[str, Any]:
        is_refresh = self.GRANT_TYPE == "refresh_token"
        spent_token = self.request.form["refresh_token"] if is_refresh else None
        return dict(self.server.authorizations.issue(user, spent_token, self.server.address))


class _CodeGrant(_PublicGrant, rfc6749.AuthorizationCodeGrant[Client, Any, Authorization]):
    def save_authorization_code(self, code: str, request: OAuth2Request[Client, Any]) -> None:
        consent: Consent = request.user
        self.server.authorizations.create(
            consent.caller,
            request.client,
            code=code,
            code_challenge=request.form["code_challenge"],
            redirect_uri=request.payload.redirect_uri or "",
            read_only=consent.read_only or request.scope == "read",
            project_names=consent.project_names,
        )

    def query_authorization_code(self, code: str, client: Client) -> Authorization | None:
        return self.usable(self.server.authorizations.by_code(code))

    def delete_authorization_code(self, authorization_code: Authorization) -> None:
        """Issuing the tokens has spent it."""


class _RefreshGrant(_PublicGrant, rfc6749.RefreshTokenGrant[Client, Any, Authorization]):
    def authenticate_refresh_token(self, refresh_token: str) -> Authorization | None:
        return self.usable(self.server.authorizations.by_refresh_token(refresh_token))

    def _validate_token_scope(self, token: Authorization) -> None:
        """The scope stays what the user allowed. Clients repeat the one they first asked for, which may be wider."""

    def revoke_old_credential(self, refresh_token: Authorization) -> None:
        """Issuing the tokens has spent it."""


class _Revocation(rfc7009.RevocationEndpoint[Client, Any, Authorization]):
    CLIENT_AUTH_METHODS = ["none"]  # noqa: RUF012
    server: Any

    def query_token(self, token_string: str, token_type_hint: str) -> Authorization | None:
        store: Authorizations = self.server.authorizations
        return (store.by_refresh_token if token_type_hint == "refresh_token" else store.by_access_token)(token_string)

    def revoke_token(self, token: Authorization, request: OAuth2Request[Client, Any]) -> None:
        self.server.authorizations.revoke(token, "its client gave it up", self.server.address)


class _DeviceAuthorization(rfc8628.DeviceAuthorizationEndpoint[Client, Any]):
    CLIENT_AUTH_METHODS = ["none"]  # noqa: RUF012
    EXPIRES_IN = devices.LIFE_SECONDS
    INTERVAL = 2
    server: Any

    def authenticate_client(self, request: OAuth2Request[Client, Any]) -> Client:
        self._device = request.form.get("device", "")
        return super().authenticate_client(request)

    def get_verification_uri(self) -> str:
        return f"{self.server.origin}/device"

    def save_device_credential(self, client_id: str, scope: str | None, data: dict[str, Any]) -> None:
        self.server.devices.create(data["device_code"], data["user_code"], self._device, self.server.address)


class _DeviceGrant(rfc8628.DeviceCodeGrant[Client, Any, rfc8628.DeviceCredentialDict]):
    """Its token is an API key, since many processes share a login and none of them could safely refresh it."""

    TOKEN_ENDPOINT_AUTH_METHODS = ["none"]  # noqa: RUF012
    server: OAuthServer

    def query_device_credential(self, device_code: str) -> rfc8628.DeviceCredentialDict | None:
        if not (row := self.server.devices.find(device_code)):
            return None
        self._row = row
        expires_at = row.expires_at / clock.SECOND
        return rfc8628.DeviceCredentialDict(
            client_id=clients.COMMAND_LINE, user_code=row.user_code, expires_at=expires_at
        )

    def query_user_grant(self, user_code: str) -> tuple[Caller, bool] | None:
        if self._row.approved is None:
            return None
        return Caller(user_id=self._row.user_id, user=self._row.user, address=self.server.address), self._row.approved

    def should_slow_down(self, credential: rfc8628.DeviceCredentialDict) -> bool:
        return False  # a poll costs one read

    def delete_device_credential(self, credential: rfc8628.DeviceCredentialDict) -> None:
        if not self.server.devices.spend(self.request.form["device_code"]):
            raise rfc6749.InvalidGrantError()

    def generate_token(self, user: Any = None, *_: Any, **__: Any) -> dict[str, Any]:
        key = self.server.keys.create(user, user.user, name=self._row.device, number_name=True)
        return {"token_type": "Bearer", "access_token": key}
