"""What the checkout commands share: their options, and printing."""

import re
import sys
import time
from collections.abc import Callable
from functools import wraps
from typing import Any

import click
import msgspec

from mimir.agents.client.api import Client
from mimir.contract.errors import ProjectRequired
from mimir.contract.results import Result

Command = Callable[..., None]
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
_EMBED_BRIEFLY_SECONDS = 3
_SCOPE = {
    "--repo": "The git remote, if not this checkout's.",
    "--project": "The project's name, instead of a repo.",
    "--url": "The server, if not MIMIR_URL or the saved login.",
}
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result's fields as JSON.")
prefix_option = click.option("--prefix", "--path-prefix", "prefix", metavar="PATH", help="Only under this path.")


def scope_options(plain: Command) -> Command:
    @wraps(plain)
    def run(**options: Any) -> None:
        try:
            plain(**options)
        except ProjectRequired:  # the server's own words are for a model
            raise ProjectRequired("This folder is in no git checkout. Give --repo or --project.") from None

    command: Command = click.option("--local", is_flag=True, help="Use this machine's data folder, not a server.")(run)
    for name, text in reversed(_SCOPE.items()):
        command = click.option(name, help=text)(command)
    return command


def with_client(command: Command) -> Command:
    """Turns the options that name a server and a project into the command's first argument."""

    @wraps(command)
    def run(repo: str | None, project: str | None, url: str | None, local: bool, **options: Any) -> None:
        with Client(url, repo=repo, project=project, local=local) as client:
            command(client, **options)

    return scope_options(run)


def wait_out_rate_limits(client: Client) -> None:
    client.on_wait = lambda seconds: note(f"The rate limit is reached. Waiting {seconds} s.")


def emit(text: str, end: str = "\n", err: bool = False) -> None:
    """Exact UTF-8 into a pipe. On a terminal, what teammates wrote must not act as control codes."""
    stream = sys.stderr if err else sys.stdout
    text = _CONTROL.sub("\ufffd", text) if stream.isatty() else text
    click.echo((text + end).encode(errors="replace"), nl=False, err=err)


def note(text: str | None) -> None:
    if text:
        emit(text, err=True)


def emit_json(fields: object) -> None:
    click.echo(msgspec.json.encode(fields))


def show(result: Result, as_json: bool, lines: list[str]) -> None:
    if as_json:
        emit_json(result)
        return
    if lines:
        emit("\n".join(lines))
    note(result.hint)


def count(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def embed_briefly(client: Client) -> bool:
    """Without a server, searches may be all that runs after a change of model. False if there was nothing to do."""
    if not (client.local and client.local.has_model() and client.local.pending_embeddings()):
        return False
    deadline = time.monotonic() + _EMBED_BRIEFLY_SECONDS
    while client.local.embed_some() and time.monotonic() < deadline:
        pass
    return True


def finish_embedding(client: Client) -> None:
    """Without a server, nothing else would make what was just written findable by meaning."""
    if not client.local or not (total := client.local.pending_embeddings()):
        return
    hidden = total < 20 or not sys.stderr.isatty()
    with click.progressbar(length=total, label="Embedding", file=sys.stderr, hidden=hidden) as bar:
        while client.local.embed_some():
            if not hidden:
                bar.update(total - client.local.pending_embeddings() - bar.pos)
