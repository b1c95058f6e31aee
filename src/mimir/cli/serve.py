"""mimir serve"""

import logging
import shlex
import shutil
import socket
import sys
from pathlib import Path

import click

from mimir.access.caller import CONSOLE
from mimir.access.users import FIRST_USER
from mimir.cli.admin import DEFAULT_PORT
from mimir.server import logs, running
from mimir.server.services import Services
from mimir.server.settings import Settings

log = logging.getLogger(__name__)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=DEFAULT_PORT, show_default=True, type=click.IntRange(1, 65535))
@click.option(
    "--workers", default=1, show_default=True, type=click.IntRange(1, 64), help="Processes, each with its own indexes."
)
def serve(host: str, port: int, workers: int) -> None:
    """Run the server. Its other settings come from MIMIR_ environment variables.

    \b
    MIMIR_PUBLIC_URL=https://mimir.example.com mimir serve --host 0.0.0.0 --workers 4
    """
    settings = Settings.from_environment()
    logs.configure(settings.log_level)
    _check_free(host, port)
    with Services(settings) as services:
        _greet(services, settings.public_origin or _address(host, port))
    try:
        running.run(settings, host, port, workers)
    finally:
        log.info("Mimir has stopped")


def _check_free(host: str, port: int) -> None:
    """Before a first key is shown for an address that is someone else's."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise click.ClickException(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port.") from None


def _address(host: str, port: int) -> str:
    shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{shown}]' if ':' in shown else shown}:{port}"


def _own_command() -> str:
    """After `scripts/run`, the command is in a virtual environment that is not on the PATH."""
    script = Path(sys.executable).with_name("mimir")
    return "mimir" if shutil.which("mimir") or not script.exists() else shlex.quote(str(script))


def _greet(services: Services, origin: str) -> None:
    log.info("Mimir is starting at %s (MCP at %s/mcp)", origin, origin)
    if services.settings.oidc_issuer or services.users.anyone_can_get_in():
        return
    mimir = _own_command()
    if not sys.stdout.isatty():  # a log is no place for a key
        log.warning("Nobody has a key yet. Mint one with: %s key create", mimir)
        return
    click.echo(
        f"\nYour first key, shown only now:\n\n    {services.keys.create(CONSOLE, FIRST_USER, name='first')}\n\n"
        "Next, in a repository that your agent works on:\n\n"
        f"    {mimir} login {origin}\n    {mimir} connect claude-code\n\n"
        f"For the web pages, set a password at:\n\n    {origin}{services.users.password_link(CONSOLE, FIRST_USER)}\n"
    )
