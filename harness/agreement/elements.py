"""Comparing a matrix product's output with its float64 reference, element by element.

A small output is compared whole. For a large one, the whole reference would cost too much time or
memory, so a random sample of rows is compared. A random projection then looks for suspect rows in
the rest of the output, and those are compared as well. It multiplies the output by random vectors,
for which the true answer is cheap to compute (see `random_projection.py`).

A *block* is the most that is held in memory at once: `BLOCK` elements. A product's `terms` is the
number of terms in each element's sum. A *probe* is an extra input made to expose one kind of fault.
"""

import math
from dataclasses import dataclass

import numpy as np

from harness.agreement import causes
from harness.agreement.outcome import (
    Outcome,
    check_shape_and_dtype,
    describe_worst_element,
    error_over_tolerance,
    finite_max,
)
from harness.agreement.products import Product
from harness.agreement.random_projection import RandomProjection, sample_rows
from harness.model.dtypes import Dtype
from harness.wire.arrays import BLOCK, Array, Outputs, Stored, blocks

# The number of elements compared at once, so that every temporary stays in a core's own cache.
COMPARED_AT_ONCE = 2**15


@dataclass(frozen=True)
class Expected:
    """The true values of some rows of an output, and the error allowed in each element."""

    row_indices: Array
    """Which rows these are, in ascending order."""
    reference: Array
    tolerance: Array
    """The absolute error allowed."""
    magnitude: Array | None = None
    """The same rows of |A|·|B|. None for a probe, whose tolerance does not depend on them."""


