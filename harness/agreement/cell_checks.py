"""Turning what the cross-check has found into the checks that judge each cell's output.

By this point the functions have voted. The leader of the winning group is the truth, and the losers
have faults. This module settles how close to the truth an output must be, and then builds, for each
input, a default check and a variant of it for each function that needs one.

A *cell* is one of the user's functions as it is timed on one device, in one dtype and one mode,
such as eager (not compiled). The *reference* is a function that the user trusts. A `Runs` holds
what one function returned in the widest precision that it accepts. Input 0 is the timed input, and
input 1, if there is one, has other values. An *allowance* is how far an element may be from the
truth. Outside float64, it is a number of *units* of normal rounding (see `rounding.py`). A check's
`prior_outcome` holds the warnings, or the failure, that each of its verdicts starts from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.agreement.caveats import integer_overflow_note, output_dtype_note, tiny_values_caveat
from harness.agreement.comparison import Allowances
from harness.agreement.faults import Faults
from harness.agreement.operands import float_arrays
from harness.agreement.outcome import Outcome
from harness.agreement.remedies import Remedies
from harness.agreement.repeating import ignores_second_input
from harness.agreement.result_check import (
    ANY_FUNCTION,
    Checks,
    ResultCheck,
    mode_key,
    untestable_outcome,
)
from harness.agreement.result_parts import read_result
from harness.agreement.rounding import allowed_units, is_informative
from harness.agreement.runs import DOUBLE, Inputs, Runs, coarsest, result_precision
from harness.agreement.sameness import (
    FLOAT64_RTOL,
    SAME_FUNCTION_RTOL,
    Sameness,
    same_value_allowances,
)
from harness.agreement.voting import CANNOT_TELL, Group
from harness.model.dtypes import Dtype
from harness.model.key import EAGER


@dataclass
class CheckBuilder:
    """Builds the checks for one case in one dtype."""

    inputs: Inputs
    winners: Group
    """The functions that were found right. If there is a reference, it is their leader."""
    has_reference: bool
    faults: Faults
    """By a function's name, the failure that its cells get whatever they return."""
    notes: Sequence[str]
    """Warnings that apply to every function."""
    sameness: Sameness
    """What compared the functions. It has cached how sensitive each one is to its inputs."""
    remedies: Remedies
    """Suggests an `accept` rule that would pass an output which fails."""

    @property
    def truth(self) -> Runs:
        """The function whose outputs every cell is held to."""
        return self.winners.leader

    @property
    def winning_contenders(self) -> list[Runs]:
        """The winners without the reference, which is not timed."""
        return self.winners.members[1:] if self.has_reference else self.winners.members

    @cached_property
    def precision(self) -> Dtype:
        """The precision whose rounding an output is allowed.

        It is the coarsest of the truth's, the timed dtype and what the functions return. If every
        function returns a narrower type than it takes, that type is taken to be meant.
        """
        returned = []
        for runs in self.winning_contenders:
            if runs.timed_outputs:
                returned.append(result_precision(read_result(runs.timed_outputs[0])))
        finest_returned = min(returned, key=lambda dtype: dtype.eps, default=DOUBLE)
        precisions = [self.truth.precision, finest_returned]
        timed_operands = self.inputs.samples[0]
        if float_arrays(timed_operands):  # the timed dtype means nothing without float inputs
            precisions.append(self.inputs.dtype)
        return coarsest(*precisions)

    def build(self) -> Checks:
        """Return the checks for each input."""
        input_indices = range(len(self.truth.outputs))
        allowances = [self._allowances(input_index) for input_index in input_indices]
        prior_outcome = self._prior_outcome(allowances)
        criterion = self._criterion()
        checks = []
        for input_index in input_indices:
            default_check = ResultCheck(
                truth=self.truth.outputs[input_index],
                allowances=allowances[input_index],
                dtype=self.inputs.dtype,
                criterion=criterion,
                prior_outcome=prior_outcome,
                remedy=self.remedies.for_input(input_index),
                fallback_cause=f"it differs by more than normal rounding, and {CANNOT_TELL}",
                float64_allowances=self._float64_allowances(input_index),
                is_advisory=input_index not in self.inputs.user_indices,
            )
            checks.append(self._checks_by_function(default_check, input_index))
        return checks

    def _has_wider_run(self, runs: Runs) -> bool:
        """Return whether a function was run in a finer precision than outputs are judged in."""
        return runs.precision.eps < self.precision.operand_eps

    def _allowances(self, input_index: int) -> Allowances:
        """Return how far each output for one input may be from the truth."""
        if self.precision == DOUBLE:
            results = [runs.result(input_index) for runs in self.winners.members]
            return same_value_allowances(results, SAME_FUNCTION_RTOL, self.winners.members)
        # If the truth ran in a wider precision, the vote has already failed the functions that
        # really differ from it. Even a large jump in an output must then come from rounding.
        return self.sameness.sensitivity(self.truth).allowances(
            input_index,
            self.precision,
            self.winning_contenders,
            is_same_function=self._has_wider_run(self.truth),
        )

    def _float64_allowances(self, input_index: int) -> Allowances | None:
        """Return tighter allowances, which an output may exceed with only a warning.

        There are some only for the timed input, and only in float64. Otherwise return None.
        """
        if self.precision != DOUBLE or input_index > 0:
            return None
        results = [runs.first_result for runs in self.winners.members]
        return same_value_allowances(results, FLOAT64_RTOL, self.winners.members)

    def _prior_outcome(self, allowances: Sequence[Allowances]) -> Outcome:
        """Return the warnings for every function, and what the checks will not be able to test.

        `allowances` has those of each input.
        """
        outcome = untestable_outcome(self.truth.first_result, self._loose_outputs(allowances))
        notes = list(self.notes)
        overflow_note = integer_overflow_note(self.truth, self.inputs, allowances[0])
        if overflow_note:
            notes.append(overflow_note)
        outcome.notes = notes

        # This is true if float32 or float64 is timed, but outputs are judged in a 16-bit type. Only
        # types narrower than float32 are allowed fewer units.
        is_judged_in_half = allowed_units(self.precision) < allowed_units(self.inputs.dtype)
        if is_judged_in_half and not outcome.unchecked:
            outcome.unchecked = (
                f"a slip smaller than {self.precision.name}'s rounding would not show, "
                "as it is in use"
            )
        if not outcome.unchecked:
            other_winners = self.winners.members[1:]
            accept_template = self.remedies.accept_template
            outcome.unchecked = tiny_values_caveat(self.truth, other_winners, accept_template)
        return outcome

    def _loose_outputs(self, allowances: Sequence[Allowances]) -> list[str]:
        """Return the names of the outputs whose allowance swamps their values on every input."""
        results = [self.truth.result(input_index) for input_index in range(len(allowances))]

        def is_tested(name: str) -> bool:
            for result, allowed in zip(results, allowances, strict=True):
                if name in result and is_informative(result[name], allowed[name], self.precision):
                    return True
            return False

        return [name for name in self.truth.first_result if not is_tested(name)]

    def _criterion(self) -> str:
        """Return the phrase that tells the user what outputs are held to, and how closely."""
        if ANY_FUNCTION in self.faults:
            return "against the other functions, none of which could stand for the truth"
        if self.has_reference:
            truth_name = "the file's float64 reference"
        else:
            truth_name = f"{self.winners.names} run in {self.truth.precision.name}"
            if len(self.winners.members) == 1:
                truth_name += ", with no other function to hold it to"
        if self.precision == DOUBLE:
            limit = "8 of float32's roundings"
        else:
            unit_count = allowed_units(self.precision)
            limit = f"{unit_count} times its sensitivity to {self.precision.name}'s rounding"
        return f"against {truth_name}, within {limit}"

    def _checks_by_function(
        self, default_check: ResultCheck, input_index: int
    ) -> dict[str | None, ResultCheck]:
        """Return the checks for one input.

        A key is a function's name, `mode_key(name, mode)` for one mode of it, or `ANY_FUNCTION`
        (which is None) for the default. A cell takes the most specific one that there is.
        """
        checks: dict[str | None, ResultCheck] = {ANY_FUNCTION: default_check}
        for runs in self.winning_contenders:
            checks[runs.name] = self._winner_check(default_check, runs)

        is_alone = not self.has_reference and len(self.winners.members) == 1
        is_held_to_itself = is_alone and not self._has_wider_run(self.truth)
        if is_held_to_itself and not default_check.prior_outcome.nothing_checked:
            # The eager output is the truth itself, though other modes can be checked against it.
            checks[mode_key(self.truth.name, EAGER)] = self._as_untested(checks[self.truth.name])

        for name, fault in self.faults.items():
            if fault.input_index == input_index:
                prior_outcome = fault.outcome
            else:  # the fault is what must be reported, so the cell is not to end as unsupported
                prior_outcome = replace(default_check.prior_outcome, unsupported=None)
            checks[name] = replace(default_check, prior_outcome=prior_outcome)
            if name is not None:  # a check for one mode would take precedence over the fault
                checks.pop(mode_key(name, EAGER), None)

        if ANY_FUNCTION in self.faults:  # there is no truth, so no function may pass
            return {name: check for name, check in checks.items() if name in self.faults}
        return checks

    def _winner_check(self, default_check: ResultCheck, runs: Runs) -> ResultCheck:
        """Return the check for a function that was found right."""
        if default_check.is_advisory and ignores_second_input(runs):
            # The harness invented this input, and the function gives it the same output as the
            # first. That was found not to be a stale cache, so its cells may do the same.
            prior_outcome = Outcome(may_repeat=True)
        else:
            notes = list(default_check.prior_outcome.notes)
            rivals = [rival for rival in self.winning_contenders if rival is not runs]
            dtype_note = output_dtype_note(runs, rivals, self.inputs)
            if dtype_note:
                notes.append(dtype_note)
            prior_outcome = replace(default_check.prior_outcome, notes=notes)
        rounding_units = allowed_units(self.precision) if self._has_wider_run(runs) else None
        return replace(default_check, prior_outcome=prior_outcome, rounding_units=rounding_units)

    def _as_untested(self, check: ResultCheck) -> ResultCheck:
        """Return a check that reports that there was nothing independent to hold the output to."""
        reason = (
            f"there is no reference, no other function and no run wider than {self.precision.name}"
        )
        prior_outcome = replace(check.prior_outcome, unchecked=reason, nothing_checked=True)
        return replace(check, prior_outcome=prior_outcome)
