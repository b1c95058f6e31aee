"""Passes an open stream on to its caller as it arrives."""

import asyncio
from contextlib import suppress

from starlette.types import Receive, Send

from mimir.server.gateway import replies
from mimir.server.gateway.attempt import Attempt, OpenStream
from mimir.spend.calls import State

_LAST_COUNTS_SECONDS = 2  # they follow the end of the text at once, and are worth waiting for
_FAREWELL_SECONDS = 5


async def relay(attempt: Attempt, stream: OpenStream, receive: Receive, send: Send) -> None:
    """Send the stream to its end. A slow reader holds the provider back, so nothing piles up here."""
    loop = asyncio.get_running_loop()

    async def stop_when_the_caller_leaves() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        if not timeout.expired():
            timeout.reschedule(loop.time() + (_LAST_COUNTS_SECONDS if attempt.progress.has_finished else 0))

    await replies.start(send, 200, stream.headers)
    watcher = asyncio.create_task(stop_when_the_caller_leaves())
    last = b""
    try:
        async with asyncio.timeout_at(attempt.deadline) as timeout:
            events: bytes | None = stream.first_events
            while events is not None:
                if events:
                    await send({"type": "http.response.body", "body": events, "more_body": True})
                events = await attempt.next_events()
    except TimeoutError:
        last = await attempt.abandon(State.CUT if watcher.done() else State.TIMEOUT)
    finally:
        watcher.cancel()
    with suppress(TimeoutError):
        async with asyncio.timeout(_FAREWELL_SECONDS):
            await send({"type": "http.response.body", "body": last})
