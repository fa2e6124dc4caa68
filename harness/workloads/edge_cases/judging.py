"""Holding an output against a known answer, and saying what it was."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from harness.model.dtypes import Dtype
from harness.wire.arrays import Array
from harness.wire.errors import Failure
from harness.wire.tasks import Task


@dataclass(frozen=True)
class Observed:
    got: str
    right: bool


class Call(Protocol):
    """Has an adapter compute a task, and gives the result, or the last of several."""

    def __call__(self, task: Task, *operands: Array, layout: str = "plain") -> Array: ...


KnownAnswer = tuple[str, str, Callable[[], Observed]]
"""A name, the true answer, and a function that gets the adapter's."""
KnownAnswers = Callable[[Dtype, Call], Iterable[KnownAnswer]]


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
