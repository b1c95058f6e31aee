"""Calls from this machine to a Mimir server, or to the local data folder. The client and the bridge share them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar
from urllib.parse import quote

import msgspec

from mimir.agents.client import branches, marks
from mimir.agents.client.jsonrpc import (
    Json,
    error_in,
    may_write,
    modern_version,
    tool_call,
    tool_request,
    with_arguments,
)
from mimir.agents.git.checkout import Checkout
from mimir.agents.git.citations import portable_name
from mimir.contract import errors
from mimir.contract.arguments import Cite
from mimir.contract.limits import REQUEST_BYTES, check_size
from mimir.contract.repos import repo_key
from mimir.contract.results import Digest, Result
from mimir.contract.wire import rendered

R = TypeVar("R", bound=Result)
_ENVELOPE = ("_meta", "resultType")  # what MCP itself adds to a result


class Response(Protocol):
    @property
    def status(self) -> int: ...
    @property
    def body(self) -> bytes: ...
    @property
    def headers(self) -> Mapping[str, str]: ...


class Endpoint(Protocol):
    def post(self, body: bytes, headers: Mapping[str, str], repeatable: bool = False) -> Response: ...


class _Check(NamedTuple):
    """How a call's result is to be checked against the checkout."""

    checkout: Checkout
    written_cites: list[Cite]
    keep_cites: bool
    is_whole_project: bool  # the call named no project and no part of one

    def apply(self, result: Result) -> None:
        marks.mark(self.checkout, result, self.written_cites)
        if isinstance(result, Digest) and self.is_whole_project:
            marks.point_to_superproject(self.checkout, result)
        if not self.keep_cites:
            marks.drop_cites(result)


class Connection:
    """Names the project in every request and, given that project's checkout, marks stale memories in the replies."""

    def __init__(
        self,
        endpoint: Endpoint,
        repo: str | None,
        project: str | None,
        checkout: Checkout | None = None,
        folder: Path | None = None,
    ) -> None:
        self.repo, self.project, self.checkout = repo, project, checkout
        self._endpoint = endpoint
        self._folder = (folder or Path()).resolve()
        self._former_repo = self._find_former_repo()

    def work_in(self, checkout: Checkout | None) -> None:
        """Sends later calls to this checkout's project or, with None, to whichever each call names."""
        self.repo, self.checkout = checkout.repo if checkout else None, checkout
        self._folder = checkout.root if checkout else self._folder
        self._former_repo = self._find_former_repo()

    def call(self, tool: str, result_type: type[R], arguments: object, meta: Json | None = None) -> R:
        """Calls a tool with a dict or a Struct of arguments. Raises ServiceError if it fails."""
        request, check = self._prepare(tool_request(tool, msgspec.to_builtins(arguments), meta))
        reply = self._send(request, check) or {}
        if "error" in reply:
            raise error_in(reply)
        try:
            result = msgspec.convert(reply.get("result"), result_type)
        except msgspec.ValidationError as error:
            raise errors.Unavailable(f"The reply to {tool} is not Mimir's ({error}). Check the address.") from None
        if check:
            check.apply(result)
        return result

    def relay(self, message: Json) -> Json | None:
        """Passes an agent's request on, and returns the reply. Raises ServiceError if there is none to pass back."""
        request, check = self._prepare(message)
        reply, result_type = self._send(request, check), marks.RESULT_TYPES.get(tool_call(request)[0])
        if check and result_type and reply and (fields := reply.get("result")) and not fields.get("isError"):
            with suppress(msgspec.ValidationError):  # a result of another version's shape goes on as it came
                result = msgspec.convert(fields, result_type)
                check.apply(result)
                reply["result"] = rendered(result) | {name: fields[name] for name in _ENVELOPE if name in fields}
        return reply

    def project_name(self, **scope: str) -> str | None:
        with suppress(errors.Forbidden, errors.NotFound, errors.InvalidParams):
            reply = self._post(tool_request("project_info", scope)) or {}
            name: str | None = (reply.get("result", {}).get("project") or {}).get("name")
            return name
        return None

    def _prepare(self, message: Json) -> tuple[Json, _Check | None]:
        """Adds the project to a tool call, and what is needed to check its result against the checkout."""
        tool, arguments = tool_call(message)
        if not tool:
            return message, None
        if self._former_repo:
            self._stay_with_former_project(self._former_repo)
        scoped = any(_given(arguments.get(name)) for name in ("project", "repo"))
        added: Json = {"project": self.project} if self.project and not scoped and tool != "project_list" else {}
        if arguments.get("to_project") == "." and (own := self.project or self.repo):
            added["to_project"] = own
        check = None
        if self.checkout and tool in branches.TOOLS and (not scoped or self._is_ours(arguments)):
            cites = self._portable_cites(self.checkout, arguments.get("cites"))
            is_whole_project = not (scoped or self.project or arguments.get("path_prefix"))
            check = _Check(self.checkout, cites, bool(arguments.get("with_cites")), is_whole_project)
            if cites:
                added["cites"] = cites
            if tool == "memory_search" and isinstance(file := arguments.get("file"), str) and _given(file):
                added["file"] = portable_name(self.checkout, file, self._folder)
            if tool in marks.CITES_ON_REQUEST:
                added["with_cites"] = True
        return with_arguments(message, added), check

    def _send(self, request: Json, check: _Check | None) -> Json | None:
        return (
            branches.exchange(check.checkout, request, check.written_cites, self._post)
            if check
            else self._post(request)
        )

    def _find_former_repo(self) -> str | None:
        """The id that this checkout had before it gained its remote."""
        checkout = self.checkout
        in_own_checkout = checkout and not self.project and checkout.remote and self.repo == checkout.remote[1]
        return checkout.stored_id() if checkout and in_own_checkout else None

    def _stay_with_former_project(self, former: str) -> None:
        """Keeps a repo that has gained a remote with the memory it had, while the remote has none of its own."""
        reply = self._post(tool_request("project_info", {})) or {}
        if "result" in reply and not reply["result"].get("project") and self.project_name(repo=former):
            self.repo = former
        self._former_repo = None

    def _is_ours(self, arguments: Json) -> bool:
        """Whether a call that names its project means the one that this connection is for."""
        if not self.checkout:
            return False
        name = "project" if _given(arguments.get("project")) else "repo"
        with suppress(errors.InvalidParams):
            if name == "repo" and self.repo and repo_key(str(arguments["repo"])) == self.repo:
                return True
        named = self.project_name(**{name: arguments[name]})
        return named is not None and named == (self.project or self.project_name())

    def _portable_cites(self, checkout: Checkout, raw: object) -> list[Cite]:
        try:
            raw = msgspec.json.decode(raw) if isinstance(raw, str) and raw.startswith(("[", "{")) else raw
            items = raw if isinstance(raw, list | tuple) else [raw] if _given(raw) else []
            cites = msgspec.convert([{"file": item} if isinstance(item, str) else item for item in items], list[Cite])
        except msgspec.DecodeError:
            return []  # the server says what is wrong with them
        return [Cite(portable_name(checkout, cite.file, self._folder), cite.quote) for cite in cites]

    def _post(self, message: Json) -> Json | None:
        try:
            body = msgspec.json.encode(message)
        except UnicodeEncodeError:
            raise errors.InvalidParams("An argument is not valid Unicode. Give it as UTF-8.") from None
        check_size("The request", len(body), REQUEST_BYTES, "bytes")
        response = self._endpoint.post(body, _headers(message, self.repo), repeatable=not may_write(message))
        if response.status == 202:
            return None
        reply = None
        with suppress(ValueError, msgspec.DecodeError):
            reply = msgspec.json.decode(response.body, type=Json)
        if reply and not isinstance(reply.get("result", reply.get("error")), dict):
            reply = None
        if not reply or response.status in (401, 413, 429):
            raise _refusal(response, reply)
        return reply


