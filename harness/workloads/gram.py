"""A·Aᵀ."""

from collections.abc import Sequence

import numpy as np

from harness.agreement import bounds, patterns
from harness.agreement.checks import PrecisionCheck
from harness.agreement.outcome import Check
from harness.agreement.products import Product
from harness.worker.arrays import Stored
from harness.workloads.base import Case, Desk, Question, Workload
from harness.workloads.matmul import exact_probe, product_check


class Gram(Workload):
    name = "gram"
    axes = ("ROWS", "FEATURES")
    defaults: tuple[str, ...] = ("1500:values=uniform",)

    def flops(self, case: Case, mode: str = "eager") -> float:
        rows, features = case.shape
        return 2.0 * rows * rows * features

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        rows, features = case.shape
        return rows * features, rows * rows

    def inputs(self, desk: Desk) -> list[Stored]:
        return [desk.store(desk.matrix(0, desk.case.shape))]

    def check(self, desk: Desk, operands: Sequence[Stored]) -> Check:
        return product_check(desk, operands)

    def probes(self, desk: Desk, operands: Sequence[Stored]) -> list[Question]:
        shape, dtype, rng = desk.case.shape, desk.dtype, desk.rng
        integers = patterns.integers(shape, patterns.amplitude(shape[1]), dtype, rng)
        integers *= dtype.storage.type(patterns.fitting_scale(shape[1], dtype))
        exact = exact_probe(desk, [desk.store(integers)])
        del integers
        rows = desk.store(patterns.sparse_rows(shape, np.resize([1, 0], shape[0]), dtype, rng))
        # Each element is one product of positive values, so it is its own magnitude.
        check = PrecisionCheck(Product(rows), dtype, rng, bounds.product_bound(1, dtype).tolerance)
        return [exact, Question("precision", [rows], check)]


WORKLOAD = Gram()
