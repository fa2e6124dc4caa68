"""pass=backward: a result, and its inputs' gradients for a random gradient of it."""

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


def passes(text: str) -> str:
    if text not in ("forward", "backward"):
        raise ValueError("must be forward or backward")
    return text


class Backward(BuiltInWorkload):
    def __init__(self, forward: BuiltInWorkload) -> None:
        self.forward, self.name, self.method = forward, forward.name, f"{forward.name}_backward"

    def shape_text(self, shape: Shape) -> str:
        return self.forward.shape_text(shape)

    def if_asked(self, case: Case) -> Case:
        """The forward pass keeps the name that it has without the key."""
        if case.params.get("pass") == "backward":
            return replace(case, workload=self)
        return replace(case, params={k: v for k, v in case.params.items() if k != "pass"})

    def runs_in(self, adapter: Description) -> bool:
        return self.method in adapter.methods

    def task(self, params: Parameters, mode: str = EAGER) -> Task:
        return MethodTask(self.method, mode=mode)

    def flops(self, case: Case, mode: str = EAGER) -> float:
        return 3 * (self.forward.flops(case) or 0)

    def elements(self, case: Case, mode: str = EAGER) -> tuple[float, float]:
        inputs, output = self.forward.elements(case)
        return inputs + output, 2 * (inputs + output)

    def shrunk(self, case: Case, factor: float) -> Case:
        return self.forward.shrunk(case, factor)

    def result_shape(self, operands: Sequence[Shape]) -> Shape:
        raise NotImplementedError

    def inputs(self, context: InputContext) -> list[Stored]:
        operands = [each for each in self.forward.inputs(context) if isinstance(each, Stored)]
        shape = self.result_shape([each.mapped().shape for each in operands])
        g = generate(
            shape, "normal", context.dtype.storage, np.random.default_rng([context.seed, 3])
        )
        return [*operands, context.store(g)]


class MatmulBackward(Backward):
    """A·B, g·Bᵀ and Aᵀ·g are three products, each checked as a product is."""

    names = "the product", "A's gradient", "B's gradient"

    def result_shape(self, operands: Sequence[Shape]) -> Shape:
        return *operands[0][:-1], operands[1][-1]

    def _products(self, context: InputContext, operands: Sequence[Stored]) -> list[Product]:
        a, b, g = operands
        a_t, b_t = (context.store(each.mapped().swapaxes(-1, -2).copy()) for each in (a, b))
        return [Product(a, b), Product(g, b_t), Product(a_t, g)]

    def _each(self, checks: Sequence[Check | None]) -> Check:
        return TupleCheck(dict(zip(self.names, checks, strict=True)))

    def check(self, context: InputContext, operands: Sequence[Stored]) -> Check:
        dtype, products = context.dtype, self._products(context, operands)
        return self._each(
            [
                BoundCheck(p, dtype, context.rng, bounds.product_bound(p.terms, dtype))
                for p in products
            ]
        )

    def probes(self, context: InputContext, operands: Sequence[Stored]) -> list[CheckedInput]:
        (a, b, g), dtype, rng = (
            (each.mapped().shape for each in operands),
            context.dtype,
            context.rng,
        )

        def probe(name: str, arrays: Sequence[Array], judged: Sequence[int]) -> CheckedInput:
            kind = ProbeCheck if name == "exact" else PrecisionCheck
            allowed = bounds.exact_tolerance if name == "exact" else bounds.selected_tolerance
            stored = list(map(context.store, arrays))
            checks = [
                kind(product, dtype, rng, partial(allowed, dtype=dtype)) if n in judged else None
                for n, product in enumerate(self._products(context, stored))
            ]
            return CheckedInput(name, stored, self._each(checks))

        full = partial(patterns.full_significands, dtype=dtype, rng=rng)
        ones = partial(patterns.selector, dtype=dtype, rng=rng)
        found = [
            probe("precision", [full(a), ones(b, axis=-2), full(g)], [0]),
            probe("precision", [ones(a, axis=-2), ones(b), full(g)], [1, 2]),
        ]
        if dtype.split:  # no one pattern keeps the partial sums of all three exact in a half type
            return found
        largest = 1 if dtype.is_half else patterns.amplitude(max(context.case.shape))
        whole = [patterns.integers(shape, largest, dtype, rng) for shape in (a, b, g)]
        return [probe("exact", whole, range(3)), *found]


class CosineBackward(Backward):
    def result_shape(self, operands: Sequence[Shape]) -> Shape:
        return operands[0][0], operands[0][0]

    def _both(
        self, context: InputContext, cosines: Check, x: Stored, g: Stored, terms: int | None
    ) -> Check:
        gradient = cosine_gradient_check(x, g, context.dtype, context.rng, terms)
        return TupleCheck({"the cosines": cosines, "the gradient": gradient})

    def check(self, context: InputContext, operands: Sequence[Stored]) -> Check:
        x, g = operands
        return self._both(context, self.forward.check(context, [x]), x, g, None)

    def probes(self, context: InputContext, operands: Sequence[Stored]) -> list[CheckedInput]:
        """The forward pass's own, with a g that keeps the gradient's sums exact or short."""
        shape, dtype, rng = operands[1].mapped().shape, context.dtype, context.rng
        exact, precision = self.forward.probes(context, operands[:1])
        signs = context.store(patterns.integers(shape, 1, dtype, rng))
        few = patterns.selector(shape, dtype, rng) * patterns.full_significands(shape, dtype, rng)
        found = []
        for probe, g in ((exact, signs), (precision, context.store(few))):
            (x,) = probe.operands
            assert isinstance(x, Stored)
            terms = None if g is signs and dtype.split else PROBE_TERMS
            found.append(
                CheckedInput(probe.name, [x, g], self._both(context, probe.check, x, g, terms))
            )
        rows = context.matrix(0, context.case.shape).copy()
        rows[0] = 0
        zero = [context.store(rows), operands[1]]
        return [
            *found,
            CheckedInput("zero row", zero, self.check(context, zero), "Wrong with a zero row"),
        ]
