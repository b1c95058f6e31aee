"""The two requests that hooks make. They are marked as a hook's, so that the server counts them apart."""

from contextlib import suppress
from typing import TypeVar

from mimir.agents.client.api import Client
from mimir.agents.errors import CheckoutError
from mimir.agents.git.citations import stale_cites
from mimir.contract.recall import FROM_HOOK, RECALL_TOOL, Recall, Recalled
from mimir.contract.results import Digest, Result

R = TypeVar("R", bound=Result)


def fetch_digest(client: Client, budget_tokens: int | None) -> Digest:
    arguments = {"budget_tokens": budget_tokens} if budget_tokens is not None else {}
    return _call(client, "memory_digest", Digest, arguments)


def fetch_notes(client: Client, wanted: Recall) -> Recalled:
    """What the checkout shows of a citation overrides the stored verdict."""
    recalled = _call(client, RECALL_TOOL, Recalled, wanted)
    if client.checkout and (cited := [note for note in recalled.notes if note.cites]):
        with suppress(CheckoutError):
            stale = stale_cites(client.checkout, [cite for note in cited for cite in note.cites])
            for note in cited:
                note.stale = any(cite in stale for cite in note.cites)
    return recalled


def _call(client: Client, tool: str, result: type[R], arguments: object) -> R:
    return client.connection.call(tool, result, arguments, {FROM_HOOK: True})
