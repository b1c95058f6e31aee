"""Small NumPy routines that the index and the ranking share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Positions = NDArray[np.intp]

_SAMPLED = 16


def with_room(array: NDArray[Any], size: int, axis: int = 0) -> NDArray[Any]:
    """The array, or a longer copy padded with zeros, so that appending is amortised O(1)."""
    if size <= array.shape[axis]:
        return array
    shape = list(array.shape)
    shape[axis] = max(size, shape[axis] * 5 // 4)
    grown = np.zeros(shape, array.dtype)
    grown[tuple(map(slice, array.shape))] = array
    return grown


def largest(values: NDArray[Any], count: int) -> Positions:
    """The positions of the `count` largest values and of any that tie with the last, in no order."""
    if len(values) <= count:
        return np.arange(len(values))
    if len(values) > _SAMPLED * (count + 100):
        # A threshold guessed low from a sample discards nearly everything in one pass.
        likely = np.flatnonzero(values >= _threshold(values[::_SAMPLED], 2 * count // _SAMPLED + 8))
        if len(kept := values[likely]) >= count:
            return likely[np.flatnonzero(kept >= _threshold(kept, count))]
    return np.flatnonzero(values >= _threshold(values, count))


def _threshold(values: NDArray[Any], count: int) -> Any:
    return np.partition(values, -count)[-count]


def unit(vectors: Floats) -> Floats:
    """Scale along the last axis to length one. A zero vector stays zero."""
    scaled: Floats = vectors / (np.sqrt(np.vecdot(vectors, vectors))[..., None] + 1e-9)
    return scaled


def all_dots(rows: Floats, limit: int | None = None) -> Floats:
    """The dot product of each row, or of each of the first few, with every row."""
    # A matrix product of this size would wake the BLAS threads, which then spin on the other cores.
    dots: Floats = np.vecdot(rows[:limit, None], rows)
    return dots


def quantized(vector: Floats) -> NDArray[np.int8]:
    result: NDArray[np.int8] = np.rint(vector * (127 / (np.abs(vector).max() + 1e-9))).astype(np.int8)
    return result
