"""Judging outputs by the user's own rule, `accept`, in place of the cross-check.

A rule is a function of two results, a text of limits such as "cosine=0.99,rtol=1e-3", or "any",
which asks for no check. Each output is held to the reference's, or else to the first function's.
Under every rule but "any", a *stale* function fails as well: one that gives the same output for two
different inputs (see `repeating.py`).

The *reference* is a function that the user trusts, and the *truth* is the result that the others
are held to. A *cell* is one function as it is timed on one device, in one dtype and one mode, such
as eager (not compiled). The *row measures* "cosine" and "top1" are explained in `distances.py`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from harness.agreement.allowances import ANY_VALUES, Tolerances
from harness.agreement.comparison import Comparison, compare
from harness.agreement.distances import (
    PartPairs,
    holds_classes,
    is_one_row,
    least_cosine,
    numeric_pairs,
    top1_agreement,
)
from harness.agreement.outcome import Evidence, Outcome
from harness.agreement.quoting import quote
from harness.agreement.repeating import STALE_OUTCOME, find_stale
from harness.agreement.result_check import (
    ANY_FUNCTION,
    Checks,
    ResultCheck,
    finite_or_none,
    mode_key,
    untestable_outcome,
)
from harness.agreement.result_parts import Part, Result, read_result
from harness.agreement.runs import (
    DOUBLE,
    SINGLE,
    Function,
    Inputs,
    Runs,
    drop_refused_input,
    run_all,
)
from harness.model.accept import ANY, COSINE, LARGEST_DIFFERENCE, TOP1, distance_text, parse_limits
from harness.model.key import EAGER
from harness.wire.arrays import AS_RETURNED, Outputs, Stored
from harness.wire.errors import Failure

# The measures for which a rule can set a minimum. Each is 1 for outputs that are equal.
ROW_MEASURES = {COSINE: least_cosine, TOP1: top1_agreement}
ROUNDING_SLACK = 1e-12  # a row's cosine with itself may fall this far short of 1


@dataclass(frozen=True)
class Rule:
    """What the user has said is close enough."""

    text: str
    """The rule as the user wrote it, or the name of the user's function."""
    function: Callable[[Stored, Stored], bool] | None = None
    """Calls the user's function on two pickled results, the one under test and the expected one.
    It is None for a rule that is a text."""

    @property
    def limits(self) -> dict[str, float]:
        """The limits in the text, such as {"cosine": 0.99}. A function and "any" have none."""
        return {} if self.function else parse_limits(self.text)

    @property
    def tolerances(self) -> Tolerances | None:
        """The rule's rtol and atol, with 0 for one that is left out. None means it has neither."""
        limits = self.limits
        if "rtol" not in limits and "atol" not in limits:
            return None
        return Tolerances(limits.get("rtol", 0), limits.get("atol", 0))

    @property
    def is_any(self) -> bool:
        """Whether the rule is "any", which passes everything."""
        return not (self.function or self.limits)


@dataclass(frozen=True)
class AcceptCheck(ResultCheck):
    """Judges a function's outputs for one input by the user's rule. It ignores `allowances`."""

    rule: Rule = field(default=Rule(ANY))

    @property
    def method(self) -> str:
        return self.criterion

    def judge(self, outputs: Outputs) -> Outcome:
        """Return the verdict on a cell's outputs, with the distances that were measured."""
        truth = read_result(self.truth)
        allowances = dict.fromkeys(truth, self.rule.tolerances or ANY_VALUES)
        comparison = compare(read_result(outputs), truth, allowances)
        error = finite_or_none(comparison.error)
        # The outcome gets a `measured` dict of its own, because that is filled in below.
        outcome = replace(self.prior_outcome, accept=self.rule.text, error=error, measured={})
        # Report the largest difference, unless the rule's only limits are on row measures.
        if error is not None and (self.rule.tolerances or not self.rule.limits):
            outcome.measured[LARGEST_DIFFERENCE] = error
        if outcome.failure or self.rule.is_any:
            return outcome
        if self.rule.function is None:
            return self._judge_by_limits(outcome, comparison, truth)

        # Under the key AS_RETURNED is the whole result, pickled as the function returned it.
        if self.rule.function(outputs[AS_RETURNED], self.truth[AS_RETURNED]):
            return outcome
        failure = "it returned False"
        distance = distance_text(outcome.measured)
        if distance:
            failure += f"; {distance}"
        return self._rejected(outcome, failure)

    def _judge_by_limits(self, outcome: Outcome, comparison: Comparison, truth: Result) -> Outcome:
        """Judge by a rule that is a text. `comparison` has already applied its rtol and atol."""
        aligned = comparison.aligned
        is_all_text = all(part.is_text for part in truth.values())
        if TOP1 in self.rule.limits and is_all_text and len(aligned) == len(truth):
            # The texts are predicted classes. top1 lets some differ, so `difference` is ignored.
            pairs = {name: (aligned[name], true_part) for name, true_part in truth.items()}
        elif comparison.difference:
            difference = comparison.difference
            return self._rejected(outcome, difference.text + difference.output_clause)
        else:
            pairs = numeric_pairs(aligned, truth)
        for measure in self.rule.limits:
            if measure in ROW_MEASURES:
                outcome = self._judge_by_measure(outcome, measure, pairs)
        return outcome

    def _judge_by_measure(self, outcome: Outcome, measure: str, pairs: PartPairs) -> Outcome:
        """Record the worst output's value of a row measure, and fail if it is under the limit.

        `pairs` has each output's array under test and its true array, by the output's name.
        """
        scores = {}
        for name, (got, truth) in pairs.items():
            if math.prod(truth.shape) == 0:
                continue
            if _can_measure(measure, truth):
                scores[name] = ROW_MEASURES[measure](got, truth)
                if measure == TOP1 and is_one_row(truth) and not holds_classes(truth):
                    outcome.unchecked = "a vector is one row, so top1 saw only its largest element"
            elif not truth.is_text and self.rule.tolerances is None:
                outcome.unchecked = f"{measure} says nothing of a single number"
        if not scores:
            nothing_was_checked = bool(outcome.unchecked) and not outcome.measured
            return replace(outcome, nothing_checked=nothing_was_checked)

        worst_output = min(scores, key=lambda name: scores[name])
        worst_score = scores[worst_output]
        outcome.measured[measure] = worst_score
        if outcome.failure or worst_score >= self.rule.limits[measure] - ROUNDING_SLACK:
            return outcome
        failure = f"it has {distance_text({measure: worst_score})}"
        if worst_output:
            failure += f" in {quote(worst_output)}"
        return self._rejected(outcome, failure)

    def _rejected(self, outcome: Outcome, failure: str) -> Outcome:
        """Return the outcome of outputs that do not meet the rule."""
        cause = f"not close enough {self.criterion}"
        return replace(
            outcome, failure=failure, cause=cause, evidence=Evidence.PATTERN, nothing_checked=False
        )


