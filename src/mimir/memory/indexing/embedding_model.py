"""This process's embedding model, which may be off, not yet loaded, or not to be had."""

import logging
import os
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial

from mimir.memory.store.passage_rows import PassageSet
from mimir.memory.store.records import Text
from mimir.search.embedder import Embedder, ModelOptions, ModelUnavailable, Passage, load_embedder
from mimir.search.onnx_encoder import CORES

log = logging.getLogger(__name__)
_ONE_FACT_CHARS = 250  # `similar` can judge a longer memory by its words alone
_BACKLOG_NICENESS = 10
_BUSY_SECONDS = 0.1  # for so long after a search or a write, the backlog leaves one core to the next


class EmbeddingModel:
    """Loads the embedder, and embeds passages on several cores. The model releases the GIL while it runs."""

    def __init__(self, name: str, options: ModelOptions | None = None) -> None:
        self.is_off = name.lower() == "none"
        self._load_problem = None if self.is_off else "the embedding model is still loading"
        self.loaded: Embedder | None = None
        self.settled = threading.Event()  # a download has succeeded or failed
        self._name, self._options = name, options
        self._looked_in_cache = self.is_off
        self._loading = threading.Lock()
        self._for_backlog = ThreadPoolExecutor(CORES, "mimir-embed", initializer=_yield_to_calls)
        self._spare_cores = threading.Semaphore(max((os.cpu_count() or 1) - 1, 1))
        self._asked_at = 0.0

    @property
    def problem(self) -> str | None:
        """Why search is by keyword only, unless the model works or is switched off."""
        return self.loaded.problem if self.loaded else self._load_problem

    def get(self) -> Embedder | None:
        """Loads a model that is already on this machine, or behind an endpoint. It never waits for a download."""
        self._asked_at = time.monotonic()
        if not self._looked_in_cache:
            with self._loading:
                if not self._looked_in_cache:
                    self._load(download=False)
                    self._looked_in_cache = True
        return self.loaded

    def fetch(self) -> Embedder | None:
        """Downloads the model if need be."""
        if not self.get() and not self.is_off:
            self._load(download=True)
            if self.problem:
                log.warning("searching by keyword only: %s", self.problem)
        self.settled.set()
        return self.loaded

    def passages(self, text: Text) -> PassageSet | None:
        if not (embedder := self.get()):
            return None
        return PassageSet(embedder.id, embedder.passages(text.title, text.summary, text.body))

    def passages_for_write(self, text: Text) -> PassageSet | None:
        """Cut a memory into passages. A brief one gets the vector of its head now, since `similar` needs it."""
        passage_set = self.passages(text)
        if passage_set and self.loaded and len(text.body) <= _ONE_FACT_CHARS:
            with suppress(ModelUnavailable):
                return passage_set._replace(vectors=self.embed(self.loaded, passage_set.passages[:1]))
        return passage_set

    def embed(self, embedder: Embedder, passages: Sequence[Passage], *, background: bool = False) -> list[bytes | None]:
        """Return each passage's vector, or None where the model fails on it. An outage raises `ModelUnavailable`."""
        if background:
            return list(self._for_backlog.map(partial(self._vector_for_backlog, embedder), passages))
        return [_vector(embedder, passage, urgent=True) for passage in passages]

    def _vector_for_backlog(self, embedder: Embedder, passage: Passage) -> bytes | None:
        with self._spare_cores if time.monotonic() - self._asked_at < _BUSY_SECONDS else nullcontext():
            return _vector(embedder, passage)

    def _load(self, *, download: bool) -> None:
        try:
            self.loaded = load_embedder(self._name, self._options, download=download)
        except ModelUnavailable as error:
            self._load_problem = str(error)


def _yield_to_calls() -> None:
    if sys.platform == "linux":  # elsewhere the whole process would be slowed, and not this thread alone
        os.nice(_BACKLOG_NICENESS)


def _vector(embedder: Embedder, passage: Passage, urgent: bool = False) -> bytes | None:
    try:
        return embedder.embed(passage.text, urgent=urgent)
    except ModelUnavailable:
        raise
    except Exception as error:
        log.warning("a passage could not be embedded: %s", type(error).__name__)
        return None
