"""Which revision of MCP a request speaks, and the checks that the modern one asks for."""

import base64
from collections.abc import Mapping
from typing import Any

from mimir.server.mcp.replies import (
    HEADER_MISMATCH,
    INVALID_PARAMS,
    MODERN,
    UNSUPPORTED_VERSION,
    VERSION_HEADER,
    Json,
    RpcError,
)

WITH_BATCHES = "2025-03-26"
WITH_HANDSHAKE = ("2025-11-25", "2025-06-18", WITH_BATCHES)
LEGACY = (*WITH_HANDSHAKE, "2024-11-05")
SUPPORTED = [MODERN, *WITH_HANDSHAKE]
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"


def is_modern(method: str, params: Json, headers: Mapping[str, str]) -> bool:
    """Raises for a modern request that breaks its revision's rules."""
    meta = params.get("_meta")
    meta = meta if isinstance(meta, dict) else {}
    named = headers.get(VERSION_HEADER, WITH_BATCHES)
    if _VERSION_KEY not in meta and named in LEGACY:
        return False
    version = meta.get(_VERSION_KEY)
    if not isinstance(version, str) or not isinstance(meta.get(_CAPABILITIES_KEY), dict):
        raise RpcError(
            INVALID_PARAMS,
            f"Under revision {MODERN}, params._meta needs {_VERSION_KEY} and {_CAPABILITIES_KEY}. "
            f"This server speaks {', '.join(SUPPORTED)}.",
        )
    expected: dict[str, Any] = {VERSION_HEADER: version, "mcp-method": method}
    if method in ("tools/call", "prompts/get"):
        expected["mcp-name"] = params.get("name")
    for header, value in expected.items():
        sent = headers.get(header)
        if sent is None or (_decoded(sent.strip()) if header == "mcp-name" else sent.strip()) != value:
            raise RpcError(HEADER_MISMATCH, f"The header {header} is missing, or differs from the request's body.")
    if version != MODERN:
        message = f"This server speaks {', '.join(SUPPORTED)}."
        raise RpcError(UNSUPPORTED_VERSION, message, supported=SUPPORTED, requested=version[:40])
    return True


def _decoded(value: str) -> str | None:
    if not (value.startswith("=?base64?") and value.endswith("?=")):
        return value
    try:
        return base64.b64decode(value[9:-2], validate=True).decode()
    except ValueError:
        return None
