"""Stale marks on tool results, as they travel on the wire. What the checkout shows overrides a stored verdict."""

from contextlib import suppress
from typing import Any

import msgspec

from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout
from mimir.agents.git.citations import stale_cites, verdict
from mimir.contract.arguments import Cite, StaleCite
from mimir.contract.errors import InvalidParams
from mimir.contract.results import STALE_MARK

Json = dict[str, Any]
ASK_FOR_CITES = ("memory_search", "memory_digest")
MARKED = (*ASK_FOR_CITES, "memory_read")


def mark(checkout: Checkout, tool: str, result: Json, keep_cites: bool) -> None:
    """Changes both copies of the payload: the fields of the result, and the JSON in its first text block."""
    cites = [cite for holder in _holders(tool, result) for cite in _cites(holder)]
    if not cites:
        return
    block = result["content"][0]
    shown = msgspec.json.decode(block["text"])
    with suppress(CheckoutError):  # if git fails, the stored verdicts stand
        stale = stale_cites(checkout, cites)
        for payload in (result, {"results": shown} if tool == "memory_search" else shown):
            if tool == "memory_digest":
                _mark_lines(payload, stale)
            else:
                _mark_memories(_holders(tool, payload), stale)
    if not keep_cites and tool in ASK_FOR_CITES:
        for part in (result, *result.get("results", ()), *(shown if isinstance(shown, list) else [shown])):
            part.pop("cites", None)
            part.pop("cited", None)
    block["text"] = msgspec.json.encode(shown).decode()


def point_to_superproject(checkout: Checkout, digest: Json) -> None:
    """Says in an empty digest that a submodule's parent has a memory of its own, which is likely the one wanted."""
    if digest.get("shown") or digest.get("omitted"):
        return
    with suppress(CheckoutError, InvalidParams):
        if (parent := checkout.superproject()) and (repo := parent.known_repo):
            block = digest["content"][0]
            digest["text"] += (
                f"\nThis checkout is a submodule of {repo}, whose memory is separate. "
                f'To use that, pass repo "{repo}" to a tool, or --repo to a command.'
            )
            block["text"] = msgspec.json.encode(msgspec.json.decode(block["text"]) | {"text": digest["text"]}).decode()


def warn_of_stale_cites(checkout: Checkout, cites: list[Cite], result: Json) -> None:
    """Tells a writer at once about a misquote, which would otherwise mark the new memory stale."""
    if found := verdict(cites, stale_cites(checkout, cites)):
        warning = f"Saved, but already stale: {'; '.join(map(in_words, found))}. Write it again with exact cites."
        result["hint"] = f"{result['hint']} {warning}" if result.get("hint") else warning
        result["content"][1:] = [{"type": "text", "text": result["hint"]}]


def in_words(cite: StaleCite) -> str:
    if cite.renamed_to:
        return f"{cite.file} was renamed to {cite.renamed_to}"
    return f"{cite.file} is gone" if cite.reason == "file_gone" else f"the quote is not in {cite.file}"


def _holders(tool: str, payload: Json) -> list[Json]:
    """The parts of a payload that may have `cites`. Those of an included project cite another repository."""
    parts = [payload] if tool == "memory_read" else payload.get("results") or payload.get("cited") or []
    return [part for part in parts if not part.get("project")]


def _cites(holder: Json) -> list[Cite]:
    return [Cite(cite["file"], cite.get("quote")) for cite in holder.get("cites", ())]


def _mark_memories(memories: list[Json], stale: dict[Cite, StaleCite]) -> None:
    for memory in memories:
        memory.pop("stale", None)
        if found := verdict(_cites(memory), stale):
            memory["stale"] = {"cites": msgspec.to_builtins(found)}


def _mark_lines(digest: Json, stale: dict[Cite, StaleCite]) -> None:
    lines = digest["text"].split("\n")
    for entry in digest["cited"]:
        line = lines[entry["line"]].removesuffix(STALE_MARK)
        lines[entry["line"]] = line + STALE_MARK if verdict(_cites(entry), stale) else line
    digest["text"] = "\n".join(lines)
