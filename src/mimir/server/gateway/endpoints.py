"""The gateway's routes."""

import logging
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.routing import BaseRoute, Route
from starlette.types import Receive, Scope, Send
from uvicorn.config import STARTUP_FAILURE

from mimir.contract.errors import NotFound, ServiceError, Unauthorized
from mimir.errors import MimirError
from mimir.server.gateway import replies
from mimir.server.gateway.admission import sent_key
from mimir.server.gateway.control import Control
from mimir.server.gateway.formats import FORMATS
from mimir.server.gateway.formats.base import Format
from mimir.server.http.bodies import read_body
from mimir.server.http.errors import http_status
from mimir.server.http.threads import in_thread
from mimir.server.services import Services
from mimir.spend.errors import BadField
from mimir.spend.service import ROUTING_IS_OFF

if TYPE_CHECKING:
    from mimir.server.gateway.calls import ModelCalls

log = logging.getLogger(__name__)
_CONTROL_BYTES = 64 * 1024
Handler = Callable[[Request, Send], Awaitable[None]]
ControlHandler = Callable[[str, bytes, str | None], object]


class _Application:
    """Wraps a handler as an ASGI application, which Starlette hands `send` to."""

    def __init__(self, handler: Handler) -> None:
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._handler(Request(scope, receive), send)


class Gateway:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._calls: ModelCalls | None = None
        handlers: dict[str, Handler] = {}
        if services.spend.is_on:
            from mimir.server.gateway import calls  # a server that does not route need not wait for aiohttp

            self._calls, control = calls.ModelCalls(services), Control(services)
            for format in FORMATS:
                for endpoint in format.endpoints:
                    call = partial(self._serve, "POST", format, partial(self._calls.call, format, endpoint))
                    handlers |= dict.fromkeys(endpoint.paths, call)
                handlers |= dict.fromkeys(format.model_list_paths, partial(self._list_models, self._calls))
            handlers["/v1/route"] = partial(self._control, "route", control.route)
            handlers["/v1/grants/release"] = partial(self._control, "grant_release", control.release)
        for prefix in sorted({format.endpoints[0].paths[0].split("/")[1] for format in FORMATS}):
            handlers[f"/{prefix}/{{rest:path}}"] = self._unknown
        self.routes: list[BaseRoute] = [Route(path, _Application(handler)) for path, handler in handlers.items()]

    async def __aenter__(self) -> None:
        if self._calls:  # only the routing file says how long records are kept
            self._services.spend.upkeep.start()

    async def __aexit__(self, *_: object) -> None:
        if self._calls:
            await self._calls.close()

    async def _serve(self, method: str, format: Format, handler: Handler, request: Request, send: Send) -> None:
        if request.method != method:
            error = format.error(405, "invalid_params", f"This endpoint takes {method} only.")
            return await replies.json_reply(405, error, {"allow": method}).send(send)
        try:
            return await handler(request, send)
        except ServiceError as error:
            self._audit_bad_key(error, "gateway", request)
            return await replies.refusal(format, error, request.headers.get("user-agent", "")).send(send)

    async def _list_models(self, calls: "ModelCalls", request: Request, send: Send) -> None:
        format = _format_of_client(request)
        await self._serve("GET", format, partial(calls.list_models, format), request, send)

    async def _control(self, tool: str, handle: ControlHandler, request: Request, send: Send) -> None:
        if request.method != "POST":
            body = {"error": "invalid_params", "message": "This endpoint takes POST only."}
            return await replies.json_reply(405, body, {"allow": "POST"}).send(send)
        try:
            content = await read_body(request, _CONTROL_BYTES)
            reply = replies.json_reply(
                200, await in_thread(handle, sent_key(request.headers)[0], content, _address(request))
            )
        except ServiceError as error:
            self._audit_bad_key(error, tool, request)
            body = {"error": error.code, "message": str(error)}
            body |= {"field": error.field} if isinstance(error, BadField) else {}
            reply = replies.json_reply(http_status(error), body, replies.refusal_headers(error))
        return await reply.send(send)

    async def _unknown(self, request: Request, send: Send) -> None:
        served = [endpoint.paths[0].replace(":path", "") for format in FORMATS for endpoint in format.endpoints]
        message = f"This gateway serves only {', '.join(served)}, /v1/models, /v1/route and /v1/grants/release."
        await replies.refusal(_format_of_client(request), NotFound(message if self._calls else ROUTING_IS_OFF)).send(
            send
        )

    def _audit_bad_key(self, error: ServiceError, tool: str, request: Request) -> None:
        if isinstance(error, Unauthorized):
            self._services.audit.refusal(error, tool, None, _address(request))


def open_gateway(services: Services) -> Gateway:
    """Build the gateway. A fault in its settings stops the server, with the exit code that no supervisor retries."""
    try:
        return Gateway(services)
    except MimirError as error:
        log.error("MIMIR_CONFIG: %s", error)
        sys.exit(STARTUP_FAILURE)


def _format_of_client(request: Request) -> Format:
    """Return the format of a request on a path that is not one format's own."""
    listing = [format for format in FORMATS if request.url.path in format.model_list_paths] or FORMATS
    return next((format for format in listing if format.client_header in request.headers), listing[0])


def _address(request: Request) -> str | None:
    return request.client.host if request.client else None
