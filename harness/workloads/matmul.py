"""A·B."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from harness.agreement import bounds, patterns
from harness.agreement.checks import BoundCheck, PrecisionCheck, ProbeCheck
from harness.agreement.outcome import Check
from harness.agreement.products import Product
from harness.worker.arrays import Stored
from harness.workloads.base import Case, Desk, Operand, Question, Shape, Sparse, Workload, count


def product_of(operands: Sequence[Any]) -> Product:
    left = operands[0].matrix if isinstance(operands[0], Sparse) else operands[0]
    return Product(left, *operands[1:])


def product_check(desk: Desk, operands: Sequence[Operand]) -> Check:
    product = product_of(operands)
    return BoundCheck(
        product, desk.dtype, desk.rng, bounds.product_bound(product.terms, desk.dtype)
    )


def exact_probe(desk: Desk, operands: Sequence[Operand]) -> Question:
    tolerance = partial(bounds.exact_tolerance, dtype=desk.dtype)
    check = ProbeCheck(product_of(operands), desk.dtype, desk.rng, tolerance)
    return Question("exact", operands, check)


def precision_probe(desk: Desk, operands: Sequence[Operand]) -> Question:
    tolerance = partial(bounds.selected_tolerance, dtype=desk.dtype)
    check = PrecisionCheck(product_of(operands), desk.dtype, desk.rng, tolerance)
    return Question("precision", operands, check)


class Matmul(Workload):
    name = "matmul"
    axes = ("M", "K", "N")
    defaults = ("64", "256", "1000", "1500")
    parameters = Workload.parameters | {"batch": count}
    operand_count = 2

    def shapes(self, case: Case) -> tuple[Shape, Shape]:
        m, k, n = case.shape
        batch = (int(case.params["batch"]),) if "batch" in case.params else ()
        return (*batch, m, k), (*batch, k, n)

    def flops(self, case: Case, mode: str = "eager") -> float:
        return 2.0 * math.prod(case.shape) * int(case.params.get("batch", 1))

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        a, b = self.shapes(case)
        return math.prod(a) + math.prod(b), math.prod(a[:-1]) * b[-1]

    def shrunk(self, case: Case, factor: float) -> Case:
        small = super().shrunk(case, factor)
        if "batch" not in case.params:
            return small
        batch = math.ceil(int(case.params["batch"]) * factor)
        return replace(small, params=case.params | {"batch": batch})

    def inputs(self, desk: Desk) -> list[Stored]:
        shapes = self.shapes(desk.case)
        return [desk.store(desk.matrix(place, shape)) for place, shape in enumerate(shapes)]

    def check(self, desk: Desk, operands: Sequence[Stored]) -> Check:
        return product_check(desk, operands)

    def probes(self, desk: Desk, operands: Sequence[Stored]) -> list[Question]:
        (a, b), dtype, rng = self.shapes(desk.case), desk.dtype, desk.rng
        exact = [
            desk.store(patterns.exact_factor(a, dtype, rng)),
            desk.store(patterns.exact_factor(b, dtype, rng, axis=-2)),
        ]
        of_a = [
            desk.store(patterns.full_significands(a, dtype, rng)),
            desk.store(patterns.selector(b, dtype, rng, axis=-2)),
        ]
        of_b = of_a[::-1]  # a permutation selects from either side
        if a != b:
            of_b = [
                desk.store(patterns.selector(a, dtype, rng)),
                desk.store(patterns.full_significands(b, dtype, rng)),
            ]
        return [exact_probe(desk, exact), precision_probe(desk, of_a), precision_probe(desk, of_b)]


WORKLOAD = Matmul()
