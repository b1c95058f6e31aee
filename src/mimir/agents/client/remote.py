"""HTTP to a Mimir server, by the standard library: importing httpx2 would take a third of the hook's time."""

import http.client
import os
import re
import selectors
import socket
import ssl
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote, urlencode, urlsplit

from mimir.agents.client.logins import is_loopback
from mimir.contract.errors import Unauthorized, Unavailable

_CONNECT_SECONDS = 10
# After this, a proxy may be about to close a connection, or a firewall may have forgotten it.
_IDLE_SECONDS = 30
_LARGEST_REPLY = 256 * 1024 * 1024


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str]


class RemoteEndpoint:
    """Keeps connections open, may be shared by threads, and follows no redirect: the key must not travel on."""

    def __init__(self, url: str, key: Callable[[], str], timeout: float = 120) -> None:
        self.url = url
        self._parts = urlsplit(url)
        self._key = key
        self._timeout = timeout
        self._idle: list[tuple[http.client.HTTPConnection, float]] = []  # each with the time of its last use

    def post(self, body: bytes, headers: Mapping[str, str], repeatable: bool = False) -> Reply:
        """Sends a request once. Only a `repeatable` one is sent again if a reused connection drops."""
        key = self._key()
        if not re.fullmatch(r"[!-~]+", key):
            raise Unauthorized("The key holds a space or a character that no key has. Copy it again.")
        headers = {**headers, "authorization": f"Bearer {key}", "content-type": "application/json"}
        return self._request("POST", "/mcp", body, headers, repeatable)

    def post_form(self, path: str, fields: Mapping[str, str]) -> Reply:
        """Sends a form with no key, as OAuth's endpoints take it."""
        headers = {"content-type": "application/x-www-form-urlencoded"}
        return self._request("POST", path, urlencode(fields).encode(), headers, repeatable=False)

    def models(self) -> Reply:
        return self._request("GET", "/v1/models", None, {"authorization": f"Bearer {self._key()}"}, repeatable=True)

    def health(self) -> Reply:
        return self._request("GET", "/health", None, {}, repeatable=True)

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()

    def _request(
        self, method: str, path: str, body: bytes | None, headers: Mapping[str, str], repeatable: bool
    ) -> Reply:
        connection = None
        try:
            connection = self._take_idle()
            if connection and repeatable:
                with suppress(ConnectionError, ssl.SSLEOFError):
                    return self._exchange(connection, method, path, body, headers)
                connection = None
            connection = connection or self._connect()
            return self._exchange(connection, method, path, body, headers)
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            doubt = (
                " The change may have been made: look before you repeat it." if connection and not repeatable else ""
            )
            raise Unavailable(f"Mimir at {self.url} cannot be reached: {_in_words(error)}{doubt}") from error

    def _exchange(
        self,
        connection: http.client.HTTPConnection,
        method: str,
        path: str,
        body: bytes | None,
        headers: Mapping[str, str],
    ) -> Reply:
        try:
            with suppress(BrokenPipeError, ConnectionResetError):  # a refusal may come before the body is read
                connection.request(method, self._parts.path + path, body, {**headers, "user-agent": "mimir"})
            response = connection.getresponse()
            reply = Reply(
                response.status,
                response.read(_LARGEST_REPLY),
                {name.lower(): value for name, value in response.getheaders()},
            )
        except BaseException:
            connection.close()
            raise
        if response.will_close or not response.isclosed():
            connection.close()
        else:
            self._idle.append((connection, time.time()))
        return reply

    def _take_idle(self) -> http.client.HTTPConnection | None:
        """A connection that was used lately, and that the other end has not closed."""
        with suppress(IndexError), selectors.DefaultSelector() as selector:
            while True:
                connection, last_used = self._idle.pop()
                selector.register(connection.sock, selectors.EVENT_READ)
                # The wall clock, since a monotonic one stands still while a laptop sleeps.
                if not selector.select(0) and time.time() - last_used < _IDLE_SECONDS:
                    return connection
                selector.unregister(connection.sock)
                connection.close()
        return None

    def _connect(self) -> http.client.HTTPConnection:
        secure = self._parts.scheme == "https"
        kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        timeout = min(self._timeout, _CONNECT_SECONDS)
        if secure and (proxy := self._proxy()):
            via = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
            login = b64encode(unquote(f"{via.username}:{via.password or ''}").encode()).decode()
            connection = kind(via.hostname or "", via.port or 80, timeout=timeout)
            headers = {"Proxy-Authorization": f"Basic {login}"} if via.username else {}
            connection.set_tunnel(self._parts.hostname or "", self._parts.port or 443, headers)
        else:
            connection = kind(self._parts.netloc, timeout=timeout)
        connection.connect()
        connection.sock.settimeout(self._timeout)
        return connection

    def _proxy(self) -> str | None:
        proxy = os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY")
        if not proxy or is_loopback(self.url):
            return None
        from urllib.request import proxy_bypass

        return None if proxy_bypass(self._parts.netloc) else proxy


def _in_words(error: Exception) -> str:
    match error:
        case ConnectionRefusedError():
            return "nothing listens there. Is `mimir serve` running, and is the port right?"
        case socket.gaierror() | UnicodeError():
            return "its name does not resolve. Check the spelling, and your VPN."
        case TimeoutError():
            return "it does not answer in time. Check your VPN or firewall, and the server's load."
        case ssl.SSLCertVerificationError():
            return f"its certificate is not trusted ({error.verify_message}). SSL_CERT_FILE can name your own CA."
        case ssl.SSLError():
            return "it does not speak TLS. If it serves plain HTTP, start the address with http://."
        case http.client.HTTPException() | ConnectionError():
            return "it closed the connection without an HTTP reply. Check the port, and http:// against https://."
    return f"{error}."
