"""The fitted weights of search. `python -m benchmarks.search.fit` writes weights.json; do not edit that by hand."""

import functools
from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np

from mimir.search.arrays import Floats

FILE = Path(__file__).with_name("weights.json")

Signals = Mapping[str, Floats]  # named columns of equal length


class Linear(msgspec.Struct, frozen=True):
    """A weighted sum of named signals."""

    weights: dict[str, float]
    bias: float = 0.0

    def total(self, signals: Signals) -> Floats:
        total: Floats = np.vecmat(list(self.weights.values()), [signals[name] for name in self.weights]) + self.bias
        return total

    def probability(self, signals: Signals) -> Floats:
        """The sum read as log-odds, as in logistic regression."""
        chances: Floats = 1 / (1 + np.exp(-self.total(signals).clip(-50, 50)))
        return chances


class Fusion(msgspec.Struct, frozen=True):
    """A score whose parts count for more or less with the query. Without a model it has only the `steady` part."""

    steady: Linear
    words: Linear = Linear({})
    meaning: Linear = Linear({})
    lean: Linear = Linear({})  # above 0 towards words, and below it towards meaning

    def total(self, signals: Signals) -> Floats:
        total = self.steady.total(signals)
        if self.lean.weights:
            lean = np.tanh(self.lean.total(signals))
            total += (1 + lean) * self.words.total(signals) + (1 - lean) * self.meaning.total(signals)
        return total


class Ranker(msgspec.Struct, frozen=True):
    score: Fusion
    relevance: Linear


class Weights(msgspec.Struct, frozen=True):
    hybrid: Ranker
    keywords_only: Ranker
    correction: Linear


@functools.cache
def fitted() -> Weights:
    return msgspec.json.decode(FILE.read_bytes(), type=Weights)
