"""Checking every citation of a project against the checkout."""

import sys

import click
from msgspec.structs import replace

from mimir.agents.client.api import Client
from mimir.agents.client.marks import in_words
from mimir.agents.errors import CheckoutError
from mimir.agents.git import commits
from mimir.agents.git.checkout import Checkout
from mimir.agents.git.citations import file_name, stale_cites, verdict
from mimir.cli.checkout import (
    count,
    emit,
    emit_json,
    json_option,
    note,
    prefix_option,
    wait_out_rate_limits,
    with_client,
)
from mimir.contract.arguments import Verdict
from mimir.contract.results import Memory

_VERDICTS_A_CALL = 100  # each may hold 50 citations


@click.command()
@click.option("--report", is_flag=True, help="Store the verdicts, for agents on plain HTTP and the web pages.")
@click.option("--force", is_flag=True, help="Report from any branch or repo, and with uncommitted changes.")
@prefix_option
@json_option
@with_client
def check(client: Client, report: bool, force: bool, prefix: str | None, as_json: bool) -> None:
    """List the memories whose cited file is gone, lost the quote, or changed since its import. Exits 1 if any.

    Example, in CI on the default branch: mimir check --report
    """
    if not (checkout := client.checkout):
        raise CheckoutError("Citations are checked against a git checkout, and this folder is in none.")
    wait_out_rate_limits(client)
    if client.in_foreign_checkout():
        doubt = f"This is a checkout of {checkout.repo}, and the project belongs to another repo."
        if report and not force:
            raise CheckoutError(f"{doubt} Report from a checkout of that one, or add --force.")
        note(f"{doubt} Its files may be missing here.")
    memories = [memory for memory in client.memories(prefix, as_checked_out=True) if memory.cites]
    verdicts = _judge(checkout, memories)
    commit = _report(client, checkout, memories, verdicts, force) if report else None
    stale = [entry for entry in verdicts if entry.stale]
    if as_json:
        emit_json({"checked": len(memories), "stale": stale, "reported": commit})
    else:
        lines = [f"{entry.path}: {in_words(cite)}" for entry in stale for cite in entry.stale]
        emit(
            "\n".join([*lines, f"{len(stale):,} stale, of {count(len(memories), 'memory', 'memories')} citing files."])
        )
        note(commit and f"The verdicts are stored for commit {commit[:12]}.")
    if stale:
        sys.exit(1)


def _judge(checkout: Checkout, memories: list[Memory]) -> list[Verdict]:
    stale = stale_cites(checkout, (cite for memory in memories for cite in memory.checked_cites))
    gone = {cite: file_name(checkout, cite.file) or "" for cite, found in stale.items() if found.reason == "file_gone"}
    renamed = commits.new_names(checkout, set(gone.values()))
    stale |= {cite: replace(stale[cite], renamed_to=renamed.get(name)) for cite, name in gone.items()}
    return [Verdict(memory.path, memory.version, verdict(memory.checked_cites, stale)) for memory in memories]


def _report(client: Client, checkout: Checkout, memories: list[Memory], verdicts: list[Verdict], force: bool) -> str:
    if not (commit := commits.head(checkout)):
        raise CheckoutError("A verdict records its commit, and this repository has none yet.")
    if not force:
        cited = {cite.file for memory in memories for cite in memory.cites}
        commits.require_shared_state(checkout, {file_name(checkout, file) or "" for file in cited})
    news = [
        entry
        for entry, memory in zip(verdicts, memories, strict=True)
        if (entry.stale or memory.stale) and not memory.unmerged
    ]
    # With no news, one empty call still shows a CI job whose key may not write.
    for start in range(0, max(len(news), bool(memories)), _VERDICTS_A_CALL):
        client.report(commit, news[start : start + _VERDICTS_A_CALL])
    return commit
