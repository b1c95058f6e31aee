"""Answers one MCP request for a known caller, whatever carried it."""

import logging
from collections.abc import Mapping
from importlib.metadata import version

import msgspec

from mimir.access.audit import printable
from mimir.access.caller import Caller
from mimir.contract import results
from mimir.contract.arguments import Scoped
from mimir.contract.errors import Internal, InvalidParams, RateLimited, ServiceError, TooLarge
from mimir.contract.limits import BATCH_REQUESTS, REQUEST_BYTES
from mimir.contract.prompts import PROMPTS
from mimir.contract.recall import FROM_HOOK, RECALL_TOOL
from mimir.contract.tools import INSTRUCTIONS
from mimir.contract.wire import rendered
from mimir.memory.tools import TOOLS
from mimir.server.http.json_size import check_json_size
from mimir.server.mcp import replies, revisions
from mimir.server.mcp.replies import INVALID_PARAMS, INVALID_REQUEST, Json, Reply, RpcError
from mimir.server.mcp.schemas import listed_tools, parse_arguments
from mimir.server.services import Services

log = logging.getLogger(__name__)
_SERVER_INFO = {"name": "mimir", "version": version("mimir-well")}
_CAPABILITIES = {"tools": {"listChanged": False}, "prompts": {"listChanged": False}}
_OFFER = {"capabilities": _CAPABILITIES, "instructions": INSTRUCTIONS}
_CACHING = {"ttlMs": 300_000, "cacheScope": "public"}
_ACCEPTED = Reply(202, b"")


