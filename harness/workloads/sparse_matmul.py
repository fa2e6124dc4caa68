"""Multiplies an M×K matrix that is mostly zeros by a full K×N one, for the shape MxKxN. The
density is the share that is not zero, and the mode dense stores the zeros too.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.agreement import patterns
from harness.agreement.outcome import Check
from harness.agreement.products import csr_array, scipy_matrix
from harness.model.key import DENSE, EAGER
from harness.model.results import Parameters
from harness.wire.arrays import Array, StoredCsr
from harness.wire.tasks import MethodTask, Task
from harness.workloads.base import Case, CheckedInput, InputContext, Operand
from harness.workloads.kinds import BuiltInWorkload
from harness.workloads.matmul import exact_probe, precision_probe, product_check


def density(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise ValueError("must be above 0 and at most 1")
    return float(text)


def _stored(context: InputContext, pattern: Any, values: Array) -> StoredCsr:
    """`values` in the places of `pattern`'s."""
    values = values.astype(context.dtype.storage)
    index = np.int32 if max(pattern.nnz, *pattern.shape) < 2**31 else np.int64
    indices, indptr = (part.astype(index, copy=False) for part in (pattern.indices, pattern.indptr))
    return StoredCsr(
        context.store(values), context.store(indices), context.store(indptr), pattern.shape
    )


class SparseMatmul(BuiltInWorkload):
    name = "sparse_matmul"
    axes = ("M", "K", "N")
    # A bag-of-words classifier: documents × vocabulary, times vocabulary × hidden units.
    defaults = tuple(f"1000x10000x64:density={d}" for d in (0.001, 0.01, 0.03, 0.1, 0.3))
    conformance = ("40x300x9:density=0.02",)
    parameters = BuiltInWorkload.parameters | {"density": density}
    extra_modes = (DENSE,)
    operand_count = 2

    def complete(self, case: Case) -> Case:
        if not case.data:
            return replace(case, params={"density": 0.01} | case.params)
        filled = max(csr_array(case.data[0].values).nnz, 1) / math.prod(case.shape[:2])
        return replace(case, params={"density": float(f"{filled:.3g}")})

    def task(self, params: Parameters, mode: str = EAGER) -> Task:
        if mode == DENSE:
            return MethodTask("matmul", densify=True)
        return MethodTask(self.name, mode=mode)

    def flops(self, case: Case, mode: str = "eager") -> float:
        return 2.0 * math.prod(case.shape) * float(1 if mode == DENSE else case.params["density"])

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        m, k, n = case.shape
        values = m * k * float(case.params["density"])
        return 5 * values + k * n + (m * k if mode == DENSE else 0), m * n  # a value has indices

    def inputs(self, context: InputContext) -> list[Operand]:
        case = context.case
        m, k, n = case.shape
        if case.data:
            pattern = csr_array(case.data[0].values).sorted_indices()
            values = pattern.data
        else:
            count = max(round(m * k * float(case.params["density"])), 1)
            places = np.random.default_rng([context.seed, 2]).choice(m * k, count, replace=False)
            pattern = csr_array((np.ones(count), np.divmod(np.sort(places), k)), shape=(m, k))
            values = context.matrix(0, (count, 1)).ravel()
        return [_stored(context, pattern, values), context.store(context.matrix(1, (k, n)))]

    def check(self, context: InputContext, operands: Sequence[Operand]) -> Check:
        return product_check(context, operands)

    def probes(self, context: InputContext, operands: Sequence[Any]) -> list[CheckedInput]:
        """The probes keep the pattern, since kernels are chosen and compiled for it."""
        pattern, dtype, rng = scipy_matrix(operands[0]), context.dtype, context.rng
        if not pattern.nnz:
            return []
        values, dense = (pattern.nnz, 1), context.case.shape[1:]
        terms = int(np.diff(pattern.indptr).max())
        largest, scale = patterns.amplitude(terms), patterns.fitting_scale(terms, dtype)

        def pair(left: Array, right: Array) -> list[Operand]:
            return [_stored(context, pattern, left.ravel()), context.store(right)]

        integers = np.abs(patterns.integers(values, largest, dtype, rng).astype(float)) * scale**2
        factor = patterns.integers(dense, largest, dtype, rng)
        factor[:, ::2] = np.abs(factor[:, ::2])  # these sums climb past what a half type can count
        columns = np.zeros(dense, dtype.storage)
        columns[rng.choice(pattern.indices, dense[1]), np.arange(dense[1])] = 1
        firsts = np.zeros(pattern.nnz)
        firsts[pattern.indptr[:-1][np.diff(pattern.indptr) > 0]] = 1
        sums = pair(integers, factor)
        return [
            CheckedInput("long sums", sums, self.check(context, sums))
            if dtype.split
            else exact_probe(context, sums),
            precision_probe(context, pair(patterns.full_significands(values, dtype, rng), columns)),
            precision_probe(context, pair(firsts, patterns.full_significands(dense, dtype, rng))),
        ]


WORKLOAD = SparseMatmul()
