"""The stdio bridge that an agent runs."""

import sys
from contextlib import suppress
from typing import Any

import click

from mimir.agents.hooks import handoff
from mimir.agents.hooks.listener import answering_hooks, open_client
from mimir.cli.checkout import Command, scope_options


def agent_options(command: Command) -> Command:
    command = click.option("--dir", "folder", metavar="DIR", help="The checkout, if not the current folder.")(command)
    command = click.option("--data-dir", metavar="DIR", help="The local data folder, as MIMIR_DATA_DIR.")(command)
    return scope_options(command)


@click.command()
@click.option("--roots", is_flag=True, help="Ask the editor which checkout it has open.")
@agent_options
def mcp(roots: bool, **given: Any) -> None:
    """Serve MCP on standard input and output, for the repo of this checkout, and mark stale memories.

    Example: mimir mcp --url https://mimir.example.com
    """
    from mimir.agents.client.bridge import Bridge

    output, sys.stdout = sys.stdout.buffer, sys.stderr  # a stray print must not corrupt the protocol
    options = given_options(given)
    with (
        suppress(KeyboardInterrupt),
        open_client(options, embed_in_background=True) as client,
        answering_hooks(client, options),
    ):
        Bridge(client.connection, output, follow_roots=roots and not (given["repo"] or given["project"])).serve(
            sys.stdin.buffer
        )


def given_options(options: dict[str, Any]) -> handoff.Options:
    """A command's options as a hook hands them to a listener."""
    given = {name: str(value) for name, value in options.items() if value is not None and value is not False}
    return handoff.with_environment(given)
