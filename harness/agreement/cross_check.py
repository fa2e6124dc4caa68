"""Checking the user's functions against each other, where no rule or bound says what is right.

The check asks two questions. Do the functions compute the same thing? And is each one's rounding
normal in the dtype that is timed? `CrossCheck.checks` takes these steps:

1. Each function is run in the widest precision that it accepts, normally float64 (`runs.py`).
2. Those whose output does not follow from their input get a fault (`repeating.py`).
3. The rest vote. The truth is the reference, or else the largest group of functions that are the
   same (`voting.py`, `sameness.py`). The functions outside that group get a fault.
4. Checks are built that fail the cells of a function with a fault, and hold every other cell's
   output to the truth, within normal rounding (`cell_checks.py`, `rounding.py`).

The *reference* is a function that the user trusts, and the *truth* is what outputs are held to. A
*cell* is one function as it is timed with one choice of device, dtype and other settings. A *fault*
is a failure that every cell of a function gets. A `Runs` holds what one function returned: its
`outputs` in the widest precision, and its `timed_outputs`. `SINGLE` and `DOUBLE` are float32 and
float64. Input 0 is the timed input. Input 1, if there is one, has other values: it is the user's,
or else the harness invents it. A *rule* is the user's own test of an output, given as `accept`.

The functions are taken in the order of their names, so the user's order does not sway the vote.
"""

from collections.abc import Sequence

import numpy as np

from harness.agreement.alignment import FormMismatch, align_result
from harness.agreement.allowances import finite_sizes
from harness.agreement.cell_checks import CheckBuilder
from harness.agreement.comparison import differences
from harness.agreement.faults import Fault, Faults, record_mismatch
from harness.agreement.remedies import Remedies, advice_for_unrepeatable
from harness.agreement.repeating import STALE_OUTCOME, UNREPEATABLE_CAUSE, find_stale
from harness.agreement.result_check import ANY_FUNCTION, Checks
from harness.agreement.result_parts import read_result
from harness.agreement.runs import (
    DOUBLE,
    SINGLE,
    Function,
    Inputs,
    Runs,
    drop_refused_input,
    run_all,
)
from harness.agreement.sameness import (
    FLOAT64_RTOL,
    SAME_FUNCTION_RTOL,
    Sameness,
    find_difference,
    is_zero_but_for_rounding,
)
from harness.agreement.voting import Group, Vote
from harness.wire.errors import Failure

DEPENDS_ON_DTYPE_NOTE = (
    "from float64 inputs its output is quite another, so it was judged in float32 alone: it "
    "depends on the dtype, as random numbers do, or it loses every digit"
)
# Two values that differ by more than this share of their size have no digit in common.
NO_COMMON_DIGIT_RTOL = 0.1


