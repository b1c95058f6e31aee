"""What an agent runs: the stdio bridge, and the session-start hook."""

import gc
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from mimir.agents.client.api import Client
from mimir.cli.checkout import Command, emit, emit_json, scope_options
from mimir.contract.agents import AGENTS
from mimir.errors import MimirError

_HOOK_SECONDS = 1.4  # with start-up, under two
_LOCAL_HOOK_SECONDS = 10  # opening the database takes longer, but cannot hang on a network


def agent_options(command: Command) -> Command:
    command = click.option("--dir", "folder", metavar="DIR", help="The checkout, if not the current folder.")(command)
    command = click.option("--data-dir", metavar="DIR", help="The local data folder, as MIMIR_DATA_DIR.")(command)
    return scope_options(command)


@click.command()
@agent_options
def mcp(**options: Any) -> None:
    """Serve MCP on standard input and output, for the repo of this checkout, and mark stale memories.

    Example: mimir mcp --url https://mimir.example.com
    """
    from mimir.agents.client.bridge import Bridge

    output, sys.stdout = sys.stdout.buffer, sys.stderr  # a stray print must not corrupt the protocol
    with suppress(KeyboardInterrupt), _client(embed_in_background=True, **options) as client:
        Bridge(client.link, output).serve(sys.stdin.buffer)


@click.command()
@click.argument("agent", required=False, type=click.Choice([name for name in AGENTS if AGENTS[name].hook]))
@click.option("--budget", type=int, help="In tokens: 2,000 unless given.")
@agent_options
def hook(agent: str | None, budget: int | None, **options: Any) -> None:
    """Print the digest in the form that AGENT's session-start hook needs, or as plain text.

    If there is no digest to be had, it says why in one line and still exits 0, so it never blocks an agent.

    Example: mimir hook claude-code
    """
    if agent == "cursor":  # it runs a user's hooks outside the project
        options["folder"] = options["folder"] or os.environ.get("CURSOR_PROJECT_DIR")
    answers: list[str] = []
    remote = threading.Event()

    def fetch() -> None:
        try:
            with _client(**options) as client:
                if client.server:
                    remote.set()
                result = client.digest(budget_tokens=budget)
                answers.append(result.text or result.hint or "")
        except Exception as error:
            answers.append(_no_digest(str(error) if isinstance(error, MimirError) else repr(error)))

    # A thread bounds the whole wait; a socket's timeout covers neither the name look-up nor a reply that trickles.
    worker = threading.Thread(target=fetch, daemon=True)
    worker.start()
    worker.join(_HOOK_SECONDS)
    if not remote.is_set():
        worker.join(_LOCAL_HOOK_SECONDS)
    text = answers[0] if answers else _no_digest("the server does not answer in time.")
    if agent == "cursor":
        emit_json({"additional_context": text})
    elif agent:
        emit_json({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}})
    else:
        emit(text)
    gc.freeze()  # collecting garbage at exit would take an eighth of the hook's time


def _no_digest(cause: str) -> str:
    return f"No Mimir digest for this session: {' '.join(cause.split())}"


def _client(folder: str | None, data_dir: str | None, **options: Any) -> Client:
    if data_dir:
        os.environ["MIMIR_DATA_DIR"] = data_dir
    # An agent with no folder open passes ${workspaceFolder} on as it stands.
    known = folder and "${" not in folder
    return Client(folder=Path(folder).expanduser() if folder and known else None, for_agent=True, **options)
