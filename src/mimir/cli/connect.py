"""Setting a coding agent up."""

import os
import sys
from pathlib import Path

import click

from mimir.agents.client.api import PROBE_SECONDS, Client
from mimir.agents.client.logins import Logins
from mimir.agents.client.servers import Server, choose_server
from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout
from mimir.agents.setup.connect import Setup, program
from mimir.agents.setup.doctor import describe
from mimir.agents.setup.gateway import GatewaySetup, check_gateway, labelled_key
from mimir.agents.setup.hooks import shell_line
from mimir.cli.checkout import emit, note, scope_options
from mimir.cli.hook import without_option
from mimir.cli.login import ask_for_key, log_in
from mimir.contract.agents import AGENTS, find_agent, snippets
from mimir.contract.agents.agent import SERVER_NAME, Agent, GatewayAccess
from mimir.contract.errors import RateLimited, Unauthorized, Unavailable
from mimir.contract.recall import Feature, features_in
from mimir.contract.repos import repo_key

_SENT: dict[Feature, str] = {
    "prompts": "each prompt",
    "errors": "the error lines of failed commands",
    "files": "the names of the files that the agent opens",
}


@click.command(epilog=f"AGENT is one of: {', '.join(AGENTS)}.")
@click.argument("name", metavar="AGENT")
@click.option("--user", is_flag=True, help="One set-up in your own settings, for all your repositories.")
@click.option("--http", is_flag=True, help="Call the server directly, with the key in MIMIR_TOKEN, not by the bridge.")
@click.option("--ask", is_flag=True, help="Have the agent ask before it calls Mimir's tools, where it can.")
@click.option("--gateway", is_flag=True, help="Also send the agent's model calls through the server's gateway.")
@click.option("--print", "print_only", is_flag=True, help="Print the set-up and write nothing.")
@click.option("--remove", is_flag=True, help="Take the set-up out again.")
@without_option
@scope_options
def connect(
    name: str,
    user: bool,
    http: bool,
    ask: bool,
    gateway: bool,
    print_only: bool,
    remove: bool,
    without: str | None,
    repo: str | None,
    project: str | None,
    url: str | None,
    local: bool,
) -> None:
    """Give AGENT the Mimir server, a short block of instructions and, where it has hooks, memories as it works.

    It merges into the files that are there, may be run again, and never writes a key into one that git
    would commit.

    Example: mimir connect claude-code
    """
    if not (agent := find_agent(name)):
        raise click.UsageError(f"Mimir knows no agent {name!r}. Choose from: {', '.join(AGENTS)}.")
    if user and (http or repo or project):
        raise click.UsageError("--user serves all your repositories by the bridge. Drop --http, --repo and --project.")
    if remove and print_only:
        raise click.UsageError("Give --print or --remove, not both.")
    checkout = None if user else Checkout.find()
    if not (user or checkout or repo or project or remove or not agent.instruction_file):
        raise CheckoutError("This folder is in no git checkout. Run `git init`, or give --repo, --project or --user.")
    print_only = print_only or not agent.confirmed
    setup = Setup(agent, None if user else checkout.root if checkout else Path.cwd().resolve(), from_scratch=print_only)
    gateway_setup = GatewaySetup(setup) if gateway else None
    if remove:
        _remove(setup, only_gateway=gateway)
        return

    server = choose_server(url, local, checkout)
    repo = repo_key(repo) if repo else None
    key = None if project else repo or (checkout.repo if checkout else None)
    where = ["--url", server.url] if server else ["--local", *_data_dir()]
    scope = ["--project", project] if project else ["--repo", repo] if repo else []
    hook_command = [*program(shared=not user), "hook", agent.name, *where, *scope]
    if http:
        entry = snippets.http_entry(
            agent, _direct_url(agent, server), *((key, project) if agent.project_file else (None,))
        )
    else:
        command = program(shared=setup.entry_file == agent.project_file)
        entry = snippets.bridge_entry(agent, [*command, "mcp", *where, *_place(setup, checkout, scope)])
    setup.add_entry(entry)
    setup.add_instructions(snippets.instruction_text(key, project))
    allowed = setup.allow_tools(not ask)
    features = setup.set_hooks(hook_command, None if without is None else features_in(without))
    label = repo or (checkout.known_repo if checkout else None)
    through_gateway = _add_gateway(gateway_setup, server, label, print_only) if gateway_setup else ""
    if print_only:
        _say_what_is_sent(features, server)
        _print_steps(setup)
        return

    status = _status(server, key, project, http)
    setup.save()
    for file in setup.files:
        emit(f"{'Unchanged' if not file.changed else 'Updated' if file.existed else 'Created'} {_shown(file.path)}")
    note("\n".join(setup.notes))
    emit(f"{status}\n{through_gateway}".strip())
    if allowed:
        emit(f"{agent.title} may read and write Mimir's memories without asking you.")
    else:
        emit(f"{agent.title} may ask you before it calls one of Mimir's tools.")
    _say_what_is_sent(features, server)
    if http:
        emit(snippets.manual_config(agent, server.url if server else "").note)
    elif setup.entry_file == agent.project_file and hook_command[0] != "mimir":
        note("The files name this machine's mimir by its full path. To share them, put mimir on the PATH and rerun.")
    emit(agent.next_step)