class CrossCheck:
    """Judges the functions against each other, for one set of inputs in one dtype."""

    def __init__(
        self,
        inputs: Inputs,
        functions: Sequence[Function],
        reference: Function | None,
        accept_template: str,
    ) -> None:
        """Run the reference and every function.

        Raise `Failure` if the reference fails, or if there is none and every function fails.
        `accept_template` is how this user writes a rule, with {} for the rule, such as "accept={}".
        """
        self.inputs = inputs
        self.functions = functions
        self.accept_template = accept_template
        self.faults: Faults = {}
        self.notes: list[str] = []
        """Warnings that apply to every function."""
        self.sameness = Sameness(inputs)
        self.reference = Runs.collect(reference, inputs, [DOUBLE]) if reference else None
        self.all_runs: list[Runs] = []
        """The functions that ran on the first input, in the order of their names."""
        try:
            self.all_runs = run_all(sorted(functions, key=lambda function: function.name), inputs)
        except Failure:
            # Every function failed. A reference is still enough to build the checks from.
            if not reference:
                raise
        # Input 1 is dropped if the failures on it suggest that it is invalid.
        drop_refused_input(inputs, self.all_runs, self.reference)

    def checks(self) -> Checks:
        """Decide which functions are right, and return the checks for their cells."""
        self._fail_unreliable()
        voters = self._without_faults(self.all_runs)
        if not voters and not self.reference:
            return self._checks_without_truth()

        for runs in voters:
            runs.measure_rounding(self.inputs)
        if self._float64_is_no_guide(voters):
            voters = [_float32_runs_only(runs) for runs in voters]
            self.notes.append(DEPENDS_ON_DTYPE_NOTE)
        # A function may return float64 and yet compute in float32. This corrects its `precision`.
        self.sameness.mark_hidden_float32([self.reference, *voters] if self.reference else voters)
        # A group's first member becomes its truth, so the most precise functions go first.
        voters.sort(key=lambda runs: runs.precision.eps)

        self._fail_stale(voters)
        voters = self._without_faults(voters)
        winners = Vote(voters, self.reference, self.sameness, self.faults).decide()
        return self._build_checks(self._without_narrower_than_float64(winners))

    def _without_faults(self, all_runs: Sequence[Runs]) -> list[Runs]:
        return [runs for runs in all_runs if runs.name not in self.faults]

    def _fail_unreliable(self) -> None:
        """Record a fault for each function that is unrepeatable, or fails on the second input."""
        has_second_input = len(self.inputs.samples) > 1
        for runs in self.all_runs:
            if not runs.is_repeatable(self.inputs):
                self._fail_unrepeatable(
                    runs.name, "called again on the same input, it gave another"
                )
            elif has_second_input and runs.second_input_failure:
                record_mismatch(
                    self.faults,
                    runs.name,
                    input_index=1,
                    cause="it fails on other values",
                    failure=runs.second_input_failure.reason,
                )

    def _fail_unrepeatable(self, name: str | None, failure: str) -> None:
        """Record a fault for an output that changes from call to call.

        `name` is a function's, or `ANY_FUNCTION` (None) for all that have no fault of their own.
        """
        record_mismatch(
            self.faults,
            name,
            input_index=0,
            cause=UNREPEATABLE_CAUSE,
            failure=failure,
            remedy=advice_for_unrepeatable(self.accept_template),
        )

    def _checks_without_truth(self) -> Checks:
        """Return checks that fail every cell, for a case in which every function has a fault."""
        self._fail_unrepeatable(ANY_FUNCTION, "there is no steady output to hold it to")
        # A check needs some truth for each input, so take the function that ran on the most.
        stand_in = max(self.all_runs, key=lambda runs: len(runs.outputs))
        return self._build_checks(Group([stand_in]))

    def _float64_is_no_guide(self, voters: Sequence[Runs]) -> bool:
        """Return whether the functions agree in float32, but float64 changes some results utterly.

        That happens with random numbers from a seed, which depend on the dtype that is asked for.
        """
        if self.reference or self.inputs.dtype != SINGLE:
            return False
        if any(len(runs.timed_outputs) < len(runs.outputs) for runs in voters):
            return False  # some function fails in float32
        first, *others = [read_result(runs.timed_outputs[0]) for runs in voters]
        if any(find_difference(other, first, SAME_FUNCTION_RTOL) for other in others):
            return False
        return any(_depends_on_dtype(runs) for runs in voters)

    def _fail_stale(self, voters: Sequence[Runs]) -> None:
        """Record a fault for each function that wrongly repeats its output for the second input.

        A *judge* shows that the output should change: it agrees with the function on the first
        input, and gives mostly other values for the second.
        """

        def agree_on_first_input(judge: Runs, candidate: Runs) -> bool:
            disagreement = self.sameness.disagreement(judge, candidate)
            return disagreement is None or disagreement.input_index > 0

        judges = [self.reference] if self.reference else voters
        for runs in find_stale(voters, judges, self.inputs, agree_on_first_input):
            self.faults[runs.name] = Fault(input_index=1, outcome=STALE_OUTCOME)

    def _without_narrower_than_float64(self, winners: Group) -> Group:
        """Where float64 is timed, fail and remove the winners that lose digits in a narrower type.

        The vote compared such a function only in its own precision. It may stay if its values are
        nonetheless as exact as float64's.
        """
        truth, *others = winners.members
        if self.inputs.dtype != DOUBLE or truth.precision != DOUBLE:
            return winners
        for runs in others:
            if runs.precision == DOUBLE:
                continue
            difference = find_difference(runs.first_result, truth.first_result, FLOAT64_RTOL)
            if difference:
                lost = "nine digits" if runs.precision == SINGLE else "most digits"
                record_mismatch(
                    self.faults,
                    runs.name,
                    input_index=0,
                    cause=f"the same function, losing {lost}: it computes in {runs.precision.name}",
                    failure=difference.neutral_text(runs.shown_name, truth.shown_name),
                )
        return Group([truth, *self._without_faults(others)])

    def _build_checks(self, winners: Group) -> Checks:
        builder = CheckBuilder(
            inputs=self.inputs,
            winners=winners,
            has_reference=self.reference is not None,
            faults=self.faults,
            notes=self.notes,
            sameness=self.sameness,
            remedies=self._remedies(),
        )
        return builder.build()

    def _remedies(self) -> Remedies:
        """Return a finder of rules to suggest, with the outputs that a rule would be tried on.

        A rule is not applied to an invented input. It holds outputs to the reference's, or else
        to those of the first function in the user's order.
        """
        input_count = len(self.inputs.user_indices)
        runs_by_function = {runs.function: runs for runs in self.all_runs}
        timed_outputs = []
        for function in self.functions:
            runs = runs_by_function.get(function)
            if runs and runs.timed_outputs:
                timed_outputs.append(runs.timed_outputs[:input_count])
        if self.reference:
            expected = self.reference.outputs[:input_count]
        elif timed_outputs:
            expected = timed_outputs[0]
        else:
            expected = []
        return Remedies(expected, timed_outputs, self.accept_template)


def _float32_runs_only(runs: Runs) -> Runs:
    """Return a function's timed runs in float32, as if it accepted nothing wider."""
    return Runs(runs.function, SINGLE, runs.timed_outputs, timed_outputs=runs.timed_outputs)


def _depends_on_dtype(runs: Runs) -> bool:
    """Return whether a function's timed result is nothing like its result in float64.

    That is so if they differ in form or in text, or if most values of some finite output have no
    digit in common. A result has a *part* for each named output, and a part's `sample` is an evenly
    spaced selection of its numbers.
    """
    try:
        timed = align_result(read_result(runs.timed_outputs[0]), runs.first_result)
    except FormMismatch:
        return True
    for name, wide_part in runs.first_result.items():
        if wide_part.is_text:
            if not np.array_equal(timed[name].values, wide_part.values):
                return True
            continue
        timed_sample, wide_sample = timed[name].sample, wide_part.sample
        if timed_sample.size == 0 or not np.isfinite(timed_sample).all():
            continue
        gaps = differences(timed_sample, wide_sample)
        is_far = gaps > NO_COMMON_DIGIT_RTOL * finite_sizes(wide_sample)
        if is_far.mean() > 0.5 and not is_zero_but_for_rounding([runs], name):
            return True
    return False
