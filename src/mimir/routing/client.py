"""Ask a router service for a placement and a grant."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol, Self

import httpx2
import msgspec

from mimir import redact
from mimir.errors import InvalidConfig, InvalidDescriptor, InvalidResponse, RouterError
from mimir.routing.descriptor import Descriptor
from mimir.routing.response import RouteResponse
from mimir.routing.sessions import checked_url
from mimir.validation import mapping, seconds

RouteRequest = Descriptor | Mapping[str, Any]


class RouterClient(Protocol):
    """Anything that answers route requests."""

    def route(self, request: RouteRequest) -> RouteResponse:
        """Send a descriptor's fields, with `workflow_id`, `step_id` and `parent_step_id` if there are any."""


class AsyncRouterClient(Protocol):
    """A `RouterClient` to await."""

    async def route(self, request: RouteRequest) -> RouteResponse:
        """As `RouterClient.route`."""


class _Exchange:
    """Builds route requests and reads their answers, for both HTTP clients."""

    def __init__(self, base_url: str, key: str) -> None:
        self.url = checked_url(base_url, "base_url").rstrip("/") + "/v1/route"
        self._key = key.strip() if isinstance(key, str) else ""
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise InvalidConfig("key", "must be a non-empty string of printable ASCII")
        self.headers = {"authorization": f"Bearer {self._key}", "content-type": "application/json"}
        # Loading the trusted certificates takes longer than a route does, and plain HTTP needs none.
        self.verify = self.url.lower().startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def body(self, request: RouteRequest) -> bytes:
        if isinstance(request, Descriptor):
            return msgspec.json.encode(request)
        try:
            return msgspec.json.encode(dict(mapping(request, "request", InvalidDescriptor)))
        except (TypeError, UnicodeError) as error:
            raise InvalidDescriptor("request", f"must hold only JSON values ({error})") from None

    @contextmanager
    def transport(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise RouterError(self._masked(f"no answer from {self.url}: {error!r}")) from None

    def read(self, response: httpx2.Response) -> RouteResponse:
        try:
            body = msgspec.json.decode(response.content)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            body = None
        if response.status_code != 200:
            code = body.get("error") if isinstance(body, dict) else None
            shown = response.text if body is None else msgspec.json.encode(redact.value(body)).decode()
            raise RouterError(
                f"the router answered {response.status_code}: {redact.truncate(self._masked(shown), 500)}",
                response.status_code,
                self._masked(code) if isinstance(code, str) else None,
            )
        if body is None:
            raise InvalidResponse("response", "is not JSON")
        return RouteResponse.from_wire(body)

    def _masked(self, message: str) -> str:
        return redact.text(message.replace(self._key, redact.MASK))


class HttpRouterClient:
    """Posts to `{base_url}/v1/route`, once: a retry could mint a second grant. Close it, or use `with`.

    Either verdict is an answer. Any other status, a time-out or a failed connection raises `RouterError`.
    """

    def __init__(self, base_url: str, key: str, *, timeout: float = 10) -> None:
        self._exchange = _Exchange(base_url, key)
        self._http = httpx2.Client(
            headers=self._exchange.headers,
            verify=self._exchange.verify,
            timeout=seconds(timeout, "timeout", InvalidConfig),
        )

    def route(self, request: RouteRequest) -> RouteResponse:
        """As `RouterClient.route`."""
        with self._exchange.transport():
            response = self._http.post(self._exchange.url, content=self._exchange.body(request))
        return self._exchange.read(response)

    def close(self) -> None:
        """Close the connections."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncHttpRouterClient:
    """An `HttpRouterClient` to await. Close it, or use `async with`."""

    def __init__(self, base_url: str, key: str, *, timeout: float = 10) -> None:
        self._exchange = _Exchange(base_url, key)
        self._http = httpx2.AsyncClient(
            headers=self._exchange.headers,
            verify=self._exchange.verify,
            timeout=seconds(timeout, "timeout", InvalidConfig),
        )

    async def route(self, request: RouteRequest) -> RouteResponse:
        """As `RouterClient.route`."""
        with self._exchange.transport():
            response = await self._http.post(self._exchange.url, content=self._exchange.body(request))
        return self._exchange.read(response)

    async def aclose(self) -> None:
        """Close the connections."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
