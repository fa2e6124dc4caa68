"""Multiplies a matrix by its own transpose. The shape is ROWSxFEATURES, or N for N×N."""

from collections.abc import Sequence

import numpy as np

from harness.agreement import bounds, patterns
from harness.agreement.checks import PrecisionCheck
from harness.agreement.outcome import Check
from harness.agreement.products import Product
from harness.wire.arrays import Stored
from harness.workloads.base import Case, CheckedInput, InputContext, shape_in_words
from harness.workloads.kinds import BuiltInWorkload
from harness.workloads.matmul import exact_probe, product_check


class Gram(BuiltInWorkload):
    """The product A·Aᵀ, which is called the Gram matrix of A's rows."""

    name = "gram"
    axes = ("ROWS", "FEATURES")
    defaults: tuple[str, ...] = ("1500:values=uniform",)  # `values` names a random distribution
    conformance: tuple[str, ...] = ("37x50",)  # the cases that the `check` command runs

    def describe(self, case: Case) -> str | None:
        return f"{shape_in_words(case.shape)} product A·Aᵀ"

    def flops(self, case: Case, mode: str = "eager") -> float:
        rows, features = case.shape
        return 2.0 * rows * rows * features

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        """Return the element counts of the input and of the output, for an estimate of memory."""
        rows, features = case.shape
        return rows * features, rows * rows

    def inputs(self, context: InputContext) -> list[Stored]:
        return [context.store(context.matrix(position=0, shape=context.case.shape))]

    def check(self, context: InputContext, operands: Sequence[Stored]) -> Check:
        return product_check(context, operands)

    def probes(self, context: InputContext, operands: Sequence[Stored]) -> list[CheckedInput]:
        """Return two extra inputs that expose faults: one for lost terms, and one for lost bits.

        The first has sums that are exact in the dtype, so that rounding cannot hide a lost term.
        """
        shape, dtype, rng = context.case.shape, context.dtype, context.rng
        if dtype.split:
            # The library may sum in chunks and round each to a 16-bit type, so sums must be small.
            integers = patterns.sparse_signs(shape, dtype, rng)
        else:
            # `amplitude` is the largest integer entry that keeps sums of this length exact.
            integers = patterns.integers(shape, patterns.amplitude(shape[1]), dtype, rng)
            integers *= dtype.storage.type(patterns.overflow_safe_scale(shape[1], dtype))
        exact = exact_probe(context, [context.store(integers)])
        del integers  # free it before the next array of this size is made
        # Rows with one value that uses every bit alternate with rows that hold a lone 1.
        # In the counts that `sparse_rows` takes, 0 stands for the lone 1.
        rows = context.store(patterns.sparse_rows(shape, np.resize([1, 0], shape[0]), dtype, rng))
        # Each element of the product has at most one non-zero term, which is positive. So the true
        # element, which the check passes to `tolerance`, is also the |A|·|Aᵀ| that it expects.
        bound = bounds.product_bound(terms=1, dtype=dtype)
        check = PrecisionCheck(Product(rows), dtype, rng, bound.tolerance)
        return [exact, CheckedInput("precision", [rows], check)]

    def long_sums(self, context: InputContext) -> list[Stored]:
        """Return an operand whose sums go wrong if they are accumulated in a 16-bit type."""
        return [context.store(patterns.one_then_tiny_values(context.case.shape, context.dtype))]


WORKLOAD = Gram()
