"""Multiplies two matrices: M×K by K×N for the shape MxKxN, and two N×N ones for N.

A "probe" is an extra input that is made to expose a fault. `dtype.split` means that a kernel may
round partial sums to a 16-bit ("half") type. A "selector" is a matrix of zeros with a single 1 in
each row or column, so that multiplying by it only picks values out.
"""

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
from harness.workloads.backward import MatmulBackward, parse_pass
from harness.workloads.base import Case, CheckedInput, InputContext, Operand, Shape, parse_count
from harness.workloads.edge_cases import matmul as edge_cases
from harness.workloads.kinds import BuiltInWorkload


def product_of(operands: Sequence[Any]) -> Product:
    """Return the product of two operands, or of a lone operand and its transpose."""
    left = operands[0]
    return Product(scipy_matrix(left) if isinstance(left, StoredCsr) else left, *operands[1:])


def product_check(context: InputContext, operands: Sequence[Operand]) -> Check:
    """Return the check that holds each element of a product to its rounding error bound."""
    product = product_of(operands)
    # A sum has shape[1] terms in all. `product.terms` leaves out the zeros of a sparse operand.
    bound = bounds.product_bound(product.terms, context.dtype, context.case.shape[1])
    return BoundCheck(product, context.dtype, context.rng, bound)


def exact_probe(context: InputContext, operands: Sequence[Operand]) -> CheckedInput:
    """Return a probe on operands whose sums need no rounding, so that a lost term shows."""
    tolerance = partial(bounds.exact_tolerance, dtype=context.dtype)
    check = ProbeCheck(product_of(operands), context.dtype, context.rng, tolerance)
    return CheckedInput("exact", operands, check)


def precision_probe(context: InputContext, operands: Sequence[Operand]) -> CheckedInput:
    """Return a probe on operands of which one is a selector, so that lost bits show."""
    tolerance = partial(bounds.precision_probe_tolerance, dtype=context.dtype)
    check = PrecisionCheck(product_of(operands), context.dtype, context.rng, tolerance)
    return CheckedInput("precision", operands, check)


class Matmul(BuiltInWorkload):
    """The product A·B of two dense matrices, or of each pair in a batch."""

    name = "matmul"
    axes = ("M", "K", "N")
    defaults = ("64", "256", "1000", "1500")
    known_answers = staticmethod(edge_cases.known_answers)
    # These are the `check` command's cases. 160x192x224 takes long enough to expose an adapter (a
    # framework's plugin) that does not wait for its result.
    conformance = ("33x70x17", "160x192x224", "9x20x7:batch=3", "33x70x17:pass=backward")
    # On a GPU that needs long sums, so that the product takes longer than downloading it. cuBLAS
    # also splits such sums into chunks.
    gpu_conformance = ("128x32768x128",)
    parameters = BuiltInWorkload.parameters | {"batch": parse_count, "pass": parse_pass}
    operand_count = 2

    def __init__(self) -> None:
        self.backward = MatmulBackward(self)

    def complete(self, case: Case) -> Case:
        return self.backward.select_pass(case)

    def shapes(self, case: Case) -> tuple[Shape, Shape]:
        """Return the shapes of A and B, each led by the batch size if the case has one."""
        m, k, n = case.shape
        batch = (int(case.params["batch"]),) if "batch" in case.params else ()
        return (*batch, m, k), (*batch, k, n)

    def describe(self, case: Case) -> str | None:
        m, k, n = case.shape
        operands = f"{m} × {k}" if m == k == n else f"{m} × {k} by {k} × {n}"
        if "batch" in case.params:
            return f"{operands} product in a batch of {case.params['batch']}"
        return f"{operands} product"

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
        return [context.store(context.matrix(n, shape)) for n, shape in enumerate(shapes)]

    def check(self, context: InputContext, operands: Sequence[Stored]) -> Check:
        return product_check(context, operands)

    def exact_factors(self, context: InputContext) -> Iterator[Array]:
        """Yield an A and then a B whose product needs no rounding in the dtype."""
        a_shape, b_shape = self.shapes(context.case)
        dtype, rng = context.dtype, context.rng
        if not dtype.split:
            yield patterns.exact_factor(a_shape, dtype, rng)
            yield patterns.exact_factor(b_shape, dtype, rng, axis=-2)
            return
        # Partial sums may be stored in a half type, so they must stay small. One factor is all
        # ones, and the other holds walks: rows in which any stretch adds up to little. Each walk is
        # a chance to see a lost stretch of terms, so they are A's rows or B's columns, whichever
        # are more.
        *batch, k, n = b_shape
        m = a_shape[-2]
        if m >= n:
            yield patterns.short_walks(a_shape, dtype, rng)
            yield np.ones(b_shape, dtype.storage)
        else:
            yield np.ones(a_shape, dtype.storage)
            yield patterns.short_walks((*batch, n, k), dtype, rng).swapaxes(-1, -2)

    def probes(self, context: InputContext, operands: Sequence[Stored]) -> list[CheckedInput]:
        """Return an exact probe, and probes of whether all of A's bits and all of B's are used."""
        a_shape, b_shape = self.shapes(context.case)
        dtype, rng = context.dtype, context.rng
        exact = list(map(context.store, self.exact_factors(context)))
        selecting_from_a = [
            context.store(patterns.full_significands(a_shape, dtype, rng)),
            context.store(patterns.selector(b_shape, dtype, rng, axis=-2)),
        ]
        if a_shape == b_shape:  # a square selector is a permutation, which works from either side
            selecting_from_b = selecting_from_a[::-1]
        else:
            selecting_from_b = [
                context.store(patterns.selector(a_shape, dtype, rng)),
                context.store(patterns.full_significands(b_shape, dtype, rng)),
            ]
        return [
            exact_probe(context, exact),
            precision_probe(context, selecting_from_a),
            precision_probe(context, selecting_from_b),
        ]

    def long_sums(self, context: InputContext) -> list[Stored]:
        """Return operands whose sums go wrong if they are accumulated in a half type."""
        a_shape, b_shape = self.shapes(context.case)
        *batch, k, n = b_shape
        a = patterns.one_then_tiny_values(a_shape, context.dtype)
        b_transposed = patterns.one_then_tiny_values((*batch, n, k), context.dtype)
        return [context.store(a), context.store(b_transposed.swapaxes(-1, -2))]


WORKLOAD = Matmul()
