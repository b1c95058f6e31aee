"""MCP on standard input and output, one message a line."""

import logging
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

import msgspec

from mimir.agents.client import jsonrpc
from mimir.agents.client.connection import Connection
from mimir.agents.client.jsonrpc import INVALID_REQUEST, PARSE_ERROR, Json, error_reply
from mimir.agents.client.ordering import OrderedCalls, Respond
from mimir.agents.client.roots import Roots
from mimir.contract.errors import Internal, InvalidParams, TooLarge
from mimir.contract.limits import BATCH_REQUESTS, REQUEST_BYTES
from mimir.contract.prompts import LEARN
from mimir.errors import MimirError

log = logging.getLogger(__name__)


class Bridge:
    """Relays an agent's requests. The thread that reads them never waits for the server.

    So `ping` is answered and a cancellation is seen, even while the server hangs.
    """

    def __init__(self, connection: Connection, output: BinaryIO, follow_roots: bool = False) -> None:
        self._connection = connection
        self._output = output
        self._output_lock = threading.Lock()
        self._calls = OrderedCalls()
        self._roots = Roots(connection, self._emit) if follow_roots else None

    def serve(self, source: BinaryIO) -> None:
        """Returns when the input has ended, and every request that was not cancelled has its reply."""
        for message in self._messages(source):
            if isinstance(message, list) and 0 < len(message) <= BATCH_REQUESTS:
                self._receive_batch(message)
            else:
                self._receive(message, self._emit)
        self._calls.finish()

    def _messages(self, source: BinaryIO) -> Iterator[Any]:
        while line := source.readline(REQUEST_BYTES + 1):
            if len(line) > REQUEST_BYTES:
                while line and not line.endswith(b"\n"):
                    line = source.readline(REQUEST_BYTES)
                too_large = TooLarge(f"A request has at most {REQUEST_BYTES:,} bytes.")
                self._emit(error_reply({}, too_large, INVALID_REQUEST))
            elif line.strip():
                try:
                    yield msgspec.json.decode(line.decode("utf-8-sig"))
                except (ValueError, RecursionError, msgspec.DecodeError) as error:
                    self._emit(error_reply({}, InvalidParams(f"The line is not JSON: {error}."), PARSE_ERROR))

    def _receive_batch(self, messages: list[object]) -> None:
        replies: list[Json | None] = []
        lock = threading.Lock()

        def collect(reply: Json | None) -> None:
            with lock:
                replies.append(reply)
                if len(replies) == len(messages):
                    self._emit([reply for reply in replies if reply])

        for message in messages:
            self._receive(message, collect)

    def _receive(self, message: object, respond: Respond) -> None:
        """Calls `respond` once, now or later: with the reply, or with None if there is to be none."""
        if not isinstance(message, dict):
            problem = InvalidParams(f"Send a JSON-RPC object, or a batch of at most {BATCH_REQUESTS}.")
            respond(error_reply({}, problem, INVALID_REQUEST))
            return
        if self._roots and self._roots.notice(message):
            self._calls.add(None, self._roots.follow, lambda _: None, writes=True)
        match message:
            case {"method": "notifications/cancelled", "params": {"requestId": request_id}}:
                self._calls.cancel(request_id)
                respond(None)
            case _ if "id" not in message or "result" in message or "error" in message:
                respond(None)  # a stateless server has no use for a notification or a response
            case {"method": "ping"} if not jsonrpc.modern_version(message):
                respond(jsonrpc.result_reply(message, {}))
            case _:
                self._calls.add(message["id"], partial(self._answer, message), respond, jsonrpc.may_write(message))

    def _answer(self, request: Json) -> Json | None:
        try:
            reply = self._learn(request) or self._connection.relay(request)
        except MimirError as error:
            log.warning("mimir: %s", error)
            return error_reply(request, error)
        except Exception:
            log.exception("A request failed")
            return error_reply(request, Internal("The Mimir bridge failed. Its log has the cause."))
        return reply and {**reply, "id": request["id"]}

    def _learn(self, request: Json) -> Json | None:
        """Answers a request for the `learn` prompt here, so that no transcript goes to the server."""
        match request:
            case {"method": "prompts/get", "params": {"name": LEARN.name}} if checkout := self._connection.checkout:
                from mimir.agents.onboarding.excerpts import learn_prompt

                return jsonrpc.result_reply(request, LEARN.result(learn_prompt(checkout.root)))
        return None

    def _emit(self, message: Json | list[Json] | None) -> None:
        if message:
            with self._output_lock, suppress(BrokenPipeError):
                self._output.write(msgspec.json.encode(message) + b"\n")
                self._output.flush()
