"""Saving a server's address and a key."""

import os
import sys
import threading
import webbrowser
from contextlib import suppress
from urllib.parse import urlsplit

import click

from mimir.agents.client import device_login
from mimir.agents.client.api import PROBE_SECONDS, Client
from mimir.agents.client.logins import Logins, is_loopback, logins_file, server_url
from mimir.agents.errors import CheckoutError
from mimir.cli.checkout import count, emit, note
from mimir.errors import MimirError

_LONGEST_KEY = 1000


@click.command()
@click.argument("address", metavar="[URL]", required=False)
@click.option("--url", hidden=True)
@click.option("--key", "--token", "key", help="Your key. Safer at the prompt or on standard input.")
@click.option("--browser", "way", flag_value="browser", help="Confirm in a browser. The default on a terminal.")
@click.option("--no-browser", "way", flag_value="code", help="Print a code to confirm on another machine.")
@click.option("--paste", "way", flag_value="paste", help="Ask for a key that you already have.")
@click.option("--remove", is_flag=True, help="Forget the login instead.")
def login(address: str | None, url: str | None, key: str | None, way: str | None, remove: bool) -> None:
    """Log in to the server at URL through a browser, or with a key on standard input.

    The key is saved for your user alone.

    Example: mimir login https://mimir.example.com
    """
    logins = Logins.load()
    given = address or url or os.environ.get("MIMIR_URL") or logins.default
    if not given and (remove or not sys.stdin.isatty()):
        raise click.UsageError("Give the server's address, as in: mimir login https://mimir.example.com")
    url = server_url(given or click.prompt("Server address", err=True))
    if remove:
        known = logins.keys.pop(url, None)
        logins.default = logins.default if logins.default in logins.keys else next(iter(logins.keys), None)
        logins.save()
        emit(f"Forgot the key for {url}." if known else f"There was no key for {url}.")
        return
    log_in(url, key or ask_for_key(url, way), make_default=True)
    if (named := os.environ.get("MIMIR_URL")) and server_url(named) != url:
        note(f"MIMIR_URL is set, so commands in this shell still go to {server_url(named)}.")
    _point_out_local_projects(url)


def ask_for_key(url: str, way: str | None = None) -> str:
    if way in ("browser", "code") or (not way and sys.stdin.isatty()):
        if code := device_login.request_code(url):
            _show(url, code.user_code, may_open=way != "code")
            return device_login.wait_for_key(url, code)
        note("This server has no login by browser yet, so it needs a key.")
    if sys.stdin.isatty():
        return str(click.prompt(f"Your key for {url}", hide_input=True, err=True))
    key = sys.stdin.buffer.readline(_LONGEST_KEY).decode("utf-8-sig", errors="replace").strip()
    named = os.environ.get("MIMIR_URL")
    if key := key or (os.environ.get("MIMIR_TOKEN", "") if not named or server_url(named) == url else ""):
        return key
    raise CheckoutError("There is no key on standard input. Add --browser, or make one with `mimir key create`.")


def _show(url: str, user_code: str, *, may_open: bool) -> None:
    note(f"Your code is {user_code}. Confirm it at {url}/device")
    note("Waiting. To use a key instead, run again with --paste.")
    # With no display, Python would start a text browser in this terminal.
    has_display = sys.platform in ("darwin", "win32") and "SSH_CONNECTION" not in os.environ
    if may_open and (has_display or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))):
        # Some browsers' commands return only when their window closes.
        threading.Thread(target=webbrowser.open, args=(f"{url}/device?user_code={user_code}",), daemon=True).start()


def log_in(url: str, key: str, make_default: bool) -> None:
    """Saves nothing unless the server takes the key."""
    key = key.strip()
    if urlsplit(url).scheme == "http" and not is_loopback(url):
        note("This address is not https, so the key and the memories cross the network unencrypted.")
    with Client(url, key, unscoped=True, timeout=PROBE_SECONDS) as client:
        user = client.info().user
    logins = Logins.load()
    logins.keys[url] = key
    logins.default = url if make_default else logins.default or url
    logins.save()
    emit(f"Logged in to {url} as {user}. The key is saved in {logins_file()}.")


def _point_out_local_projects(url: str) -> None:
    with suppress(ModuleNotFoundError, MimirError):
        from mimir.server.mcp.local import LocalEndpoint

        if not LocalEndpoint.exists():
            return
        with Client(local=True, unscoped=True) as here, Client(url, Logins.load().keys[url], unscoped=True) as there:
            on_server = there.projects()  # the same ones, if it runs on this data folder
            projects = [project for project in here.projects() if project.memory_count and project not in on_server]
        for project in projects:
            emit(
                f"This machine's data folder holds {count(project.memory_count, 'memory', 'memories')} of "
                f"{project.name}. To move them to the server, run this in its checkout:\n"
                f"  mimir export --local --project {project.name} ../{project.name}-memory\n"
                f"  mimir ingest ../{project.name}-memory\n"
                "and run `mimir connect` again."
            )
