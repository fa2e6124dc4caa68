"""The workloads for pass=backward, which compute a result and the gradients of its inputs.

Each takes the forward workload's operands and one more, g: a random gradient with respect to the
result, as a later layer of a network would supply. It returns the result, followed by the gradient
with respect to each of the forward operands.

A "probe" is an extra input that is made to expose a fault. An "exact" probe has sums that need no
rounding, so that a lost term shows. A "precision" probe shows lost bits. `dtype.split` means that a
kernel may round partial sums to a 16-bit ("half") type.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from harness.agreement import bounds, patterns
from harness.agreement.checks import BoundCheck, PrecisionCheck, ProbeCheck
from harness.agreement.gradients import TupleCheck, cosine_gradient_check
from harness.agreement.outcome import Check
from harness.agreement.products import Product
from harness.model.key import EAGER
from harness.model.results import Parameters
from harness.wire.arrays import Array, Stored
from harness.wire.messages import Description
from harness.wire.tasks import MethodTask, Task
from harness.workloads.base import Case, CheckedInput, InputContext, Shape
from harness.workloads.kinds import BuiltInWorkload
from harness.workloads.values import generate

PROBE_TERMS = 8
"""On a probe, the gradient's error bound is that of a sum of this many terms. It can be so tight
because a probe's sums are exact or short."""


def parse_pass(text: str) -> str:
    if text not in ("forward", "backward"):
        raise ValueError("must be forward or backward")
    return text


class Backward(BuiltInWorkload):
    """The backward pass of a built-in workload, run by the adapter's `NAME_backward` method."""

    def __init__(self, forward: BuiltInWorkload) -> None:
        self.forward = forward
        self.name = forward.name
        self.method = f"{forward.name}_backward"

    def shape_text(self, shape: Shape) -> str:
        return self.forward.shape_text(shape)

    def describe(self, case: Case) -> str | None:
        return f"{self.forward.describe(case)} with gradients"

    def select_pass(self, case: Case) -> Case:
        """Return the case with this workload in place of the forward one, if it has pass=backward.

        Otherwise drop the key, so that pass=forward has the same name as a case that leaves it out.
        """
        if case.params.get("pass") == "backward":
            return replace(case, workload=self)
        return replace(case, params={k: v for k, v in case.params.items() if k != "pass"})

    def runs_in(self, adapter: Description) -> bool:
        return self.method in adapter.methods

    def task(self, params: Parameters, mode: str = EAGER) -> Task:
        return MethodTask(self.method, mode=mode)

    def flops(self, case: Case, mode: str = EAGER) -> float:
        return 3 * (self.forward.flops(case) or 0)  # one product forward, and two backward

    def elements(self, case: Case, mode: str = EAGER) -> tuple[float, float]:
        inputs, output = self.forward.elements(case)
        # g, which has the output's size, is a further input. The result and the gradients are
        # counted twice, to allow for temporaries.
        return inputs + output, 2 * (inputs + output)

    def shrunk(self, case: Case, factor: float) -> Case:
        return self.forward.shrunk(case, factor)

    def result_shape(self, operands: Sequence[Shape]) -> Shape:
        """Return the shape of the forward result, and so of g, for operands of these shapes."""
        raise NotImplementedError

    def inputs(self, context: InputContext) -> list[Stored]:
        forward_inputs = self.forward.inputs(context)
        operands = [operand for operand in forward_inputs if isinstance(operand, Stored)]
        shape = self.result_shape([operand.shape for operand in operands])
        rng = np.random.default_rng([context.seed, 3])  # the 3 gives g a random stream of its own
        g = generate(shape, "normal", context.dtype.storage, rng)
        return [*operands, context.store(g)]


