"""JSON-RPC replies and failures."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from mimir.contract.errors import ServiceError
from mimir.server.http.errors import http_headers, http_status

MODERN = "2026-07-28"
VERSION_HEADER = "mcp-protocol-version"
PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
UNSUPPORTED_VERSION = -32022
Json = dict[str, Any]


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str] = {}


class RpcError(Exception):
    """A request that breaks the protocol, as opposed to a tool that fails."""

    def __init__(self, number: int, message: str, status: int = 400, **data: object) -> None:
        super().__init__(message)
        self.status = status
        self.error: Json = {"code": number, "message": message, "data": {"code": "invalid_params", **data}}


def error_object(error: ServiceError) -> Json:
    """The code is in the message too, since few clients show `data` to the model."""
    # The spec keeps -32768..-32000, so a failure with no standard number takes its HTTP status as one.
    status = http_status(error)
    number = {400: INVALID_PARAMS, 500: INTERNAL_ERROR}.get(status, status)
    return {"code": number, "message": f"{error.code}: {error}", "data": {"code": error.code}}


def failure(request_id: object, error: Json, sent: Mapping[str, str]) -> Json:
    """An error's envelope, given the request's headers. The modern revision has no null id."""
    if request_id is None and sent.get(VERSION_HEADER) == MODERN:
        return {"jsonrpc": "2.0", "error": error}
    return {"jsonrpc": "2.0", "id": request_id, "error": error}


def refusal(error: ServiceError, request_id: object = None, sent: Mapping[str, str] | None = None) -> Reply:
    """Turns a whole request away, with an HTTP status."""
    body = msgspec.json.encode(failure(request_id, error_object(error), sent or {}))
    return Reply(http_status(error), body, http_headers(error))
