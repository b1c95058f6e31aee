"""The OAuth endpoints that programs call, and the documents by which MCP clients find them."""

from collections.abc import Callable
from functools import partial

from authlib.common.security import is_secure_transport
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from mimir.access.oauth import documents
from mimir.access.oauth.clients import GRANT_TYPES, SCOPES
from mimir.access.oauth.server import OAuthServer, Reply
from mimir.contract.errors import NotFound, ServiceError
from mimir.server.http.bodies import SMALL_BYTES, read_body
from mimir.server.http.errors import http_headers, http_status
from mimir.server.http.threads import in_thread
from mimir.server.services import Services
from mimir.server.web.forms import parse_fields

_RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_Handler = Callable[[Services, OAuthServer, bytes], Reply]


def oauth_server(services: Services, request: Request) -> OAuthServer:
    address = request.client.host if request.client else None
    fetch = documents.fetch if services.settings.oauth_client_documents == "on" else None
    return OAuthServer(services.audit, services.rate_limit, _origin(services, request), address, fetch)


def challenge(services: Services, request: Request) -> str:
    """The WWW-Authenticate header of a 401 from /mcp, which tells a client where to sign in."""
    if not is_secure_transport(origin := _origin(services, request)):
        return "Bearer"
    refused = 'error="invalid_token", ' if "authorization" in request.headers else ""
    return f'Bearer {refused}resource_metadata="{origin}{_RESOURCE_METADATA}/mcp", scope="{" ".join(SCOPES)}"'


def require_https(server: OAuthServer) -> None:
    if not is_secure_transport(server.origin):
        raise NotFound("OAuth needs https. An admin sets MIMIR_PUBLIC_URL to the server's https address.")


def oauth_routes(services: Services) -> list[BaseRoute]:
    handlers: list[tuple[str, str, _Handler]] = [
        ("GET", _RESOURCE_METADATA, _resource_metadata),
        ("GET", f"{_RESOURCE_METADATA}/mcp", _resource_metadata),
        ("GET", "/.well-known/oauth-authorization-server", _server_metadata),
        ("POST", "/oauth/register", lambda _, server, body: server.register(body)),
        ("POST", "/oauth/token", lambda _, server, body: server.create_token_response(_fields(body))),
        ("POST", "/oauth/revoke", lambda _, server, body: server.create_endpoint_response("revocation", _fields(body))),
        ("POST", "/oauth/device", _start_device_login),
    ]
    return [Route(path, partial(_serve, services, handler), methods=[method]) for method, path, handler in handlers]


async def _serve(services: Services, handler: _Handler, request: Request) -> Response:
    try:
        body = await read_body(request, SMALL_BYTES)
        reply = await in_thread(handler, services, oauth_server(services, request), body)
    except ServiceError as error:
        status = http_status(error)
        code = "temporarily_unavailable" if status in (429, 503) else "invalid_request"
        reply = Reply(status, {"error": code, "error_description": str(error)}, http_headers(error))
    return JSONResponse(reply.body, reply.status, {"Cache-Control": "no-store"} | reply.headers)


def _resource_metadata(_services: Services, server: OAuthServer, _body: bytes) -> Reply:
    require_https(server)
    document = {
        "resource": f"{server.origin}/mcp",
        "resource_name": "Mimir",
        "authorization_servers": [server.origin],
        "scopes_supported": SCOPES,
        "bearer_methods_supported": ["header"],
    }
    return Reply(200, document, {})


def _server_metadata(_services: Services, server: OAuthServer, _body: bytes) -> Reply:
    require_https(server)
    document = {
        "issuer": server.origin,
        "authorization_endpoint": f"{server.origin}/oauth/authorize",
        "token_endpoint": f"{server.origin}/oauth/token",
        "registration_endpoint": f"{server.origin}/oauth/register",
        "revocation_endpoint": f"{server.origin}/oauth/revoke",
        "scopes_supported": SCOPES,
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "client_id_metadata_document_supported": server.fetch is not None,
        "authorization_response_iss_parameter_supported": True,
    }
    return Reply(200, document, {})


def _start_device_login(services: Services, server: OAuthServer, body: bytes) -> Reply:
    if not services.settings.oidc_issuer and not services.users.anyone_has_a_password():
        raise NotFound("Nobody can sign in to this server with a browser yet. Use a key.")
    return server.create_endpoint_response("device_authorization", _fields(body))


def _fields(body: bytes) -> list[tuple[str, str]]:
    return parse_fields(body).multi_items()


def _origin(services: Services, request: Request) -> str:
    return services.settings.public_origin or f"{request.url.scheme}://{request.url.netloc}".lower()
