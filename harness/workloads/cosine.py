"""Finds the cosine similarity of every pair of rows of a matrix: how alike their directions are,
from −1 to 1. The shape is ROWSxFEATURES.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from harness.agreement import bounds, patterns
from harness.agreement.checks import BoundCheck, PrecisionCheck, ProbeCheck
from harness.agreement.outcome import Check
from harness.agreement.products import Product, subnormal_share, unit_rows
from harness.wire.arrays import Stored
from harness.workloads.backward import CosineBackward, parse_pass
from harness.workloads.base import Case, CheckedInput, InputContext, shape_in_words
from harness.workloads.edge_cases import cosine as edge_cases
from harness.workloads.gram import Gram
from harness.workloads.kinds import CosineWorkload


class Cosine(CosineWorkload, Gram):
    """The cosines of all pairs of rows: the Gram matrix of the rows scaled to length 1."""

    name = "cosine"
    defaults = ("128x128", "943x1682")
    known_answers = staticmethod(partial(edge_cases.known_answers, edge_cases.from_all_pairs))
    too_big = "cosine_topk finds each row's nearest neighbours without the matrix of all pairs"
    conformance = (*Gram.conformance, "37x50:pass=backward")
    parameters = Gram.parameters | {"pass": parse_pass}

    def __init__(self) -> None:
        self.backward = CosineBackward(self)

    def describe(self, case: Case) -> str | None:
        return f"{shape_in_words(case.shape)} cosine similarity"

    def complete(self, case: Case) -> Case:
        return self.backward.select_pass(case)

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        inputs, output = super().elements(case)
        return inputs, output + inputs  # the rows scaled to length 1 are a temporary

    def check(self, context: InputContext, operands: Sequence[Stored]) -> Check:
        product = Product(operands[0], transform=unit_rows)
        bound = bounds.cosine_bound(product.terms, context.dtype)
        # Hardware may flush subnormal values to zero. If they make up a share s of a row's length,
        # that moves its unit vector by at most 2s.
        slack = 2 * subnormal_share(operands[0], context.dtype.tiny)
        return BoundCheck(product, context.dtype, context.rng, bound, slack)

    def scale_probe(
        self, context: InputContext, norms: tuple[float, float] | None = None
    ) -> CheckedInput:
        """Return an input of very short and very long rows, whose cosines need no rounding.

        `norms` is the least and the greatest length of a row. None takes extreme ones.
        """
        shape, dtype, rng = context.case.shape, context.dtype, context.rng
        signs = context.store(patterns.signed_rows(shape, dtype, rng, norms))
        exact = ProbeCheck(
            Product(signs, transform=unit_rows),
            dtype,
            rng,
            partial(bounds.cosine_exact_tolerance, terms=shape[1], dtype=dtype),
            small=patterns.tiny_row_mask(shape[0]),
        )
        return CheckedInput("exact", [signs], exact)

    def probes(self, context: InputContext, operands: Sequence[Stored]) -> list[CheckedInput]:
        """Return two extra inputs that expose faults: one for scales, and one for lost bits."""
        shape, dtype, rng = context.case.shape, context.dtype, context.rng
        scale_probe = self.scale_probe(context)
        # Rows with two values that use every bit alternate with rows that hold a lone 1.
        # In the counts that `sparse_rows` takes, 0 stands for the lone 1.
        rows = context.store(patterns.sparse_rows(shape, np.resize([2, 0], shape[0]), dtype, rng))
        tolerance = partial(bounds.cosine_precision_tolerance, dtype=dtype)
        precision = PrecisionCheck(Product(rows, transform=unit_rows), dtype, rng, tolerance)
        return [scale_probe, CheckedInput("precision", [rows], precision)]


WORKLOAD = Cosine()
