"""The connections to one lane's provider. Its key goes no further than this."""

import ipaddress
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from mimir import redact
from mimir.server.gateway.meter import MOST_BYTES, Oversized
from mimir.server.gateway.request import ModelRequest
from mimir.spend.config import Lane

# Nothing of the request has left when one of these is raised.
NOT_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
_CONNECT_SECONDS = 10
# A call sent on a connection that the other end is closing is charged, so let go first. Local model
# servers close after five idle seconds, and hosted ones after a minute or more.
_IDLE_SECONDS = {"http": 3, "https": 25}
_SHORTEST_KEY = 8  # anything shorter is a stand-in such as "ollama", and may well be in a reply
_PASSED_HEADERS = ("content-type", "request-id", "x-request-id", "retry-after", "retry-after-ms", "x-should-retry")
_HEADERS = {"content-type": "application/json", "accept-encoding": "identity", "user-agent": "mimir"}


class Upstream:
    def __init__(self, name: str, lane: Lane, key: str | None) -> None:
        self.name = name
        self._lane = lane
        self._key = key
        self._secret = key.encode() if key and len(key) >= _SHORTEST_KEY else None
        self._urls: dict[str, URL] = {}
        self._proxy = _proxy_for(URL(lane.base_url))
        self._session: aiohttp.ClientSession | None = None

    async def post(self, request: ModelRequest, path: str, content: bytes) -> aiohttp.ClientResponse:
        """Send a request, following no redirect: that would take the key to an address that nobody configured."""
        url = self._urls.get(path) or self._urls.setdefault(path, URL(self._lane.base_url + path))
        self._session = self._session or self._open(url)
        headers = request.format.headers(request.headers, self._key, is_strict=request.inspection.is_strict)
        return await self._session.post(url, data=content, headers=headers, allow_redirects=False, proxy=self._proxy)

    async def read(self, reply: aiohttp.ClientResponse) -> bytes:
        """Read a whole reply, without the provider's key."""
        chunks, size = [], 0
        while chunk := await reply.content.readany():
            size += len(chunk)
            if size > MOST_BYTES:
                raise Oversized
            chunks.append(chunk)
        return self.scrub(b"".join(chunks))

    def passed_headers(self, reply: aiohttp.ClientResponse) -> dict[str, str]:
        """Return the reply's headers that a caller may see. The others describe the provider account."""
        given = ((name, reply.headers.get(name)) for name in _PASSED_HEADERS)
        return {name: self.scrub(text.encode("ascii", "replace")).decode() for name, text in given if text}

    def scrub(self, content: bytes) -> bytes:
        """Mask the provider's key, which some error messages quote."""
        return content.replace(self._secret, redact.MASK.encode()) if self._secret else content

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _open(self, url: URL) -> aiohttp.ClientSession:
        silence = self._lane.timeout_seconds
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS[url.scheme]),
            timeout=aiohttp.ClientTimeout(connect=min(_CONNECT_SECONDS, silence), sock_read=silence),
            cookie_jar=aiohttp.DummyCookieJar(),  # a cookie would pass from one caller to the next
            headers=_HEADERS,
        )


def _proxy_for(url: URL) -> str | None:
    """Read HTTPS_PROXY and its kin once, since aiohttp's own reading of them takes a thread for each call."""
    host = url.host or ""
    try:
        is_loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = host == "localhost"
    return None if is_loopback or proxy_bypass(host) else getproxies().get(url.scheme)
