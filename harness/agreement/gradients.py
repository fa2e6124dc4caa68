"""The checks of a backward pass, which returns a tuple: the forward result and the gradients.

A matrix product's gradients are products themselves, and use the ordinary checks. The gradient of
cosine similarity needs one of its own. Let x be the input, u its rows scaled to length 1, and g
the gradient of the matrix of cosines. The gradient with respect to u is h = (g + gᵀ)·u, and the
gradient with respect to one row of x is

    (h − u(u·h)) / ‖x‖

An element's magnitude is the same formula with every term made positive, and its tolerance is a
multiple of that magnitude. The tolerance also allows for hardware that *flushes* subnormal values
to zero. docs/agreement.md has the derivation.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from harness.agreement import bounds, causes
from harness.agreement.checks import BoundCheck
from harness.agreement.elements import Expected
from harness.agreement.outcome import Check, Evidence, Outcome
from harness.agreement.products import Product, subnormal_share, unit_rows
from harness.model.dtypes import Dtype
from harness.wire.arrays import Array, Outputs, Stored, blocks


@dataclass(frozen=True)
class TupleCheck:
    """Checks a tuple of arrays, each with a check of its own."""

    checks: Mapping[str, Check | None]
    """The checks in the tuple's order, keyed by each array's name in messages. An array whose
    check is None is not checked."""

    @property
    def _active_checks(self) -> dict[str, Check]:
        return {name: check for name, check in self.checks.items() if check}

    def _checked_arrays(self, outputs: Outputs) -> Iterator[tuple[str, Outputs]]:
        """Yield the name of each array that has a check, and `Outputs` that hold it alone."""
        for name, array in zip(self.checks, outputs.values(), strict=True):
            if self.checks[name]:
                yield name, {"": array}  # "" is the key for a call that returns a single array

    @property
    def method(self) -> str:
        """Describe how the arrays are checked: once if all are checked alike, else one by one."""
        methods = {name: check.method for name, check in self._active_checks.items()}
        distinct_methods = set(methods.values())
        if len(distinct_methods) == 1:
            return distinct_methods.pop()
        return "; ".join(f"{name}: {method}" for name, method in methods.items())

    def comparable(self, outputs: Outputs) -> Array:
        """Return the values by which two outputs are compared: each check's, in one flat array."""
        values = []
        for name, array in self._checked_arrays(outputs):
            values.append(self._active_checks[name].comparable(array).ravel())
        return np.concatenate(values)

    def judge(self, outputs: Outputs) -> Outcome:
        """Check every array, and return the worst outcome with the largest errors of any array."""
        tuple_keys = [str(position) for position in range(len(self.checks))]
        if list(outputs) != tuple_keys:
            return Outcome(f"it must return a tuple of {', '.join(self.checks)}")
        outcomes = {}
        for name, array in self._checked_arrays(outputs):
            outcomes[name] = self._active_checks[name].judge(array)
        return _combine_outcomes(outcomes)


def _combine_outcomes(outcomes_by_name: Mapping[str, Outcome]) -> Outcome:
    """Return the worst array's outcome, with each measurement set to its worst over all arrays.

    For the errors that is the largest. For `bits`, the significand bits that were found to be in
    use, it is the smallest.
    """

    def severity(name: str) -> tuple[bool, bool]:
        outcome = outcomes_by_name[name]
        return bool(outcome.failure), bool(outcome.unsupported)

    worst_name = max(outcomes_by_name, key=severity)
    outcomes = outcomes_by_name.values()
    combined = replace(
        outcomes_by_name[worst_name],
        error=_max_if_all_known([outcome.error for outcome in outcomes]),
        error_eps=_max_if_all_known([outcome.error_eps for outcome in outcomes]),
        bound_used=_max_if_all_known([outcome.bound_used for outcome in outcomes]),
        bits=min((outcome.bits for outcome in outcomes if outcome.bits), default=None),
    )
    if combined.failure:
        combined.failure = f"in {worst_name}, {combined.failure}"
    return combined


def _max_if_all_known(values: list[float | None]) -> float | None:
    """Return the largest value, or None if any of them is None."""
    known = [value for value in values if value is not None]
    return max(known) if len(known) == len(values) else None


