"""Searching, reading and writing memories from the command line."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from mimir.agents.client.api import Client
from mimir.agents.client.marks import in_words
from mimir.agents.errors import CheckoutError
from mimir.cli.checkout import (
    count,
    embed_briefly,
    emit,
    finish_embedding,
    json_option,
    note,
    prefix_option,
    show,
    with_client,
)
from mimir.contract.arguments import KINDS, Cite
from mimir.contract.errors import InvalidParams, TooLarge
from mimir.contract.limits import BODY_BYTES
from mimir.contract.results import Staleness, Version, Written
from mimir.contract.text import check_encoding, decode

_MOST_INPUT = 4 * BODY_BYTES + 4  # a full body in UTF-32


@click.command()
@click.argument("query", nargs=-1)
@prefix_option
@click.option("--kind", type=click.Choice(KINDS, case_sensitive=False), help="Only memories of this kind.")
@click.option("--file", metavar="NAME", help="Only memories that cite this file or folder.")
@click.option("--since", metavar="WHEN", help="Only those changed since a date, or within an age such as 7d.")
@click.option("--order", type=click.Choice(["best", "newest"]), help="The best first, unless there is no query.")
@click.option("--limit", "-n", type=int, help="How many results, at most 50.")
@json_option
@with_client
def search(client: Client, query: tuple[str, ...], prefix: str | None, as_json: bool, **options: Any) -> None:
    """Search the project's memory by meaning and keyword, or list the newest memories that pass a filter.

    Examples: mimir search how do we rotate tokens; mimir search --kind gotcha --since 7d
    """
    if not (query or prefix or any(value for name, value in options.items() if name != "limit")):
        raise click.UsageError("Give a query, or one of --kind, --file, --since, --prefix and --order newest.")
    ask = partial(client.search, " ".join(query), path_prefix=prefix, **options)
    if (found := ask()).hint and embed_briefly(client):
        found = ask()
    lines = []
    for match in found.results:
        by_date = not query or options["order"] == "newest"
        dated = f"  {match.updated_at.astimezone():%Y-%m-%d}" if by_date and match.updated_at else ""
        marks = (f"  (from {match.project})" if match.project else "") + ("  (weak match)" if match.weak else "")
        lines.append(f"{match.path}  {match.title}{dated}{marks}")
        text = ": ".join(filter(None, (match.heading, match.snippet or match.summary)))
        details = (text, _stale(match.stale), match.other_version)
        lines += [f"    {detail}" for detail in details if detail]
    show(found, as_json, lines)


@click.command()
@click.argument("path")
@click.option("--level", type=click.Choice(["L0", "L1", "L2"]), default="L2", help="L0 title, L1 summary, L2 body.")
@click.option("--version", type=int, help="An earlier version.")
@click.option("--branch", help="The unmerged version from this branch.")
@json_option
@with_client
def read(client: Client, path: str, as_json: bool, **options: Any) -> None:
    """Print one memory's body, exactly as it was written.

    Example: mimir read auth/token-rotation
    """
    memory = client.read(path, **options)
    if memory.body is not None and not as_json:
        emit(memory.body, end="\n" if sys.stdout.isatty() and not memory.body.endswith("\n") else "")
    show(memory, as_json, [] if memory.body is not None else [*filter(None, (memory.title, memory.summary))])
    if not as_json:
        note(_stale(memory.stale))
        note(memory.other_version)
        if memory.linked_from:
            note(f"Linked from: {', '.join(entry.path for entry in memory.linked_from)}")


@click.command()
@click.argument("path")
@click.option("--title", help="Taken from the body unless given.")
@click.option("--summary", help="Taken from the body unless given.")
@click.option("--kind", type=click.Choice(KINDS, case_sensitive=False))
@click.option("--pinned/--no-pinned", default=None, help="Put it first in every digest.")
@click.option("--expected-version", type=int, help="Fail unless this is the current version; 0 = must not exist.")
@click.option("--supersedes", multiple=True, metavar="PATH", help="Retire this memory. Repeatable.")
@click.option("--cite", "cited", multiple=True, metavar="FILE[::QUOTE]", help="Tie it to the code. Repeatable.")
@click.option("--clear-cites", is_flag=True, help="Drop the citations of the version before.")
@click.option("--encoding", metavar="NAME", help="Of the input, if it is not UTF-8: cp1252, for example.")
@json_option
@with_client
def write(
    client: Client, path: str, cited: tuple[str, ...], encoding: str | None, as_json: bool, **fields: Any
) -> None:
    """Write a memory from standard input.

    Example: echo 'The API listens on 8443.' | mimir write ops/port --cite 'config.py::PORT = 8443'
    """
    check_encoding(encoding)
    if sys.stdin.isatty():
        note("Type the memory, then press Ctrl-D on a line of its own.")
    data = sys.stdin.buffer.read(_MOST_INPUT + 1)
    if len(data) > _MOST_INPUT:
        raise TooLarge(f"The input is over the limit of {BODY_BYTES:,} bytes. Shorten or split it.")
    try:
        body = decode(data, encoding)
    except InvalidParams as error:
        raise CheckoutError(f"The input cannot be read. {error}") from None
    _show_written(client, client.write(path, body, cites=_cites(cited), **fields), as_json)


@click.command()
@click.argument("path")
@click.option("--find", metavar="TEXT", help="Exact text that is in the body once.")
@click.option("--replace", metavar="TEXT", help="What to put in its place.")
@click.option("--append", metavar="TEXT", help="Add this at the end.")
@click.option("--title")
@click.option("--summary")
@click.option("--kind", type=click.Choice(KINDS, case_sensitive=False))
@click.option("--pinned/--no-pinned", default=None, help="Put it first in every digest.")
@click.option("--cite", "cited", multiple=True, metavar="FILE[::QUOTE]", help="Replace its citations. Repeatable.")
@click.option("--clear-cites", is_flag=True, help="Drop its citations.")
@click.option("--expected-version", type=int, help="Fail unless this is the current version.")
@json_option
@with_client
def edit(client: Client, path: str, cited: tuple[str, ...], as_json: bool, **fields: Any) -> None:
    """Change part of a memory.

    Example: mimir edit ops/port --find 8443 --replace 9443
    """
    _show_written(client, client.edit(path, cites=_cites(cited), **fields), as_json)


@click.command()
@click.argument("path")
@click.argument("to", required=False)
@click.option("--to-project", metavar="NAME", help="A project's name or repo, or . for this checkout's.")
@json_option
@with_client
def move(client: Client, path: str, to: str | None, to_project: str | None, as_json: bool) -> None:
    """Rename or move a memory or a folder. History and links follow. A TO that ends in / means inside that folder.

    Examples: mimir move ops deploy; mimir move style --project @me --to-project .
    """
    if to_project == ".":
        if not client.checkout:
            raise CheckoutError("`--to-project .` means this checkout's project, and this folder is in no checkout.")
        to_project = client.checkout.repo
    moved = client.move(path, to, to_project=to_project)
    place = moved.path + (f" in the project {moved.project}" if moved.project else "")
    show(moved, as_json, [f"Moved {count(moved.moved, 'memory', 'memories')} to {place}."])


@click.command()
@click.argument("prefix", required=False)
@click.option("--depth", type=int, help="Collapse folders below this many levels.")
@json_option
@with_client
def tree(client: Client, prefix: str | None, depth: int | None, as_json: bool) -> None:
    """List memories, all of them or those under PREFIX.

    Example: mimir tree --depth 1
    """
    listed = client.tree(prefix, depth=depth)
    lines = [f"{entry.path}  {entry.title}" for entry in listed.entries]
    lines += [f"{folder.path}/  ({count(folder.count, 'memory', 'memories')})" for folder in listed.folders]
    show(listed, as_json, sorted(lines))


@click.command()
@click.option("--budget", "--budget-tokens", "budget", type=int, help="In tokens: 2,000 unless given.")
@click.option("--query", help="The task at hand, to lean toward.")
@prefix_option
@json_option
@with_client
def digest(client: Client, budget: int | None, query: str | None, prefix: str | None, as_json: bool) -> None:
    """Print what an agent gets at the start of a session.

    Example: mimir digest --budget 500 --query 'add a login page'
    """
    result = client.digest(budget_tokens=budget, query=query, path_prefix=prefix)
    show(result, as_json, [result.text] if result.text else [])


@click.command()
@click.argument("path")
@json_option
@with_client
def delete(client: Client, path: str, as_json: bool) -> None:
    """Delete a memory. `mimir revert` brings it back for 30 days.

    Example: mimir delete ops/port
    """
    result = client.delete(path)
    show(result, as_json, [f"Deleted {result.path}." if result.deleted else f"{result.path} was already deleted."])


@click.command()
@click.argument("path")
@json_option
@with_client
def history(client: Client, path: str, as_json: bool) -> None:
    """List a memory's versions, newest first.

    Example: mimir history ops/port
    """
    result = client.history(path)
    lines = [line for entry in result.versions for line in _history_lines(entry, result.versions[0].path)]
    show(result, as_json, lines)


@click.command()
@click.argument("path")
@click.option("--version", type=int, help="The version to bring back.")
@json_option
@with_client
def revert(client: Client, path: str, version: int | None, as_json: bool) -> None:
    """Bring back an old version, or undo a delete or a supersession.

    Example: mimir revert ops/port --version 2
    """
    _show_written(client, client.restore(path, version=version), as_json, if_new="Restored")


def _show_written(client: Client, written: Written, as_json: bool, if_new: str = "Created") -> None:
    verb = if_new if written.created else "Unchanged:" if written.unchanged else "Updated"
    lines = [
        f"{verb} {written.path}, " + ("as an unmerged version." if written.unmerged else f"version {written.version}.")
    ]
    lines += [f"Retired {path}." for path in written.superseded]
    lines += [f"Similar: {entry.path}  {entry.title}" for entry in written.similar]
    lines += [f"Masked a secret {f'on line {line}' if line else 'outside the body'}." for line in written.redacted]
    show(written, as_json, lines)
    finish_embedding(client)


def _cites(cited: tuple[str, ...]) -> list[Cite]:
    return [Cite(file, quote or None) for file, _, quote in (cite.partition("::") for cite in cited)]


def _history_lines(entry: Version, path: str) -> Iterator[str]:
    if retired := entry.retired:
        yield f"-  {retired.at.astimezone():%Y-%m-%d %H:%M}  {retired.actor or '?'}  {retired.operation}"
    where = f"  (at {entry.path})" if entry.path != path else ""
    when = f"{entry.written_at.astimezone():%Y-%m-%d %H:%M}"
    yield f"{entry.version}  {when}  {entry.actor or '?'}  {entry.operation}  {entry.title}{where}"


def _stale(stale: Staleness | None) -> str | None:
    return f"STALE: {'; '.join(map(in_words, stale.cites))}" if stale else None