def _can_measure(measure: str, truth: Part) -> bool:
    """Return whether a row measure says anything of an output that is not empty."""
    if measure == TOP1 and holds_classes(truth):
        return True
    return math.prod(truth.shape) > 1 and not truth.is_text


def checks_by_rule(
    inputs: Inputs,
    functions: Sequence[Function],
    reference: Function | None,
    rule: Rule,
    keeps_dtypes: bool,
) -> Checks:
    """Run the functions, and return the checks that hold their cells to the user's rule.

    The truth is the reference in float64, or else the first function in the timed dtype. If the
    harness has narrowed the inputs to less than float32, that function is run in float32 instead.
    `keeps_dtypes` is true if the arguments are still in the dtypes that the user passed, so that
    nothing was narrowed.

    For each input, a dict is returned that maps a function's name to its check. The key
    `ANY_FUNCTION` holds the default.
    """
    is_narrowed = inputs.dtype.bits < SINGLE.bits and not keeps_dtypes
    precisions = [SINGLE, inputs.stored_as] if is_narrowed else [inputs.stored_as]
    if rule.is_any:  # nothing is checked, so a second input would be wasted
        del inputs.samples[1:]
    try:
        all_runs = run_all(functions, inputs, precisions)
    except Failure:
        if not reference:
            raise
        all_runs = []
    truth = Runs.collect(reference, inputs, [DOUBLE]) if reference else all_runs[0]
    drop_refused_input(inputs, all_runs, truth)

    truth_name = "the file's reference" if reference else truth.shown_name
    if truth.input_precision != inputs.stored_as:
        truth_name += f" in {truth.input_precision.name}"
    criterion = "nothing" if rule.is_any else f"to {truth_name} by your rule, {rule.text}"
    prior_outcome = _prior_outcome(rule, truth)
    judges = [truth] if reference else all_runs
    # A judge shows whether the output ought to change with the input. The functions may be meant to
    # differ, so a judge need not agree with the function that it judges.
    stale_runs = find_stale(all_runs, judges, inputs, agree_on_first_input=lambda *_: True)
    is_held_to_itself = len(all_runs) == 1 and not reference and not is_narrowed

    checks = []
    for input_index, outputs in enumerate(truth.outputs):
        # An input that the harness invented serves only to show a stale result, so the rule does
        # not apply to it.
        input_rule = rule if input_index in inputs.user_indices else Rule(ANY)
        check = AcceptCheck(
            truth=outputs,
            allowances={},
            dtype=inputs.dtype,
            criterion=criterion,
            prior_outcome=prior_outcome,
            rule=input_rule,
        )
        by_function: dict[str | None, ResultCheck] = {ANY_FUNCTION: check}
        if input_index > 0:
            for runs in stale_runs:
                by_function[runs.name] = replace(check, prior_outcome=STALE_OUTCOME)
        elif is_held_to_itself and not prior_outcome.nothing_checked:
            # The eager output is the truth itself, though other modes can be checked against it.
            alone = Outcome(
                unchecked="there is no reference and no other function", nothing_checked=True
            )
            by_function[mode_key(truth.name, EAGER)] = replace(check, prior_outcome=alone)
        checks.append(by_function)
    return checks


def _prior_outcome(rule: Rule, truth: Runs) -> Outcome:
    """Return the outcome that every verdict starts from: which outputs the rule cannot test."""
    if rule.is_any:
        return Outcome(unchecked='you asked for no check, with accept "any"', nothing_checked=True)
    if rule.function:  # it gets the whole result, and may be able to judge anything
        return Outcome()
    return replace(untestable_outcome(truth.first_result), unsupported=None)
