"""The background threads: fetching the model, embedding the backlog, and retention."""

import logging
import os
import threading
import time
from collections.abc import Callable

from mimir.contract.errors import Unavailable
from mimir.memory.context import Components
from mimir.memory.store.retention import apply_retention
from mimir.storage import clock, counters

log = logging.getLogger(__name__)
_POLL_SECONDS = 1.0  # for what other processes wrote
_GATHER_SECONDS = 0.05  # lets a burst of writes share one batch
_ADOPT_SECONDS = 20.0
_FIRST_RETRY_SECONDS = 5.0
_LONGEST_RETRY_SECONDS = 300.0
_RETENTION_PERIOD = 3600 * clock.SECOND
_MOST_EMBEDDERS = 4


class Workers:
    def __init__(self, components: Components) -> None:
        self._components = components
        self._stop = threading.Event()
        self._more_to_do = threading.Event()
        self._embedders: list[threading.Thread] = []
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._has_model = False

    def start(self) -> None:
        self._repeat("retention", self._retain)
        self._repeat("model", self._tend_model)
        if not self._components.model.is_off:
            steps = [self._embed] + [self._help_embed] * (min(os.cpu_count() or 1, _MOST_EMBEDDERS) - 1)
            self._embedders = [self._repeat("embed", step) for step in steps]

    def stop(self) -> None:
        """Waits for batches under way, so that their leases are not left to run out."""
        self._stop.set()
        self._more_to_do.set()
        self._components.backlog.has_work.set()
        for thread in self._embedders:
            thread.join(timeout=5)

    def _repeat(self, name: str, step: Callable[[], float]) -> threading.Thread:
        """Runs `step` again and again, pausing for the seconds that it returns."""

        def run() -> None:
            pause = 0.0
            while not self._stop.wait(pause):
                try:
                    pause = step()
                except Unavailable:
                    pause = _POLL_SECONDS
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
            self._more_to_do.set()
            return 0
        self._more_to_do.clear()
        backlog.has_work.wait(_POLL_SECONDS)
        return _GATHER_SECONDS

    def _help_embed(self) -> float:
        """The further cores join in only on a long backlog."""
        self._more_to_do.wait(_POLL_SECONDS)
        embedder = self._components.model.loaded
        is_wanted = self._more_to_do.is_set() and not self._stop.is_set()
        return 0 if embedder and is_wanted and self._components.backlog.embed_batch(embedder) else _GATHER_SECONDS

    def _retain(self) -> float:
        if counters.take_turn(self._components.database, "retention", _RETENTION_PERIOD):
            apply_retention(self._components.database)
        return 600
