"""Whole replies to a caller."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from starlette.types import Send

from mimir.contract.errors import ServiceError
from mimir.server.gateway.formats.base import Format
from mimir.server.http.errors import http_headers, http_status
from mimir.spend.errors import BadField

NO_RETRY = {"x-should-retry": "false"}  # OpenAI's and Anthropic's SDKs obey it


class Reply(NamedTuple):
    status: int
    content: bytes
    headers: Mapping[str, str]
    is_lane_failure: bool = False  # another lane might do better

    async def send(self, send: Send) -> None:
        length = {"content-length": str(len(self.content))}
        await start(send, self.status, {"content-type": "application/json", **self.headers, **length})
        await send({"type": "http.response.body", "body": self.content})


def json_reply(status: int, body: object, headers: Mapping[str, str] | None = None) -> Reply:
    return Reply(status, msgspec.json.encode(body), headers or {})


def refusal(format: Format, error: ServiceError, user_agent: str = "") -> Reply:
    """Word an error in the shape that the format's clients show to their users."""
    status, field = http_status(error), error.field if isinstance(error, BadField) else None
    if status == 404 and user_agent.startswith("claude-cli/"):  # Claude Code hides the message of a 404
        status = 400
    return json_reply(status, format.error(status, error.code, str(error), field), refusal_headers(error))


def refusal_headers(error: ServiceError) -> dict[str, str]:
    headers = http_headers(error)
    return headers if "retry-after" in headers else headers | NO_RETRY


async def start(send: Send, status: int, headers: Mapping[str, str]) -> None:
    encoded = [(name.encode(), value.encode("ascii", "replace")) for name, value in headers.items()]
    await send(
        {"type": "http.response.start", "status": status, "headers": [*encoded, (b"cache-control", b"no-store")]}
    )
