"""Fetches a document from an address that a stranger chose, without reaching this server's own network."""

import asyncio
import ipaddress
import socket
import ssl
from collections.abc import Callable
from typing import Any

import httpx2

from mimir.contract.errors import InvalidParams

LARGEST_BYTES = 16 * 1024
_SECONDS = 5.0
_IF_OFFLINE = "If this server has no internet access, an admin sets MIMIR_OAUTH_CLIENT_DOCUMENTS=off."
# IPv6 addresses outside global unicast, and those that carry an IPv4 address, could lead anywhere.
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")


def public_address(host: str, port: int, resolve: Callable[..., list[Any]] = socket.getaddrinfo) -> str:
    """One address of a host, all of whose addresses must be public. The refusal does not say if a name exists."""
    try:
        found = [ipaddress.ip_address(each[4][0]) for each in resolve(host, port, type=socket.SOCK_STREAM)]
    except (OSError, ValueError):
        found = []
    if not found or not all(map(_is_public, found)):
        raise InvalidParams(f"The client's metadata is not at a public address. {_IF_OFFLINE}")
    return str(found[0])


def fetch(
    url: str,
    *,
    address_of: Callable[[str, int], str] = public_address,
    verify: ssl.SSLContext | bool = True,
    seconds: float = _SECONDS,
) -> bytes:
    """Connects to the very address that was checked, so a second DNS answer cannot differ, and follows no redirect."""
    try:
        target = httpx2.URL(url)
        if target.scheme != "https" or target.userinfo or target.fragment or target.path == "/":
            raise InvalidParams("A client_id that is an address uses https and has a path, with no user or fragment.")
        address = address_of(target.raw_host.decode(), target.port or 443)
        return asyncio.run(asyncio.wait_for(_get(target, address, verify), seconds))
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        raise InvalidParams(
            f"The client's metadata cannot be fetched ({type(error).__name__}). {_IF_OFFLINE}"
        ) from None


async def _get(target: httpx2.URL, address: str, verify: ssl.SSLContext | bool) -> bytes:
    headers = {"host": target.netloc.decode(), "accept": "application/json", "accept-encoding": "identity"}
    named = {"sni_hostname": target.raw_host.decode()}  # the certificate is checked against the name
    async with (
        httpx2.AsyncClient(transport=httpx2.AsyncHTTPTransport(verify=verify)) as client,  # which rules out proxies
        client.stream("GET", target.copy_with(host=address), headers=headers, extensions=named) as response,
    ):
        if response.status_code != 200:
            raise InvalidParams(f"The client's metadata cannot be fetched (status {response.status_code}).")
        body = bytearray()
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > LARGEST_BYTES:
                raise InvalidParams(f"The client's metadata is larger than {LARGEST_BYTES:,} bytes.")
        return bytes(body)


def _is_public(address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> bool:
    if address.version == 6 and (address not in _GLOBAL_UNICAST or address.sixtofour or address.teredo):
        return False
    return address.is_global and not address.is_multicast
