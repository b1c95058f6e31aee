"""Filling a project's memory on its first day."""

import sys

import click

from mimir.agents.client.api import Client
from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout
from mimir.agents.onboarding.agent_notes import agent_notes, import_note
from mimir.agents.onboarding.excerpts import DEFAULT_LIMIT, learn_prompt
from mimir.cli.checkout import emit, finish_embedding, note, wait_out_rate_limits
from mimir.contract.prompts import ONBOARD
from mimir.contract.tools import PRIVATE_PROJECT


@click.command()
def onboard() -> None:
    """Print a prompt that has an agent study the repository and its history, and save cited notes.

    Example: claude "$(mimir onboard)"
    """
    emit(ONBOARD.text)


@click.command()
@click.option("--limit", type=click.IntRange(1), default=DEFAULT_LIMIT, show_default=True, help="The most excerpts.")
def learn(limit: int) -> None:
    """Print a prompt with the corrections and fixes from this checkout's past agent sessions, with secrets masked.

    It reads the agents' transcripts on this machine, and sends nothing anywhere.

    Example: claude "$(mimir learn)"
    """
    if not (checkout := Checkout.find()):
        raise CheckoutError("This folder is in no git checkout. Run it in the checkout that your agent worked in.")
    emit(learn_prompt(checkout.root, limit))


@click.command()
@click.option("--dry-run", is_flag=True, help="List the files, and send nothing.")
@click.option("--url", help="The server, if not MIMIR_URL or the saved login.")
@click.option("--local", is_flag=True, help="Use this machine's data folder, not a server.")
def import_agent_memory(dry_run: bool, url: str | None, local: bool) -> None:
    """Copy the notes in your agents' built-in memory into @me, the project that only you can read.

    It takes the notes about this checkout, and those that an agent keeps for all projects. The files stay as they are.

    Example: mimir import-agent-memory
    """
    notes = list(agent_notes(Checkout.find()))
    if dry_run or not notes:
        emit("\n".join(str(each.file) for each in notes) or "Your agents keep no notes for this checkout.")
        return
    with Client(url, project=PRIVATE_PROJECT, local=local) as client:
        wait_out_rate_limits(client)
        results = [import_note(client, each) for each in notes]
        for masked in (masked for result in results for masked in result.redacted):
            note(f"Masked a secret in {masked.path}.")
        for skipped in (all_skipped := [skipped for result in results for skipped in result.skipped]):
            note(f"Skipped {skipped.path}: {skipped.reason}")
        written, unchanged = sum(result.written for result in results), sum(result.unchanged for result in results)
        emit(f"{written:,} written to {PRIVATE_PROJECT}, {unchanged:,} unchanged, {len(all_skipped):,} skipped.")
        finish_embedding(client)
    if all_skipped and not (written or unchanged):
        sys.exit(1)
