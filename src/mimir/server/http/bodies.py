"""Reads a request's body, within a size, a time and the process's memory for large bodies."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from io import BytesIO

from starlette.requests import ClientDisconnect, Request

from mimir.contract.errors import InvalidParams, TooLarge, Unavailable

SMALL_BYTES = 64 * 1024  # the limit on connections bounds these
BUFFER_BYTES = 128 * 1024 * 1024
_ONE_USERS_BYTES = BUFFER_BYTES // 2
_MOST_WAITING = 100
_WAIT_SECONDS = 30
_GRACE_SECONDS = 20
_SLOWEST_BYTES_A_SECOND = 32 * 1024


class _BufferQuota:
    """Makes large bodies wait, unread, until there is memory for them. One user cannot take it all."""

    def __init__(self) -> None:
        self._held: Counter[int | None] = Counter()
        self._total = 0
        self._waiting: list[asyncio.Future[None]] = []

    async def reserve(self, user_id: int | None, size: int) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _WAIT_SECONDS
        while self._total + size > BUFFER_BYTES or self._held[user_id] + size > _ONE_USERS_BYTES:
            if len(self._waiting) >= _MOST_WAITING or loop.time() >= deadline:
                raise Unavailable("The server is busy with other large requests. Try again shortly.")
            self._waiting.append(freed := loop.create_future())
            try:
                await asyncio.wait([freed], timeout=deadline - loop.time())
            finally:
                self._waiting.remove(freed)
        self._held[user_id] += size
        self._total += size

    def release(self, user_id: int | None, size: int) -> None:
        self._held -= Counter({user_id: size})
        self._total -= size
        for freed in self._waiting:
            if not freed.done():
                freed.set_result(None)


_QUOTA = _BufferQuota()


def declared_size(request: Request, limit: int) -> int | None:
    """Return the body's declared size, or None if it is chunked. Refuse one that is too large, unread."""
    length = request.headers.get("content-length")
    if length is None:
        return None
    if int(length) > limit:
        raise _too_large(limit)
    return int(length)


async def read_body(request: Request, limit: int, user_id: int | None = None) -> bytes:
    """Read a body of at most `limit` bytes.

    A body over `SMALL_BYTES` counts against its user's share of memory until the request ends, so authenticate before
    reading one. Requests that name no user share one user's share.
    """
    declared = declared_size(request, limit)
    body, chunks = BytesIO(), request.stream()
    if (declared or 0) <= SMALL_BYTES:
        await _read_into(body, chunks, min(limit, SMALL_BYTES))
    if SMALL_BYTES < (declared or body.tell()) <= limit:
        reserved = min(declared or limit, _ONE_USERS_BYTES)
        await _QUOTA.reserve(user_id, reserved)
        try:
            await _read_into(body, chunks, limit)
        finally:
            kept = min(body.tell(), reserved)
            _QUOTA.release(user_id, reserved - kept)
            if task := asyncio.current_task():
                task.add_done_callback(lambda _: _QUOTA.release(user_id, kept))
    if body.tell() > limit:
        raise _too_large(limit)
    return body.getvalue()  # which copies nothing


async def _read_into(body: BytesIO, chunks: AsyncIterator[bytes], most: int) -> None:
    """Append chunks until the body ends or has more than `most` bytes."""
    deadline = asyncio.get_running_loop().time() + _GRACE_SECONDS
    try:
        async with asyncio.timeout_at(deadline) as timeout:
            async for chunk in chunks:
                body.write(chunk)
                if body.tell() > most:
                    return
                if body.tell() > SMALL_BYTES:
                    timeout.reschedule(deadline + body.tell() / _SLOWEST_BYTES_A_SECOND)
    except (TimeoutError, ClientDisconnect):
        raise InvalidParams(
            f"The request's body stopped, or came at under {_SLOWEST_BYTES_A_SECOND >> 10} KiB a second."
        ) from None


def _too_large(limit: int) -> TooLarge:
    size = f"{limit >> 20} MiB" if limit >= 1 << 20 else f"{limit >> 10} KiB"
    return TooLarge(f"The request is over the limit of {size} ({limit:,} bytes). Send less at a time.")
