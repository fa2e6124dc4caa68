"""Multiplies two matrices: M×K by K×N for the shape MxKxN, and two N×N ones for N."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.agreement import bounds, patterns
from harness.agreement.checks import BoundCheck, PrecisionCheck, ProbeCheck
from harness.agreement.outcome import Check
from harness.agreement.products import Product, scipy_matrix
from harness.wire.arrays import Array, Stored, StoredCsr
from harness.workloads.backward import MatmulBackward, passes
from harness.workloads.base import Case, CheckedInput, InputContext, Operand, Shape, parse_count
from harness.workloads.edge_cases import matmul as edge_cases
from harness.workloads.kinds import BuiltInWorkload


def product_of(operands: Sequence[Any]) -> Product:
    left = operands[0]
    return Product(scipy_matrix(left) if isinstance(left, StoredCsr) else left, *operands[1:])


def product_check(context: InputContext, operands: Sequence[Operand]) -> Check:
    product = product_of(operands)
    bound = bounds.product_bound(product.terms, context.dtype, context.case.shape[1])
    return BoundCheck(product, context.dtype, context.rng, bound)


def exact_probe(context: InputContext, operands: Sequence[Operand]) -> CheckedInput:
    tolerance = partial(bounds.exact_tolerance, dtype=context.dtype)
    check = ProbeCheck(product_of(operands), context.dtype, context.rng, tolerance)
    return CheckedInput("exact", operands, check)


def precision_probe(context: InputContext, operands: Sequence[Operand]) -> CheckedInput:
    tolerance = partial(bounds.selected_tolerance, dtype=context.dtype)
    check = PrecisionCheck(product_of(operands), context.dtype, context.rng, tolerance)
    return CheckedInput("precision", operands, check)


class Matmul(BuiltInWorkload):
    name = "matmul"
    axes = ("M", "K", "N")
    defaults = ("64", "256", "1000", "1500")
    known_answers = staticmethod(edge_cases.known_answers)
    # 160x192x224 takes long enough to show a missing wait.
    conformance = ("33x70x17", "160x192x224", "9x20x7:batch=3", "33x70x17:pass=backward")
    # There it takes long sums, which outlast the download, and which cuBLAS splits.
    gpu_conformance = ("128x32768x128",)
    parameters = BuiltInWorkload.parameters | {"batch": parse_count, "pass": passes}
    operand_count = 2

    def __init__(self) -> None:
        self.backward = MatmulBackward(self)

    def complete(self, case: Case) -> Case:
        return self.backward.if_asked(case)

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

    def inputs(self, context: InputContext) -> list[Stored]:
        shapes = self.shapes(context.case)
        return [context.store(context.matrix(place, shape)) for place, shape in enumerate(shapes)]

    def check(self, context: InputContext, operands: Sequence[Stored]) -> Check:
        return product_check(context, operands)

    def exact_factors(self, context: InputContext) -> Iterator[Array]:
        (a, b), dtype, rng = self.shapes(context.case), context.dtype, context.rng
        if not dtype.split:
            yield patterns.exact_factor(a, dtype, rng)
            yield patterns.exact_factor(b, dtype, rng, axis=-2)
        elif a[-2] >= b[-1]:  # each walk is a chance to see a lost stretch of terms
            yield from (patterns.short_walks(a, dtype, rng), np.ones(b, dtype.storage))
        else:
            yield np.ones(a, dtype.storage)
            yield patterns.short_walks((*b[:-2], b[-1], b[-2]), dtype, rng).swapaxes(-1, -2)

    def probes(self, context: InputContext, operands: Sequence[Stored]) -> list[CheckedInput]:
        (a, b), dtype, rng = self.shapes(context.case), context.dtype, context.rng
        exact = list(map(context.store, self.exact_factors(context)))
        of_a = [
            context.store(patterns.full_significands(a, dtype, rng)),
            context.store(patterns.selector(b, dtype, rng, axis=-2)),
        ]
        of_b = of_a[::-1]  # a permutation selects from either side
        if a != b:
            of_b = [
                context.store(patterns.selector(a, dtype, rng)),
                context.store(patterns.full_significands(b, dtype, rng)),
            ]
        return [
            exact_probe(context, exact),
            precision_probe(context, of_a),
            precision_probe(context, of_b),
        ]

    def long_sums(self, context: InputContext) -> list[Stored]:
        a, (*batch, k, n) = self.shapes(context.case)
        left, right = (patterns.one_then_crumbs(s, context.dtype) for s in (a, (*batch, n, k)))
        return [context.store(left), context.store(right.swapaxes(-1, -2))]


WORKLOAD = Matmul()
