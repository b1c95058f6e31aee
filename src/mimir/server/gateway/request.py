"""A caller's request to a model, decoded and inspected once for all the lanes that it may be tried on."""

from collections.abc import Mapping

import msgspec

from mimir.access.audit import printable
from mimir.contract.errors import InvalidParams
from mimir.server.gateway.fields import Json, json_object, refuse
from mimir.server.gateway.formats.base import Endpoint, Format
from mimir.server.gateway.inspection import Inspection
from mimir.server.gateway.tokens import high_estimate, most_tokens

_LONGEST_ID = 200
_SESSION_HEADERS = ("x-claude-code-session-id", "x-claude-code-agent-id", "thread-id", "session-id", "x-session-id")


class ModelRequest:
    """Raises a `ServiceError` for a request that no model may be sent."""

    def __init__(
        self,
        format: Format,
        endpoint: Endpoint,
        headers: Mapping[str, str],
        model_in_path: str | None,
        content: bytes,
        inspection: Inspection,
    ) -> None:
        self.format = format
        self.endpoint = endpoint
        self.headers = headers
        self.inspection = inspection
        self.body = body = {name: value for name, value in json_object(content).items() if value is not None}
        model = model_in_path or body.get("model")
        if not isinstance(model, str | None):
            refuse("model", "must be a string.")
        self.model = model
        if not isinstance(body.get("stream", False), bool):
            refuse("stream", "must be true or false.")
        self.streams: bool = endpoint.streams or body.get("stream", False)
        try:
            format.inspect(body, inspection)
            # The provider gets what was inspected, encoded afresh, so a repeated key cannot mean something else to it.
            self.encoded = {name: msgspec.json.encode(value) for name, value in body.items()}
        except RecursionError:
            raise InvalidParams("The body is nested too deeply.") from None
        self._text_size = sum(map(len, self.encoded.values())) - inspection.image_bytes
        self.most_text_tokens = sum(map(most_tokens, self.encoded.values())) - inspection.image_bytes
        self.most_text_tokens += sum(map(len, body)) + inspection.added_tokens

    def encode(self, body: Json) -> bytes:
        """Encode a changed copy of the body, reusing the bytes of each field that is unchanged."""
        same = {name: msgspec.Raw(self.encoded[name]) for name in self.body if body.get(name) is self.body[name]}
        return msgspec.json.encode(body | same)

    def mentions(self, word: str) -> bool:
        """Say whether a key or string occurs anywhere. The body is encoded afresh, so no escape can hide one."""
        quoted = f'"{word}"'.encode()
        return word in self.body or any(quoted in encoded for encoded in self.encoded.values())

    @property
    def estimated_text_tokens(self) -> int:
        return high_estimate(self._text_size)

    @property
    def request_id(self) -> str | None:
        """The id that `sessions.opts` puts in a session's metadata."""
        metadata = self.body.get("metadata")
        found = metadata.get("mimir_request_id") if isinstance(metadata, dict) else None
        return printable(found, _LONGEST_ID) if isinstance(found, str) else None

    @property
    def needs(self) -> tuple[str, ...]:
        """The capabilities that a model must have to take this request."""
        used = {"tools": self.inspection.has_tools, "vision": self.inspection.images}
        return tuple(name for name, is_used in used.items() if is_used)

    @property
    def conversation(self) -> str:
        """Text that stays the same from turn to turn: the client's own id, or else the user's first message."""
        session = " ".join(filter(None, map(self.headers.get, _SESSION_HEADERS)))
        named = self.headers.get("x-mimir-conversation") or session or self.body.get("prompt_cache_key")
        return str(named or _first_user_text(self.body.get(self.format.conversation_field)))


def _first_user_text(turns: object) -> object:
    """Return the first user message's text alone, since clients move cache markers about as a conversation grows."""
    if not isinstance(turns, list):
        return turns
    first: Json = next((turn for turn in turns if turn.get("role", "user") == "user" and "tools" not in turn), {})
    content = first.get("content") or first.get("parts")
    if not isinstance(content, list):
        return content
    return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
