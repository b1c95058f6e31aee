"""JSON-RPC between this machine and a Mimir server, or the local data folder. The client and the bridge share it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote

import msgspec

from mimir.agents.client import marks
from mimir.agents.client.marks import Json
from mimir.agents.errors import CheckoutError
from mimir.agents.git.checkout import Checkout
from mimir.agents.git.citations import portable_name
from mimir.contract import errors
from mimir.contract.arguments import Cite
from mimir.contract.limits import REQUEST_BYTES, check_size
from mimir.contract.repos import repo_key

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"


class Answer(Protocol):
    @property
    def status(self) -> int: ...
    @property
    def body(self) -> bytes: ...
    @property
    def headers(self) -> Mapping[str, str]: ...


class Endpoint(Protocol):
    def post(self, body: bytes, headers: Mapping[str, str]) -> Answer: ...


class Link:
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
        in_own_checkout = checkout and not project and checkout.remote and repo == checkout.remote[1]
        self._former_repo = checkout.stored_id() if checkout and in_own_checkout else None

    def send(self, message: Json) -> Json | None:
        """The reply, or None for a notification. Raises ServiceError if there is no reply to pass on."""
        tool, arguments = tool_call(message)
        if tool and self._former_repo:
            self._stay_with_former_project(self._former_repo)
        keep_cites = bool(arguments.get("with_cites"))
        scoped = any(_given(arguments.get(name)) for name in ("project", "repo"))
        watched = tool in (*marks.MARKED, "memory_write") and (not scoped or self._is_ours(arguments))
        checkout = self.checkout if watched else None
        added: Json = {"project": self.project} if self.project and not scoped and tool != "project_list" else {}
        cites = self._portable_cites(checkout, arguments.get("cites")) if checkout else []
        if cites:
            added["cites"] = cites
        if checkout and tool in marks.ASK_FOR_CITES:
            added["with_cites"] = True
        if tool and added:
            message = {**message, "params": {**message["params"], "arguments": {**arguments, **added}}}
        reply = self._post(message)
        result = reply.get("result") if reply else None
        if checkout and result and not result.get("isError"):
            if tool in marks.MARKED:
                marks.mark(checkout, tool, result, keep_cites)
                if tool == "memory_digest" and not (scoped or self.project or arguments.get("path_prefix")):
                    marks.point_to_superproject(checkout, result)
            else:
                with suppress(CheckoutError):  # the write has landed, so it must not look failed
                    marks.warn_of_stale_cites(checkout, cites, result)
        return reply

    def project_name(self, **scope: str) -> str | None:
        with suppress(errors.Forbidden, errors.NotFound, errors.InvalidParams):
            reply = self._post(request("project_info", scope)) or {}
            name: str | None = (reply.get("result", {}).get("project") or {}).get("name")
            return name
        return None

    def _stay_with_former_project(self, former: str) -> None:
        """A repo that has gained a remote keeps the memory it had, for as long as the remote has none of its own."""
        reply = self._post(request("project_info", {})) or {}
        if "result" in reply and not reply["result"].get("project") and self.project_name(repo=former):
            self.repo = former
        self._former_repo = None

    def _is_ours(self, arguments: Json) -> bool:
        """Whether a call that names its project means the one that this link is for."""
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
            cites = msgspec.convert(msgspec.json.decode(raw) if isinstance(raw, str) else raw or [], list[Cite])
        except msgspec.DecodeError:
            return []  # the server says what is wrong with them
        return [Cite(portable_name(checkout, cite.file, self._folder), cite.quote) for cite in cites]

    def _post(self, message: Json) -> Json | None:
        try:
            body = msgspec.json.encode(message)
        except UnicodeEncodeError:
            raise errors.InvalidParams("An argument is not valid Unicode. Give it as UTF-8.") from None
        check_size("The request", len(body), REQUEST_BYTES, "bytes")
        answer = self._endpoint.post(body, _headers(message, self.repo))
        if answer.status == 202:
            return None
        reply = None
        with suppress(ValueError, msgspec.DecodeError):
            reply = msgspec.json.decode(answer.body, type=Json)
        if reply and not isinstance(reply.get("result", reply.get("error")), dict):
            reply = None
        if not reply or answer.status in (401, 413, 429):
            raise _refusal(answer, reply)
        return reply


def request(tool: str, arguments: object) -> Json:
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}


def tool_call(message: Json) -> tuple[str, Json]:
    """The tool and its arguments; no tool for any other message, or a malformed call."""
    match message:
        case {"method": "tools/call", "params": {"name": str(tool), **params}}:
            arguments: Any = params.get("arguments") or {}
            if isinstance(arguments, str):  # as some clients send them
                with suppress(ValueError, RecursionError, msgspec.DecodeError):
                    arguments = msgspec.json.decode(arguments)
            if isinstance(arguments, dict):
                return tool, arguments
    return "", {}


def modern_version(message: Json) -> str | None:
    """Set in the revisions of MCP that have no handshake."""
    match message:
        case {"params": {"_meta": dict(meta)}} if isinstance(version := meta.get(_VERSION_KEY), str):
            return version
    return None


def failure(reply: Json) -> errors.ServiceError:
    error = reply["error"]
    code = error["data"].get("code") if isinstance(error.get("data"), dict) else None
    return errors.BY_CODE.get(str(code), errors.Internal)(str(error.get("message")).removeprefix(f"{code}: "))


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
            "mcp-name": tool_call(message)[0],
        }
        headers |= {name: str(value) for name, value in mirrored.items() if re.fullmatch(r"[!-~]+", str(value))}
    return headers


def _refusal(answer: Answer, reply: Json | None) -> errors.ServiceError:
    """A reply that has no id, or that comes from something in front of the server."""
    said = str(failure(reply)) if reply and "error" in reply else ""
    if answer.status == 429:
        wait = answer.headers.get("retry-after", "")
        return errors.RateLimited(said or "Too many requests.", int(wait) if re.fullmatch(r"\d{1,6}", wait) else 5)
    if answer.status == 413:
        return errors.TooLarge(said or "A proxy in front of Mimir refuses a request of this size. Raise its limit.")
    if answer.status == 401:
        return errors.Unauthorized(said or "Something in front of Mimir wants a login of its own (HTTP 401).")
    if 300 <= answer.status < 400:
        target = answer.headers.get("location", "another address").partition("?")[0]
        return errors.Unavailable(
            f"The server redirects to {target!r}, and a key follows no redirect. If that is your server, log in to it."
        )
    cause = "Mimir is down behind its proxy." if answer.status >= 500 else "Check the address: is this a Mimir server?"
    return errors.Unavailable(f"The reply is not MCP (HTTP {answer.status}). {cause}")
