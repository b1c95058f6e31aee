"""Runs a sentence model in this process on ONNX Runtime. Heavy imports wait until a model is loaded."""

import os
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mimir.search.arrays import Floats
from mimir.search.model_files import MAX_TOKENS, ModelFiles

CORES = min(os.cpu_count() or 1, 4)  # more would not help a model this small
_POOLED_OUTPUT = "sentence_embedding"  # some exports pool inside the graph


class OnnxEncoder:
    """One urgent call at a time is spread over several cores. Every other call runs on its caller's thread alone."""

    def __init__(self, files: ModelFiles) -> None:
        from tokenizers import Tokenizer

        self._graph = files.graph()
        self._on_all_cores = self._session(CORES)
        self._all_cores = threading.Lock()
        self._inputs = [given.name for given in self._on_all_cores.get_inputs()]
        outputs = [output.name for output in self._on_all_cores.get_outputs()]
        self._output = _POOLED_OUTPUT if _POOLED_OUTPUT in outputs else outputs[0]
        self._pooling = "graph" if self._output == _POOLED_OUTPUT else files.pooling()
        tokenizer = Tokenizer.from_file(str(files.tokenizer))
        tokenizer.padding = tokenizer.truncation = None  # the file may ask to pad and cut at 128 tokens
        self._tokenizer = tokenizer.compile()
        marked, plain = self._tokenizer.encode("a").ids, self._tokens("a")
        start = marked.index(plain[0])
        self._opening, self._closing = marked[:start], marked[start + len(plain) :]
        self.fingerprint = files.digest + ("" if self._pooling == "mean" else self._pooling)
        self.prompts = files.prompts()
        self.problem: str | None = None

    def encode(self, texts: Sequence[str], *, urgent: bool = False) -> Floats:
        # Never a batch: an int8 model scales by the whole input, so a text's neighbours would change its vector.
        if not (urgent and self._all_cores.acquire(blocking=False)):
            return np.array([self._vector(self._on_one_core, text) for text in texts])
        try:
            return np.array([self._vector(self._on_all_cores, text) for text in texts])
        finally:
            self._all_cores.release()

    def count_tokens(self, text: str) -> int:
        return len(self._tokens(text))

    def knows(self, word: str) -> bool:
        return self.count_tokens(f" {word}") == 1

    @cached_property
    def _on_one_core(self) -> Any:
        return self._session(1)

    def _session(self, threads: int) -> Any:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime  # type: ignore[import-untyped]

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # or idle threads would keep cores busy
        options.enable_mem_pattern = False  # it would keep a plan for every length of text, for no gain
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self._graph, options, ["CPUExecutionProvider"])

    def _vector(self, session: Any, text: str) -> Floats:
        room = MAX_TOKENS - len(self._opening) - len(self._closing)
        ids = np.array([[*self._opening, *self._tokens(text)[:room], *self._closing]], np.int64)
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size, dtype=np.int64)[None],
        }
        states: Floats = session.run([self._output], {name: given[name] for name in self._inputs})[0][0]
        if self._pooling == "graph":
            return states
        pooled: Floats = states.sum(axis=0) if self._pooling == "mean" else states[0 if self._pooling == "cls" else -1]
        return pooled

    def _tokens(self, text: str) -> list[int]:
        # "[SEP]" in a note is plain text.
        return self._tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True).ids