def _given(value: object) -> bool:
    return value not in (None, "", "null")


def _headers(message: Json, repo: str | None) -> dict[str, str]:
    headers = {"accept": "application/json, text/event-stream"}
    if repo:
        headers["x-mimir-repo"] = quote(repo, safe="/[]:")
    if version := modern_version(message):
        mirrored = {
            "mcp-protocol-version": version,
            "mcp-method": message.get("method"),
            "mcp-name": message["params"].get("name", ""),
        }
        headers |= {name: str(value) for name, value in mirrored.items() if re.fullmatch(r"[!-~]+", str(value))}
    return headers


def _refusal(response: Response, reply: Json | None) -> errors.ServiceError:
    """The error for a reply that has no id, or that comes from something in front of the server."""
    said = str(error_in(reply)) if reply and "error" in reply else ""
    if response.status == 429:
        wait = response.headers.get("retry-after", "")
        return errors.RateLimited(said or "Too many requests.", int(wait) if re.fullmatch(r"\d{1,6}", wait) else 5)
    if response.status == 413:
        return errors.TooLarge(said or "A proxy in front of Mimir refuses a request of this size. Raise its limit.")
    if response.status == 401:
        return errors.Unauthorized(said or "Something in front of Mimir wants a login of its own (HTTP 401).")
    if 300 <= response.status < 400:
        target = response.headers.get("location", "another address").partition("?")[0]
        return errors.Unavailable(
            f"The server redirects to {target!r}, and a key follows no redirect. If that is your server, log in to it."
        )
    cause = (
        "Mimir is down behind its proxy." if response.status >= 500 else "Check the address: is this a Mimir server?"
    )
    return errors.Unavailable(f"The reply is not MCP (HTTP {response.status}). {cause}")
