"""What workloads of the user's own functions share: two inputs, and how outputs are judged.

A function could be right on one input by luck, so each is checked on the timed input and on a
second one. The second is the user's if there is one. Otherwise it is invented by moving the first
one's floats a little. A sample is the list of operands of one call: its stored arrays, and perhaps
a pickle of its other arguments.

`accept` is the user's own rule for whether an output is close enough. It is either text, such as
"cosine=0.99", or a function of two results.
"""

import filecmp
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from harness.agreement.accepting import Rule, checks_by_rule
from harness.agreement.cross_check import CrossCheck
from harness.agreement.operands import Sample, cast, has_fractions, perturbed, write_changes
from harness.agreement.result_check import Checks
from harness.agreement.runs import Function, Inputs
from harness.wire import messages
from harness.wire.arrays import Operand, Pickle, Stored, values_in
from harness.wire.errors import Failure
from harness.wire.tasks import Pickled
from harness.workloads.base import Ask, Case, CheckedInput, InputContext, Shape, Workload
from harness.workloads.sending import SentFunction

# The relative change that makes an invented second input. It is far more than the error allowed in
# float32, and too little to change an input's nature.
MOVE = 2.0**-10
TITLES = {"bound": "On the timed input", "second": "On a second input"}
"""The words that introduce a mismatch, by the name of the checked input. The timed one is called
"bound" in every workload."""


def _is_same(first: Operand, second: Operand) -> bool:
    """Return whether two operands of one kind hold the same values."""
    if isinstance(first, Pickle) and isinstance(second, Pickle):
        if first.buffers != second.buffers:  # a buffer's file is named by its contents
            return False
        return first.path == second.path or _have_same_bytes(first.path, second.path)
    (first_values,) = values_in([first])
    (second_values,) = values_in([second])
    return first_values == second_values or second_values.equals(first_values.mapped())


def _have_same_bytes(first: str, second: str) -> bool:
    with suppress(OSError):
        return filecmp.cmp(first, second, shallow=False)
    return False


def _is_usable_second(first: Sample, second: Sample) -> bool:
    """Return whether `second` has other values than `first`, in arrays of the same forms.

    The same form means the same shape and dtype, and dense or sparse alike, so that the function
    needs no other kernel for it.
    """

    def form(operand: Operand) -> object:
        if isinstance(operand, Pickle):
            return None
        return type(operand), tuple(operand.shape), values_in([operand])[0].dtype

    have_same_forms = list(map(form, first)) == list(map(form, second))
    return have_same_forms and not all(map(_is_same, first, second))


def accept_caller(ask: Ask, pickled: Pickled | None, file: str | None) -> Any:
    """Return a function that has another process call the user's `accept` on two stored results.

    `ask` sends that process the request. The `accept` is `pickled`, a function that was passed to
    `harness.compare`, or if that is None, the ACCEPT of the workload file at the path `file`.
    """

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
    """Whether the inputs are timed in the dtypes that they come in, and not cast to the run's."""
    accept_template: str
    """How the user writes an `accept`, for advice in messages. {} stands for its value."""

    def __init__(self) -> None:
        self.parameters = {}
        self.input_sizes: dict[str, int] = {}
        """The number of elements in each case's inputs, by the case's text."""
        self.accept: str | None = None
        """The run's `accept` as text, or the name of its function. None if there is none."""
        self.accept_function: SentFunction | None = None
        """The run's `accept`, ready to be sent to another process. None unless it is a function."""

    @property
    def keeps_results(self) -> bool:
        """Whether results must also be kept as they were returned, for an `accept` function."""
        return bool(self.accept_function)

    def shape_from(self, numbers: Shape) -> Shape:
        return numbers

    def elements(self, case: Case, mode: str = "eager") -> tuple[float, float]:
        return self.input_sizes.get(case.text, 0), 0  # the outputs are not known before a call

    def sample(self, context: InputContext, second: bool) -> Sample | None:
        """Store and return the timed operands, or the second set, in the dtypes they come in.

        Return None if there is no second set, as when the user supplied the data.
        """
        raise NotImplementedError

    def _in_timed_dtype(self, context: InputContext, sample: Sample) -> Sample:
        return sample if self.keeps_dtypes else cast(sample, context.dtype)

    def inputs(self, context: InputContext) -> Sample:
        sample = self._in_timed_dtype(context, self.sample(context, second=False) or [])
        return write_changes(sample, context.store)  # a cast is only noted until this writes it

    def reference(self, context: InputContext) -> Function | None:
        """Return the function that gives the trusted answer, or None if the user gave none."""
        return None

    def rule(self, context: InputContext) -> Rule | None:
        """Return the user's rule for accepting an output, or None if there is none."""
        if not self.accept:
            return None
        if not self.accept_function:
            return Rule(self.accept)
        assert context.ask
        accepts = accept_caller(context.ask, self.accept_function.pickled, self.file)
        return Rule(self.accept, accepts)

    def default_checks(self, context: InputContext, inputs: Inputs) -> Checks:
        """Return the checks that apply when the user has given no rule."""
        reference = self.reference(context)
        return CrossCheck(inputs, context.functions, reference, self.accept_template).checks()

    def _inputs_to_check(
        self, context: InputContext, operands: Sample
    ) -> tuple[list[Sample], bool]:
        """Return the timed sample, with a second if possible, and whether that was invented."""
        second: Sample = []
        with suppress(Failure):
            second = self._in_timed_dtype(context, self.sample(context, second=True) or [])
        is_invented = not _is_usable_second(operands, second)
        if is_invented:
            move = max(MOVE, 4 * context.dtype.eps)  # enough to survive rounding to a half type
            # Whole numbers may be labels or masks, so they move only if there are no other floats.
            second = perturbed(operands, move, seed=0, whole_numbers=not has_fractions(operands))
        samples = [operands, second] if _is_usable_second(operands, second) else [operands]
        return samples, is_invented

    def checked_inputs(self, context: InputContext, operands: Sequence[Any]) -> list[CheckedInput]:
        samples, is_invented = self._inputs_to_check(context, operands)
        inputs = Inputs(list(samples), context.dtype, context.store, is_invented)
        rule = self.rule(context)
        if rule:
            reference = self.reference(context)
            checks = checks_by_rule(inputs, context.functions, reference, rule, self.keeps_dtypes)
        else:
            checks = self.default_checks(context, inputs)
        checked = []
        for name, sample, sample_checks in zip(TITLES, samples, checks, strict=False):
            # The key None holds the check for every function that has none under its own name.
            by_function = {function: check for function, check in sample_checks.items() if function}
            checked.append(
                CheckedInput(name, sample, sample_checks[None], TITLES[name], by_function)
            )
        return checked
