"""Runs a sentence model in this process on ONNX Runtime. Heavy imports wait until a model is loaded."""

import os
from collections.abc import Sequence

import numpy as np

from mimir.search.arrays import Floats, unit
from mimir.search.model_files import ModelFiles

_MAX_TOKENS = 254
_POOLED_OUTPUT = "sentence_embedding"  # some exports pool inside the graph


class OnnxEncoder:
    """Each call runs on the caller's thread alone."""

    def __init__(self, files: ModelFiles) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every length of text, for no gain
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(files.graph, options, ["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = _POOLED_OUTPUT if _POOLED_OUTPUT in outputs else outputs[0]
        self._pooling = "graph" if self._output == _POOLED_OUTPUT else files.pooling()
        tokenizer = Tokenizer.from_file(str(files.tokenizer))
        tokenizer.padding = tokenizer.truncation = None  # the file may ask to pad and cut at 128 tokens
        self._tokenizer = tokenizer.compile()
        marked, plain = self._tokenizer.encode("a").ids, self._tokens("a")
        start = marked.index(plain[0])
        self._opening, self._closing = marked[:start], marked[start + len(plain) :]
        self.fingerprint = files.digest() + ("" if self._pooling == "mean" else self._pooling)
        self.prompts = files.prompts()
        self.problem: str | None = None

    def encode(self, texts: Sequence[str]) -> Floats:
        # Never a batch: an int8 model scales by the whole input, so a text's neighbours would change its vector.
        return np.array([self._pool(self._run(self._tokens(text)[:_MAX_TOKENS])) for text in texts])

    def encode_words(self, prompt: str, words: Sequence[str]) -> tuple[Floats, Floats | None]:
        if self._pooling != "mean":  # only a mean puts each token's state in the same space as the whole
            return self.encode([prompt + " ".join(words)])[0], None
        tokens, starts = self._tokens(prompt.rstrip()), []
        for word in words:
            if len(tokens) < _MAX_TOKENS:
                starts.append(len(tokens))
                tokens += self._tokens(f" {word}" if tokens else word)
        states = self._run(tokens[:_MAX_TOKENS])
        of_text = states[len(self._opening) : len(states) - len(self._closing)]
        # One row a word, marking its tokens: several times quicker than summing slices.
        owners = np.searchsorted(starts, np.arange(len(of_text)), "right") - 1
        marks = (owners == np.arange(len(starts))[:, None]).astype(np.float32)
        return self._pool(states), unit(np.vecmat(marks, of_text))

    def count_tokens(self, text: str) -> int:
        return len(self._tokens(text))

    def knows(self, word: str) -> bool:
        return self.count_tokens(f" {word}") == 1

    def _run(self, tokens: list[int]) -> Floats:
        """The graph's output: one vector for each token, special ones included, unless the graph pools them."""
        ids = np.array([[*self._opening, *tokens, *self._closing]], np.int64)
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size, dtype=np.int64)[None],
        }
        output: Floats = self._session.run([self._output], {name: given[name] for name in self._inputs})[0][0]
        return output

    def _pool(self, states: Floats) -> Floats:
        if self._pooling == "graph":
            return states
        pooled: Floats = states.sum(axis=0) if self._pooling == "mean" else states[0 if self._pooling == "cls" else -1]
        return pooled

    def _tokens(self, text: str) -> list[int]:
        # "[SEP]" in a note is plain text.
        return self._tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True).ids
