"""Services are synchronous. The edges run them here, off the event loop."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar, TypeVarTuple

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
_HELD_UP_SECONDS = 0.015
_CALLS = ThreadPoolExecutor(32, thread_name_prefix="mimir-call")
_BULK = ThreadPoolExecutor(2, thread_name_prefix="mimir-bulk")


async def in_thread(function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    return await asyncio.get_running_loop().run_in_executor(_CALLS, copy_context().run, function, *arguments)


async def in_bulk_thread(function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """For large requests, which queue among themselves and so never take every thread."""
    return await asyncio.get_running_loop().run_in_executor(_BULK, function, *arguments)


class QuickLane:
    """A few threads for quick calls. More would only fight over the GIL, and every call would finish later.

    When those few are held up, by a lock or a cold index, the calls behind them move to the general threads.
    """

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="mimir-quick")
        self._threads = threads
        self._started: dict[int, float] = {}  # when each busy thread took its call

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        def work() -> Result:
            self._started[threading.get_ident()] = time.monotonic()
            try:
                return function(*arguments)
            finally:
                del self._started[threading.get_ident()]

        if not self._is_held_up():
            queued = self._pool.submit(copy_context().run, work)
            answer = asyncio.wrap_future(queued)
            while not (self._is_held_up() and queued.cancel()):
                if queued.running() or queued.done():
                    return await answer
                await asyncio.wait([answer], timeout=_HELD_UP_SECONDS)
        return await in_thread(function, *arguments)

    def _is_held_up(self) -> bool:
        started = list(self._started.values())
        return len(started) == self._threads and time.monotonic() - max(started) > _HELD_UP_SECONDS
