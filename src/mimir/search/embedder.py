"""Turns memories and queries into int8 vectors, with a local model or an embeddings endpoint."""

import hashlib

import msgspec
import numpy as np
from numpy.typing import NDArray

from mimir.search import passages
from mimir.search.arrays import Floats, quantized, unit
from mimir.search.calibration import calibration_of
from mimir.search.encoder import Encoder, ModelUnavailable, Prompts
from mimir.search.model_files import find_model
from mimir.search.onnx_encoder import OnnxEncoder
from mimir.search.passages import Passage

__all__ = ["DEFAULT_MODEL", "Embedder", "ModelOptions", "ModelUnavailable", "Passage", "load_embedder"]

DEFAULT_MODEL = "ibm-granite/granite-embedding-small-english-r2"

_LAST_LATIN = "\u024f"


class ModelOptions(msgspec.Struct, frozen=True):
    """With `url`, the model is asked for by name at that endpoint. A prompt replaces the one in the model's files."""

    url: str = ""
    api_key: str = ""
    query_prompt: str = ""
    document_prompt: str = ""


class Embedder:
    """A loaded and calibrated model. Threads may share one. An endpoint raises `ModelUnavailable` while it is down."""

    def __init__(self, encoder: Encoder, prompts: Prompts) -> None:
        self._encoder = encoder
        self._prompts = prompts
        self.knows = encoder.knows
        self.calibration = calibration_of(encoder, prompts)
        identity = hashlib.sha256(f"{encoder.fingerprint} {prompts.document}".encode()).hexdigest()
        self.id = f"{identity[:32]}-{passages.VERSION}"

    @property
    def problem(self) -> str | None:
        """Why the model last failed to answer, until it answers again."""
        return self._encoder.problem

    def passages(self, title: str, summary: str, body: str) -> list[Passage]:
        """What to embed for one memory. The first is always the head: its title and summary."""
        return passages.cut(title, summary, body, self._encoder.count_tokens)

    def embed(self, text: str, *, urgent: bool = False) -> bytes:
        """A passage's vector, as one int8 for each dimension. Only the direction has meaning."""
        return self._vector(self._prompts.document + text, self.calibration.document_centre, urgent).tobytes()

    def embed_query(self, text: str) -> NDArray[np.int8] | None:
        """The vector of the words that the model can read, or None if there are none."""
        if not self.calibration.multilingual:  # it would find all text in other scripts alike
            text = "".join(letter if self.reads(letter) else " " for letter in text)
        if not any(map(str.isalnum, text)):
            return None
        return self._vector(self._prompts.query + passages.plain(text), self.calibration.query_centre, urgent=True)

    def reads(self, letter: str) -> bool:
        """Whether the model can read the script of this character."""
        return letter <= _LAST_LATIN or self.calibration.multilingual or not letter.isalnum()

    def _vector(self, text: str, centre: Floats, urgent: bool) -> NDArray[np.int8]:
        return quantized(unit(self._encoder.encode([text], urgent=urgent)[0]) - centre)


def load_embedder(name: str, options: ModelOptions | None = None, *, download: bool = True) -> Embedder:
    """Loads a Hugging Face repository, a folder or an endpoint's model. A cached model needs no network."""
    options = options or ModelOptions()
    try:
        encoder = _encoder(name, options, download)
        own = encoder.prompts
        embedder = Embedder(
            encoder, Prompts(options.query_prompt or own.query, options.document_prompt or own.document)
        )
        embedder.embed_query("A model that loads but cannot run is of no use.")
    except ModelUnavailable:
        raise
    except Exception as error:  # ONNX Runtime and tokenizers have no narrower base class
        raise ModelUnavailable(
            f"The model's files are unreadable, damaged or not a sentence model ({type(error).__name__})."
        ) from error
    return embedder


def _encoder(name: str, options: ModelOptions, download: bool) -> Encoder:
    if not options.url:
        return OnnxEncoder(find_model(name, download=download))
    from mimir.search.endpoint_encoder import EndpointEncoder  # its HTTP client is slow to import

    return EndpointEncoder(options.url, name, options.api_key)
