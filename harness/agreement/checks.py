"""The three checks of a product: the error bound, the exact probe and the precision probe."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from harness.agreement import causes
from harness.agreement.bounds import Bound
from harness.agreement.elements import ElementCheck, Expected
from harness.agreement.outcome import Evidence, Outcome, share
from harness.agreement.precision import bits_used, explain_bits
from harness.wire.arrays import Array, Stored


@dataclass
class BoundCheck(ElementCheck):
    """The timed output against the error bound."""

    full_flops = 2e10  # past this, a whole float64 reference costs more than the timing
    bound: Bound
    slack: Array | None = None
    """A further allowance for each row, and the same for each column."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.method += " against the float64 reference"
        if self.projection:
            self.method += ", and every element by random projections"
        if math.isinf(self.bound.relative):
            self.method = "the probes alone: the sums are too long for the error bound"

    def expect(self, index: Array) -> Expected:
        reference, magnitude = self.product.rows_and_sizes(index, self.bound.size)
        tolerance = self.bound.tolerance(magnitude)
        if self.slack is not None and self.slack.any():
            tolerance += self.slack[index, None] + self.slack
        return Expected(index, reference, tolerance, magnitude)

    def blame(self, outcome: Outcome, got: Array, used: Array, expected: Expected) -> None:
        assert expected.magnitude is not None
        reach = np.abs(expected.reference) + np.minimum(expected.tolerance, expected.magnitude)
        # A kernel that truncates overflows to the largest number, not to infinity.
        too_large = ~(reach <= self.dtype.largest) & ~(np.abs(got) < self.dtype.largest)
        too_large |= ~(expected.magnitude < np.finfo(self.dtype.accumulator).max)
        if (used[~too_large] > 1).any():
            super().blame(outcome, got, np.where(too_large, 0, used), expected)
        else:
            outcome.unsupported = (
                f"the true result, or a sum on the way to it, overflows {self.dtype.name}, whose "
                f"largest number is {self.dtype.largest:.5g}: scale the data or use a wider dtype"
            )


@dataclass
class ProbeCheck(ElementCheck):
    """A probe's output, within a tolerance that follows from the true value alone."""

    sampled_rows = 24
    tolerance: Callable[[Array], Array]
    small: Array | None = None
    """Marks a cosine probe's rows of tiny norm."""

    def expect(self, index: Array) -> Expected:
        reference = self.product.rows(index)
        return Expected(index, reference, self.tolerance(reference))

    def cause(self, got: Array, wrong: Array, expected: Expected) -> causes.Cause:
        cause, evidence = super().cause(got, wrong, expected)
        if evidence < Evidence.PATTERN and self.small is not None:
            small = self.small[expected.index, None] | self.small
            guarded, strength = causes.epsilon(got, expected.reference, wrong, small)
            if strength > evidence:
                return guarded, strength
        return cause, evidence


class PrecisionCheck(ProbeCheck):
    """A probe whose output repeats full-significand values, and so shows the bits used."""

    full_flops = 2e7
    projects = False  # precision belongs to the kernel, not to a row

    def compare(self, output: Stored, expected: Expected) -> Outcome:
        outcome = super().compare(output, expected)
        got, reference = output.rows(expected.index), expected.reference
        shown = reference != 0
        if self.product.right is None:  # selector rows and value rows alternate
            shown &= expected.index[:, None] % 2 != np.arange(self.width) % 2
        outcome.bits = bits_used(got[shown], reference[shown], self.dtype, not outcome.failure)
        if cause := explain_bits(outcome.bits, self.dtype):
            rounding = self.dtype.eps * np.abs(reference) / 2
            used = share(np.abs(got - reference), rounding)
            if (used[shown] > 1).mean() > 0.25:
                if not outcome.failure:  # within a cosine's few ulp, yet its last bits are zero
                    self.blame(outcome, got, used, replace(expected, tolerance=rounding))
                if outcome.evidence < Evidence.MATCH:
                    outcome.cause, outcome.evidence = cause, Evidence.MATCH
        return outcome
