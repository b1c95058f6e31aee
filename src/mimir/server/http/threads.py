"""The thread pools in which the edges run services, which are synchronous."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar, TypeVarTuple

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
_CALLS = ThreadPoolExecutor(32, thread_name_prefix="mimir-call")
_BULK = ThreadPoolExecutor(2, thread_name_prefix="mimir-bulk")


async def in_thread(function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Run a call in the general pool."""
    return await asyncio.get_running_loop().run_in_executor(_CALLS, copy_context().run, function, *arguments)


async def in_bulk_thread(function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Run a large request in a small pool, where such requests queue and so never take every thread."""
    return await asyncio.get_running_loop().run_in_executor(_BULK, function, *arguments)