def cosine_gradient_check(
    x: Stored, g: Stored, dtype: Dtype, rng: np.random.Generator, terms: int | None = None
) -> Check:
    """Return the check of the gradient of `x`, where `g` is the gradient of its cosines.

    The error bound grows with the number of terms in each sum, which by default follows from the
    shape of `x`. A small `terms` replaces that number, and so tightens the bound. That is for a
    probe: an input that is made so that its sums are exact, or have few non-zero terms.
    """
    row_count, width = x.mapped().shape
    # h is a sum over the rows, to which g and gᵀ each give one term per row.
    sum_over_rows = bounds.cosine_bound(terms or 2 * row_count, dtype)
    # Two sums over the columns follow it: u·h and ‖x‖.
    sum_over_columns = bounds.cosine_bound(terms or width, dtype)
    bound = replace(sum_over_rows, relative=sum_over_rows.relative + 2 * sum_over_columns.relative)
    return CosineGradientCheck(Product(g, x), dtype, rng, bound)


class CosineGradientCheck(BoundCheck):
    """Checks the gradient of cosine similarity, by the formula in the module's docstring.

    The base class checks a matrix product, and is given g·x as its `product`. That is never
    computed: it only holds the two operands, and has the gradient's shape and about its cost.
    """

    max_sampled_rows = 256  # the most rows that are checked, if computing them all costs too much
    # The base class screens the other rows by multiplying the output by random vectors. That would
    # compare them with g·x, not with the gradient.
    uses_projection = False

    def expect(self, row_indices: Array) -> Expected:
        """Compute these rows of the true gradient, and the error allowed in each element."""
        g, x = self.product.left.mapped(), self.product.right
        assert x
        # Flushing a share s of a row's length to zero moves its unit vector by at most 2s.
        u_flush_error = 2 * subnormal_share(x, self.dtype.tiny)

        # Sum up h = (g + gᵀ)·u, its magnitude, and how far flushing can move it, over one block of
        # x's rows at a time. `bound.magnitudes` is `abs`, but enlarges values that may be flushed.
        gradient = np.zeros((len(row_indices), self.width))
        magnitude = np.zeros((len(row_indices), self.width))
        flush_error = np.zeros((len(row_indices), 1))
        for block in blocks(len(g), max(self.width, len(row_indices))):
            u_block = unit_rows(x.rows(block))
            g_block = g[row_indices, block].astype(np.float64)
            g_transposed_block = g[block, row_indices].T.astype(np.float64)
            weights = self.bound.magnitudes(g_block) + self.bound.magnitudes(g_transposed_block)
            gradient += (g_block + g_transposed_block) @ u_block
            magnitude += weights @ self.bound.magnitudes(u_block)
            flush_error += weights @ u_flush_error[block, None]

        # Flushing also moves the row's own u, whose error in u(u·h) is multiplied by up to ‖h‖.
        # That u appears twice there, so `flush_error` is doubled in the tolerance below.
        magnitude_norms = np.linalg.norm(magnitude, axis=1, keepdims=True)
        flush_error += u_flush_error[row_indices, None] * magnitude_norms

        # Subtract u(u·h). `gradient` and `magnitude` are updated in place, to save memory.
        x_rows = x.rows(row_indices)
        u = unit_rows(x_rows)
        gradient -= u * np.vecdot(u, gradient)[:, None]
        magnitude += abs(u) * np.vecdot(abs(u), magnitude)[:, None]

        # Divide by ‖x‖. A zero row has no gradient, so any finite value passes there.
        norms = np.vecdot(u, x_rows)[:, None]  # u·x is ‖x‖, with no squares that could overflow
        is_zero_row = norms == 0
        norms = np.where(is_zero_row, np.inf, norms)
        tolerance = (self.bound.tolerance(magnitude) + 2 * flush_error) / norms
        tolerance += self.bound.absolute
        # `fmax` applies this minimum even where the division was ∞ / ∞, and so gave NaN.
        min_tolerance = np.where(is_zero_row, np.inf, 0)
        return Expected(
            row_indices, gradient / norms, np.fmax(tolerance, min_tolerance), magnitude / norms
        )

    def diagnose(self, got: Array, wrong: Array, expected: Expected) -> causes.Cause:
        """Recognise the one known mistake, which is dividing by a zero row's norm."""
        in_zero_row = np.isinf(expected.tolerance)  # `expect` gives those an infinite tolerance
        if not np.isfinite(got[in_zero_row]).all():
            return "a zero row's gradient is not finite", Evidence.PATTERN
        return None, Evidence.NONE
