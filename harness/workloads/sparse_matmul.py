"""Multiplies an M×K matrix that is mostly zeros by a full K×N one, for the shape MxKxN. The
density is the share that is not zero, and the mode dense stores the zeros too.

A sparse matrix's "pattern" is the positions of its entries. A "probe" is an extra input that is
made to expose a fault. A "half" type is a 16-bit one.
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


def parse_density(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise ValueError("must be above 0 and at most 1")
    return float(text)


def _store_in_pattern(context: InputContext, pattern: Any, values: Array) -> StoredCsr:
    """Store a sparse matrix that has `values` where the SciPy matrix `pattern` has entries."""
    values = values.astype(context.dtype.storage)
    index_dtype = np.int32 if max(pattern.nnz, *pattern.shape) < 2**31 else np.int64
    indices = pattern.indices.astype(index_dtype, copy=False)
    indptr = pattern.indptr.astype(index_dtype, copy=False)
    return StoredCsr(
        context.store(values), context.store(indices), context.store(indptr), pattern.shape
    )


class SparseMatmul(BuiltInWorkload):
    """The product of a sparse matrix, stored as compressed rows, and a dense one."""

    name = "sparse_matmul"
    axes = ("M", "K", "N")
    # A bag-of-words classifier: documents × vocabulary, times vocabulary × hidden units.
    defaults = tuple(f"1000x10000x64:density={d}" for d in (0.001, 0.01, 0.03, 0.1, 0.3))
    conformance = ("40x300x9:density=0.02",)
    parameters = BuiltInWorkload.parameters | {"density": parse_density}
    extra_modes = (DENSE,)
    operand_count = 2

    def describe(self, case: Case) -> str | None:
        m, k, n = case.shape
        percentage = 100 * float(case.params["density"])
        return f"{m} × {k} by {k} × {n} sparse product at {percentage:.3g}% density"

    def complete(self, case: Case) -> Case:
        """Return the case with its density: 0.01 by default, or that of --data to three digits."""
        if not case.data:
            return replace(case, params={"density": 0.01} | case.params)
        density = max(csr_array(case.data[0].values).nnz, 1) / math.prod(case.shape[:2])
        return replace(case, params={"density": float(f"{density:.3g}")})

    def task(self, params: Parameters, mode: str = EAGER) -> Task:
        if mode == DENSE:
            return MethodTask("matmul", densify=True)
        return MethodTask(self.name, mode=mode)

    def flops(self, case: Case, mode: str = "eager") -> float:
        density = 1.0 if mode == DENSE else float(case.params["density"])
        return 2.0 * math.prod(case.shape) * density

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        m, k, n = case.shape
        nonzeros = m * k * float(case.params["density"])
        sparse = 5 * nonzeros  # each counts five times, to allow for its indices
        densified = m * k if mode == DENSE else 0
        return sparse + k * n + densified, m * n

    def inputs(self, context: InputContext) -> list[Operand]:
        case = context.case
        m, k, n = case.shape
        if case.data:
            pattern = csr_array(case.data[0].values).sorted_indices()
            values = pattern.data
        else:
            count = max(round(m * k * float(case.params["density"])), 1)
            rng = np.random.default_rng([context.seed, 2])  # the 2 gives the pattern its own stream
            flat_indices = rng.choice(m * k, count, replace=False)
            pattern = csr_array((np.ones(count), np.divmod(np.sort(flat_indices), k)), shape=(m, k))
            values = context.matrix(0, (count, 1)).ravel()
        sparse = _store_in_pattern(context, pattern, values)
        return [sparse, context.store(context.matrix(1, (k, n)))]

    def check(self, context: InputContext, operands: Sequence[Operand]) -> Check:
        return product_check(context, operands)

    def probes(self, context: InputContext, operands: Sequence[Any]) -> list[CheckedInput]:
        """Return a probe of integers, and probes of whether all of each factor's bits are used.

        They keep the timed matrix's pattern, since kernels are chosen and compiled for it.
        """
        pattern = scipy_matrix(operands[0])
        if not pattern.nnz:
            return []
        dtype, rng = context.dtype, context.rng
        values_shape = (pattern.nnz, 1)
        dense_shape = context.case.shape[1:]
        n = dense_shape[1]
        row_lengths = np.diff(pattern.indptr)

        def store_pair(values: Array, dense: Array) -> list[Operand]:
            return [_store_in_pattern(context, pattern, values.ravel()), context.store(dense)]

        # The probe of integers. `largest` keeps the longest sum exact. `scale` is the factor for
        # each operand that prevents overflow, and here the sparse one takes both.
        terms = int(row_lengths.max())
        largest = patterns.amplitude(terms)
        scale = patterns.overflow_safe_scale(terms, dtype)
        values = (
            np.abs(patterns.integers(values_shape, largest, dtype, rng).astype(float)) * scale**2
        )
        dense = patterns.integers(dense_shape, largest, dtype, rng)
        # With no signs to cancel, these columns' sums climb past what a half type can count.
        dense[:, ::2] = np.abs(dense[:, ::2])

        # A single 1 in each column picks out values of the sparse factor.
        dense_selector = np.zeros(dense_shape, dtype.storage)
        dense_selector[rng.choice(pattern.indices, n), np.arange(n)] = 1
        # A 1 in the first entry of each row, and 0 in the others, picks out rows of the dense one.
        sparse_selector = np.zeros(pattern.nnz)
        row_starts = pattern.indptr[:-1]
        sparse_selector[row_starts[row_lengths > 0]] = 1

        integers = store_pair(values, dense)
        if dtype.split:  # partial sums may be rounded to a half type, so only the bound holds
            probes = [CheckedInput("long sums", integers, self.check(context, integers))]
        else:
            probes = [exact_probe(context, integers)]
        pair = store_pair(patterns.full_significands(values_shape, dtype, rng), dense_selector)
        probes.append(precision_probe(context, pair))
        pair = store_pair(sparse_selector, patterns.full_significands(dense_shape, dtype, rng))
        probes.append(precision_probe(context, pair))
        return probes


WORKLOAD = SparseMatmul()
