"""OAuth clients. All are public, and none is stored: a client's id is its metadata, or the address of it."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
from authlib.common.security import is_secure_transport
from authlib.oauth2.rfc6749 import ClientMixin, InvalidClientError, JsonRequest
from authlib.oauth2.rfc7591 import ClientRegistrationEndpoint, InvalidClientMetadataError, InvalidRedirectURIError
from authlib.oauth2.rfc8628 import DEVICE_CODE_GRANT_TYPE
from msgspec import Meta

from mimir.access.audit import printable
from mimir.contract.errors import InvalidParams

COMMAND_LINE = "mimir-cli"
SCOPES = ("read", "write")
GRANT_TYPES = ("authorization_code", "refresh_token")
_REGISTERED = "client."
_LONGEST_ID = 1200  # it travels in an address, and in a cookie during sign-in
_LONGEST_NAME = 80
_UNSAFE_SCHEMES = ("javascript", "vbscript", "data", "blob", "file", "filesystem", "about", "ftp", "ws", "wss")
_PLAIN_URI = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:/[!$-\[\]-~]*")  # no fragment, space, quote or backslash
_LOOPBACK_PORT = re.compile(r"^(http://(?:localhost|127\.0\.0\.1|\[::1\]))(?::[0-9]{1,5})?(?=[/?]|\Z)")


class Metadata(msgspec.Struct, omit_defaults=True):
    redirect_uris: Annotated[list[str], Meta(min_length=1)]
    client_name: str | None = None
    client_id: str | None = None


@dataclass(frozen=True)
class Client(ClientMixin):
    """At the token endpoint only `id` is known. That is enough, since a code is bound to its client and redirect."""

    id: str
    name: str = ""
    redirect_uris: tuple[str, ...] = ()

    @property
    def publisher(self) -> str | None:
        """The host that serves its metadata. A registered client has none, so its name is only its own claim."""
        return None if self.id.startswith(_REGISTERED) else urlsplit(self.id).hostname

    def get_client_id(self) -> str:
        return self.id

    def get_default_redirect_uri(self) -> str | None:
        return self.redirect_uris[0] if len(self.redirect_uris) == 1 else None

    def get_allowed_scope(self, scope: str | None) -> str:
        """Scopes that mean nothing here are ignored, since clients send their own."""
        return scope_of(read_only=set(SCOPES).intersection((scope or "").split()) == {"read"})

    def check_redirect_uri(self, redirect_uri: str) -> bool:
        """Matches exactly, but for a loopback port, which a native client picks anew each time."""
        return _LOOPBACK_PORT.sub(r"\1", redirect_uri) in {_LOOPBACK_PORT.sub(r"\1", uri) for uri in self.redirect_uris}

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return method == "none" and (endpoint != "device_authorization" or self.id == COMMAND_LINE)

    def check_response_type(self, response_type: str) -> bool:
        return response_type == "code"

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type == DEVICE_CODE_GRANT_TYPE if self.id == COMMAND_LINE else grant_type in GRANT_TYPES


class Registration(ClientRegistrationEndpoint[Client]):
    """Dynamic registration. It writes nothing, so it can be open to anyone.

    The id needs no signature: whoever could forge one could as well register it.
    """

    def authenticate_token(self, request: JsonRequest) -> bool:
        return True

    def get_server_metadata(self) -> None:
        return None

    def extract_client_metadata(self, request: JsonRequest) -> dict[str, Any]:
        asked = super().extract_client_metadata(request)
        if not (uris := asked.get("redirect_uris")) or not all(map(_is_safe_redirect, uris)):
            raise InvalidRedirectURIError("Give redirect_uris that use https, a loopback address or an app's scheme.")
        return {
            "client_name": printable(asked.get("client_name") or "", _LONGEST_NAME),
            "redirect_uris": uris,
            "token_endpoint_auth_method": "none",
            "grant_types": list(GRANT_TYPES),
            "response_types": ["code"],
        }

    def generate_client_info(self, request: JsonRequest, client_metadata: Any = None) -> dict[str, Any]:
        packed = msgspec.json.encode(msgspec.convert(client_metadata, Metadata))
        client_id = _REGISTERED + base64.urlsafe_b64encode(packed).decode().rstrip("=")
        if len(client_id) > _LONGEST_ID:
            raise InvalidClientMetadataError("The name and redirect_uris may take about 800 bytes together.")
        return {"client_id": client_id}

    def save_client(self, client_info: dict[str, Any], client_metadata: dict[str, Any], request: JsonRequest) -> Client:
        return Client(client_info["client_id"])


def scope_of(*, read_only: bool) -> str:
    return "read" if read_only else " ".join(SCOPES)


def described(client_id: str, fetch: Callable[[str], bytes] | None) -> Client:
    """The client with its name and redirects, from a registered id or from a client ID metadata document."""
    is_document = fetch is not None and client_id.startswith("https://")
    if len(client_id) > _LONGEST_ID or not (is_document or client_id.startswith(_REGISTERED)):
        raise InvalidClientError("This client is not known here. Remove the server from it, and add it again.")
    try:
        encoded = f"{client_id.removeprefix(_REGISTERED)}=="
        packed = fetch(client_id) if fetch and is_document else base64.urlsafe_b64decode(encoded)
        metadata = msgspec.json.decode(packed, type=Metadata)
    except (ValueError, RecursionError) as error:
        raise InvalidParams(f"The client's metadata cannot be read ({printable(str(error), 100)}).") from None
    if is_document and metadata.client_id != client_id:
        raise InvalidClientError("The client's metadata document names another client_id.")
    name = printable(metadata.client_name or "", _LONGEST_NAME).strip() or "An unnamed client"
    return Client(client_id, name, tuple(filter(_is_safe_redirect, metadata.redirect_uris)))


def _is_safe_redirect(uri: str) -> bool:
    scheme = uri.partition(":")[0].lower()
    if not _PLAIN_URI.fullmatch(uri) or scheme in _UNSAFE_SCHEMES:
        return False
    return is_secure_transport(uri) if scheme in ("http", "https") else "[" not in uri
