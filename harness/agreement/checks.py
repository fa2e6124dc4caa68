"""The three checks of a matrix product: the error bound, the exact probe and the precision probe.

`BoundCheck` judges the output for the timed operands. Its tolerance must cover the worst case of
rounding, so in a long sum it can hide a whole missing term. Two *probes*, which are extra inputs
made for the purpose, close that gap. The exact probe, judged by a `ProbeCheck`, multiplies small
integers, which need no rounding at all. The precision probe, judged by a `PrecisionCheck`,
multiplies values by 1, which shows whether a kernel drops their last bits. Cosine similarity is
checked as a product of rows that are scaled to length 1.

`got` holds the output's values, and `reference` the true ones. An element's *magnitude* is the same
element of |A|·|B|. `tolerance_used` is each error divided by its tolerance, so over 1 is wrong. An
*ulp* is one unit in the last place of a number.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from harness.agreement import causes
from harness.agreement.bounds import Bound
from harness.agreement.elements import ElementCheck, Expected
from harness.agreement.outcome import Evidence, Outcome, error_over_tolerance
from harness.agreement.precision import bits_used, explain_lost_bits
from harness.wire.arrays import Array, Stored

# Lost bits are reported only if over this share of the values are not correctly rounded.
MIN_IMPRECISE_SHARE = 0.25


@dataclass
class BoundCheck(ElementCheck):
    """Checks the output for the timed operands against the error bound."""

    max_reference_flops = 2e10  # past this, a whole float64 reference costs more than the timing

    bound: Bound
    row_slack: Array | None = None
    """A further absolute tolerance for each row of a square output. Element [i, j] gets that of
    row i plus that of row j. Cosines need it, because hardware may flush a row's subnormal values
    to zero. None means that there is none."""

    def __post_init__(self) -> None:
        """Extend `method`, the report's description of what is checked."""
        super().__post_init__()
        self.method += " against the float64 reference"
        if self.projection:
            self.method += ", and every element by random projections"
        if math.isinf(self.bound.relative):
            self.method = "the probes alone: the sums are too long for the error bound"

    def expect(self, row_indices: Array) -> Expected:
        reference, magnitude = self.product.rows_and_magnitudes(row_indices, self.bound.magnitudes)
        tolerance = self.bound.tolerance(magnitude)
        if self.row_slack is not None and self.row_slack.any():
            tolerance += self.row_slack[row_indices, None] + self.row_slack
        return Expected(row_indices, reference, tolerance, magnitude)

    def record_mismatch(
        self, outcome: Outcome, got: Array, tolerance_used: Array, expected: Expected
    ) -> None:
        """Record a failure, or mark the dtype unsupported if overflow explains every error."""
        overflows = self._overflow_mask(got, expected)
        if (tolerance_used[~overflows] > 1).any():
            super().record_mismatch(outcome, got, np.where(overflows, 0, tolerance_used), expected)
        else:
            outcome.unsupported = (
                f"the true result, or a sum on the way to it, overflows {self.dtype.name}, whose "
                f"largest number is {self.dtype.largest:.5g}: scale the data or use a wider dtype"
            )

    def _overflow_mask(self, got: Array, expected: Expected) -> Array:
        """Return a mask of the elements at which a correct kernel may have overflowed."""
        assert expected.magnitude is not None
        largest_error = np.minimum(expected.tolerance, expected.magnitude)
        largest_correct = np.abs(expected.reference) + largest_error
        # The comparisons are negated, rather than reversed, so that a NaN counts as an overflow.
        output_may_overflow = ~(largest_correct <= self.dtype.largest)
        # A kernel that truncates overflows to the largest number, not to infinity.
        output_did_overflow = ~(np.abs(got) < self.dtype.largest)
        sum_may_overflow = ~(expected.magnitude < np.finfo(self.dtype.accumulator).max)
        return np.asarray((output_may_overflow & output_did_overflow) | sum_may_overflow)


@dataclass
class ProbeCheck(ElementCheck):
    """Checks a probe's output, within a tolerance that depends only on the true values."""

    max_sampled_rows = 24

    tolerance: Callable[[Array], Array]
    """Takes true values, and returns the absolute error allowed in each."""
    small: Array | None = None
    """A mask of the operand's rows that have a tiny norm, by which `diagnose` recognises a kernel
    that adds an epsilon to its norms. It is None except in a cosine's exact probe."""

    def expect(self, row_indices: Array) -> Expected:
        reference = self.product.rows(row_indices)
        return Expected(row_indices, reference, self.tolerance(reference))

    def diagnose(self, got: Array, wrong: Array, expected: Expected) -> causes.Cause:
        """Try the usual causes, and then an epsilon in the norm if they give at best a guess."""
        cause, evidence = super().diagnose(got, wrong, expected)
        if evidence < Evidence.PATTERN and self.small is not None:
            involves_tiny_row = self.small[expected.row_indices, None] | self.small
            epsilon_cause, epsilon_evidence = causes.diagnose_norm_epsilon(
                got, expected.reference, wrong, involves_tiny_row
            )
            if epsilon_evidence > evidence:
                return epsilon_cause, epsilon_evidence
        return cause, evidence


class PrecisionCheck(ProbeCheck):
    """Checks a precision probe's output, and reads from it how many bits the kernel used.

    The probe multiplies values that need every significand bit by 1, so bits that are missing from
    the output were dropped by the kernel.
    """

    max_reference_flops = 2e7
    uses_projection = False  # a kernel has the same precision in every row, so a sample is enough

    def compare(self, output: Stored, expected: Expected) -> Outcome:
        outcome = super().compare(output, expected)
        got, reference = output.rows(expected.row_indices), expected.reference
        shows_bits = self._value_mask(expected)
        outcome.bits = bits_used(
            got[shows_bits], reference[shows_bits], self.dtype, within_tolerance=not outcome.failure
        )
        lost_bits_cause = explain_lost_bits(outcome.bits, self.dtype)
        if not lost_bits_cause:  # all bits were used, or too few for a narrow type to explain
            return outcome

        half_ulp = self.dtype.eps * np.abs(reference) / 2
        tolerance_used = error_over_tolerance(np.abs(got - reference), half_ulp)
        if (tolerance_used[shows_bits] > 1).mean() > MIN_IMPRECISE_SHARE:
            # A cosine is allowed a few ulp, so it can be within its tolerance and still lack bits.
            if not outcome.failure:
                correctly_rounded = replace(expected, tolerance=half_ulp)
                self.record_mismatch(outcome, got, tolerance_used, correctly_rounded)
            if outcome.evidence < Evidence.MATCH:
                outcome.cause, outcome.evidence = lost_bits_cause, Evidence.MATCH
        return outcome

    def _value_mask(self, expected: Expected) -> Array:
        """Return a mask of the elements that are one of the probe's values times 1."""
        mask: Array = expected.reference != 0
        if self.product.right is None:  # the product is A·Aᵀ
            # The one operand alternates rows of values with rows that hold a lone 1, so an element
            # is a value times 1 only where an even row meets an odd one.
            mask &= expected.row_indices[:, None] % 2 != np.arange(self.width) % 2
        return mask
