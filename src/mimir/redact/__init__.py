"""Keep secrets out of what is stored, logged or shown."""

import re
from collections.abc import Mapping

MASK = "[REDACTED]"

_SECRET_FIELD = re.compile(
    r"(?:authorization|cookie|password|passwd|passphrase|secret|credentials?"
    r"|(?:api|access|private|secret|subscription|account|master)[_-]?key|(?-i:_KEY)"
    r"|(?:^|[_-]|access|refresh|session|auth|api|bearer|id)token|^key)$",
    re.IGNORECASE,
)
_CREDENTIAL = re.compile(r"\b((?i:bearer|basic) )(?=[A-Za-z._~+/-]{0,64}(?:[0-9=]|[a-z][A-Z]))[A-Za-z0-9._~+/=-]{16,}+")


def scan(text: str) -> tuple[str, list[int]]:
    """Mask the secrets that their form or their label gives away. Gives the masked text and their lines.

    Lines count from 1, in the original. It takes linear time.
    """
    from mimir.redact.finding import find_secrets  # late, so that importing the library compiles no rules

    pieces: list[str] = []
    lines: dict[int, None] = {}
    done, line = 0, 1
    for start, end in find_secrets(text):
        if end <= done:
            continue
        if start >= done:
            pieces += text[done:start], MASK
            line += text.count("\n", done, start)
        last = line + text.count("\n", max(start, done), end)
        lines.update(dict.fromkeys(range(line, last + 1)))
        done, line = end, last
    return "".join([*pieces, text[done:]]), list(lines)


def text(prose: str) -> str:
    """Mask the secrets in a message or a log line: those that `scan` finds, and bearer tokens."""
    return _CREDENTIAL.sub(rf"\1{MASK}", scan(prose)[0])


def mask(key: str | None) -> str:
    """Show a key as its last four characters, or as none of them if it is short."""
    return f"***{key[-4:]}" if key and len(key) >= 16 else "***"


def payloads(request: object, response: object, enabled: bool) -> tuple[object, object]:
    """Give `(None, None)` unless capture is enabled, and then both bodies as `value` masks them."""
    return (value(request), value(response)) if enabled else (None, None)


def value(data: object) -> object:
    """Copy JSON-like data with its secrets masked, by pattern and by field name."""
    return _masked(data, depth=64)


def truncate(text: str, max_bytes: int) -> str:
    """Cut text to at most `max_bytes` of UTF-8, never inside a character."""
    limit = max(max_bytes, 0)
    return text[:limit].encode(errors="replace")[:limit].decode(errors="ignore")


def split_provider(model: str) -> tuple[str | None, str]:
    """Split `provider:model_id` at the first colon. The provider is None if there is no colon."""
    provider, colon, model_id = model.partition(":")
    return (provider, model_id) if colon else (None, model)


def _masked(data: object, depth: int) -> object:
    if data is None or isinstance(data, int | float):
        return data
    if depth == 0:
        return MASK
    if isinstance(data, Mapping):
        return {
            text(str(name)): MASK if _SECRET_FIELD.search(str(name)) else _masked(item, depth - 1)
            for name, item in data.items()
        }
    if isinstance(data, tuple) and len(data) == 2 and _SECRET_FIELD.search(str(name := _masked(data[0], 1))):
        return [name, MASK]  # a header, as HTTP libraries list them
    if isinstance(data, list | tuple):
        return [_masked(item, depth - 1) for item in data]
    if hasattr(data, "model_dump"):  # an SDK's object
        return _masked(data.model_dump(), depth - 1)
    if names := getattr(data, "__dataclass_fields__", None):
        return _masked({name: getattr(data, name, None) for name in names}, depth)
    return text(data.decode(errors="replace") if isinstance(data, bytes) else str(data))
