"""Finds a model's files: in a folder, in the Hugging Face cache, or by downloading them."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec

from mimir.search.encoder import ModelUnavailable, Prompts

MAX_TOKENS = 256  # of one text, special tokens included
CONVERSION = 1  # the version of the graphs that `modernbert` writes

# The int8 exports come first: they are two to five times quicker and rank as well.
_GRAPHS = [
    f"{folder}{name}.onnx"
    for name in ("model_quantized", "model_int8", "model_quint8_avx2", "model")
    for folder in ("onnx/", "")
]
_TOKENIZER = "tokenizer.json"
_CONFIG = "config.json"
_SAFETENSORS = "model.safetensors"
_CONVERTED = ("model.onnx", "model.onnx_data")
_CHECKSUM = "checksum"
# Where Sentence Transformers keeps a model's pooling and prompts.
_POOLING = "1_Pooling/config.json"
_PROMPTS = "config_sentence_transformers.json"
_POOLING_MODES = {"mean_tokens": "mean", "cls_token": "cls", "lasttoken": "lasttoken"}
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class ModernBertConfig(msgspec.Struct, frozen=True):
    """The `config.json` of a model that Mimir can convert to ONNX. That of any other model fails to parse."""

    model_type: Literal["modernbert"]
    hidden_activation: Literal["gelu"]
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    global_attn_every_n_layers: int
    local_attention: int
    global_rope_theta: float
    local_rope_theta: float
    norm_eps: float
    attention_bias: Literal[False]
    mlp_bias: Literal[False]
    norm_bias: Literal[False]


class ModelFiles(msgspec.Struct, frozen=True, dict=True):
    """`weights` is an ONNX graph, or the safetensors of a ModernBERT model."""

    folder: Path
    weights: Path

    @property
    def tokenizer(self) -> Path:
        return self.folder / _TOKENIZER

    def pooling(self) -> str:
        """How token states become one vector: "mean", "cls" or "lasttoken". It is the mean unless the files differ."""
        if not (config := self._read(_POOLING)) and self.weights.name == _SAFETENSORS:  # only exports leave it out
            raise ModelUnavailable(f"The model's folder lacks {_POOLING}, which says how to pool.")
        flagged = [key.removeprefix("pooling_mode_") for key in config if config[key] is True and "pooling_mode" in key]
        mode = config.get("pooling_mode") or "+".join(_POOLING_MODES.get(flag, flag) for flag in flagged) or "mean"
        if mode not in _POOLING_MODES.values():
            raise ModelUnavailable(f"The model pools by {mode}. Only mean, CLS and last-token pooling are supported.")
        return str(mode)

    def prompts(self) -> Prompts:
        named = self._read(_PROMPTS).get("prompts") or {}
        return Prompts(named.get("query") or "", named.get("document") or named.get("passage") or "")

    def graph(self) -> Path:
        """The ONNX graph to run. Safetensors are converted once, and the result is kept in the cache."""
        if self.weights.name != _SAFETENSORS or not (config := _convertible(self.folder)):
            return self.weights
        kept = _assets_folder() / f"{self.digest[:32]}-{self.pooling()}-{CONVERSION}"
        if not _is_intact(kept):
            try:
                self._convert(config, kept)
            except OSError as error:
                raise ModelUnavailable(
                    f"The converted model cannot be saved ({error.strerror}). Set HF_HOME to a writable folder."
                ) from error
        return kept / _CONVERTED[0]

    @cached_property
    def digest(self) -> str:
        """Names the content of the weights and the tokenizer, wherever they are kept."""
        return _digest([self.weights, self.tokenizer])

    def _convert(self, config: ModernBertConfig, kept: Path) -> None:
        """Processes that do this at once write the same bytes, and each file is replaced whole."""
        from mimir.search.modernbert import convert  # onnx is slow to import

        kept.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept) as scratch:
            made = [Path(scratch, name) for name in _CONVERTED]
            convert(config, self.weights, made[0], first_token_only=self.pooling() == "cls")
            (checksum := Path(scratch, _CHECKSUM)).write_text(_digest(made))
            for file in (*made, checksum):
                file.replace(kept / file.name)

    def _read(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Any]) if path.is_file() else {}


def find_model(name: str, *, download: bool) -> ModelFiles:
    folder = Path(name).expanduser()
    if folder.is_dir():
        if files := _in_folder(folder):
            return files
        raise ModelUnavailable(
            f"The model folder must hold {_TOKENIZER}, and model.onnx, onnx/model.onnx, "
            f"or the {_SAFETENSORS}, {_CONFIG} and {_POOLING} of a ModernBERT model."
        )
    if not _REPOSITORY.fullmatch(name):
        raise ModelUnavailable("The model is neither a folder nor a Hugging Face name such as owner/model.")
    if files := _in_cache(name):
        return files
    if not download:
        raise ModelUnavailable(f"The model {name} has not been downloaded yet. A server, an agent or a write does so.")
    return _download(name)


def _digest(paths: Iterable[Path]) -> str:
    combined = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            combined.update(hashlib.file_digest(file, "sha256").digest())
    return combined.hexdigest()


def _is_intact(converted: Path) -> bool:
    """Damaged weights would load, and give wrong vectors under the right model's id."""
    try:
        return (converted / _CHECKSUM).read_bytes() == _digest(converted / name for name in _CONVERTED).encode()
    except OSError:
        return False


