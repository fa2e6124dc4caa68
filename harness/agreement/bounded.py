"""Checking a user's functions with the `bound` function of their workload file.

A workload file is a Python file in which the user defines the functions to time. Its `bound`
returns the absolute error allowed in each element. If it has one, the functions do not vote on
which is right: every output is simply compared with the *truth*, the output that is trusted, within
that bound.

The functions are checked on the timed input, and may be checked on a second one. If the user's code
supplies no second input, the harness may *invent* one by changing the first one's floats a little.
A mismatch on an invented input is *advisory*: it is only a warning.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from harness.agreement.alignment import FormMismatch, regroup
from harness.agreement.allowances import Allowance, Bound
from harness.agreement.operands import Sample
from harness.agreement.remedies import Remedies
from harness.agreement.result_check import Checks, ResultCheck, untestable_outcome
from harness.agreement.result_parts import Result, read_result
from harness.agreement.runs import DOUBLE, Function, Inputs, Runs, drop_refused_input, run_all
from harness.wire.arrays import Outputs
from harness.wire.errors import Failure


def checks_from_file_bound(
    inputs: Inputs,
    functions: Sequence[Function],
    reference: Function | None,
    bound: Callable[[Sample], Outputs],
    accept_template: str,
) -> Checks:
    """Return a check for each input, which holds an output to the truth within the file's `bound`.

    The truth is the output of the file's `reference`. If that is None, it is the output of the
    first function that runs in the widest precision, usually float64. `accept_template` is how this
    user writes an `accept` rule, such as "accept={}", for the advice that comes with a failure.
    """
    runs = _run_functions(functions, inputs, has_reference=reference is not None)
    if reference:
        truth = Runs.collect(reference, inputs, [DOUBLE])
        truth_description = "the file's float64 reference"
    else:
        truth = min(runs, key=lambda run: run.input_precision.eps)
        truth_description = f"{truth.shown_name} run in {truth.input_precision.name}"
    drop_refused_input(inputs, runs, truth)  # removes the second input if it seems to be invalid

    checks: list[dict[str | None, ResultCheck]] = []
    for input_index, true_outputs in enumerate(truth.outputs):
        true_result = read_result(true_outputs)
        bounds = read_result(bound(inputs.cast(input_index, DOUBLE)))
        check = ResultCheck(
            true_outputs,
            _allowances_from_bounds(bounds, true_result),
            inputs.dtype,
            f"against {truth_description}, within the file's bound",
            untestable_outcome(true_result),  # names the outputs that cannot be tested, if any
            remedy=Remedies(
                expected=truth.outputs, timed_outputs=[], accept_template=accept_template
            ).for_input(input_index),
            is_advisory=input_index not in inputs.user_indices,
        )
        checks.append({None: check})  # the key None means that it applies to every function
    return checks


def _run_functions(
    functions: Sequence[Function], inputs: Inputs, has_reference: bool
) -> list[Runs]:
    """Run the user's functions on the inputs, if their outputs are needed.

    Without a reference, one of them supplies the truth. With one, they are run only to learn
    whether they can run on a second input that the harness invented by perturbing the user's.
    """
    if not has_reference:
        return run_all(functions, inputs)
    if not inputs.second_is_invented:
        return []
    try:
        return run_all(functions, inputs)
    except Failure:  # none ran even on the first input, which says nothing about the second
        return []


def _allowances_from_bounds(bounds: Result, truth: Result) -> dict[str, Allowance]:
    """Return an allowance for each output, by broadcasting its bound to the output's shape."""
    # Stack or split the bounds so that they have the outputs' names. If that cannot be done they
    # stay as they are, and the loop reports any output that has no fitting bound.
    with suppress(FormMismatch):
        bounds = regroup(bounds, truth)
    allowances: dict[str, Allowance] = {}
    for name, part in truth.items():
        bound_name = name if name in bounds else ""  # a lone, unnamed bound serves every output
        try:
            limits = bounds[bound_name].dense()
            # The zeros that a sparse truth does not store are all held to the smallest limit.
            smallest_limit = float(limits.min(initial=np.inf))
            limits = np.broadcast_to(limits, part.shape)
            allowances[name] = Bound(limits, part.flat_indices, smallest_limit)
        except (KeyError, ValueError):
            raise Failure("error", f"its file's bound does not fit the output {name!r}") from None
    return allowances
