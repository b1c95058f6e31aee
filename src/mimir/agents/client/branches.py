"""Gives a checkout the version of each memory that holds in it, and keeps its unmerged writes apart."""

from collections.abc import Callable
from contextlib import suppress

import msgspec

from mimir.agents.client.jsonrpc import Json, tool_call, tool_request, with_arguments
from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout
from mimir.agents.git.default_branch import DefaultBranch
from mimir.agents.git.unmerged import is_unmerged, judge_versions
from mimir.contract.arguments import Cite, Origin
from mimir.contract.recall import RECALL_TOOL
from mimir.contract.results import BranchVersion

Post = Callable[[Json], Json | None]
_READS = ("memory_read", "memory_search", "memory_digest", RECALL_TOOL)
_WRITES = ("memory_write", "memory_edit", "memory_ingest")
TOOLS = (*_READS, *_WRITES, "memory_list")
_TEXT = ("body", "new_body", "find", "append", "cites")  # a pin, kind or label is for every branch


def exchange(checkout: Checkout, request: Json, written_cites: list[Cite], post: Post) -> Json | None:
    """Sends a tool call from this checkout. If git fails, the call goes on as it would from anywhere else."""
    tool, arguments = tool_call(request)
    if tool in _WRITES:
        with suppress(CheckoutError):
            request = with_arguments(request, _provenance(checkout, request, written_cites, post))
    elif tool in _READS or "holding" in arguments:
        return _read(checkout, request, post)[0]
    return post(request)


def _read(checkout: Checkout, request: Json, post: Post) -> tuple[Json | None, list[int]]:
    """The reply with the versions that hold here, and the ids of those. Any that have been merged become current."""
    reply = post(with_arguments(request, {"holding": []}))
    holding: list[int] = []
    if versions := _take_versions(reply):
        with suppress(CheckoutError):
            holding, merged = judge_versions(checkout, DefaultBranch(checkout), versions)
            if merged:
                outcome = post(tool_request("memory_merge", {**_scope(request), "ids": merged})) or {}
                # A reader who may not write still gets the merged text, as a branch version.
                holding = [*{*holding} - {*merged}] if "result" in outcome else holding
            if holding or merged:
                _take_versions(reply := post(with_arguments(request, {"holding": holding})))
    return reply, holding


def _provenance(checkout: Checkout, request: Json, cites: list[Cite], post: Post) -> Json:
    """The arguments that say where in git a write comes from, and whether the default branch has that code."""
    tool, arguments = tool_call(request)
    default, unmerged = DefaultBranch(checkout), False
    holding: list[int] = []
    if default.tip and tool != "memory_ingest" and any(arguments.get(name) for name in _TEXT):
        asking = tool_request("memory_grounds", {**_scope(request), "path": arguments.get("path")})
        reply, holding = _read(checkout, asking, post)
        current = msgspec.convert((reply or {}).get("result", {}).get("cites"), list[Cite] | None)
        unmerged = is_unmerged(checkout, default, cites, current, bool(holding))
    return {"origin": Origin(default.commit, default.checked_out, unmerged), "holding": holding}


def _take_versions(reply: Json | None) -> list[BranchVersion]:
    """Removes them from the reply, since they are of no use to a model."""
    return msgspec.convert((reply or {}).get("result", {}).pop("branch_versions", []), list[BranchVersion])


def _scope(request: Json) -> Json:
    arguments = tool_call(request)[1]
    return {name: arguments[name] for name in ("project", "repo") if name in arguments}