@dataclass
class ElementCheck:
    """The base class of the checks of a product. A subclass supplies `expect`.

    The output is treated as one matrix of `height` rows and `width` columns, with the matrices of
    a batch stacked one under another.
    """

    product: Product
    dtype: Dtype
    """The dtype that the output was computed in."""
    rng: np.random.Generator
    """Chooses the sampled rows and the projection's vectors."""

    # Subclasses override these. They have no annotations, so they are not dataclass fields.
    max_reference_flops = 2e8
    """The reference is computed whole only if it takes at most this many operations."""
    max_sampled_rows = 64
    uses_projection = True
    """Whether the rows outside the sample are searched with a random projection."""

    def __post_init__(self) -> None:
        """Choose the rows to check, and compute their reference once for all later outputs."""
        self.shape = self.product.shape
        self.height = math.prod(self.shape[:-1])
        self.width = self.shape[-1]

        rows_in_a_block = BLOCK // max(self.width, self.product.terms)
        self.sample_size = min(self.max_sampled_rows, max(rows_in_a_block, 2))
        row_count = self.height if self._can_afford_whole_reference() else self.sample_size
        row_indices = sample_rows(self.height, row_count, self.rng)
        checks_every_row = len(row_indices) == self.height

        self.projection: RandomProjection | None = None
        with np.errstate(all="ignore"):
            self.expected = self.expect(row_indices)
            if self.uses_projection and not checks_every_row:
                self.projection = RandomProjection(self.product, self.rng)

        # `method` is the report's description of what is checked.
        if checks_every_row:
            self.method = "every element"
        else:
            self.method = f"{len(row_indices)} sampled rows of {self.height:,}"

    def _can_afford_whole_reference(self) -> bool:
        elements = self.height * self.width
        flops = 2 * elements * self.product.terms
        # If neither operand fitted in a block, one of them would be read over and over.
        smaller_operand = min(self.shape[-2:]) * self.product.terms
        return elements <= BLOCK and flops <= self.max_reference_flops and smaller_operand <= BLOCK

    def expect(self, row_indices: Array) -> Expected:
        """Compute the true values and the tolerances of these rows, given in ascending order."""
        raise NotImplementedError

    def comparable(self, outputs: Outputs) -> Array:
        """Return the output's sampled rows in float64, to compare with another framework's."""
        return outputs[""].rows(self.expected.row_indices)

    def judge(self, outputs: Outputs) -> Outcome:
        """Check the output's shape and dtype, then the sampled rows, then any suspect rows."""
        if list(outputs) != [""]:  # a lone array has the empty name
            return Outcome(
                f"it returned a tuple or dict of length {len(outputs)}, expected an array"
            )
        output = outputs[""]
        form_problem = check_shape_and_dtype(output.mapped(), self.shape, self.dtype.storage)
        if form_problem:
            return form_problem

        with np.errstate(all="ignore"):
            sample_outcome = self.compare(output, self.expected)
            if sample_outcome.failure or not self.projection:
                return sample_outcome
            suspect_rows = self.projection.find_suspect_rows(output, self.sample_size)
            if len(suspect_rows):
                suspects_outcome = self.compare(output, self.expect(suspect_rows))
                if suspects_outcome.failure or suspects_outcome.unsupported:
                    return suspects_outcome
        return sample_outcome

    def compare(self, output: Stored, expected: Expected) -> Outcome:
        """Compare the rows that `expected` covers with the same rows of `output`."""
        got = output.mapped().reshape(self.height, self.width)
        if len(expected.row_indices) < self.height:
            got = got[expected.row_indices]
        outcome = self._measure_errors(got, expected)
        if outcome.bound_used is None or outcome.bound_used > 1:  # None: an error is not finite
            got = got.astype(np.float64)
            tolerance_used = error_over_tolerance(
                np.abs(got - expected.reference), expected.tolerance
            )
            self.record_mismatch(outcome, got, tolerance_used, expected)
        return outcome

    def _measure_errors(self, got: Array, expected: Expected) -> Outcome:
        """Return an outcome that holds only the largest error, measured in three ways.

        `error` is absolute, `bound_used` is a share of the tolerance, and `error_eps` is in units
        of the dtype's ε times |A|·|B|.
        """
        max_errors, max_tolerance_used, max_errors_in_eps = [], [], []
        for block in blocks(len(got), self.width, COMPARED_AT_ONCE):
            errors = np.abs(got[block].astype(np.float64) - expected.reference[block])
            max_errors.append(errors.max())
            max_tolerance_used.append(error_over_tolerance(errors, expected.tolerance[block]).max())
            if expected.magnitude is not None:
                # Under the smallest normal number, an error is no longer relative to anything.
                magnitude = np.maximum(expected.magnitude[block], self.dtype.tiny)
                max_errors_in_eps.append((errors / magnitude).max() / self.dtype.operand_eps)
        return Outcome(
            error=finite_max(np.array(max_errors)),
            bound_used=finite_max(np.array(max_tolerance_used)),
            error_eps=finite_max(np.array(max_errors_in_eps)) if max_errors_in_eps else None,
        )

    def record_mismatch(
        self, outcome: Outcome, got: Array, tolerance_used: Array, expected: Expected
    ) -> None:
        """Describe the worst element and the likely cause in `outcome`.

        `tolerance_used` is each element's error divided by its tolerance, so over 1 is wrong.
        """
        wrong = tolerance_used > 1
        # Where the tolerance is zero, every wrong element uses an infinite share of it, so the
        # absolute error breaks the tie.
        uses_most = tolerance_used == tolerance_used.max()
        errors = np.where(uses_most, np.abs(got - expected.reference), 0)
        row, column = np.unravel_index(np.argmax(errors), errors.shape)
        batch_and_row = np.unravel_index(expected.row_indices[row], self.shape[:-1])
        outcome.failure = describe_worst_element(
            wrong_count=int(wrong.sum()),
            checked_count=wrong.size,
            total_count=self.height * self.width,
            position=(*batch_and_row, column),
            got=got[row, column],
            expected=expected.reference[row, column],
            tolerance=expected.tolerance[row, column],
        )
        outcome.cause, outcome.evidence = self.diagnose(got, wrong, expected)

    def diagnose(self, got: Array, wrong: Array, expected: Expected) -> causes.Cause:
        """Return the likely cause of the errors in the elements that `wrong` marks."""
        return causes.diagnose_product(
            self.product, self.dtype, expected.row_indices, got, expected.reference, wrong
        )
