"""MCP on standard input and output, one message a line."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO

import msgspec

from mimir.agents.client.link import Link, modern_version, tool_call
from mimir.agents.client.marks import Json
from mimir.contract.errors import Internal, InvalidParams, ServiceError, TooLarge
from mimir.contract.limits import BATCH_REQUESTS, REQUEST_BYTES
from mimir.errors import MimirError

log = logging.getLogger(__name__)
_PARSE_ERROR, _INVALID_REQUEST, _INTERNAL_ERROR = -32700, -32600, -32603
_THREADS = 8


class Bridge:
    """Reads run side by side. Anything else finishes before the next line is taken, so a read sees earlier writes."""

    def __init__(self, link: Link, output: BinaryIO) -> None:
        self._link = link
        self._output = output
        self._output_lock = threading.Lock()
        self._reads: set[str] = set()  # the tools that the server has listed as read-only

    def serve(self, source: BinaryIO) -> None:
        """Returns when the input has ended and every request has its reply."""
        with ThreadPoolExecutor(_THREADS) as pool:
            for message in self._messages(source):
                if isinstance(message, dict) and tool_call(message)[0] in self._reads:
                    pool.submit(self._handle, message)
                else:
                    self._handle(message)

    def _messages(self, source: BinaryIO) -> Iterator[Any]:
        while line := source.readline(REQUEST_BYTES + 1):
            if len(line) > REQUEST_BYTES:
                while line and not line.endswith(b"\n"):
                    line = source.readline(REQUEST_BYTES)
                self._emit(_error({}, TooLarge(f"A request has at most {REQUEST_BYTES:,} bytes."), _INVALID_REQUEST))
            elif line.strip():
                try:
                    yield msgspec.json.decode(line.decode("utf-8-sig"))
                except (ValueError, RecursionError, msgspec.DecodeError) as error:
                    self._emit(_error({}, InvalidParams(f"The line is not JSON: {error}."), _PARSE_ERROR))

    def _handle(self, message: object) -> None:
        if isinstance(message, list) and 0 < len(message) <= BATCH_REQUESTS:
            self._emit([reply for item in message if (reply := self._answer(item))])
        else:
            self._emit(self._answer(message))

    def _answer(self, message: object) -> Json | None:
        if not isinstance(message, dict):
            problem = InvalidParams(f"Send a JSON-RPC object, or a batch of at most {BATCH_REQUESTS}.")
            return _error({}, problem, _INVALID_REQUEST)
        if "id" not in message or "result" in message or "error" in message:
            return None  # a stateless server has no use for a notification or a response
        if message.get("method") == "ping" and not modern_version(message):
            return {"jsonrpc": "2.0", "id": message["id"], "result": {}}  # the bridge lives, even if the server is down
        try:
            reply = self._link.send(message)
        except MimirError as error:
            log.warning("mimir: %s", error)
            return _error(message, error)
        except Exception:
            log.exception("A request failed")
            return _error(message, Internal("The Mimir bridge failed. Its log has the cause."))
        if reply and message.get("method") == "tools/list":
            listed = reply.get("result", {}).get("tools", ())
            self._reads = {tool["name"] for tool in listed if tool.get("annotations", {}).get("readOnlyHint")}
        return reply and {**reply, "id": message["id"]}

    def _emit(self, reply: Json | list[Json] | None) -> None:
        if reply:
            with self._output_lock, suppress(BrokenPipeError):
                self._output.write(msgspec.json.encode(reply) + b"\n")
                self._output.flush()


def _error(message: Json, error: MimirError, number: int = _INTERNAL_ERROR) -> Json:
    code = error.code if isinstance(error, ServiceError) else Internal.code
    head = {"jsonrpc": "2.0", "id": message.get("id")}
    text = f"{code}: {error}"
    if modern_version(message) and tool_call(message)[0]:
        content = [{"type": "text", "text": text}]
        return {**head, "result": {"content": content, "isError": True, "resultType": "complete"}}
    return {**head, "error": {"code": number, "message": text, "data": {"code": code}}}
