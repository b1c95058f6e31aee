"""What an agent's hooks run, when no listener has answered for it already."""

import functools
import os
import sys
from typing import Any

import click

from mimir.agents.client.api import Client
from mimir.agents.hooks import handoff
from mimir.agents.hooks.dispatch import answer
from mimir.agents.hooks.listener import leave_listener, open_client
from mimir.cli.bridge import agent_options, given_options
from mimir.cli.checkout import emit
from mimir.contract.agents import AGENTS
from mimir.contract.recall import FEATURES


def _check_features(_context: click.Context, _option: click.Parameter, names: str | None) -> str | None:
    if unknown := set((names or "").lower().replace(",", " ").split()) - {*FEATURES, "all", "none"}:
        raise click.BadParameter(f"{min(unknown)!r} is not one of {', '.join(FEATURES)}, all or none.")
    return names


without_option = click.option(
    "--without",
    metavar="LIST",
    callback=_check_features,
    help=f"What hooks should leave out: some of {','.join(FEATURES)}, or all, or none.",
)


@click.command()
@click.argument("agent", required=False, type=click.Choice([name for name in AGENTS if AGENTS[name].hooks]))
@click.option("--budget", type=click.IntRange(0), help="Of the digest, in tokens: 2,000 unless given.")
@without_option
@agent_options
@click.pass_obj
def hook(event: bytes | None, /, **given: Any) -> None:
    """Answer the event on standard input with the memories that bear on it, in the form that AGENT needs.

    With no event it prints the digest, or one line that says why there is none. It exits 0 whatever the server does.

    Example: mimir hook claude-code
    """
    options = given_options(given)
    clients = []

    @functools.cache
    def connect() -> Client:
        clients.append(open_client(options))
        return clients[0]

    emit(answer(options, handoff.read_event() if event is None else event, connect).decode(), end="")
    sys.stdout.flush()
    for client in clients:
        if client.local:
            client.close()
        elif not sys.stdout.isatty():
            leave_listener(options)
    os._exit(0)  # a request that ran out of time may still be under way
