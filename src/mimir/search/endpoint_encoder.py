"""Gets vectors from an OpenAI-compatible embeddings endpoint, such as Ollama's or llama.cpp's."""

import re
import time
from collections.abc import Sequence

import httpx2
import msgspec
import numpy as np

from mimir.search.arrays import Floats
from mimir.search.encoder import ModelUnavailable, Prompts

_CONNECT_SECONDS = 2.0
_URGENT_SECONDS = 3.0
_PATIENT_SECONDS = 30.0  # the server may first have to load its model
_REST_SECONDS = 5.0  # after a failure, calls fail at once for this long, so that searches do not each wait
_BYTES_A_TOKEN = 4
_TOO_LONG = re.compile(r"too (?:large|long)|context (?:length|size)|less than \d+ tokens")


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Reply(msgspec.Struct):
    data: list[_Embedding]


class EndpointEncoder:
    """`url` is the base address that an OpenAI client takes, such as http://localhost:11434/v1."""

    def __init__(self, url: str, model: str, api_key: str = "") -> None:
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._client = httpx2.Client(headers=headers)
        self._url = f"{url.rstrip('/').removesuffix('/embeddings')}/embeddings"
        self._model = model
        self.problem: str | None = None
        self._failed_at = 0.0
        self._dimensions = 0
        self._dimensions = self.encode(["dimensions"]).shape[1]
        self.fingerprint = f"endpoint {model} {self._dimensions}"
        self.prompts = Prompts()

    def encode(self, texts: Sequence[str], *, urgent: bool = False) -> Floats:
        if problem := self.problem:
            if time.monotonic() - self._failed_at < _REST_SECONDS:
                raise ModelUnavailable(problem)
            self._failed_at = time.monotonic()  # this call finds out for all the others
        try:
            vectors = self._request(texts, _URGENT_SECONDS if urgent else _PATIENT_SECONDS)
        except ModelUnavailable as error:
            self._failed_at, self.problem = time.monotonic(), str(error)
            raise
        self.problem = None
        return vectors

    def count_tokens(self, text: str) -> int:
        return len(text.encode(errors="replace")) // _BYTES_A_TOKEN

    def knows(self, word: str) -> bool:
        return False

    def _request(self, texts: Sequence[str], seconds: float) -> Floats:
        # An empty input is an error to most servers.
        body = {"model": self._model, "input": [text.encode(errors="replace").decode() or "." for text in texts]}
        try:
            response = self._client.post(
                self._url, json=body, timeout=httpx2.Timeout(seconds, connect=_CONNECT_SECONDS)
            )
        except httpx2.HTTPError as error:
            raise ModelUnavailable(f"The embeddings endpoint did not answer ({type(error).__name__}).") from error
        if response.is_success:
            return self._vectors(response.content, len(texts))
        if len(texts) == 1 and len(texts[0]) > 1 and _TOO_LONG.search(response.text):
            return self._request([texts[0][: len(texts[0]) // 2]], seconds)  # its token limit is not known here
        raise ModelUnavailable(f"The embeddings endpoint answered with status {response.status_code}.")

    def _vectors(self, content: bytes, count: int) -> Floats:
        try:
            rows = sorted(msgspec.json.decode(content, type=_Reply).data, key=lambda row: row.index)
            vectors = np.array([row.embedding for row in rows], np.float32)
        except (msgspec.DecodeError, ValueError) as error:
            raise ModelUnavailable("The embeddings endpoint's answer is not in OpenAI's format.") from error
        if len(vectors) != count or not vectors.any():
            raise ModelUnavailable("The embeddings endpoint did not give one vector for each text.")
        if self._dimensions not in (0, vectors.shape[1]):
            raise ModelUnavailable("The embeddings endpoint now serves another model. Restart Mimir to adopt it.")
        return vectors
