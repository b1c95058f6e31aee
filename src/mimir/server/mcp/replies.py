"""JSON-RPC replies and failures."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from mimir.contract.errors import RateLimited, ServiceError

MODERN = "2026-07-28"
VERSION_HEADER = "mcp-protocol-version"
PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
UNSUPPORTED_VERSION = -32022
# The spec keeps -32768..-32000, so a failure with no standard number takes its HTTP status as one.
_STATUS = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "too_large": 413,
    "rate_limited": 429,
    "unavailable": 503,
}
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
    number = _STATUS.get(error.code, INTERNAL_ERROR if error.code == "internal" else INVALID_PARAMS)
    return {"code": number, "message": f"{error.code}: {error}", "data": {"code": error.code}}


def failure(request_id: object, error: Json, sent: Mapping[str, str]) -> Json:
    """An error's envelope, given the request's headers. The modern revision has no null id."""
    if request_id is None and sent.get(VERSION_HEADER) == MODERN:
        return {"jsonrpc": "2.0", "error": error}
    return {"jsonrpc": "2.0", "id": request_id, "error": error}


def refusal(error: ServiceError, request_id: object = None, sent: Mapping[str, str] | None = None) -> Reply:
    """Turns a whole request away, with an HTTP status."""
    headers = {}
    if isinstance(error, RateLimited):
        headers["retry-after"] = str(error.retry_after)
    elif error.code == "unavailable":
        headers["retry-after"] = "1"
    elif error.code == "unauthorized":
        headers["www-authenticate"] = "Bearer"
    return Reply(
        _STATUS.get(error.code, 400), msgspec.json.encode(failure(request_id, error_object(error), sent or {})), headers
    )
