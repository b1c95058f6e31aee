"""Finds a model's files: in a folder, in the Hugging Face cache, or by downloading them."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

import msgspec

from mimir.search.encoder import ModelUnavailable, Prompts

# The int8 exports come first: they are two to five times quicker and rank as well.
_GRAPHS = [
    f"{folder}{name}.onnx"
    for name in ("model_quantized", "model_int8", "model_quint8_avx2", "model")
    for folder in ("onnx/", "")
]
_TOKENIZER = "tokenizer.json"
# Where Sentence Transformers keeps a model's pooling and prompts.
_POOLING = "1_Pooling/config.json"
_PROMPTS = "config_sentence_transformers.json"
_POOLING_MODES = {"mean_tokens": "mean", "cls_token": "cls", "lasttoken": "lasttoken"}
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class ModelFiles(msgspec.Struct, frozen=True):
    folder: Path
    graph: Path

    @property
    def tokenizer(self) -> Path:
        return self.folder / _TOKENIZER

    def pooling(self) -> str:
        """How token states become one vector: "mean", "cls" or "lasttoken". It is the mean unless the files differ."""
        config = self._read(_POOLING)
        flagged = [key.removeprefix("pooling_mode_") for key in config if config[key] is True and "pooling_mode" in key]
        mode = config.get("pooling_mode") or "+".join(_POOLING_MODES.get(flag, flag) for flag in flagged) or "mean"
        if mode not in _POOLING_MODES.values():
            raise ModelUnavailable(f"The model pools by {mode}. Only mean, CLS and last-token pooling are supported.")
        return str(mode)

    def prompts(self) -> Prompts:
        named = self._read(_PROMPTS).get("prompts") or {}
        return Prompts(named.get("query") or "", named.get("document") or named.get("passage") or "")

    def digest(self) -> str:
        """Name the content of the graph and the tokenizer, wherever they are kept."""
        combined = hashlib.sha256()
        for path in (self.graph, self.tokenizer):
            with path.open("rb") as file:
                combined.update(hashlib.file_digest(file, "sha256").digest())
        return combined.hexdigest()

    def _read(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Any]) if path.is_file() else {}


def find_model(name: str, *, download: bool) -> ModelFiles:
    folder = Path(name).expanduser()
    if folder.is_dir():
        if files := _in_folder(folder):
            return files
        raise ModelUnavailable(f"The model folder must hold {_TOKENIZER} and model.onnx or onnx/model.onnx.")
    if not _REPOSITORY.fullmatch(name):
        raise ModelUnavailable("The model is neither a folder nor a Hugging Face name such as owner/model.")
    if files := _in_cache(name):
        return files
    if not download:
        raise ModelUnavailable(f"The model {name} has not been downloaded yet.")
    return _download(name)


def _in_folder(folder: Path) -> ModelFiles | None:
    graph = next((folder / name for name in _GRAPHS if (folder / name).is_file()), None)
    return ModelFiles(folder, graph) if graph and (folder / _TOKENIZER).is_file() else None


def _cache_folder() -> Path:
    """The hub's documented cache location, worked out here because importing the hub is slow."""
    home = os.getenv("HF_HOME") or Path(os.getenv("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    return Path(os.getenv("HF_HUB_CACHE") or Path(home, "hub")).expanduser()


def _in_cache(name: str) -> ModelFiles | None:
    repository = _cache_folder() / f"models--{name.replace('/', '--')}"
    main = repository / "refs" / "main"
    return _in_folder(repository / "snapshots" / main.read_text().strip()) if main.is_file() else None


def _download(name: str) -> ModelFiles:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, list_repo_files

    try:
        offered = list_repo_files(name)
        graph = next((graph for graph in _GRAPHS if graph in offered), None)
        if graph and _TOKENIZER in offered:
            # The tokenizer comes last, so that an interrupted download is not taken for a whole model.
            wanted = [file for file in (_POOLING, _PROMPTS, graph, f"{graph}_data", _TOKENIZER) if file in offered]
            folder = Path([hf_hub_download(name, file, cache_dir=_cache_folder()) for file in wanted][-1]).parent
            return ModelFiles(folder, folder / graph)
    except Exception as error:
        # The hub's own messages can hold a proxy's address and password.
        raise ModelUnavailable(
            f"The model {name} could not be downloaded from Hugging Face ({type(error).__name__})."
        ) from error
    raise ModelUnavailable(f"The repository {name} has no ONNX model with a {_TOKENIZER}.")
