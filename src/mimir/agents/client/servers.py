"""Which server a command talks to, and which key that server may be given."""

import os
from contextlib import suppress
from typing import NamedTuple

from mimir.agents.client.logins import Logins, is_loopback, server_url
from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout
from mimir.agents.setup.server_entries import project_entries
from mimir.contract.errors import Unauthorized


class Server(NamedTuple):
    url: str
    origin: str  # where the address came from, in words
    trusted: bool = True  # False if a cloned repository may have chosen the address

    def key(self) -> str:
        """Looked up for each call, so that a new login holds for a bridge that is already running."""
        logins = Logins.load()
        token = os.environ.get("MIMIR_TOKEN", "").strip()
        if token and self._owns(token, logins):
            return token
        if saved := logins.keys.get(self.url):
            return saved
        aside = "MIMIR_TOKEN goes only to the server that MIMIR_URL names. " if token else ""
        raise Unauthorized(f"There is no key for {self.url}. {aside}Run: mimir login {self.url}")

    def _owns(self, token: str, logins: Logins) -> bool:
        if named := os.environ.get("MIMIR_URL"):
            return server_url(named) == self.url
        if token in logins.keys.values():
            return logins.keys.get(self.url) == token
        if logins.default and not self.trusted:
            return logins.default == self.url
        return self.trusted or is_loopback(self.url)


def choose_server(url: str | None, local: bool, checkout: Checkout | None, trusted: bool = True) -> Server | None:
    """None stands for the local data folder, and is never the answer where anything names a server."""
    if url and local:
        raise CheckoutError("Give --url or --local, not both.")
    if local:
        return None
    if url is not None:
        return Server(server_url(url), "--url", trusted)
    if named := os.environ.get("MIMIR_URL"):
        return Server(server_url(named), "MIMIR_URL")
    logins = Logins.load()
    connected = _connected(checkout) if checkout else None
    if connected and (connected.url in logins.keys or not logins.default):
        return connected
    if logins.default:
        return Server(logins.default, "the saved login")
    if os.environ.get("MIMIR_TOKEN"):
        raise CheckoutError("MIMIR_TOKEN is set, but no server is. Set MIMIR_URL, run `mimir login`, or add --local.")
    return None


def _connected(checkout: Checkout) -> Server | None:
    for entry in project_entries(checkout.root):
        with suppress(CheckoutError):
            if entry.url:
                return Server(entry.url, entry.file.name, trusted=False)
    return None
