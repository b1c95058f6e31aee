"""Uvicorn's HTTP connection, with bounds on what a slow or careless client can hold."""

import asyncio
import socket
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

MOST_CONNECTIONS = 1000
HEAD_BYTES = 64 * 1024
HEAD_FIELDS = 200
HEAD_SECONDS = 15
PIPELINED = 16
UNREAD_SECONDS = 60
UNREAD_BYTES = 64 * 1024 * 1024
_SLICE = 16 * 1024  # sizes are checked between slices, so each limit may be passed by this much
_HEAD_TOO_LARGE = f"A request's head may have {HEAD_FIELDS} headers and {HEAD_BYTES >> 10} KiB."


class BoundedConnection(HttpToolsProtocol):
    """Closes a connection whose client sends too much, sends too slowly or leaves its replies unread."""

    # Those whose client has the next move, longest wait first. They make room when the server is full.
    _waiting: ClassVar[dict["BoundedConnection", None]] = {}
    _unread: ClassVar[dict["BoundedConnection", int]] = {}  # replies that wait for their client, oldest first
    _head_bytes = 0
    _head_timer: asyncio.TimerHandle | None = None
    _unread_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._waiting[self] = None
        self._expect_head()
        if len(self.connections) > MOST_CONNECTIONS:
            longest = next(iter(self._waiting))
            longest._refuse(503, f"The server has {MOST_CONNECTIONS} connections open. Try again shortly.")

    def connection_lost(self, exc: Exception | None) -> None:
        self._waiting.pop(self, None)
        self._unread.pop(self, None)
        for timer in (self._head_timer, self._unread_timer):
            if timer:
                timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        for start in range(0, len(data), _SLICE):
            piece = data[start : start + _SLICE]
            self._head_bytes += len(piece)
            super().data_received(piece)
            if self._head_bytes > HEAD_BYTES:
                self._refuse(431, _HEAD_TOO_LARGE)
            if self.transport.is_closing():
                return
        if not self._is_answering():
            self._expect_head()

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= HEAD_FIELDS:
            self._refuse(431, _HEAD_TOO_LARGE)
        else:
            super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if len(self.pipeline) >= PIPELINED:
            self.transport.abort()
        if self.transport.is_closing():
            raise ConnectionAbortedError  # stops the parser, so that a refused request never runs
        self._head_bytes = 0
        if self._head_timer:
            self._head_timer.cancel()
            self._head_timer = None
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self._is_answering():
            self._waiting.pop(self, None)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline and self in self.connections:
            self._waiting[self] = None
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._unread_timer = self.loop.call_later(UNREAD_SECONDS, self.transport.abort)
        while self._unread and sum(self._unread.values()) > UNREAD_BYTES:
            del self._unread[oldest := next(iter(self._unread))]
            oldest.transport.abort()
        # A reply stays in memory whole, with the part that the kernel has taken.
        taken = self.transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
        self._unread[self] = self.transport.get_write_buffer_size() + taken
        super().pause_writing()

    def resume_writing(self) -> None:
        self._unread.pop(self, None)
        if self._unread_timer:
            self._unread_timer.cancel()
        super().resume_writing()

    def send_400_response(self, msg: str) -> None:
        self._refuse(400, msg)

    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _expect_head(self) -> None:
        """Start the timer for a request's head. It also covers the rest of a body that was refused."""
        if not self._head_timer:
            self._head_timer = self.loop.call_later(HEAD_SECONDS, self.transport.abort)

    def _refuse(self, status: int, message: str) -> None:
        self._waiting.pop(self, None)
        self.connections.discard(self)
        if self.transport.is_closing():
            return
        if not (self._is_answering() and self.cycle.response_started):
            head = f"content-type: text/plain\r\ncontent-length: {len(message)}\r\nconnection: close\r\n\r\n"
            self.transport.write(STATUS_LINE[status] + (head + message).encode())
        if self.cycle is not None:
            self.cycle.disconnected = True
        self.transport.close()
