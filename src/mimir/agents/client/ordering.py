"""The order in which the bridge runs an agent's requests."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from mimir.agents.client.jsonrpc import Json

Respond = Callable[[Json | None], None]
_READERS = 8
_MOST_OPEN = 1000


@dataclass(eq=False)
class _Call:
    id: object
    run: Callable[[], Json | None]
    respond: Respond
    writes: bool


class OrderedCalls:
    """Runs writes one at a time, in order, and reads side by side, each after the writes that came before it.

    A call that is cancelled before it starts never runs. One that has started runs on, but holds up no read.
    """

    def __init__(self) -> None:
        self._open: list[_Call] = []  # neither answered nor cancelled, oldest first
        self._changed = threading.Condition()
        self._writer, self._readers = ThreadPoolExecutor(1), ThreadPoolExecutor(_READERS)

    def add(self, request_id: object, run: Callable[[], Json | None], respond: Respond, writes: bool) -> None:
        call = _Call(request_id, run, respond, writes)
        with self._changed:
            self._changed.wait_for(lambda: len(self._open) < _MOST_OPEN)
            self._open.append(call)
        (self._writer if writes else self._readers).submit(self._run, call)

    def cancel(self, request_id: object) -> None:
        with self._changed:
            for call in [call for call in self._open if call.id == request_id]:
                self._close(call, None)

    def finish(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()

    def _run(self, call: _Call) -> None:
        with self._changed:
            self._changed.wait_for(lambda: call not in self._open or not self._follows_a_write(call))
            if call not in self._open:
                return
        reply = None
        try:
            reply = call.run()
        finally:
            self._close(call, reply)

    def _follows_a_write(self, call: _Call) -> bool:
        return any(earlier.writes for earlier in self._open[: self._open.index(call)])

    def _close(self, call: _Call, reply: Json | None) -> None:
        with self._changed:
            if call not in self._open:
                return
            self._open.remove(call)
            self._changed.notify_all()
            call.respond(reply)