class MatmulBackward(Backward):
    """The backward pass of A·B. Its outputs A·B, g·Bᵀ and Aᵀ·g are each checked as a product."""

    output_names = "the product", "A's gradient", "B's gradient"

    def result_shape(self, operands: Sequence[Shape]) -> Shape:
        return *operands[0][:-1], operands[1][-1]

    def _products(self, context: InputContext, operands: Sequence[Stored]) -> list[Product]:
        """Return the product that each of the three outputs should equal."""
        a, b, g = operands
        a_transposed = context.store(a.mapped().swapaxes(-1, -2).copy())
        b_transposed = context.store(b.mapped().swapaxes(-1, -2).copy())
        return [Product(a, b), Product(g, b_transposed), Product(a_transposed, g)]

    def _combined(self, checks: Sequence[Check | None]) -> Check:
        """Return one check from those of the three outputs. None leaves an output unjudged."""
        return TupleCheck(dict(zip(self.output_names, checks, strict=True)))

    def check(self, context: InputContext, operands: Sequence[Stored]) -> Check:
        checks = []
        for product in self._products(context, operands):
            bound = bounds.product_bound(product.terms, context.dtype)
            checks.append(BoundCheck(product, context.dtype, context.rng, bound))
        return self._combined(checks)

    def _probe(
        self, context: InputContext, name: str, arrays: Sequence[Array], judged: Sequence[int]
    ) -> CheckedInput:
        """Return an "exact" or "precision" probe that judges the outputs at positions `judged`."""
        check_class = ProbeCheck if name == "exact" else PrecisionCheck
        tolerance_of = (
            bounds.exact_tolerance if name == "exact" else bounds.precision_probe_tolerance
        )
        tolerance = partial(tolerance_of, dtype=context.dtype)
        operands = list(map(context.store, arrays))
        checks: list[Check | None] = []
        for position, product in enumerate(self._products(context, operands)):
            if position in judged:
                checks.append(check_class(product, context.dtype, context.rng, tolerance))
            else:
                checks.append(None)
        return CheckedInput(name, operands, self._combined(checks))

    def probes(self, context: InputContext, operands: Sequence[Stored]) -> list[CheckedInput]:
        """Return a probe of small integers, if the dtype allows one, and two of precision.

        A precision probe multiplies values that use every bit by a selector, whose ones only pick
        values out. It judges the outputs that are such a product, which must keep all the bits.
        """
        a_shape, b_shape, g_shape = (operand.shape for operand in operands)
        dtype, rng = context.dtype, context.rng
        full = partial(patterns.full_significands, dtype=dtype, rng=rng)
        selector = partial(patterns.selector, dtype=dtype, rng=rng)
        product_probe = self._probe(
            context,
            "precision",
            [full(a_shape), selector(b_shape, axis=-2), full(g_shape)],
            judged=[0],  # the product
        )
        gradients_probe = self._probe(
            context,
            "precision",
            [selector(a_shape, axis=-2), selector(b_shape), full(g_shape)],
            judged=[1, 2],  # the two gradients
        )
        if dtype.split:  # no one pattern keeps the partial sums of all three exact in a half type
            return [product_probe, gradients_probe]
        # `amplitude` is the largest integer entry that keeps sums of this length exact.
        largest = 1 if dtype.is_half else patterns.amplitude(max(context.case.shape))
        shapes = a_shape, b_shape, g_shape
        integers = [patterns.integers(shape, largest, dtype, rng) for shape in shapes]
        exact_probe = self._probe(context, "exact", integers, judged=[0, 1, 2])
        return [exact_probe, product_probe, gradients_probe]


class CosineBackward(Backward):
    """The backward pass of `cosine`. Its outputs are the cosines of x's rows, and x's gradient."""

    def result_shape(self, operands: Sequence[Shape]) -> Shape:
        return operands[0][0], operands[0][0]

    def _with_gradient_check(
        self, context: InputContext, cosines: Check, x: Stored, g: Stored, terms: int | None
    ) -> Check:
        """Return the check of both outputs, given that of the cosines.

        `terms` is how many terms of a sum the gradient's bound allows for. None means all.
        """
        gradient = cosine_gradient_check(x, g, context.dtype, context.rng, terms)
        return TupleCheck({"the cosines": cosines, "the gradient": gradient})

    def check(self, context: InputContext, operands: Sequence[Stored]) -> Check:
        x, g = operands
        cosines = self.forward.check(context, [x])
        return self._with_gradient_check(context, cosines, x, g, terms=None)

    def probes(self, context: InputContext, operands: Sequence[Stored]) -> list[CheckedInput]:
        """Return the forward pass's two probes, and an input whose first row is zero.

        Each of the two gets a g that keeps the gradient's sums exact or short.
        """
        timed_x, timed_g = operands
        shape, dtype, rng = timed_g.shape, context.dtype, context.rng
        exact, precision = self.forward.probes(context, [timed_x])
        signs = context.store(patterns.integers(shape, 1, dtype, rng))
        one_per_row = context.store(
            patterns.selector(shape, dtype, rng) * patterns.full_significands(shape, dtype, rng)
        )
        probes = [
            self._backward_probe(context, exact, signs, None if dtype.split else PROBE_TERMS),
            self._backward_probe(context, precision, one_per_row, PROBE_TERMS),
        ]
        rows = context.matrix(0, context.case.shape).copy()
        rows[0] = 0
        with_zero_row = [context.store(rows), timed_g]
        check = self.check(context, with_zero_row)
        return [*probes, CheckedInput("zero row", with_zero_row, check, "Wrong with a zero row")]

    def _backward_probe(
        self, context: InputContext, forward_probe: CheckedInput, g: Stored, terms: int | None
    ) -> CheckedInput:
        """Return a probe of the forward pass, extended with g and a check of the gradient."""
        (x,) = forward_probe.operands
        assert isinstance(x, Stored)
        check = self._with_gradient_check(context, forward_probe.check, x, g, terms)
        return CheckedInput(forward_probe.name, [x, g], check)
