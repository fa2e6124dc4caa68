"""What workloads of the user's own functions share: two inputs, and how outputs are judged."""

import filecmp
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from harness.agreement.accepting import Rule, by_rule
from harness.agreement.cross_check import CrossCheck
from harness.agreement.operands import Sample, cast, has_fractions, moved, written
from harness.agreement.result_check import Checks
from harness.agreement.runs import Function, Inputs
from harness.wire import messages
from harness.wire.arrays import Operand, Pickle, Stored, values_in
from harness.wire.errors import Failure
from harness.wire.tasks import Pickled
from harness.workloads.base import Ask, Case, CheckedInput, InputContext, Shape, Workload
from harness.workloads.sending import SentFunction

MOVE = 2.0**-10  # far more than float32's allowance, and too little to change an input's nature
TITLES = {"bound": "On the timed input", "second": "On a second input"}


def _is_same(first: Operand, second: Operand) -> bool:
    if isinstance(first, Pickle) and isinstance(second, Pickle):
        return first.buffers == second.buffers and (
            first.path == second.path or _have_same_bytes(first.path, second.path)
        )
    (ours,), (theirs,) = values_in([first]), values_in([second])
    return ours == theirs or theirs.holds(ours.mapped())


def _have_same_bytes(first: str, second: str) -> bool:
    with suppress(OSError):
        return filecmp.cmp(first, second, shallow=False)
    return False


def _is_another(first: Sample, second: Sample) -> bool:
    """With other values, and with arrays of the same shapes, so that it needs no other kernel."""

    def form(operand: Operand) -> object:
        if isinstance(operand, Pickle):
            return None
        return type(operand), tuple(operand.shape), values_in([operand])[0].dtype

    return [*map(form, first)] == [*map(form, second)] and not all(map(_is_same, first, second))


def calling(ask: Ask, pickled: Pickled | None, file: str | None) -> Any:
    """Return what calls the user's function of `accept` on two stored results."""

    def call(got: Stored, expected: Stored) -> bool:
        try:
            return bool(ask(messages.CallAccept(pickled, file, got, expected)))
        except Failure as failure:
            raise Failure("error", f"your accept function failed: {failure.reason}") from None

    return call


class CrossCheckedWorkload(Workload):
    """The user's functions. They have no proven bound, so they are checked against each other."""

    file: str | None = None
    """The full path of the workload file that defines it, if one does."""
    keeps_dtypes = False
    """Whether the inputs are timed in the dtypes that they come in."""
    spelling: str
    """How its user gives an `accept` of {}."""

    def __init__(self) -> None:
        self.parameters = {}
        self.input_sizes: dict[str, int] = {}
        """By the case's text."""
        self.accept: str | None = None
        """The run's rule, or the name of its function."""
        self.accept_function: SentFunction | None = None

    @property
    def keeps_results(self) -> bool:
        """Whether a function of the user's is to see the results as they were returned."""
        return bool(self.accept_function)

    def shape_from(self, numbers: Shape) -> Shape:
        return numbers

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        return self.input_sizes.get(case.text, 0), 0  # the outputs are not known before a call

    def sample(self, context: InputContext, second: bool) -> Sample | None:
        """The inputs as they come. Given ones have no `second`."""
        raise NotImplementedError

    def _timed_as(self, context: InputContext, sample: Sample) -> Sample:
        return sample if self.keeps_dtypes else cast(sample, context.dtype)

    def inputs(self, context: InputContext) -> Sample:
        sample = self._timed_as(context, self.sample(context, second=False) or [])
        return written(sample, context.store)

    def reference(self, context: InputContext) -> Function | None:
        return None

    def rule(self, context: InputContext) -> Rule | None:
        if self.accept and (function := self.accept_function):
            assert context.ask
            return Rule(self.accept, calling(context.ask, function.pickled, self.file))
        return Rule(self.accept) if self.accept else None

    def without_a_rule(self, context: InputContext, inputs: Inputs) -> Checks:
        reference = self.reference(context)
        return CrossCheck(inputs, context.functions, reference, self.spelling).checks()

    def checked_inputs(self, context: InputContext, operands: Sequence[Any]) -> list[CheckedInput]:
        second: Sample = []
        with suppress(Failure):
            second = self._timed_as(context, self.sample(context, second=True) or [])
        if is_invented := not _is_another(operands, second):
            reach = max(MOVE, 4 * context.dtype.eps)
            second = moved(operands, reach, seed=0, whole_numbers=not has_fractions(operands))
        samples = [operands, second] if _is_another(operands, second) else [operands]
        inputs = Inputs(list(samples), context.dtype, context.store, is_invented)
        if rule := self.rule(context):
            reference = self.reference(context)
            checks = by_rule(inputs, context.functions, reference, rule, self.keeps_dtypes)
        else:
            checks = self.without_a_rule(context, inputs)
        return [
            CheckedInput(name, sample, own[None], TITLES[name], {f: c for f, c in own.items() if f})
            for name, sample, own in zip(TITLES, samples, checks, strict=False)
        ]
