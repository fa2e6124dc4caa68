"""Holding an output against a known answer, and saying what it was."""

from dataclasses import dataclass

import numpy as np

from harness.worker.arrays import Array
from harness.worker.protocol import Failure


@dataclass(frozen=True)
class Reply:
    got: str
    right: bool


def shaped(output: Array, shape: tuple[int, ...]) -> Array:
    if output.shape != shape:
        raise Failure("mismatch", f"shape {output.shape}, not {shape}")
    return output


def right_places(got: Array, truth: Array, tolerance: Array | float) -> Array:
    """NaN and infinity are right only where the truth has them."""
    got = shaped(got, truth.shape).astype(np.float64)
    with np.errstate(invalid="ignore"):
        close = np.isfinite(truth) & (np.abs(got - truth) <= tolerance)
    return np.asarray(close | (got == truth) | (np.isnan(got) & np.isnan(truth)))


def written(value: float, digits: int = 4) -> str:
    return "NaN" if np.isnan(value) else f"{value:.{digits}g}"


def written_beside(value: float, truth: float, right: bool) -> str:
    """A wrong value gets the digits that it takes to see that it is wrong."""
    digits = (d for d in range(4, 17) if right or written(value, d) != written(truth, d))
    return written(value, next(digits, 17))
