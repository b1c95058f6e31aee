"""Marks stale memories in tool results. What the checkout shows overrides the verdict that the server stored."""

from collections.abc import Sequence
from contextlib import suppress

from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout
from mimir.agents.git.citations import stale_cites, verdict
from mimir.contract import results
from mimir.contract.arguments import Cite, StaleCite
from mimir.contract.errors import InvalidParams

# The tools whose results depend on the checkout.
RESULT_TYPES: dict[str, type[results.Result]] = {
    "memory_search": results.Search,
    "memory_digest": results.Digest,
    "memory_read": results.Memory,
    "memory_write": results.Written,
    "memory_edit": results.Written,
}
CITES_ON_REQUEST = ("memory_search", "memory_digest")


def mark(checkout: Checkout, result: results.Result, written_cites: list[Cite]) -> None:
    # If git fails, the stored verdicts stand, and a write that has landed does not look failed.
    with suppress(CheckoutError):
        match result:
            case results.Search():
                _mark_memories(checkout, result.results)
            case results.Memory():
                _mark_memories(checkout, [result])
            case results.Digest():
                _mark_lines(checkout, result)
            case results.Written():
                _warn_of_misquotes(checkout, result, written_cites)


def drop_cites(result: results.Result) -> None:
    """Removes the citations that were asked for only to be checked."""
    if isinstance(result, results.Digest):
        result.cited = []
    elif isinstance(result, results.Search):
        for match in result.results:
            match.cites = []


def point_to_superproject(checkout: Checkout, digest: results.Digest) -> None:
    """Says in an empty digest that a submodule's parent has a memory of its own, which is likely the one wanted."""
    if digest.shown or digest.omitted:
        return
    with suppress(CheckoutError, InvalidParams):
        if (parent := checkout.superproject()) and (repo := parent.known_repo):
            digest.text += (
                f"\nThis checkout is a submodule of {repo}, whose memory is separate. "
                f'To use that, pass repo "{repo}" to a tool, or --repo to a command.'
            )


def in_words(cite: StaleCite) -> str:
    if cite.renamed_to:
        return f"{cite.file} was renamed to {cite.renamed_to}"
    if cite.reason == "file_changed":
        return f"{cite.file} has changed since it was imported"
    return f"{cite.file} is gone" if cite.reason == "file_gone" else f"the quote is not in {cite.file}"


def _mark_memories(checkout: Checkout, memories: Sequence[results.Match | results.Memory]) -> None:
    # Those of an included project cite another repository.
    citing = [memory for memory in memories if memory.cites and not memory.project]
    checked = [memory.checked_cites if isinstance(memory, results.Memory) else memory.cites for memory in citing]
    stale = _stale(checkout, [cite for cites in checked for cite in cites])
    for memory, cites in zip(citing, checked, strict=True):
        found = verdict(cites, stale)
        memory.stale = results.Staleness(cites=found) if found else None


def _mark_lines(checkout: Checkout, digest: results.Digest) -> None:
    stale = _stale(checkout, [cite for cited in digest.cited for cite in cited.cites])
    lines = digest.text.split("\n")
    for cited in digest.cited:
        line = lines[cited.line].removesuffix(results.STALE_MARK)
        lines[cited.line] = line + results.STALE_MARK if verdict(cited.cites, stale) else line
    digest.text = "\n".join(lines)


def _warn_of_misquotes(checkout: Checkout, written: results.Written, cites: list[Cite]) -> None:
    if found := verdict(cites, _stale(checkout, cites)):
        warning = f"Saved, but already stale: {'; '.join(map(in_words, found))}. Write it again with exact cites."
        written.hint = f"{written.hint} {warning}" if written.hint else warning


def _stale(checkout: Checkout, cites: list[Cite]) -> dict[Cite, StaleCite]:
    return stale_cites(checkout, cites) if cites else {}
