"""Holding a product's output against its reference, element by element."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from harness.agreement.bounds import Bound
from harness.agreement.outcome import (
    Evidence,
    Outcome,
    Outputs,
    counted,
    describe_worst,
    finite_max,
    share,
    wrong_form,
)
from harness.agreement.precision import bits_used, explain_bits
from harness.agreement.products import Product, unchanged
from harness.dtypes import Dtype
from harness.worker.arrays import BLOCK, Array, Stored, blocks

FULL_FLOPS = 2e10  # past this, a whole float64 reference costs more than the timing
FULL_PROBE_FLOPS = 2e8
SAMPLED_ROWS = 64


@dataclass(frozen=True)
class Expected:
    """Some rows of the true output."""

    index: Array
    reference: Array
    tolerance: Array
    magnitude: Array | None = None


def sample_rows(count: int, most: int, rng: np.random.Generator) -> Array:
    """Random rows, with the first and the last, where blocked kernels go wrong."""
    if count <= most:
        return np.arange(count)
    return np.unique(np.r_[0, count - 1, rng.choice(count, max(most - 2, 0), replace=False)])


class ElementCheck:
    """Checks all rows or a sample in full, and any other row that `suspects` points at."""

    full_flops = FULL_PROBE_FLOPS

    def __init__(self, product: Product, dtype: Dtype, rng: np.random.Generator) -> None:
        self.product, self.dtype, self.shape = product, dtype, product.shape
        self.height, self.width = math.prod(self.shape[:-1]), self.shape[-1]
        self.longest = max(self.width, product.terms)
        elements = self.height * self.width
        self.full = elements <= BLOCK and 2 * elements * product.terms <= self.full_flops
        most = self.height if self.full else min(SAMPLED_ROWS, BLOCK // self.longest)
        self.sample = self.expect(sample_rows(self.height, most, rng))
        self.full = len(self.sample.index) == self.height
        self.method = "every element"
        if not self.full:
            self.method = f"{len(self.sample.index)} sampled rows of {self.height:,}"

    def expect(self, index: Array) -> Expected:
        raise NotImplementedError

    def suspects(self, rows: Array, part: slice) -> Array:
        """Which of these rows, not in the sample, must be looked at in full."""
        return np.asarray(~np.isfinite(rows).all(axis=1))

    def comparable(self, outputs: Outputs) -> Array:
        return outputs[""].rows(self.sample.index)

    def judge(self, outputs: Outputs) -> Outcome:
        if list(outputs) != [""]:
            return Outcome(f"it returned {len(outputs)} arrays in a tuple or dict, expected one")
        output = outputs[""]
        if wrong := wrong_form(output.mapped(), self.shape, self.dtype.storage):
            return wrong
        with np.errstate(all="ignore"):
            outcome = self.compare(output, self.sample)
            for index in () if outcome.failure or self.full else self.suspect_rows(output):
                other = self.compare(output, self.expect(index))
                if other.failure or other.unsupported:
                    return other
        return outcome

    def suspect_rows(self, output: Stored) -> Iterator[Array]:
        parts = blocks(self.height, self.width)
        flags = np.concatenate([self.suspects(output.rows(part), part) for part in parts])
        index = np.flatnonzero(flags)
        return (index[part] for part in blocks(len(index), self.longest))

    def compare(self, output: Stored, expected: Expected) -> Outcome:
        got = output.rows(expected.index)
        errors = np.abs(got - expected.reference)
        used = share(errors, expected.tolerance)
        outcome = Outcome(error=finite_max(errors), bound_used=finite_max(used))
        if expected.magnitude is not None:
            # Under the smallest normal number, an error is no longer relative to anything.
            unit = self.dtype.operand_eps * np.maximum(expected.magnitude, self.dtype.tiny)
            outcome.error_eps = finite_max(errors / unit)
        if outcome.bound_used is None or outcome.bound_used > 1:
            self.blame(outcome, got, used, expected)
        return outcome

    def blame(self, outcome: Outcome, got: Array, used: Array, expected: Expected) -> None:
        reference, wrong = expected.reference, used > 1
        row, column = np.unravel_index(np.argmax(used), used.shape)
        place = (*np.unravel_index(expected.index[row], self.shape[:-1]), column)
        outcome.failure = describe_worst(
            place,
            got[row, column],
            reference[row, column],
            expected.tolerance[row, column],
            counted(int(wrong.sum()), wrong.size, self.height * self.width),
        )
        outcome.cause, outcome.evidence = self.cause(got, wrong, expected)

    def cause(self, got: Array, wrong: Array, expected: Expected) -> tuple[str | None, Evidence]:
        if not np.isfinite(got).all():
            kind = "NaN" if np.isnan(got).any() else "infinity"
            return f"{kind} in the output of finite inputs", Evidence.MATCH
        rows = np.flatnonzero(wrong.any(axis=1))[:16]
        truth = expected.reference[rows]
        alternatives = [("the result is negated", -truth)]
        if self.product.transform is not unchanged:
            alternatives.append(("it is cosine distance, 1 − similarity", 1 - truth))
        for cause, product in self.product.miscalculations():
            alternatives.append((cause, product.rows(expected.index[rows])))
        off = np.abs(got[rows] - truth).max()
        for cause, values in alternatives:
            if np.abs(got[rows] - values).max() < off / 10:
                return cause, Evidence.MATCH
        if wrong.sum() <= 2 and wrong.size >= 100:
            return "an isolated element is wrong", Evidence.PATTERN
        return None, Evidence.NONE


class BoundCheck(ElementCheck):
    """The timed output against the error bound."""

    full_flops = FULL_FLOPS

    def __init__(
        self,
        product: Product,
        dtype: Dtype,
        rng: np.random.Generator,
        bound: Bound,
        slack: Array | None = None,
    ) -> None:
        """`slack` is a further allowance for each row, and the same for each column."""
        self.bound, self.slack = bound, slack
        super().__init__(product, dtype, rng)
        self.method += " against the float64 reference"
        if not self.full:
            self.method += ", and every element of the exact probe by random projections"
        if math.isinf(bound.relative):
            self.method = "the probes alone: the sums are too long for the error bound"

    def expect(self, index: Array) -> Expected:
        with np.errstate(all="ignore"):
            reference, magnitude = (
                self.product.rows(index),
                self.product.rows(index, self.bound.size),
            )
            tolerance = self.bound.tolerance(magnitude)
        if self.slack is not None and self.slack.any():
            tolerance += self.slack[index, None] + self.slack
        return Expected(index, reference, tolerance, magnitude)

    def blame(self, outcome: Outcome, got: Array, used: Array, expected: Expected) -> None:
        assert expected.magnitude is not None
        reach = np.abs(expected.reference) + np.minimum(expected.tolerance, expected.magnitude)
        too_large = ~(reach <= self.dtype.largest) & ~np.isfinite(got)
        too_large |= ~(expected.magnitude < np.finfo(self.dtype.accumulator).max)
        if (used[~too_large] > 1).any():
            super().blame(outcome, got, np.where(too_large, 0, used), expected)
        else:
            outcome.unsupported = (
                f"the true result, or a sum on the way to it, overflows {self.dtype.name}, whose "
                f"largest number is {self.dtype.largest:.5g}: scale the data or use a wider dtype"
            )


class ProbeCheck(ElementCheck):
    def __init__(
        self,
        product: Product,
        dtype: Dtype,
        rng: np.random.Generator,
        tolerance: Callable[[Array], Array],
    ) -> None:
        self.tolerance = tolerance
        super().__init__(product, dtype, rng)

    def expect(self, index: Array) -> Expected:
        reference = self.product.rows(index)
        return Expected(index, reference, self.tolerance(reference))


class ExactCheck(ProbeCheck):
    """A probe whose true output is exact in float64, so that a projection of it is too.

    A row with any wrong element passes two projections with a chance of one in a million.
    """

    def __init__(
        self,
        product: Product,
        dtype: Dtype,
        rng: np.random.Generator,
        tolerance: Callable[[Array], Array],
        small: Array | None = None,
    ) -> None:
        """`small` marks a cosine probe's rows of tiny norm."""
        super().__init__(product, dtype, rng, tolerance)
        self.small = small
        if not self.full:
            self.vectors = rng.integers(1, 2**10, (self.width, 2), endpoint=True).astype(float)
            self.projection = product.project(self.vectors)

    def suspects(self, rows: Array, part: slice) -> Array:
        return np.asarray((rows @ self.vectors != self.projection[part]).any(axis=1))

    def cause(self, got: Array, wrong: Array, expected: Expected) -> tuple[str | None, Evidence]:
        cause, evidence = super().cause(got, wrong, expected)
        if cause:
            return cause, evidence
        if self.small is not None:
            errors = np.abs(got - expected.reference)
            ordinary = errors[~self.small[expected.index]][:, ~self.small]
            shrunk = (np.abs(got) < np.abs(expected.reference))[wrong].all()
            if shrunk and ordinary.max(initial=0) < errors.max() / 4:
                cause = "rows with small norms come out too small: an epsilon guards the norm"
                return cause, Evidence.MATCH
        if self.dtype.is_half:
            cause = "long sums lose their low bits, as in a half-precision accumulator"
            return cause, Evidence.GUESS
        return None, Evidence.NONE


class PrecisionCheck(ProbeCheck):
    """A probe whose output repeats full-significand values, and so shows the bits used."""

    def compare(self, output: Stored, expected: Expected) -> Outcome:
        outcome = super().compare(output, expected)
        got, reference = output.rows(expected.index), expected.reference
        shown = reference != 0
        if self.product.right is None:  # selector rows and value rows alternate
            shown &= (expected.index[:, None] + np.arange(self.width)) % 2 == 1
        outcome.bits = bits_used(got[shown], reference[shown], self.dtype)
        cause = explain_bits(outcome.bits, self.dtype)
        off = np.abs(got - reference)[shown] > self.dtype.eps * np.abs(reference[shown]) / 2
        if cause and off.mean() > 0.25:
            if not outcome.failure:  # within a cosine's few ulp, yet its last bits are all zero
                self.blame(
                    outcome,
                    got,
                    share(np.abs(got - reference), self.dtype.eps * reference),
                    expected,
                )
            if outcome.evidence < Evidence.MATCH:
                outcome.cause, outcome.evidence = cause, Evidence.PATTERN
        return outcome
