"""Filling a project's memory on its first day."""

import click

from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout
from mimir.agents.onboarding.excerpts import DEFAULT_LIMIT, learn_prompt
from mimir.cli.checkout import emit
from mimir.contract.prompts import ONBOARD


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
