"""An output in a few sums, from which its distance to another machine's can be estimated."""

import math

import numpy as np

from harness.model.results import Sketch
from harness.wire.arrays import Array

SUMS = 16


def sketch(values: Array, eps: float) -> Sketch | None:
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
    return Sketch(sums=sums, elements=values.size, not_finite=int(lost.sum()), rms=rms, eps=eps)
