"""Gives a checkout the version of each memory that holds in it, and keeps its unmerged writes apart."""

from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from mimir.agents.client.jsonrpc import Json, tool_call, tool_request, with_arguments
from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout
from mimir.agents.git.default_branch import DefaultBranch
from mimir.agents.git.unmerged import Rewrite, evidence_for, judge_versions
from mimir.contract.arguments import Cite, Origin
from mimir.contract.limits import SUPERSEDES
from mimir.contract.recall import RECALL_TOOL
from mimir.contract.results import BranchVersion, Grounds

Post = Callable[[Json], Json | None]
_READS = ("memory_read", "memory_search", "memory_digest", RECALL_TOOL)
_WRITES = ("memory_write", "memory_edit", "memory_ingest", "memory_prune")
TOOLS = (*_READS, *_WRITES, "memory_list")
_NEW_TEXT = ("title", "summary", "body", "new_body", "replace", "append")
_TEXT = (*_NEW_TEXT, "find", "cites")  # a pin or kind is for every branch


def exchange(checkout: Checkout, request: Json, written_cites: list[Cite], post: Post) -> Json | None:
    """Sends a tool call from this checkout. If git fails, the call goes on as it would from anywhere else."""
    tool, arguments = tool_call(request)
    if tool in _WRITES:
        with suppress(CheckoutError):
            request = with_arguments(request, _provenance(checkout, request, written_cites, post))
    elif tool in _READS or "holding" in arguments:
        return _read(checkout, request, post)[0]
    return post(request)


def _read(checkout: Checkout, request: Json, post: Post) -> tuple[Json | None, list[BranchVersion]]:
    """The reply with the versions that hold here, and those versions. Any that have been merged become current."""
    reply = post(with_arguments(request, {"holding": []}))
    holding: list[BranchVersion] = []
    if versions := _take_versions(reply):
        with suppress(CheckoutError):
            holding, merged = judge_versions(checkout, default := DefaultBranch(checkout), versions)
            if merged:  # a reader who may not write is refused, and still gets the merged text as a branch version
                post(tool_request("memory_merge", {**_scope(request), "ids": _ids(merged), "origin": _origin(default)}))
            if holding or merged:
                left = _take_versions(reply := post(with_arguments(request, {"holding": _ids(holding)})))
                ids = set(_ids(left))
                holding = [version for version in holding if version.id in ids]
    return reply, holding


def _provenance(checkout: Checkout, request: Json, cites: list[Cite], post: Post) -> Json:
    """The arguments that say where in git a write comes from, and whether the default branch has that code."""
    arguments = tool_call(request)[1]
    origin = _origin(default := DefaultBranch(checkout))
    if not default.tip or not any(arguments.get(name) for name in _TEXT):
        return {"origin": origin}
    replaced, holding = [], []
    for path in (arguments.get("path"), *_superseded(arguments.get("supersedes"))):
        asking = tool_request("memory_grounds", {**_scope(request), "path": path, "origin": origin})
        reply, versions = _read(checkout, asking, post)
        holding.append(versions)
        if (result := (reply or {}).get("result", {})).get("cites") is not None:
            replaced.append(msgspec.convert(result, Grounds))
    text = " ".join(str(arguments.get(name) or "") for name in _NEW_TEXT)
    evidence = evidence_for(checkout, default, Rewrite(text, cites, replaced, next(iter(holding[0]), None)))
    return {"origin": replace(origin, unmerged=evidence), "holding": _ids(holding[0])}


def _origin(default: DefaultBranch) -> Origin:
    return Origin(default.commit, default.checked_out, default.committed_at)


def _superseded(given: object) -> list[object]:
    """Reads `supersedes` in the shapes that the server takes."""
    with suppress(msgspec.DecodeError):
        given = msgspec.json.decode(given) if isinstance(given, str) and given.startswith("[") else given
    return list(given[:SUPERSEDES]) if isinstance(given, list | tuple) else [given] if given else []


def _ids(versions: list[BranchVersion]) -> list[int]:
    return [version.id for version in versions]


def _take_versions(reply: Json | None) -> list[BranchVersion]:
    """Removes them from the reply, since they are of no use to a model."""
    return msgspec.convert((reply or {}).get("result", {}).pop("branch_versions", []), list[BranchVersion])


def _scope(request: Json) -> Json:
    arguments = tool_call(request)[1]
    return {name: arguments[name] for name in ("project", "repo") if name in arguments}