def _in_folder(folder: Path) -> ModelFiles | None:
    weights = next((folder / name for name in _usable_weights(folder) if (folder / name).is_file()), None)
    return ModelFiles(folder, weights) if weights and (folder / _TOKENIZER).is_file() else None


def _usable_weights(folder: Path) -> list[str]:
    """The names of the weights that can be run, best first, given the folder's configuration."""
    return [_SAFETENSORS, *_GRAPHS] if _convertible(folder) else _GRAPHS


def _convertible(folder: Path) -> ModernBertConfig | None:
    try:
        return msgspec.json.decode((folder / _CONFIG).read_bytes(), type=ModernBertConfig)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _hub_folder(variable: str, name: str) -> Path:
    """One of the hub's documented cache locations, worked out here because importing the hub is slow."""
    home = os.getenv("HF_HOME") or Path(os.getenv("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    return Path(os.getenv(variable) or Path(home, name)).expanduser()


def _cache_folder() -> Path:
    return _hub_folder("HF_HUB_CACHE", "hub")


def _assets_folder() -> Path:
    return _hub_folder("HF_ASSETS_CACHE", "assets") / "mimir"


def _in_cache(name: str) -> ModelFiles | None:
    repository = _cache_folder() / f"models--{name.replace('/', '--')}"
    main = repository / "refs" / "main"
    return _in_folder(repository / "snapshots" / main.read_text().strip()) if main.is_file() else None


def _download(name: str) -> ModelFiles:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, list_repo_files

    def fetch(file: str) -> Path:
        return Path(hf_hub_download(name, file, cache_dir=_cache_folder()))

    try:
        offered = list_repo_files(name)
        usable = _usable_weights(fetch(_CONFIG).parent) if _CONFIG in offered else _GRAPHS
        weights = next((file for file in usable if file in offered), None)
        if weights and _TOKENIZER in offered:
            for file in (_POOLING, _PROMPTS, weights, f"{weights}_data"):
                if file in offered:
                    fetch(file)
            # The tokenizer comes last, so that an interrupted download is not taken for a whole model.
            folder = fetch(_TOKENIZER).parent
            return ModelFiles(folder, folder / weights)
    except Exception as error:
        # The hub's own messages can hold a proxy's address and password.
        raise ModelUnavailable(
            f"The model {name} could not be downloaded from Hugging Face ({type(error).__name__})."
        ) from error
    raise ModelUnavailable(f"The repository {name} has no ONNX or ModernBERT model with a {_TOKENIZER}.")
