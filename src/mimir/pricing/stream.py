"""The usage of one call, gathered from its stream."""

from collections.abc import Mapping
from typing import Any

from mimir.errors import InvalidUsage
from mimir.pricing.usage import Usage, fields_of

_RESPONSE_ENDS = ("response.completed", "response.incomplete", "response.failed")


class StreamUsage:
    """Gathers one call's usage from the frames of OpenAI (chat or Responses) or Anthropic.

    `final` turns true with the provider's last word on usage. Until then the counts are too low to bill.
    """

    def __init__(self) -> None:
        self.final = False
        self._counts: dict[str, Any] = {}
        self._beside: dict[str, Any] = {}  # what OpenAI bills for but reports outside `usage`
        self._finished = False

    @property
    def usage(self) -> Usage | None:
        """The counts so far, or None before any. Raises `InvalidUsage` if they are unreadable."""
        return Usage.parse(self._beside | self._counts) if self._counts else None

    def feed(self, frame: object) -> bool:
        """Take a frame or a whole response, object or mapping, and say whether it held counts.

        Later counts replace earlier ones; a null replaces nothing.
        """
        body = unwrapped(fields_of(frame))
        kind = body.get("type")
        if kind == "message_start":
            body, final = fields_of(body.get("message") or {}), False
        elif body.get("response") is not None:
            body, final = fields_of(body["response"]), kind in _RESPONSE_ENDS
        elif choices := body.get("choices"):  # some servers put running counts on every chunk
            if not isinstance(choices, list | tuple):
                raise InvalidUsage("choices", "must be a list")
            final = self._finished = self._finished or any(map(_has_ended, choices))
        else:
            final = True
        if body.get("service_tier"):
            self._beside["service_tier"] = body["service_tier"]
        elif isinstance(tier := body.get("serviceTier"), Mapping):  # Bedrock
            self._beside["service_tier"] = tier.get("type")
        if body.get("usage") is None:
            return False
        if isinstance(output := body.get("output"), list):
            self._beside["web_search_requests"] = sum(_is_search(fields_of(item)) for item in output)
        for name, count in fields_of(body["usage"]).items():
            if count is not None or name not in self._counts:
                self._counts[name] = count
        self.final = final
        return True


def unwrapped(frame: Mapping[str, Any]) -> Mapping[str, Any]:
    """Take a chat chunk out of the event that OpenAI's stream helper wraps it in."""
    return fields_of(frame.get("chunk")) if frame.get("type") == "chunk" else frame


def _has_ended(choice: object) -> bool:
    fields = fields_of(choice)
    return bool(fields.get("finish_reason") or fields.get("message"))


def _is_search(item: Mapping[str, Any]) -> bool:
    """Whether an output item is a billed search. Opening a page is a `web_search_call` too, but is free."""
    if item.get("type") != "web_search_call":
        return False
    return bool(fields_of(item.get("action") or {}).get("type", "search") == "search")
