"""Holding a product's output against its reference, element by element."""

import math
from dataclasses import dataclass

import numpy as np

from harness.agreement import causes
from harness.agreement.outcome import Outcome, finite_max, share, worst_of, wrong_form
from harness.agreement.products import Product
from harness.agreement.random_projection import RandomProjection, sample_rows
from harness.model.dtypes import Dtype
from harness.wire.arrays import BLOCK, Array, Outputs, Stored, blocks

PIECE = 2**15  # elements compared at once, so that every temporary stays in a core's own cache


@dataclass(frozen=True)
class Expected:
    """Some rows of the true output."""

    index: Array
    reference: Array
    tolerance: Array
    magnitude: Array | None = None


@dataclass
class ElementCheck:
    """Checks all rows, or a sample and any other row that a random projection points at."""

    product: Product
    dtype: Dtype
    rng: np.random.Generator
    full_flops = 2e8
    """The costliest reference that is computed whole."""
    sampled_rows = 64
    projects = True

    def __post_init__(self) -> None:
        product, rng, self.shape = self.product, self.rng, self.product.shape
        self.height, self.width = math.prod(self.shape[:-1]), self.shape[-1]
        elements = self.height * self.width
        cheap = elements <= BLOCK and 2 * elements * product.terms <= self.full_flops
        # With neither operand fitting in a block, one would be read over and over.
        cheap &= min(self.shape[-2:]) * product.terms <= BLOCK
        self.most = min(self.sampled_rows, max(BLOCK // max(self.width, product.terms), 2))
        index = sample_rows(self.height, self.height if cheap else self.most, rng)
        full = len(index) == self.height
        with np.errstate(all="ignore"):
            self.sample = self.expect(index)
            self.projection = RandomProjection(product, rng) if self.projects and not full else None
        self.method = "every element" if full else f"{len(index)} sampled rows of {self.height:,}"

    def expect(self, index: Array) -> Expected:
        raise NotImplementedError

    def comparable(self, outputs: Outputs) -> Array:
        return outputs[""].rows(self.sample.index)

    def judge(self, outputs: Outputs) -> Outcome:
        if list(outputs) != [""]:
            return Outcome(
                f"it returned a tuple or dict of length {len(outputs)}, expected an array"
            )
        output = outputs[""]
        if wrong := wrong_form(output.mapped(), self.shape, self.dtype.storage):
            return wrong
        with np.errstate(all="ignore"):
            outcome = self.compare(output, self.sample)
            if self.projection and not outcome.failure:
                index = self.projection.suspects(output, self.most)
                other = self.compare(output, self.expect(index)) if len(index) else Outcome()
                if other.failure or other.unsupported:
                    return other
        return outcome

    def compare(self, output: Stored, expected: Expected) -> Outcome:
        got = output.mapped().reshape(self.height, self.width)
        if len(expected.index) < self.height:
            got = got[expected.index]
        maxima = []
        for part in blocks(len(got), self.width, PIECE):
            errors = np.abs(got[part].astype(np.float64) - expected.reference[part])
            in_eps = np.nan
            if expected.magnitude is not None:
                # Under the smallest normal number, an error is no longer relative to anything.
                unit = np.maximum(expected.magnitude[part], self.dtype.tiny)
                in_eps = (errors / unit).max() / self.dtype.operand_eps
            maxima.append((errors.max(), share(errors, expected.tolerance[part]).max(), in_eps))
        error, used, error_eps = map(finite_max, np.transpose(maxima))
        outcome = Outcome(error=error, bound_used=used, error_eps=error_eps)
        if used is None or used > 1:
            got = got.astype(np.float64)
            shares = share(np.abs(got - expected.reference), expected.tolerance)
            self.blame(outcome, got, shares, expected)
        return outcome

    def blame(self, outcome: Outcome, got: Array, used: Array, expected: Expected) -> None:
        wrong = used > 1
        # Where nothing is allowed, every wrong element uses an infinite share of it.
        errors = np.where(used == used.max(), np.abs(got - expected.reference), 0)
        at = np.unravel_index(np.argmax(errors), used.shape)
        place = *np.unravel_index(expected.index[at[0]], self.shape[:-1]), at[1]
        counts = int(wrong.sum()), wrong.size, self.height * self.width
        outcome.failure = worst_of(
            *counts, place, got[at], expected.reference[at], expected.tolerance[at]
        )
        outcome.cause, outcome.evidence = self.cause(got, wrong, expected)

    def cause(self, got: Array, wrong: Array, expected: Expected) -> causes.Cause:
        return causes.of_product(
            self.product, self.dtype, expected.index, got, expected.reference, wrong
        )