class Dispatcher:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._memory = services.memory

    def post(self, caller: Caller, body: bytes, headers: Mapping[str, str]) -> Reply:
        try:
            request = _decode(body)
            if not isinstance(request, list):
                return self._answer(caller, request, headers)
            if headers.get(replies.VERSION_HEADER, revisions.WITH_BATCHES) != revisions.WITH_BATCHES:
                raise RpcError(
                    INVALID_REQUEST, f"Only revision {revisions.WITH_BATCHES} has batches. Send one request."
                )
            if not 0 < len(request) <= BATCH_REQUESTS:
                raise RpcError(INVALID_REQUEST, f"A batch holds 1 to {BATCH_REQUESTS} requests.")
        except RpcError as error:
            return Reply(error.status, msgspec.json.encode(replies.failure(None, error.error, headers)))
        answers: list[bytes] = []
        for each in request:
            if answer := self._answer(caller, each, headers, is_full=sum(map(len, answers)) > REQUEST_BYTES).body:
                answers.append(answer)
        return Reply(200, b"[" + b",".join(answers) + b"]") if answers else _ACCEPTED

    def _answer(self, caller: Caller, request: object, headers: Mapping[str, str], is_full: bool = False) -> Reply:
        request_id = None
        try:
            if not isinstance(request, dict):
                raise RpcError(INVALID_REQUEST, "A request is a JSON object with `jsonrpc`, `id` and `method`.")
            request_id = request["id"] if type(request.get("id")) in (str, int, float) else None
            method, params = request.get("method"), request.get("params")
            if method is None and ("result" in request or "error" in request):
                return _ACCEPTED
            if request.get("jsonrpc") != "2.0" or not isinstance(method, str):
                raise RpcError(INVALID_REQUEST, 'A request needs "jsonrpc": "2.0" and a `method`.')
            if "id" not in request and method != "tools/call":
                return _ACCEPTED
            if request_id is None:
                raise RpcError(INVALID_REQUEST, "A request needs an `id` that is a string or a number.")
            if not isinstance(params, dict | None):
                raise RpcError(INVALID_PARAMS, "`params` must be a JSON object.")
            if is_full:
                full = TooLarge(f"The batch's replies are over {REQUEST_BYTES >> 20} MiB already. Send this one alone.")
                self._services.audit.refusal(full, "request", caller, caller.address)
                raise full
            is_modern = revisions.is_modern(method, params or {}, headers)
            result = self._result(caller, method, params or {}, headers, is_modern)
            if is_modern:
                meta = {"io.modelcontextprotocol/serverInfo": _SERVER_INFO, **result.get("_meta", {})}
                result |= {"resultType": "complete", "_meta": meta}
            return Reply(200, msgspec.json.encode({"jsonrpc": "2.0", "id": request_id, "result": result}))
        except RpcError as error:
            return Reply(error.status, msgspec.json.encode(replies.failure(request_id, error.error, headers)))
        except RateLimited as error:
            if not _is_from_hook(params or {}):
                self._services.audit.refusal(error, "tools/call", caller, caller.address)
            return replies.refusal(error, request_id, headers)
        except ServiceError as error:
            return Reply(200, msgspec.json.encode(replies.failure(request_id, replies.error_object(error), headers)))

    def _result(self, caller: Caller, method: str, params: Json, headers: Mapping[str, str], is_modern: bool) -> Json:
        match method, is_modern:
            case "tools/call", _:
                return self._call_tool(caller, params, headers, is_modern)
            case "tools/list", _:
                return {"tools": listed_tools(), **(_CACHING if is_modern else {})}
            case "prompts/list", _:
                return {"prompts": [prompt.listed() for prompt in PROMPTS.values()], **(_CACHING if is_modern else {})}
            case "prompts/get", _:
                if prompt := PROMPTS.get(str(params.get("name"))):
                    return prompt.result()
                raise RpcError(INVALID_PARAMS, f"The prompts are {' and '.join(PROMPTS)}.", 400 if is_modern else 200)
            case "server/discover", True:
                return {"supportedVersions": revisions.SUPPORTED, **_OFFER, **_CACHING}
            case "initialize", False:
                asked = params.get("protocolVersion")
                spoken = asked if asked in revisions.WITH_HANDSHAKE else revisions.WITH_HANDSHAKE[0]
                return {"protocolVersion": spoken, "serverInfo": _SERVER_INFO, **_OFFER}
            case "ping", False:
                return {}
        message = f"There is no method {printable(method, 60)}. This server has tools and prompts."
        raise RpcError(replies.METHOD_NOT_FOUND, message, 404 if is_modern else 200, code="not_found")

    def _call_tool(self, caller: Caller, params: Json, headers: Mapping[str, str], is_modern: bool) -> Json:
        if caller.credential_id:
            limit = self._services.hook_rate_limit if _is_from_hook(params) else self._services.rate_limit
            limit.spend(caller.credential_id)
        name = params.get("name")
        tool = name if isinstance(name, str) and name in TOOLS else "unknown"
        try:
            return rendered(self._run(caller, tool, params, headers))
        except ServiceError as error:
            if not is_modern or tool == "unknown":
                raise
            content = [{"type": "text", "text": replies.error_object(error)["message"]}]
            return {"content": content, "isError": True, "_meta": {"code": error.code}}

    def _run(self, caller: Caller, tool: str, params: Json, headers: Mapping[str, str]) -> results.Result:
        try:
            with self._memory.call(caller, tool, is_sampled=_is_from_hook(params)) as call:
                if tool == "unknown":
                    name = params.get("name")
                    call.action.detail = shown = printable(name, 60) if isinstance(name, str) else "with no name"
                    raise InvalidParams(f"There is no tool {shown}. tools/list names them.")
                wanted = parse_arguments(tool, params.get("arguments"))
                if isinstance(wanted, Scoped) and not (wanted.project or wanted.repo):
                    wanted.project, wanted.repo = _header(headers, "x-mimir-project"), _header(headers, "x-mimir-repo")
                return TOOLS[tool].run(call, wanted)
        except ServiceError:
            raise
        except Exception:
            log.exception("%s failed", tool)
            raise Internal("The server failed on this call. Its log has the cause; tell its admin.") from None


def _is_from_hook(params: Json) -> bool:
    """Hooks call at every step of an agent, so they have a rate limit of their own and are audited by sample."""
    meta = params.get("_meta")
    is_marked = isinstance(meta, dict) and meta.get(FROM_HOOK) is True
    return params.get("name") == RECALL_TOOL or (is_marked and params.get("name") == "memory_digest")


def _decode(body: bytes) -> object:
    check_json_size(body)
    try:
        return msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"))
    except RecursionError:
        raise RpcError(replies.PARSE_ERROR, "The request's JSON is nested too deeply.") from None
    except ValueError as error:
        raise RpcError(
            replies.PARSE_ERROR, f"The request is not valid JSON in UTF-8, with no lone surrogates: {error}"
        ) from None


def _header(headers: Mapping[str, str], name: str) -> str | None:
    """HTTP hands headers over as Latin-1, though clients send a name with accents as UTF-8."""
    value = headers.get(name, "")
    try:
        return value.encode("latin-1").decode() or None
    except UnicodeError:
        return value
