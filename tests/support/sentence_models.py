"""Converts public BERT sentence models from safetensors, to try Mimir with other embedders without PyTorch."""

import json
import shutil
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

from mimir.search.graphs import Graph

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
HIGH_COSINES = "intfloat/e5-small-v2"


def download(name):
    """The model's folder, configuration and weights."""
    patterns = ["config*.json", "1_Pooling/*", "tokenizer.json", "model.safetensors"]
    source = Path(snapshot_download(name, allow_patterns=patterns))
    return source, json.loads((source / "config.json").read_text()), load_file(source / "model.safetensors")


def as_onnx_folder(name, folder):
    """Writes the model as an ONNX repository keeps it, with its own pooling and prompt files."""
    source, config, weights = download(name)
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors"), dirs_exist_ok=True)
    graph = Graph()
    op = graph.op

    def dense(x, key):
        return op("Add", op("MatMul", x, weights[f"{key}.weight"].T), weights[f"{key}.bias"])

    def add_and_norm(x, y, key):
        scale, bias = weights[f"{key}.LayerNorm.weight"], weights[f"{key}.LayerNorm.bias"]
        return op("LayerNormalization", op("Add", x, y), scale, bias, epsilon=config["layer_norm_eps"])

    def heads(x, key, order):
        return op("Transpose", op("Reshape", dense(x, key), [0, 0, config["num_attention_heads"], -1]), perm=order)

    words, places, types = (
        weights[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position", "token_type")
    )
    positions = op("Slice", places + types[0], [0], op("Shape", "input_ids", start=1))
    x = add_and_norm(op("Gather", words, "input_ids"), positions, "embeddings")
    scale = np.float32((config["hidden_size"] / config["num_attention_heads"]) ** -0.5)
    for layer in (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])):
        query, value = (heads(x, f"{layer}.attention.self.{part}", [0, 2, 1, 3]) for part in ("query", "value"))
        scores = op("Mul", op("MatMul", query, heads(x, f"{layer}.attention.self.key", [0, 2, 3, 1])), scale)
        mixed = op(
            "Reshape", op("Transpose", op("MatMul", op("Softmax", scores), value), perm=[0, 2, 1, 3]), [0, 0, -1]
        )
        x = add_and_norm(x, dense(mixed, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        inner = op("Gelu", dense(x, f"{layer}.intermediate.dense"))
        x = add_and_norm(x, dense(inner, f"{layer}.output.dense"), f"{layer}.output")
    graph.save(x, folder / "model.onnx")
    return folder


def as_gguf(name, path):
    """Writes a mean-pooled model with a WordPiece vocabulary as llama.cpp reads it."""
    source, config, weights = download(name)
    vocabulary = json.loads((source / "tokenizer.json").read_text())["model"]["vocab"]
    writer = gguf.GGUFWriter(path, "bert")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_tokenizer_model("bert")
    writer.add_token_type_count(config["type_vocab_size"])
    # llama.cpp marks the piece that begins a word, where WordPiece marks those that go on.
    pieces = sorted(vocabulary, key=vocabulary.get)
    writer.add_token_list([p if p[0] + p[-1] == "[]" else p[2:] if p[:2] == "##" else f"\u2581{p}" for p in pieces])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for key, tensor in weights.items():
        if "pooler" not in key and (known := names.get_name(key, try_suffixes=(".weight", ".bias"))):
            writer.add_tensor(known, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
