"""A tool's result as it travels over MCP."""

from typing import Any

import msgspec

from mimir.contract import results


def rendered(result: results.Result) -> dict[str, Any]:
    """The payload twice: as fields for scripts, and as text for MCP clients."""
    fields: dict[str, Any] = msgspec.to_builtins(result)
    payload = {name: value for name, value in fields.items() if name != "hint"}
    is_list = isinstance(result, results.Search)
    text = msgspec.json.encode(payload["results"] if is_list else payload).decode()
    content = [{"type": "text", "text": block} for block in (text, result.hint) if block]
    # Without this, Gemini CLI takes the text for structured content, and refuses it for being a list.
    structured = {"structuredContent": fields} if is_list else {}
    return fields | structured | {"content": content, "isError": False}
