"""Saved keys, each tied to the address of its server."""

import re
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import click
import msgspec

from mimir.agents.errors import CheckoutError
from mimir.agents.text import replace_file

_ADDRESS = re.compile(
    r"https?://(?:[a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?(?:/[\w./~-]*)?", re.IGNORECASE | re.ASCII
)
_LOOPBACK = re.compile(r"localhost|127(?:\.\d+){3}|::1")


def server_url(raw: str) -> str:
    """The one spelling of a server's address, without /mcp."""
    raw = raw.strip()
    url = raw if "://" in raw else f"https://{raw}"
    try:
        if not _ADDRESS.fullmatch(url):
            raise ValueError
        parts = urlsplit(url)
        scheme = "http" if url != raw and is_loopback(url) else parts.scheme
        host = parts.netloc.lower()
        if parts.port == (443 if scheme == "https" else 80):
            host = host.rpartition(":")[0]
    except ValueError:
        # It is not echoed, since a key pasted in the wrong place would end up in a log.
        raise CheckoutError(
            "The server's address must look like https://mimir.example.com or http://127.0.0.1:8420, "
            "with no key, password or query in it."
        ) from None
    return f"{scheme}://{host}{parts.path.rstrip('/').removesuffix('/mcp')}"


def is_loopback(url: str) -> bool:
    return _LOOPBACK.fullmatch(urlsplit(url).hostname or "") is not None


def logins_file() -> Path:
    return Path(click.get_app_dir("mimir")) / "logins.json"


class Logins(msgspec.Struct):
    default: str | None = None
    keys: dict[str, str] = {}

    @classmethod
    def load(cls) -> Self:
        try:
            return msgspec.json.decode(logins_file().read_text(encoding="utf-8-sig"), type=cls)
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise CheckoutError(f"{logins_file()} cannot be read ({error}). Delete it and log in again.") from None

    def save(self) -> None:
        try:
            logins_file().parent.mkdir(0o700, parents=True, exist_ok=True)
            replace_file(logins_file(), msgspec.json.format(msgspec.json.encode(self)) + b"\n", 0o600)
        except OSError as error:
            raise CheckoutError(f"The login cannot be saved: {error}.") from None
