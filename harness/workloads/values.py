"""The numbers in generated inputs, and the rounding of a user's."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from harness.wire.arrays import Array, blocks

Size = tuple[int, int]


def _cancelling(size: Size, rng: Generator) -> Array:
    """Return numbers near 8 or -8 at random, so that the terms of a sum mostly cancel."""
    return np.asarray(rng.choice([-8.0, 8.0], size) + rng.standard_normal(size) / 64)


VALUES: dict[str, Callable[[Size, Generator], Array]] = {
    "normal": lambda size, rng: rng.standard_normal(size),
    "uniform": lambda size, rng: rng.random(size),
    "constant": lambda size, rng: np.full(size, 0.1),
    # About 5% of the values are not zero.
    "sparse": lambda size, rng: rng.standard_normal(size) * (rng.random(size) < 0.05),
    # Each value has a scale of its own, from 1e-6 to 10.
    "mixed": lambda size, rng: rng.standard_normal(size) * 10 ** rng.uniform(-6, 1, size),
    "cancelling": _cancelling,
}
"""The function that draws a block of numbers, for each choice of a case's `values=`."""


def generate(shape: tuple[int, ...], kind: str, storage: np.dtype[Any], rng: Generator) -> Array:
    """Return an array of dtype `storage`, filled by the function `VALUES[kind]`.

    It is drawn a block of rows at a time, to save memory.
    """
    result = np.empty((math.prod(shape[:-1]), shape[-1]), storage)
    for part in blocks(*result.shape):
        result[part] = VALUES[kind]((part.stop - part.start, shape[-1]), rng)
    return result.reshape(shape)


def rounded(matrix: Any, storage: np.dtype[Any]) -> Array:
    """Return a dense or SciPy sparse matrix as a dense array of dtype `storage`.

    A sparse one is converted a block of rows at a time, so that it is never dense as a whole in its
    original dtype.
    """
    if isinstance(matrix, np.ndarray):
        return matrix.astype(storage, copy=False)
    result = np.empty(matrix.shape, storage)
    for part in blocks(*result.shape):
        result[part] = matrix[part].toarray()
    return result
