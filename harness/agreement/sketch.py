"""An output in a few sums, from which its distance to another machine's can be estimated."""

import math

import numpy as np

from harness.model.dtypes import DTYPES
from harness.model.results import Cell, Sketch
from harness.wire.arrays import Array

SUMS = 16
SLACK = 3  # 16 sums make a distance out to be three times what it is less than once in 10²⁰
UNITS = 256  # of float32, as between two ports of a function
UNCHECKED_UNITS = 16  # of its own dtype, for an output whose error could not be measured


def sketch(values: Array) -> Sketch | None:
    """None if the sums overflow."""
    flat = np.zeros(-(-values.size // SUMS) * SUMS)
    flat[: values.size] = values.reshape(-1)
    lost = ~np.isfinite(flat)
    flat[lost] = 0
    # Unlike a Generator's, this stream is promised to stay the same in every NumPy.
    flat *= np.random.RandomState(0).randint(0, 2, flat.size, np.int8) * 2 - 1
    with np.errstate(over="ignore"):
        rms = math.sqrt(np.square(flat).sum() / max(values.size, 1))
    if not math.isfinite(rms):
        return None
    sums = flat.reshape(-1, SUMS).sum(axis=0).tolist()
    return Sketch(sums=sums, elements=values.size, not_finite=int(lost.sum()), rms=rms)


def _error(cell: Cell) -> float:
    assert cell.sketch and cell.agreement
    guessed = UNCHECKED_UNITS * DTYPES[cell.dtype].eps * cell.sketch.rms
    return (cell.agreement.error or 0.0) + guessed * bool(cell.agreement.unchecked)


def agree(one: Cell, other: Cell) -> bool:
    """Whether they are no further apart than their errors allow, if their truth is the same."""
    a, b = one.sketch, other.sketch
    assert a and b
    if (a.elements, a.not_finite) != (b.elements, b.not_finite):
        return False
    apart = math.dist(a.sums, b.sums) / math.sqrt(a.elements or 1)
    same_function = UNITS * DTYPES["float32"].eps * max(a.rms, b.rms)
    return apart <= SLACK * (_error(one) + _error(other)) + same_function
