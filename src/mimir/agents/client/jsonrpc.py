"""MCP's JSON-RPC messages, as the client and the bridge make and read them."""

from contextlib import suppress
from typing import Any

import msgspec

from mimir.contract import errors

Json = dict[str, Any]
PARSE_ERROR, INVALID_REQUEST, INTERNAL_ERROR = -32700, -32600, -32603
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
# Any other tool is treated as a write, which is always safe.
_READING_TOOLS = (
    *("memory_search", "memory_digest", "memory_read", "memory_recall", "memory_tree", "memory_grounds"),
    "project_info",
)


def tool_request(tool: str, arguments: object, meta: Json | None = None) -> Json:
    params = {"name": tool, "arguments": arguments, **({"_meta": meta} if meta else {})}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def with_arguments(message: Json, added: Json) -> Json:
    """A copy of a tool call, with more arguments."""
    return {**message, "params": {**message["params"], "arguments": {**tool_call(message)[1], **added}}}


def tool_call(message: Json) -> tuple[str, Json]:
    """The tool and its arguments. The tool is empty for any other message, and for a malformed call."""
    match message:
        case {"method": "tools/call", "params": {"name": str(tool), **params}}:
            arguments: Any = params.get("arguments") or {}
            if isinstance(arguments, str):  # as some clients send them
                with suppress(ValueError, RecursionError, msgspec.DecodeError):
                    arguments = msgspec.json.decode(arguments)
            if isinstance(arguments, dict):
                return tool, arguments
    return "", {}


def may_write(message: Json) -> bool:
    """Whether a request must keep its place in the order, and must never be sent twice."""
    return message.get("method") == "tools/call" and tool_call(message)[0] not in _READING_TOOLS


def modern_version(message: Json) -> str | None:
    """The revision of MCP that a request names, if it is one of those that have no handshake."""
    match message:
        case {"params": {"_meta": dict(meta)}} if isinstance(version := meta.get(_VERSION_KEY), str):
            return version
    return None


def result_reply(request: Json, result: Json) -> Json:
    complete = {"resultType": "complete"} if modern_version(request) else {}
    return {"jsonrpc": "2.0", "id": request["id"], "result": result | complete}


def error_reply(request: Json, error: Exception, number: int = INTERNAL_ERROR) -> Json:
    code = error.code if isinstance(error, errors.ServiceError) else errors.Internal.code
    text = f"{code}: {error}"
    if modern_version(request) and tool_call(request)[0]:
        return result_reply(request, {"content": [{"type": "text", "text": text}], "isError": True})
    failed = {"code": number, "message": text, "data": {"code": code}}
    return {"jsonrpc": "2.0", "id": request.get("id"), "error": failed}


def error_in(reply: Json) -> errors.ServiceError:
    error = reply["error"]
    code = error["data"].get("code") if isinstance(error.get("data"), dict) else None
    return errors.BY_CODE.get(str(code), errors.Internal)(str(error.get("message")).removeprefix(f"{code}: "))
