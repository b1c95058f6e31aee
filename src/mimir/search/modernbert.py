"""Converts a ModernBERT model from safetensors to an int8 ONNX graph, since its makers publish no such graph.

Raise `model_files.CONVERSION` with any change to the graph.
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from mimir.search.arrays import Floats
from mimir.search.graphs import Graph
from mimir.search.model_files import MAX_TOKENS, ModernBertConfig

_LARGEST_WEIGHT = 63  # seven bits, because eight overflow on processors that have AVX2 and no VNNI
_MASKED = -1e4


def convert(config: ModernBertConfig, weights: Path, graph: Path, *, first_token_only: bool) -> None:
    """With `first_token_only`, the last layer works out only the state that CLS pooling reads."""
    _Converter(config, weights).save(graph, first_token_only)


class _Converter:
    def __init__(self, config: ModernBertConfig, weights: Path) -> None:
        self._config = config
        self._weights = {name.removeprefix("model."): tensor for name, tensor in load_file(weights).items()}
        self._graph = Graph()

    def save(self, path: Path, first_token_only: bool) -> None:
        graph, layers = self._graph, self._config.num_hidden_layers
        table = self._weights["embeddings.tok_embeddings.weight"].astype(np.float16)
        states = graph.op("CastLike", graph.op("Gather", table, Graph.TOKENS), np.float32(0))
        states, window = self._norm(states, "embeddings.norm"), self._window()
        for layer in range(layers):
            states = self._attention(states, layer, window, first_token_only and layer == layers - 1)
            states = self._feed_forward(states, f"layers.{layer}")
        graph.save(self._norm(states, "final_norm"), path)

    def _attention(self, states: str, layer: int, window: str, first_token_only: bool) -> str:
        graph, config, name = self._graph, self._config, f"layers.{layer}"
        is_global = layer % config.global_attn_every_n_layers == 0
        normed = self._norm(states, f"{name}.attn_norm") if layer else states
        queries, keys, values = (self._dense(normed, part) for part in np.split(self._weight(f"{name}.attn.Wqkv"), 3))
        theta = config.global_rope_theta if is_global else config.local_rope_theta
        queries, keys = self._rotated(queries, theta), self._rotated(keys, theta)
        if first_token_only:
            states, queries = (graph.op("Slice", value, [0], [1], [1]) for value in (states, queries))
            window = graph.op("Slice", window, [0], [1], [2])
        bias = [] if is_global else ["", "", window]  # the inputs between are left out
        mixed = graph.fused("MultiHeadAttention", queries, keys, values, *bias, num_heads=config.num_attention_heads)
        return graph.op("Add", states, self._dense(mixed, self._weight(f"{name}.attn.Wo")))

    def _feed_forward(self, states: str, name: str) -> str:
        graph = self._graph
        normed = self._norm(states, f"{name}.mlp_norm")
        inputs, gates = (self._dense(normed, part) for part in np.split(self._weight(f"{name}.mlp.Wi"), 2))
        inner = graph.op("Mul", graph.fused("Gelu", inputs), gates)
        # A few tokens have huge values here. Each gets its own scale, or the others would round to zero.
        scales = graph.op("Add", graph.op("ReduceMax", graph.op("Abs", inner), [-1]), np.float32(1e-6))
        outputs = self._dense(graph.op("Div", inner, scales), self._weight(f"{name}.mlp.Wo"))
        return graph.op("Add", states, graph.op("Mul", outputs, scales))

    def _window(self) -> str:
        """The attention bias that keeps each token of a local layer to its neighbours."""
        places = np.arange(MAX_TOKENS)
        bias = np.where(abs(places[:, None] - places) <= self._config.local_attention // 2, 0, _MASKED)
        length = self._graph.op("Shape", Graph.TOKENS, start=1)
        ends = self._graph.op("Concat", length, length, axis=0)
        return self._graph.op("Slice", bias.astype(np.float32)[None, None], [0, 0], ends, [2, 3])

    def _rotated(self, value: str, theta: float) -> str:
        width = self._config.hidden_size // self._config.num_attention_heads
        angles = np.outer(np.arange(MAX_TOKENS), theta ** (-np.arange(0, width, 2) / width))
        tables = (table.astype(np.float32) for table in (np.cos(angles), np.sin(angles)))
        return self._graph.fused("RotaryEmbedding", value, [0], *tables)

    def _dense(self, value: str, weight: Floats) -> str:
        matrix = weight.T
        scales = np.abs(matrix).max(axis=0).clip(1e-12) / np.float32(_LARGEST_WEIGHT)
        return self._graph.fused("DynamicQuantizeMatMul", value, np.rint(matrix / scales).astype(np.int8), scales)

    def _norm(self, value: str, name: str) -> str:
        return self._graph.op("LayerNormalization", value, self._weight(name), epsilon=self._config.norm_eps)

    def _weight(self, name: str) -> Floats:
        return self._weights[f"{name}.weight"].astype(np.float32)
