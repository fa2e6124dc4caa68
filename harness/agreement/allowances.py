"""Allowances: how far each element of a user's output may be from the truth.

The *truth* is the output that is taken to be right, and `got` is the one under test. A value's
*size* is its absolute value. An allowance is a callable that takes a piece of `got` and the same
piece of the truth, and returns the largest absolute difference that each element may have. There
are four kinds:

- `Tolerances` is a fixed rtol and atol, as in a user's `accept` rule.
- `Bound` is what a workload file's `bound` function computed.
- `SameValues` tests whether two runs in float64 come from the same function (see `sameness.py`).
- `NormalRounding` tests whether a run in a narrower dtype is within rounding (see `rounding.py`).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from harness.agreement.result_parts import Part
from harness.wire.arrays import Array, is_float
from harness.wire.changes import widened

Allowance = Callable[[Array, Array, slice | None], Array]
"""A function of `got`, `truth` and `piece`, whose result broadcasts to their shape. `piece` is the
slice of the truth's flattened values that `truth` is. It is None for the zeros of a sparse truth,
which are not stored."""

# Round numbers, such as counts and prices, are taken to be exact. This maps a number of decimals to
# the size below which that holds. A larger float64 has so few bits after the point that it may be
# round by chance.
ROUND_NUMBER_LIMITS = {0: 2.0**44, 2: 2.0**34, 4: 2.0**26}


def finite_sizes(values: Array) -> Array:
    """Return the absolute values in float64, with 0 in place of NaN and infinity."""
    return np.asarray(np.nan_to_num(abs(widened(values)), posinf=0))


def typical_size_of(values: Array) -> float:
    """Return an absolute value that is ordinary among these values, and errs on the small side.

    It is the lower quartile of the distinct non-zero sizes, or 0 if there are none. A median would
    be a mask's −1e9 where most of an output is masked, and zero where most of it is zero.
    """
    distinct = np.unique(finite_sizes(values))
    distinct = distinct[distinct > 0]
    if len(distinct) == 0:
        return 0.0
    return float(distinct[(len(distinct) - 1) // 4])


def are_integers(got: Array, truth: Array) -> bool:
    """Return whether both numeric arrays have an integer or boolean dtype."""
    return not (is_float(got.dtype) or is_float(truth.dtype))


@dataclass(frozen=True)
class Tolerances:
    """An allowance of `atol + rtol * abs(truth)`, as in `numpy.allclose`."""

    rtol: float
    atol: float

    def __call__(self, got: Array, truth: Array, piece: slice | None) -> Array:
        return self.atol + self.rtol * finite_sizes(truth)


ANY_VALUES = Tolerances(rtol=0, atol=np.inf)
"""An allowance that passes any numbers, so that only shapes, labels and text are checked."""


@dataclass(frozen=True)
class Bound:
    """An allowance that a workload file's `bound` function has given for each element."""

    limits: Array
    """The limit for each element, broadcast to the output's dense shape."""
    flat_indices: Array | None
    """Where the stored values of a sparse truth lie in `limits`. It is None for a dense truth."""
    limit_for_zeros: float
    """The limit for the elements that a sparse truth does not store."""

    def __call__(self, got: Array, truth: Array, piece: slice | None) -> Array:
        if piece is None:
            return np.asarray(self.limit_for_zeros)
        if self.flat_indices is None:
            return np.asarray(self.limits.flat[piece])
        return np.asarray(self.limits.flat[self.flat_indices[piece]])


@dataclass(frozen=True)
class SameValues:
    """An allowance of `rtol * (abs(truth) + typical_size)`, or of `floor` if that is more.

    Integers must be equal. So must two floats that are both round numbers, such as 250000.01 and
    250000.02, since rounding would hardly have made both of them round.
    """

    rtol: float
    typical_size: float
    """What `typical_size_of` returns for the output. It gives elements near zero some room."""
    floor: float = 0.0
    """The absolute error that float64's own rounding may cause in this output."""

    def __call__(self, got: Array, truth: Array, piece: slice | None) -> Array:
        if are_integers(got, truth):
            return np.zeros(())
        size = finite_sizes(truth)
        allowed = np.maximum(self.rtol * (size + self.typical_size), self.floor)
        for decimals, size_limit in ROUND_NUMBER_LIMITS.items():
            last_digit = 10.0**-decimals
            # Look for round numbers only if the allowance could hide a change in their last digit,
            # and the floor does not say that rounding may be that large.
            if self.floor < last_digit <= allowed.max(initial=0):
                are_round = _is_round(got, decimals) & _is_round(truth, decimals)
                allowed = np.where(are_round & (size < size_limit), 0.0, allowed)
        return np.asarray(allowed)


@np.errstate(all="ignore")
def _is_round(values: Array, decimals: int) -> Array:
    """Return, for each value, whether it has no more than this many decimals."""
    wide = widened(values)
    return np.asarray(wide == wide.round(decimals))


@dataclass(frozen=True)
class NormalRounding:
    """An allowance for rounding, from each element's size and its sensitivity to the inputs.

    An element's *move* is how far it changed when the inputs were perturbed slightly, and its
    *sensitivity* is twice that. The element may be off by its sensitivity plus `rtol` times its
    size, or by `floor` if that is more.
    """

    rtol: float
    """The relative error that any element may have."""
    moves: Part | None
    """How far each element moved when the inputs moved by half of `rtol`. It is None if that could
    not be measured."""
    min_sensitivity: float
    """The least sensitivity that an element is taken to have, however little it moved itself."""
    floor: float
    """The least absolute allowance of a float."""
    typical_size: float
    """What `typical_size_of` returns for the output. It is used only with `max_sensitivity`."""
    max_sensitivity: float = math.inf
    """A cap on sensitivity, as a share of the element's size plus the typical size. It is infinite
    where a large jump is known to come from rounding, as when float64 has shown that the functions
    are the same."""

    def __call__(self, got: Array, truth: Array, piece: slice | None) -> Array:
        moves = np.zeros(())
        if self.moves is not None and piece is not None:
            moves = self.moves.piece(piece)
        is_capped = not math.isinf(self.max_sensitivity)
        if are_integers(got, truth):
            if is_capped:  # a jump may be a real mistake, so integers must be equal
                return np.zeros(moves.shape)
            # An integer that moved at all, such as an argmax over a near-tie, may be anything.
            return np.where(moves > 0, np.inf, 0.0)
        size = finite_sizes(truth)
        sensitivity = np.maximum(2 * moves, self.min_sensitivity)
        if is_capped:
            sensitivity = np.minimum(sensitivity, self.max_sensitivity * (size + self.typical_size))
        return np.asarray(np.maximum(sensitivity + self.rtol * size, self.floor))
