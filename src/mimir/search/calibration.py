"""Puts any sentence model's cosines on one scale, for which the weights of search are fitted.

A few probe sentences are embedded when the model loads. Their mean is the direction that all of the model's vectors
share, and is subtracted from every vector. The cosines of related and of unrelated probes then give a linear map.
"""

from pathlib import Path

import msgspec
import numpy as np

from mimir.search.arrays import Floats, unit
from mimir.search.encoder import Encoder, Prompts
from mimir.search.probes import CHANGES, QUESTIONS, TRANSLATIONS

# The default model's calibration, which saves it a second at each start. `python -m benchmarks.search.fit` writes it.
FILE = Path(__file__).with_name("calibration.json")
# The scale: the mean cosine of a probe question with the other questions' answers, and with its own.
_UNRELATED_COSINE = 0.031
_RELATED_COSINE = 0.376
_TRANSLATED_SHARE = 0.6


class Calibration(msgspec.Struct, frozen=True):
    """How to read one model's vectors."""

    fingerprint: str
    scale: float
    offset: float
    multilingual: bool
    query_centre: Floats
    document_centre: Floats
    news: Floats  # a vector's dot product with this is about 1 higher if it tells a fact as a change

    def scaled(self, cosines: Floats) -> Floats:
        """The cosines on the common scale."""
        return (cosines * self.scale + self.offset).clip(max=1)


def calibration_of(encoder: Encoder, prompts: Prompts) -> Calibration:
    kept = msgspec.json.decode(FILE.read_bytes(), type=Calibration, dec_hook=lambda _, row: np.array(row, np.float32))
    return kept if kept.fingerprint == encoder.fingerprint and prompts == Prompts() else calibrate(encoder, prompts)


def calibrate(encoder: Encoder, prompts: Prompts) -> Calibration:
    def vectors(prompt: str, texts: list[str]) -> Floats:
        return unit(encoder.encode([prompt + text for text in texts]))

    queries = vectors(prompts.query, [question for question, _ in QUESTIONS])
    documents = vectors(prompts.document, [answer for _, answer in QUESTIONS])
    query_centre, document_centre = queries.mean(axis=0), documents.mean(axis=0)
    queries = unit(queries - query_centre)
    cosines, own = np.vecdot(queries[:, None], unit(documents - document_centre)), np.eye(len(queries), dtype=np.bool_)
    unrelated, related = float(cosines[~own].mean()), float(cosines[own].mean())
    unrelated += related / (len(queries) - 1)  # centring the probes on their own mean pushed them apart by this
    scale = (_RELATED_COSINE - _UNRELATED_COSINE) / max(related - unrelated, 0.05)
    translations = unit(vectors(prompts.query, TRANSLATIONS) - query_centre)
    multilingual = bool(np.vecdot(translations, queries[: len(translations)]).mean() > _TRANSLATED_SHARE * related)
    plain, told = (unit(vectors(prompts.document, [*side]) - document_centre) for side in zip(*CHANGES, strict=True))
    shift = (told - plain).mean(axis=0)
    offset, news = _UNRELATED_COSINE - scale * unrelated, shift / (shift @ shift + 1e-9)
    return Calibration(encoder.fingerprint, scale, offset, multilingual, query_centre, document_centre, news)