def _add_gateway(gateway: GatewaySetup, server: Server | None, repo: str | None, print_only: bool) -> str:
    """Point the agent's model calls at the gateway, once that is known to answer. Return what to tell the user."""
    if not server:
        raise CheckoutError("--gateway needs a server. Run `mimir login URL`, or give --url.")
    if not print_only:
        _give_the_bridge_a_key(server)
        check_gateway(server)
    command = [*program(shared=False), "gateway-key", "--url", server.url]
    key = labelled_key("YOUR_MIMIR_KEY" if print_only else server.key(), repo)
    gateway.add(GatewayAccess(server.url, key, command, shell_line(command)))
    if not print_only:
        gateway.protect()
    where = "in every folder" if gateway.is_for_every_folder else "in this checkout"
    return f"Its model calls go through {server.url} {where}, and they count against your budget."


def _say_what_is_sent(features: list[Feature], server: Server | None) -> None:
    if not (sent := [what for feature, what in _SENT.items() if feature in features]):
        return
    listed = f"{', '.join(sent[:-1])} and {sent[-1]}" if sent[1:] else sent[0]
    if server:
        emit(f"To recall memories, hooks send {server.url} {listed}.")
        emit("Secrets are masked first, and the server stores and logs none of it.")
    else:
        emit(f"To recall memories, hooks look up {listed}. Nothing leaves this machine.")
    emit(f"To switch any of this off, run this again with --without and some of: {','.join(features)}")


def _data_dir() -> list[str]:
    """The arguments that stand for MIMIR_DATA_DIR, which an agent may not pass on to the bridge."""
    folder = os.environ.get("MIMIR_DATA_DIR")
    return ["--data-dir", str(Path(folder).expanduser().resolve())] if folder else []


def _direct_url(agent: Agent, server: Server | None) -> str:
    if not server:
        raise CheckoutError("--http needs a server. Run `mimir login URL`, or give --url.")
    if not server.trusted and server.url not in Logins.load().keys:  # the agent would hand it MIMIR_TOKEN unasked
        raise CheckoutError(f"Only {server.origin} names the server {server.url}. If you trust it, give it as --url.")
    if not agent.key_reference:
        raise CheckoutError(f"With --http, {agent.title} would need your key written in its file. Leave --http out.")
    return server.url


def _place(setup: Setup, checkout: Checkout | None, scope: list[str]) -> list[str]:
    """The arguments that lead the bridge to the project."""
    agent = setup.agent
    if reference := agent.workspace_reference if setup.root else agent.user_workspace_reference:
        return ["--dir", reference, *scope]
    if agent.workspace_reference:
        return ["--roots"]
    if not agent.instruction_file:  # it opens no folder, so the entry is tied to this one
        return [*(["--dir", str(checkout.root)] if checkout else []), *scope]
    return scope if agent.project_file else []  # one entry serves every folder, and the instructions name the project


def _status(server: Server | None, repo: str | None, project: str | None, http: bool) -> str:
    """Names the project and its owner. A project that is not this user's to read stops the set-up."""
    try:
        if server and not http:
            _give_the_bridge_a_key(server)
        url, key = (server.url, server.key()) if server else (None, None)
        with Client(
            url, key, repo=repo, project=project, local=not server, unscoped=True, timeout=PROBE_SECONDS
        ) as client:
            return describe(client.info(), server, repo)
    except (RateLimited, Unauthorized, Unavailable) as error:
        return f"Not connected yet. {error}"


def _give_the_bridge_a_key(server: Server) -> None:
    """Saves a login, since most agents do not pass MIMIR_TOKEN on to the programs they start."""
    if server.url in Logins.load().keys:
        return
    try:
        key = server.key()
    except Unauthorized:
        if not sys.stdin.isatty():
            raise
        key = ask_for_key(server.url)
    log_in(server.url, key, make_default=False)


def _remove(setup: Setup, only_gateway: bool) -> None:
    if not setup.agent.confirmed:
        emit(f"Take the {SERVER_NAME} entry out of {setup.entry_file}, and its section out of AGENTS.md.")
        return
    if not only_gateway:
        setup.remove()
    # Settings that serve every folder outlast the set-up of one checkout.
    if setup.agent.gateway and (only_gateway or not (setup.root and GatewaySetup(setup).is_for_every_folder)):
        GatewaySetup(setup).remove()
    setup.save()
    changed = [file for file in setup.files if file.changed]
    for file in changed:
        emit(f"{'Deleted' if file.emptied else 'Updated'} {_shown(file.path)}")
    note("\n".join(setup.notes))
    if not changed and not setup.notes:
        emit(f"{setup.agent.title} was not set up {'here' if setup.root else 'in your own settings'}.")


def _print_steps(setup: Setup) -> None:
    agent = setup.agent
    if not agent.confirmed:
        emit(f"Mimir could not confirm {agent.title}'s format ({agent.basis}), so it wrote nothing. See {agent.docs}\n")
    for file in setup.files:
        if file.text:
            emit(f"Merge into {_shown(file.path)}:\n\n{file.text}")
    emit(agent.next_step)


def _shown(path: Path) -> str:
    here = Path.cwd().resolve()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
