"""Each step between an agent and its memory, checked in turn."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from typing import Literal

import msgspec

from mimir.agents.client.api import PROBE_SECONDS, Client
from mimir.agents.client.logins import Logins, logins_file
from mimir.agents.client.remote import RemoteEndpoint
from mimir.agents.client.servers import Server, choose_server
from mimir.agents.git.checkout import Checkout
from mimir.agents.setup.configs import broken, open_config
from mimir.agents.setup.hooks import lacks_hooks
from mimir.agents.setup.server_entries import ServerEntry, read_entry
from mimir.contract.agents import AGENTS
from mimir.contract.agents.snippets import prompts_for_key
from mimir.contract.results import ProjectInfo
from mimir.errors import MimirError


class Finding(msgspec.Struct):
    level: Literal["ok", "note", "problem"]
    text: str


def diagnose(url: str | None, local: bool, repo: str | None, project: str | None) -> Iterator[Finding]:
    checkout, server = None, None
    try:
        checkout = Checkout.find()
        yield _checkout(checkout, named=bool(repo or project))
        server = choose_server(url, local, checkout)
        yield from _server(server)
        with Client(url, repo=repo, project=project, local=local, timeout=PROBE_SECONDS) as client:
            info = client.info()
            yield Finding("ok", describe(info, server, client.repo))
            if info.read_only or (info.project and info.project.role == "read"):
                yield Finding("note", "You may read but not write, so your agent cannot save memories.")
            yield from _left_behind(client)
    except MimirError as error:
        yield Finding("problem", str(error))
    yield from _agents(checkout.root if checkout else Path.cwd(), server)


def describe(info: ProjectInfo, server: Server | None, repo: str | None) -> str:
    """Names the project and its owner."""
    where = f"on {server.url}" if server else "on this machine only"
    if project := info.project:
        access = "read only" if info.read_only else project.role
        owners = ", ".join(info.owners) or "nobody"
        return f"Project {project.name} {where}, owned by {owners}. You are {info.user} ({access})."
    if repo:
        return f"No project for {repo} yet {where}. The first write creates it, owned by {info.user}."
    return f"You are {info.user} {where}. Each checkout gets the project of its own repo."


def _checkout(checkout: Checkout | None, named: bool) -> Finding:
    if not checkout:
        cause = "This folder is in no git checkout" if shutil.which("git") else "git is not on the PATH"
        return Finding("note" if named else "problem", f"{cause}, so a project must be named by --repo or --project.")
    if checkout.remote and checkout.remote[1] == checkout.repo:
        return Finding("ok", f"The repo is {checkout.repo}, from the remote {checkout.remote[0]}.")
    if checkout.repo == checkout.stored_id():
        return Finding("note", f"This repo has no remote, so its id is {checkout.repo}. A clone will not share it.")
    return Finding("ok", f"The repo is {checkout.repo}, from `git config mimir.repo`.")


def _server(server: Server | None) -> Iterator[Finding]:
    if not server:
        yield Finding("note", "No server is in use, so memory is in this machine's data folder. See `mimir login`.")
        return
    yield Finding("ok", f"The server is {server.url}, from {server.origin}.")
    if os.name == "posix" and logins_file().exists() and logins_file().stat().st_mode & 0o077:
        yield Finding("problem", f"Other users may read your keys. Run: chmod 600 {logins_file()}")
    with closing(RemoteEndpoint(server.url, server.key, PROBE_SECONDS)) as endpoint, suppress(msgspec.DecodeError):
        health = msgspec.json.decode(endpoint.health().body, type=dict[str, object])
        if health.get("status") == "degraded":
            yield Finding("note", f"The server is degraded: {health.get('reason', 'see its log')}")


def _left_behind(client: Client) -> Iterator[Finding]:
    old = client.checkout and client.checkout.stored_id()
    if old and old != client.repo and any(known.repo == old and known.memory_count for known in client.projects()):
        yield Finding(
            "note",
            "The memories written before this repo had a remote are in a project that clones do not find. To move "
            f"them, run `mimir export --repo {old} DIR`, then `mimir ingest DIR --repo {client.repo}`.",
        )


def _agents(root: Path, server: Server | None) -> Iterator[Finding]:
    found = False
    for agent in AGENTS.values():
        for name in filter(None, (agent.project_file, agent.user_file)):
            try:
                entry = read_entry(agent, open_config(agent, name, root))
                if entry and entry.is_ours:
                    found = True
                    yield _entry(entry, server, root, shared=name == agent.project_file)
            except MimirError as error:
                found = True
                yield Finding("problem", f"{agent.title}: {error}")
    if not found:
        yield Finding("note", "No agent is set up here. Run: mimir connect AGENT")


def _entry(entry: ServerEntry, server: Server | None, root: Path, shared: bool) -> Finding:
    """Checks one entry. Raises if its own server or key does not work."""
    agent, command, url = entry.agent, entry.command, entry.url
    who = f"{agent.title} ({entry.file})"
    again = f"Run: mimir connect {agent.name}{' --user' if agent.project_file and not shared else ''}"
    if command and not shutil.which(command[0]):
        return Finding("problem", f"{who} starts {command[0]}, which is not there. {again}")
    if entry.fields.get("disabled") is True or entry.fields.get("enabled") is False:
        return Finding("problem", f"{who} has the mimir server switched off.")
    if shared and re.search(r"Bearer mimir_", str(entry.fields)):
        return Finding("problem", f"{who} has a key in a file of the repository. Revoke it. {again}")
    if not command and "MIMIR_TOKEN" in str(entry.fields) and not os.environ.get("MIMIR_TOKEN"):
        return Finding("problem", f"{who} takes its key from MIMIR_TOKEN, which is not set in this shell.")
    if not shared and not agent.user_workspace_reference and agent.workspace_reference in command:
        return Finding("problem", f"{who} does not start in a window with no folder, or with several. {again}")
    if not command and not agent.key_reference and "MIMIR_TOKEN" in str(entry.fields):
        return Finding("problem", f"{who} names a variable, which {agent.title} may not expand. {again}")
    if command and url:
        named = dict(pairwise(command))
        repo, project = named.get("--repo"), named.get("--project")
        with Client(url, repo=repo, project=project, for_agent=True, timeout=PROBE_SECONDS) as client:
            client.info()
        if url not in Logins.load().keys:
            return Finding("note", f"{who} depends on MIMIR_TOKEN, which few agents pass on. Run: mimir login {url}")
    if server and (url or "--local" in command) and url != server.url:
        return Finding("note", f"{who} uses {url or 'the local data folder'}, but commands use {server.url}. {again}")
    if missing := _missing(entry, root if shared else None):
        return Finding("note", f"{who} lacks {' and '.join(missing)}. {again}")
    asks = " It asks for the key when it starts." if prompts_for_key(agent, entry.fields) else ""
    return Finding("ok", f"{who} is set up.{asks}")


def _missing(entry: ServerEntry, root: Path | None) -> list[str]:
    """What `mimir connect` would add to a set-up that was made by hand, or by an earlier version."""
    agent = entry.agent
    settings = open_config(agent, (root and agent.project_file) or agent.user_file, root).parse()
    missing = [name for name in agent.default_fields if name not in entry.fields]
    missing += [name for name in agent.default_settings if name not in settings]
    if agent.hooks and (name := agent.hooks.project_file if root else agent.hooks.user_file):
        file = open_config(agent, name, root)
        try:
            missing += ["hooks"] if lacks_hooks(file, agent.hooks) else []
        except ValueError as error:
            raise broken(file, error) from None
    return missing
