"""The routes under /v1."""

import logging
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.config import STARTUP_FAILURE

from mimir.contract.errors import NotFound, ServiceError, Unauthorized
from mimir.errors import MimirError
from mimir.server.gateway import replies
from mimir.server.gateway.anthropic_api import Messages
from mimir.server.gateway.apis import Api
from mimir.server.gateway.control import Control
from mimir.server.gateway.openai_apis import Chat, Responses
from mimir.server.http.bodies import read_body
from mimir.server.http.threads import in_thread
from mimir.server.services import Services
from mimir.spend.errors import BadField
from mimir.spend.grants import PREFIX
from mimir.spend.service import ROUTING_IS_OFF

if TYPE_CHECKING:
    from mimir.server.gateway.admission import Admission

log = logging.getLogger(__name__)
_CONTROL_BYTES = 64 * 1024
# OpenAI's SDK wants /v1 in its base URL and Anthropic's does not. With these, either address suits both.
_PATHS: dict[Api, tuple[str, str]] = {
    Chat(): ("/v1/chat/completions", "/chat/completions"),
    Responses(): ("/v1/responses", "/responses"),
    Messages(): ("/v1/messages", "/v1/v1/messages"),
}
_SERVED = ", ".join(["/v1/route", "/v1/grants/release", *(paths[0] for paths in _PATHS.values())])
_POST_ONLY = "This endpoint takes POST only."
_ALLOW = {"allow": "POST"}
Handler = Callable[[str, bytes, str | None], object]


class _Endpoint:
    """Starlette takes a function for a request handler, and anything else for an ASGI application."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)


class Gateway:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._admission: Admission | None = None
        apps: dict[str, ASGIApp] = {}
        if services.spend.is_on:
            from mimir.server.gateway import admission  # a server that does not route need not wait for aiohttp

            self._admission, control = admission.Admission(services.spend), Control(services)
            apps["/v1/route"] = partial(self._control, "route", control.route)
            apps["/v1/grants/release"] = partial(self._control, "grant_release", control.release)
            for api, paths in _PATHS.items():
                apps |= dict.fromkeys(paths, partial(self._call, self._admission, api))
        apps["/v1/{rest:path}"] = self._unknown
        self.routes: list[BaseRoute] = [Route(path, _Endpoint(app)) for path, app in apps.items()]

    async def __aenter__(self) -> None:
        if self._admission:  # only the routing file says how long records are kept
            self._services.spend.upkeep.start()

    async def __aexit__(self, *_: object) -> None:
        if self._admission:
            await self._admission.close()

    async def _control(self, tool: str, handle: Handler, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if request.method != "POST":
            return await replies.send_json(send, 405, {"error": "invalid_params", "message": _POST_ONLY}, _ALLOW)
        try:
            content = await read_body(request, _CONTROL_BYTES)
            answer = await in_thread(handle, _secret(request.headers), content, _address(request))
        except ServiceError as error:
            self._note_refusal(error, tool, request)
            field = {"field": error.field} if isinstance(error, BadField) else {}
            status, headers = replies.status_of(error)
            return await replies.send_json(send, status, {"error": error.code, "message": str(error), **field}, headers)
        return await replies.send_json(send, 200, answer, {})

    async def _call(self, admission: "Admission", api: Api, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if request.method != "POST":
            return await replies.send_json(send, 405, api.error(405, "invalid_params", _POST_ONLY), _ALLOW)
        headers = dict(request.headers.items())
        try:
            relay = await admission.admit(api, request, _secret(headers))
        except ServiceError as error:
            self._note_refusal(error, "gateway", request)
            status, extra = replies.status_of(error)
            field = error.field if isinstance(error, BadField) else None
            return await replies.send_json(send, status, api.error(status, error.code, str(error), field), extra)
        return await relay.run(headers, receive, send)

    async def _unknown(self, scope: Scope, receive: Receive, send: Send) -> None:
        api = Messages() if "anthropic-version" in Request(scope).headers else Chat()
        message = f"This gateway serves only {_SERVED}." if self._admission else ROUTING_IS_OFF
        await replies.send_json(send, 404, api.error(404, NotFound.code, message), {})

    def _note_refusal(self, error: ServiceError, tool: str, request: Request) -> None:
        if isinstance(error, Unauthorized):
            self._services.audit.refusal(error, tool, None, _address(request))


def open_gateway(services: Services) -> Gateway:
    """A fault in the routing file or the providers' keys stops the server, with the code that no supervisor retries."""
    try:
        return Gateway(services)
    except MimirError as error:
        log.error("MIMIR_CONFIG: %s", error)
        sys.exit(STARTUP_FAILURE)


def _secret(headers: Mapping[str, str]) -> str:
    """Anthropic's SDK sends x-api-key, and with it any bearer token that it finds in its environment."""
    scheme, _, token = headers.get("authorization", "").strip().partition(" ")
    bearer, api_key = token.strip() if scheme.lower() == "bearer" else "", headers.get("x-api-key", "").strip()
    return api_key if api_key.startswith(PREFIX) or not bearer else bearer


def _address(request: Request) -> str | None:
    return request.client.host if request.client else None
