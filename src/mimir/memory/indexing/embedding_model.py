"""This process's embedding model, which may be off, not yet loaded, or not to be had."""

import logging
import threading
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor

from mimir.memory.store.passage_rows import PassageSet
from mimir.memory.store.records import Text
from mimir.search.embedder import Embedder, ModelUnavailable, Passage, load_embedder

log = logging.getLogger(__name__)
_RECENT_PASSAGES = 64
_BRIEF_CHARS = 500
_HEAD_START_PASSAGES = 6


class EmbeddingModel:
    def __init__(self, name: str) -> None:
        self.is_off = name.lower() == "none"
        self.problem = None if self.is_off else "the embedding model is still loading"
        self.loaded: Embedder | None = None
        self.settled = threading.Event()  # a download has succeeded or failed
        self._name = name
        self._looked_in_cache = self.is_off
        self._loading = threading.Lock()
        self._lock = threading.Lock()
        self._helper = ThreadPoolExecutor(1, thread_name_prefix="mimir-head-start")
        self._head_start: Future[list[bytes | None]] | None = None
        self._recent: OrderedDict[bytes, Future[bytes]] = OrderedDict()

    def get(self) -> Embedder | None:
        """Loads a model that is already on this machine. It never waits for the network."""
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
        """A brief note gets its vectors now, since `similar` needs them. A longer one's are begun on another thread."""
        if not (cut := self.passages(text)) or not (embedder := self.loaded):
            return None
        if len(text.body) <= _BRIEF_CHARS:
            return cut._replace(vectors=[self.embed(embedder, passage) for passage in cut.passages])
        if not self._head_start or self._head_start.done():  # in a burst of writes, the backlog does it all
            first = cut.passages[:_HEAD_START_PASSAGES]
            self._head_start = self._helper.submit(lambda: [self.embed(embedder, passage) for passage in first])
        return cut

    def embed(self, embedder: Embedder, passage: Passage) -> bytes | None:
        """None if the model fails on it. A search and the backlog that want one passage at once share the work."""
        with self._lock:
            shared = self._recent.get(passage.hash)
            future = shared or self._recent.setdefault(passage.hash, Future())
            if len(self._recent) > _RECENT_PASSAGES:
                self._recent.popitem(last=False)
        if not shared:
            try:
                future.set_result(embedder.embed(passage.text))
            except Exception as error:
                log.warning("a passage could not be embedded: %s", type(error).__name__)
                with self._lock:
                    self._recent.pop(passage.hash, None)
                future.set_exception(error)
        return None if future.exception() else future.result()

    def _load(self, *, download: bool) -> None:
        try:
            self.loaded, self.problem = load_embedder(self._name, download=download), None
        except ModelUnavailable as error:
            self.problem = str(error) if download else "the embedding model has not been downloaded yet"
