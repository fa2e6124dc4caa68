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
        """Yield the name of each array that has a check, and the array as a lone output."""
        for name, array in zip(self.checks, outputs.values(), strict=True):
            if self.checks[name]:
                yield name, {"": array}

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
    """Return the worst array's outcome, with the largest errors and the fewest bits of any."""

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

    `terms` is the length of sum that the error bound assumes, and None means the real lengths. A
    small one gives a tighter bound, for a probe: an input that is made so that its sums are exact,
    or have few non-zero terms.
    """
    row_count, width = x.mapped().shape
    sum_over_rows = bounds.cosine_bound(terms or 2 * row_count, dtype)  # g and gᵀ give a term each
    sum_over_columns = bounds.cosine_bound(terms or width, dtype)
    bound = replace(sum_over_rows, relative=sum_over_rows.relative + 2 * sum_over_columns.relative)
    return CosineGradientCheck(Product(g, x), dtype, rng, bound)


class CosineGradientCheck(BoundCheck):
    """Checks the gradient of cosine similarity, by the formula in the module's docstring.

    Its `product` is g·x. That is never computed: it holds the two operands, and it has the
    gradient's shape and about its cost.
    """

    max_sampled_rows = 256
    uses_projection = False  # a projection would be of g·x, not of the gradient

    def expect(self, row_indices: Array) -> Expected:
        """Compute these rows of the true gradient, and the error allowed in each element."""
        g, x = self.product.left.mapped(), self.product.right
        assert x
        # Flushing a share s of a row's length to zero moves its unit vector by at most 2s.
        u_flush_error = 2 * subnormal_share(x, self.dtype.tiny)

        # Sum up h = (g + gᵀ)·u and its magnitude, over one block of x's rows at a time.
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

        # Subtract u(u·h). Both arrays are updated in place, to save memory.
        x_rows = x.rows(row_indices)
        u = unit_rows(x_rows)
        magnitude_norms = np.linalg.norm(magnitude, axis=1, keepdims=True)
        flush_error += u_flush_error[row_indices, None] * magnitude_norms
        gradient -= u * np.vecdot(u, gradient)[:, None]
        magnitude += abs(u) * np.vecdot(abs(u), magnitude)[:, None]

        # Divide by ‖x‖. A zero row has no gradient, so any finite value passes there.
        norms = np.vecdot(u, x_rows)[:, None]  # u·x is ‖x‖, with no squares that could overflow
        is_zero_row = norms == 0
        norms = np.where(is_zero_row, np.inf, norms)
        tolerance = (self.bound.tolerance(magnitude) + 2 * flush_error) / norms
        tolerance += self.bound.absolute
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
