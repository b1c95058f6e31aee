"""Puts any sentence model's cosines on the scale of the default model, for which the weights were fitted.

A few probe sentences are embedded when the model loads. Their mean is the direction that all of the model's vectors
share, and is subtracted from every vector. The cosines of related and of unrelated probes then give a linear map.
"""

import msgspec
import numpy as np

from mimir.search.arrays import Floats, unit
from mimir.search.encoder import Encoder, Prompts
from mimir.search.probes import CHANGES, QUESTIONS, TRANSLATIONS

# The mean cosines of the probes under the default model, without centring. A test checks them.
UNRELATED_COSINE = 0.031
RELATED_COSINE = 0.376
_TRANSLATED_SHARE = 0.6


class Calibration(msgspec.Struct, frozen=True):
    """How to read one model's vectors. The defaults leave them as they are."""

    query_centre: Floats | float = 0.0
    document_centre: Floats | float = 0.0
    scale: float = 1.0
    offset: float = 0.0
    multilingual: bool = False
    # From plain statements towards announcements of a change. Only the default model has one, since the weights that
    # judge corrections do not carry over to others.
    change_direction: Floats | None = None


def calibrate(encoder: Encoder, prompts: Prompts) -> Calibration:
    queries, documents = probe_vectors(encoder, prompts)
    query_centre, document_centre = queries.mean(axis=0), documents.mean(axis=0)
    unrelated, related = mean_cosines(unit(queries - query_centre), unit(documents - document_centre))
    unrelated += related / (len(queries) - 1)  # centring the probes on their own mean pushed them apart by this
    scale = (RELATED_COSINE - UNRELATED_COSINE) / max(related - unrelated, 0.05)
    translations = unit(encoder.encode([prompts.query + text for text in TRANSLATIONS]))
    translated = np.vecdot(unit(translations - query_centre), unit(queries - query_centre)[: len(translations)])
    multilingual = bool(translated.mean() > _TRANSLATED_SHARE * related)
    offset = UNRELATED_COSINE - scale * unrelated
    return Calibration(query_centre, document_centre, scale, offset, multilingual)


def change_direction(encoder: Encoder, prompts: Prompts) -> Floats:
    plain, news = (
        unit(encoder.encode([prompts.document + text for text in side])) for side in zip(*CHANGES, strict=True)
    )
    return unit((news - plain).mean(axis=0))


def probe_vectors(encoder: Encoder, prompts: Prompts) -> tuple[Floats, Floats]:
    """The unit vectors of the probe questions, and those of their answers."""
    queries = encoder.encode([prompts.query + query for query, _ in QUESTIONS])
    return unit(queries), unit(encoder.encode([prompts.document + document for _, document in QUESTIONS]))


def mean_cosines(queries: Floats, documents: Floats) -> tuple[float, float]:
    """The mean cosine of a question with the other questions' answers, and with its own."""
    cosines = np.vecdot(queries[:, None], documents)
    own = np.eye(len(cosines), dtype=np.bool_)
    return float(cosines[~own].mean()), float(cosines[own].mean())
