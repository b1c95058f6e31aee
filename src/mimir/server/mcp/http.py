"""POST /mcp."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from mimir.contract.errors import Forbidden, InvalidParams, ServiceError, Unavailable
from mimir.contract.limits import REQUEST_BYTES
from mimir.server.http.bodies import SMALL_BYTES, declared_size, read_body
from mimir.server.http.threads import in_bulk_thread, in_thread
from mimir.server.mcp.dispatcher import Dispatcher
from mimir.server.mcp.replies import Reply, refusal
from mimir.server.oauth import challenge
from mimir.server.services import Services

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class McpEndpoint:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._dispatcher = Dispatcher(services)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        address = request.client.host if request.client else None
        try:
            reply = await self._reply(request, address)
        except ServiceError as error:
            if not isinstance(error, Unavailable):
                self._services.audit.refusal(error, "request", None, address)
            reply = refusal(error, sent=request.headers)
            if reply.status == 401:
                reply = reply._replace(headers={"www-authenticate": challenge(self._services, request)})
        media_type = "application/json" if reply.body else None
        await Response(reply.body, reply.status, reply.headers, media_type)(scope, receive, send)

    async def _reply(self, request: Request, address: str | None) -> Reply:
        headers = dict(request.headers.items())
        if "origin" in headers and not self._is_allowed(headers["origin"]):
            raise Forbidden("Requests from this Origin are refused. MIMIR_PUBLIC_URL names the one that is allowed.")
        if request.method != "POST":
            return Reply(405, refusal(InvalidParams("This endpoint takes POST only.")).body, {"allow": "POST"})
        size, user_id = declared_size(request, REQUEST_BYTES), None
        if size is None or size > SMALL_BYTES:
            # A stranger gets no buffer. The key is checked again below, in case it was revoked during the upload.
            user_id = await in_thread(self._admit, headers)
        body = await read_body(request, REQUEST_BYTES, user_id)
        if len(body) > SMALL_BYTES:
            return await in_bulk_thread(self._post, body, headers, address)
        return await in_thread(self._post, body, headers, address)

    def _admit(self, headers: Mapping[str, str]) -> int:
        caller = self._services.credentials.authenticate(headers.get("authorization"))
        self._services.rate_limit.spend(caller.credential_id or 0, calls=0)
        return caller.user_id

    def _post(self, body: bytes, headers: Mapping[str, str], address: str | None) -> Reply:
        return self._dispatcher.post(
            self._services.credentials.authenticate(headers.get("authorization"), address), body, headers
        )

    def _is_allowed(self, origin: str) -> bool:
        """Host is not consulted: a proxy rewrites it, and DNS rebinding forges it."""
        try:
            return origin.lower() == self._services.settings.public_origin or urlsplit(origin).hostname in _LOOPBACK
        except ValueError:
            return False
