"""What the edge cases share: their types, and the comparison of an output with the true answer.

An edge case is a small, awkward input whose answer is known. It is put to an adapter, which is one
framework's plugin, as a task: a description of what to call.
"""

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
    """What an adapter answered to one edge case, and whether that was right."""

    got: str
    """The answer as a report shows it, such as "0.24" or "3 of 15 elements off"."""
    right: bool


class Call(Protocol):
    """A function that has an adapter compute a task, and returns its only or its last output.

    `layout` names the memory layout, from `LAYOUTS`, in which the adapter gets the operands.
    """

    def __call__(self, task: Task, *operands: Array, layout: str = "plain") -> Array: ...


@dataclass(frozen=True)
class KnownAnswer:
    """An edge case that is ready to be put to an adapter."""

    name: str
    expected: str
    """The true answer, as a report shows it."""
    ask: Callable[[], Observed]
    """A function that runs the adapter and judges its answer, or else raises Failure."""


KnownAnswers = Callable[[Dtype, Call], Iterable[KnownAnswer]]
"""A function that lists a workload's edge cases, for a dtype and an adapter."""


def require_shape(output: Array, shape: tuple[int, ...]) -> Array:
    """Return `output` unchanged, or raise Failure if it does not have this shape."""
    if output.shape != shape:
        raise Failure("mismatch", f"shape {output.shape}, not {shape}")
    return output


def matches_truth(got: Array, truth: Array, tolerance: Array | float) -> Array:
    """Return a mask of the elements of `got` that are within an absolute `tolerance` of `truth`.

    A NaN or an infinity matches only itself.
    """
    got = require_shape(got, truth.shape).astype(np.float64)
    with np.errstate(invalid="ignore"):
        close = np.isfinite(truth) & (np.abs(got - truth) <= tolerance)
    both_nan = np.isnan(got) & np.isnan(truth)
    return np.asarray(close | (got == truth) | both_nan)
