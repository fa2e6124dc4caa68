"""Multiplies a matrix by its own transpose. The shape is ROWSxFEATURES, or N for N×N."""

from collections.abc import Sequence

import numpy as np

from harness.agreement import bounds, patterns
from harness.agreement.checks import PrecisionCheck
from harness.agreement.outcome import Check
from harness.agreement.products import Product
from harness.wire.arrays import Stored
from harness.workloads.base import Case, CheckedInput, InputContext
from harness.workloads.kinds import BuiltInWorkload
from harness.workloads.matmul import exact_probe, product_check


class Gram(BuiltInWorkload):
    """The product A·Aᵀ, which is called the Gram matrix of A's rows."""

    name = "gram"
    axes = ("ROWS", "FEATURES")
    defaults: tuple[str, ...] = ("1500:values=uniform",)
    conformance: tuple[str, ...] = ("37x50",)

    def flops(self, case: Case, mode: str = "eager") -> float:
        rows, features = case.shape
        return 2.0 * rows * rows * features

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        rows, features = case.shape
        return rows * features, rows * rows

    def inputs(self, context: InputContext) -> list[Stored]:
        return [context.store(context.matrix(0, context.case.shape))]

    def check(self, context: InputContext, operands: Sequence[Stored]) -> Check:
        return product_check(context, operands)

    def probes(self, context: InputContext, operands: Sequence[Stored]) -> list[CheckedInput]:
        """Return a probe whose sums are exact in the dtype, and one that shows lost bits."""
        shape, dtype, rng = context.case.shape, context.dtype, context.rng
        if dtype.split:
            integers = patterns.sparse_signs(shape, dtype, rng)
        else:
            integers = patterns.integers(shape, patterns.amplitude(shape[1]), dtype, rng)
            integers *= dtype.storage.type(patterns.overflow_safe_scale(shape[1], dtype))
        exact = exact_probe(context, [context.store(integers)])
        del integers  # free it before the next array of this size is made
        # Rows with one value that uses every bit alternate with rows that hold a lone 1.
        rows = context.store(patterns.sparse_rows(shape, np.resize([1, 0], shape[0]), dtype, rng))
        # Each element is one product of positive values, so it is its own magnitude.
        check = PrecisionCheck(Product(rows), dtype, rng, bounds.product_bound(1, dtype).tolerance)
        return [exact, CheckedInput("precision", [rows], check)]

    def long_sums(self, context: InputContext) -> list[Stored]:
        return [context.store(patterns.one_then_tiny_values(context.case.shape, context.dtype))]


WORKLOAD = Gram()
