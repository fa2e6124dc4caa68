"""The interface of a check, the outcome that it returns, and helpers that all checks share.

A check decides whether the output of a timed function is right. The *reference* is the trusted
answer. A *probe* is an extra input that is made to expose one kind of fault. An `accept` rule is
the user's own statement of how close is close enough.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Protocol

import numpy as np

from harness.wire.arrays import Array, Outputs


class Evidence(IntEnum):
    """How well a cause explains a mismatch.

    One fault often fails several checks. The user is told the cause that has the best evidence.
    """

    NONE = 0
    """No cause is known."""
    GUESS = 1
    """The cause is plausible, but little points to it."""
    PATTERN = 2
    """The wrong elements have a pattern that is typical of the cause."""
    MATCH = 3
    """The cause was seen directly, or repeating the mistake reproduced the output."""


@dataclass
class Outcome:
    """The result of checking one output. It passed if `failure` and `unsupported` are both None."""

    failure: str | None = None
    """What is wrong: usually the worst element, and how many elements fail."""
    cause: str | None = None
    """The likely cause of the failure, or None if none is known."""
    evidence: Evidence = Evidence.NONE
    """How well `cause` explains the failure."""
    unsupported: str | None = None
    """Why this dtype cannot be judged here, through no fault of the framework."""

    # Measurements. Each is None if it was not taken, or was not finite.
    error: float | None = None
    """The largest absolute difference from the reference."""
    error_eps: float | None = None
    """The largest difference in a product A·B, in units of the dtype's ε·(|A|·|B|)."""
    bound_used: float | None = None
    """The largest share of its tolerance that any element used. Over 1 is a failure."""
    bits: int | None = None
    """The number of significand bits that the kernel used, according to a precision probe."""
    recall: float | None = None
    """The share of a search's returned rows that are true nearest neighbours."""
    recall_queries: int = 0
    """The number of queries on which `recall` was measured."""

    # The remaining fields are set only by the checks of users' functions.
    unchecked: str | None = None
    """Which outputs could not be checked, and why. None if all of them were checked."""
    nothing_checked: bool = False
    """Whether none of the outputs could be checked."""
    notes: Sequence[str] = ()
    """Warnings for the user, which do not fail the output."""
    remedy: str | None = None
    """After a failure, advice on how the user can declare the output close enough."""
    is_advisory: bool = False
    """Whether a failure is only a warning, as on an input that the harness invented. A stale output
    (see `is_stale`) fails even so."""
    is_stale: bool = False
    """Whether the output repeats that of an earlier input. No `accept` rule is offered for that."""
    may_repeat: bool = False
    """Whether the function is known to give this input the same output as the first input, so
    that a repeated output does not show it to be stale."""
    accept: str | None = None
    """The user's `accept` rule, or None if the output was not judged by one."""
    measured: dict[str, float] = field(default_factory=dict)
    """The measured values of the quantities that the `accept` rule limits, by name."""


class Check(Protocol):
    """Judges the outputs that any framework or function returns for one particular input."""

    @property
    def method(self) -> str:
        """Describe what is checked, and against what, for the report."""

    def judge(self, outputs: Outputs) -> Outcome:
        """Check the outputs of one call."""

    def comparable(self, outputs: Outputs) -> Array:
        """Return the values by which two frameworks' outputs are compared with each other."""


def check_shape_and_dtype(
    array: Array, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Outcome | None:
    """Return the outcome for an array that lacks this shape or dtype, or None if it has both."""
    if array.shape != shape:
        failure = f"the output has shape {array.shape}, expected {shape}"
        is_transposed = array.shape[::-1] == shape
        cause = "wrong shape: the result is transposed" if is_transposed else "wrong shape"
        return Outcome(failure, cause, Evidence.MATCH)
    if dtype.name == "bfloat16" and array.dtype == np.float32:
        return Outcome(unsupported="it computes bfloat16 arrays in float32, and returns float32")
    if array.dtype != dtype:
        failure = f"the output is {array.dtype.name}, expected {dtype.name}"
        return Outcome(failure, "wrong dtype", Evidence.MATCH)
    return None


def finite_max(values: Array) -> float | None:
    """Return the largest of these non-negative values, or None if any is NaN or infinite."""
    largest = float(np.max(values, initial=0.0))
    return largest if np.isfinite(largest) else None


def error_over_tolerance(errors: Array, tolerances: Array) -> Array:
    """Return each error divided by its tolerance, so that a value over 1 marks a wrong element.

    The result has no NaN. An error of 0 gives 0, even if its tolerance is 0. Any other undefined
    quotient, such as that of a NaN error, gives infinity.
    """
    with np.errstate(all="ignore"):
        shares: Array = errors / tolerances
    is_undefined = np.isnan(shares)
    if is_undefined.any():
        shares = np.where(is_undefined, np.inf, shares)
        shares = np.where(errors == 0, 0.0, shares)
    return shares


def describe_worst_element(
    wrong_count: int,
    checked_count: int,
    total_count: int,
    position: Iterable[Any],
    got: Any,
    expected: Any,
    tolerance: Any,
) -> str:
    """Return a failure message that describes the worst element and counts the wrong ones.

    The output has `total_count` elements, of which `checked_count` were checked. The last four
    arguments describe the worst element, and `position` is its index along each axis.
    """
    indices = [int(index) for index in position]
    if checked_count == total_count:
        elements = f"{checked_count:,} elements"
    else:
        elements = f"the {checked_count:,} elements checked"
    verb = "fails" if wrong_count == 1 else "fail"
    return (
        f"element {indices} is {_python_number(got)!r}, expected {_python_number(expected)!r} "
        f"within {_python_number(tolerance):.2g}; {wrong_count:,} of {elements} {verb}"
    )


def _python_number(value: Any) -> Any:
    """Convert a NumPy scalar to a Python number. An integer stays one, and keeps every digit."""
    is_bool_integer_or_complex = np.asarray(value).dtype.kind in "biuc"
    if is_bool_integer_or_complex and hasattr(value, "item"):
        return value.item()
    return float(value)
