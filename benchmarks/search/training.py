"""Fits linear weights: to nDCG for ranking, and by logistic regression for probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mimir.search.arrays import Floats
from mimir.search.weights import Linear, Signals

_STEPS = 80
_RANKING_PENALTY = 3e-3
_LEAST_SPREAD = 0.04  # or a signal that few sets have would escape the penalty
_LOGISTIC_PENALTY = 2e-6


class Example(NamedTuple):
    """The candidates of one query, or its pairs of candidates, with a target for each."""

    signals: Signals
    targets: Floats
    weight: float


def fit_ranking(examples: Sequence[Example], names: Sequence[str]) -> Linear:
    """Maximises a smooth nDCG (ApproxNDCG) with Adam. A target is a grade divided by the query's ideal DCG."""
    gaps, owners, gains = [], [], []  # a row of `gaps` is one rival's signals less those of a relevant candidate
    for signals, targets, weight in examples:
        matrix = _matrix(signals, names)
        for row in targets.nonzero()[0]:
            gaps.append(np.delete(matrix, row, axis=0) - matrix[row])
            owners.append(np.full(len(matrix) - 1, len(gains)))
            gains.append(targets[row] * weight)
    gap, owner = np.concatenate(gaps), np.concatenate(owners)
    gain = np.array(gains) / sum(example.weight for example in examples)
    spread = np.sqrt((gap**2).mean(axis=0)).clip(_LEAST_SPREAD)
    gap /= spread
    weights, momentum, variance = np.zeros((3, len(names)))
    for step in range(1, _STEPS + 1):
        beats = _sigmoid(gap @ weights.astype(np.float32))
        place = 2 + np.bincount(owner, beats, len(gain))
        slope = (gain * np.log(2) / (place * np.log(place) ** 2)).astype(np.float32)
        gradient = (slope[owner] * beats * (1 - beats)) @ gap + _RANKING_PENALTY * weights
        momentum, variance = 0.8 * momentum + 0.2 * gradient, 0.95 * variance + 0.05 * gradient**2
        rate = 0.25 * (1 - step / _STEPS)
        weights -= rate * momentum / (1 - 0.8**step) / (np.sqrt(variance / (1 - 0.95**step)) + 1e-8)
    return _linear(names, weights / spread, 0)


def fit_logistic(examples: Sequence[Example], penalty: float = _LOGISTIC_PENALTY) -> Linear:
    """Maximises the likelihood of targets of 0 and 1 by Newton's method, over all of the examples' signals."""
    names = list(examples[0].signals)
    matrix = np.concatenate([_matrix(example.signals, names) for example in examples]).astype(np.float64)
    targets = np.concatenate([example.targets for example in examples])
    shares = np.concatenate([np.full(len(example.targets), example.weight) for example in examples])
    shares /= shares.sum()
    mean, spread = matrix.mean(axis=0), matrix.std(axis=0) + 1e-6
    matrix = np.column_stack(((matrix - mean) / spread, np.ones(len(matrix))))
    weights, ridge = np.zeros(len(names) + 1), np.diag([penalty] * len(names) + [0])
    for _ in range(12):
        chances = _sigmoid(matrix @ weights)
        gradient = (shares * (chances - targets)) @ matrix + ridge @ weights
        weights -= np.linalg.solve((matrix.T * (shares * chances * (1 - chances))) @ matrix + ridge, gradient)
    return _linear(names, weights[:-1] / spread, weights[-1] - weights[:-1] @ (mean / spread))


def _matrix(signals: Signals, names: Sequence[str]) -> Floats:
    return np.array([signals[name] for name in names], np.float32).T


def _sigmoid(values: Floats) -> Floats:
    return 1 / (1 + np.exp(-values.clip(-30, 30)))


def _linear(names: Sequence[str], weights: Floats, bias: float) -> Linear:
    return Linear({name: round(float(w), 3) for name, w in zip(names, weights, strict=True)}, round(float(bias), 3))
