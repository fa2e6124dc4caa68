"""What workloads of the user's own functions share: two inputs, and a panel to judge them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from harness.agreement.functions import Checks, Panel
from harness.agreement.operands import Sample, cast, moved
from harness.agreement.witnesses import Inputs
from harness.wire.arrays import Stored, values_of
from harness.wire.errors import Failure
from harness.workloads.base import Case, CheckedInput, InputContext, Shape, Workload

MOVE = 2.0**-10  # far more than float32's allowance, and too little to change an input's nature
TITLES = {"bound": "On the timed input", "second": "On a second input"}


def _is_another(first: Sample, second: Sample) -> bool:
    """With other values, and of the same shapes, so that it needs no other kernel."""
    forms = [
        [
            (each.mapped().shape if isinstance(each, Stored) else each.shape, values_of(each).dtype)
            for each in sample
        ]
        for sample in (first, second)
    ]
    return forms[0] == forms[1] and not all(
        (a if isinstance(a, Stored) else a.data).holds(values_of(b))
        for a, b in zip(first, second, strict=True)
    )


class OwnWorkload(Workload):
    shortens_squares = allows_split_sums = shrinks = has_own_reference = False
    keeps_dtypes = False
    """Whether the inputs are timed in the dtypes that they come in."""

    def __init__(self) -> None:
        self.parameters = {}
        self.input_sizes: dict[str, int] = {}
        """By the case's text."""

    def shape_from(self, numbers: Shape) -> Shape:
        return numbers

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        return self.input_sizes.get(case.text, 0), 0  # the outputs are not known before a call

    def sample(self, context: InputContext, second: bool) -> Sample | None:
        """The inputs as they come. Given ones have no `second`."""
        raise NotImplementedError

    def _timed_as(self, context: InputContext, sample: Sample) -> Sample:
        return sample if self.keeps_dtypes else cast(sample, context.dtype, context.store)

    def inputs(self, context: InputContext) -> Sample:
        return self._timed_as(context, self.sample(context, second=False) or [])

    def judging(self, context: InputContext, inputs: Inputs, is_moved: bool) -> Checks:
        return Panel(inputs, context.functions, None, is_moved).checks()

    def checked_inputs(self, context: InputContext, operands: Sequence[Any]) -> list[CheckedInput]:
        second: Sample = []
        with suppress(Failure):
            second = self._timed_as(context, self.sample(context, second=True) or [])
        if is_moved := not _is_another(operands, second):
            second = moved(operands, max(MOVE, 4 * context.dtype.eps), 0, context.store)
        samples = [operands, second] if _is_another(operands, second) else [operands]
        checks = self.judging(context, Inputs(samples, context.dtype, context.store), is_moved)
        return [
            CheckedInput(
                name, sample, own[None], TITLES[name], {f.name: c for f, c in own.items() if f}
            )
            for name, sample, own in zip(TITLES, samples, checks, strict=False)
        ]
