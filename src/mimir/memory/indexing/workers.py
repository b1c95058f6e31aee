"""The background threads: fetching the model, embedding the backlog, dropping outdated indexes, and retention."""

import logging
import threading
import time
from collections.abc import Callable

from mimir.contract.errors import Unavailable
from mimir.memory.context import Components
from mimir.memory.store.retention import apply_retention
from mimir.search.embedder import ModelUnavailable
from mimir.storage import clock, counters

log = logging.getLogger(__name__)
_POLL_SECONDS = 1.0  # for what other processes wrote
_GATHER_SECONDS = 0.05  # lets a burst of writes share one batch
_ADOPT_SECONDS = 20.0
_FIRST_RETRY_SECONDS = 5.0
_LONGEST_RETRY_SECONDS = 300.0
_RETENTION_PERIOD = clock.HOUR
_SWEEP_SECONDS = 2.0


class Workers:
    """Runs each background job on a thread of its own, until `stop`."""

    def __init__(self, components: Components) -> None:
        self._components = components
        self._stop = threading.Event()
        self._embedder: threading.Thread | None = None
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._has_model = False

    def start(self) -> None:
        self._repeat("retention", self._retain)
        self._repeat("sweep", self._sweep)
        self._repeat("model", self._tend_model)
        if not self._components.model.is_off:
            self._embedder = self._repeat("backlog", self._embed)

    def stop(self) -> None:
        """Stop the jobs. Wait for the batch under way, so that its lease is not left to run out."""
        self._stop.set()
        self._components.backlog.has_work.set()
        if self._embedder:
            self._embedder.join(timeout=5)

    def _repeat(self, name: str, step: Callable[[], float]) -> threading.Thread:
        """Runs `step` again and again, pausing for the seconds that it returns."""

        def run() -> None:
            pause = 0.0
            while not self._stop.wait(pause):
                try:
                    pause = step()
                except Unavailable:
                    pause = _POLL_SECONDS
                except ModelUnavailable:
                    pause = _FIRST_RETRY_SECONDS
                except Exception:
                    log.exception("the %s worker failed, and will try again", name)
                    pause = _ADOPT_SECONDS

        thread = threading.Thread(target=run, name=f"mimir-{name}", daemon=True)
        thread.start()
        return thread

    def _tend_model(self) -> float:
        if not (embedder := self._components.model.fetch()):
            pause, self._retry_seconds = self._retry_seconds, min(2 * self._retry_seconds, _LONGEST_RETRY_SECONDS)
            return pause
        if not self._has_model:
            self._components.backlog.retry_set_aside(embedder)
            self._has_model = True
        started = time.monotonic()
        self._components.backlog.adopt(embedder, self._stop)
        return max(_ADOPT_SECONDS, min(200 * (time.monotonic() - started), _LONGEST_RETRY_SECONDS))

    def _embed(self) -> float:
        backlog, embedder = self._components.backlog, self._components.model.loaded
        backlog.has_work.clear()
        if embedder and backlog.embed_batch(embedder):
            return 0
        backlog.has_work.wait(_POLL_SECONDS)
        return _GATHER_SECONDS

    def _sweep(self) -> float:
        self._components.indexes.drop_outdated()
        return _SWEEP_SECONDS

    def _retain(self) -> float:
        if counters.take_turn(self._components.database, "retention", _RETENTION_PERIOD):
            apply_retention(self._components.database)
        return 600
