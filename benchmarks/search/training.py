"""Fits linear weights: to nDCG for ranking, and by logistic regression for probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mimir.search.arrays import Floats
from mimir.search.weights import Fusion, Linear, Signals

_STEPS = 80
_RATE = 0.25
_LEAN_RATE = 0.04
_RANKING_PENALTY = 3e-3
_LEAST_SPREAD = 0.04  # or a signal that few sets have would escape the penalty
_LOGISTIC_PENALTY = 2e-6


class Example(NamedTuple):
    """The candidates of one query, or its pairs of candidates, with a target for each."""

    signals: Signals
    targets: Floats
    weight: float


class Layout(NamedTuple):
    """The names of the signals in each part of a `Fusion`."""

    steady: Sequence[str]
    words: Sequence[str] = ()
    meaning: Sequence[str] = ()
    traits: Sequence[str] = ()


def fit_ranking(examples: Sequence[Example], layout: Layout) -> Fusion:
    """Maximises a smooth nDCG (ApproxNDCG) with Adam. A target is a grade divided by the query's ideal DCG."""
    names = [*layout.steady, *layout.words, *layout.meaning]
    sides = np.repeat([0, 1, -1], [len(layout.steady), len(layout.words), len(layout.meaning)])
    # Each relevant candidate has a row of gaps: the signals of each rival, less its own.
    relevant = [(example, row) for example in examples for row in example.targets.nonzero()[0]]
    gaps = np.zeros((len(relevant), max(len(example.targets) for example in examples) - 1, len(names)), np.float32)
    for own, (example, row) in zip(gaps, relevant, strict=True):
        matrix = _matrix(example.signals, names)
        own[: len(matrix) - 1] = np.delete(matrix, row, axis=0) - matrix[row]
    is_rival = np.arange(gaps.shape[1]) < np.array([[len(example.targets) - 1] for example, _ in relevant])
    gains = np.array([example.targets[row] * example.weight for example, row in relevant])
    gains /= sum(example.weight for example in examples)
    spread = np.sqrt((gaps**2).sum(axis=(0, 1)) / is_rival.sum()).clip(_LEAST_SPREAD)
    gaps /= spread
    traits = np.array([[example.signals[name][0] for name in layout.traits] for example, _ in relevant])
    usual = gains @ traits / gains.sum()
    traits_spread = np.sqrt(gains @ (traits - usual) ** 2 / gains.sum())
    traits = (traits - usual) / traits_spread

    rates = np.repeat([_RATE, _LEAN_RATE], [len(names), len(layout.traits)])
    values, momentum, variance = np.zeros((3, len(rates)))
    weights, lean_weights = np.split(values, [len(names)])
    for step in range(1, _STEPS + 1):
        lean = np.tanh(traits @ lean_weights)
        factors = 1 + lean[:, None] * sides
        beats = is_rival * _sigmoid(np.matvec(gaps, (weights * factors).astype(np.float32)))
        place = 2 + beats.sum(axis=1)
        slope = gains * np.log(2) / (place * np.log(place) ** 2)
        pull = np.vecmat(beats * (1 - beats), gaps) * slope[:, None]
        by_lean = pull @ (weights * sides) * (1 - lean**2)
        gradient = np.concatenate(((pull * factors).sum(axis=0), by_lean @ traits)) + _RANKING_PENALTY * values
        momentum, variance = 0.8 * momentum + 0.2 * gradient, 0.95 * variance + 0.05 * gradient**2
        direction = momentum / (1 - 0.8**step) / (np.sqrt(variance / (1 - 0.95**step)) + 1e-8)
        values -= rates * (1 - step / _STEPS) * direction

    fitted = dict(zip(names, weights / spread, strict=True))
    steady, words, meaning = (_linear(part, np.array([fitted[name] for name in part]), 0) for part in layout[:3])
    lean_weights /= traits_spread
    return Fusion(steady, words, meaning, _linear(layout.traits, lean_weights, -lean_weights @ usual))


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
