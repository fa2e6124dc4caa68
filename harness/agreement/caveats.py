"""Warnings about a user's functions whose outputs agree, and may still mislead.

A `Runs` holds what one function returned in the widest precision that it accepts, and its
`first_result` is that for the timed input. `truth` is the function that the others are held to.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from harness.agreement.alignment import align_result
from harness.agreement.allowances import finite_sizes
from harness.agreement.comparison import Allowances, compare, differences, piece_pairs
from harness.agreement.operands import float_arrays, with_change
from harness.agreement.quoting import quote
from harness.agreement.result_parts import Result, read_result
from harness.agreement.runs import DOUBLE, Inputs, Runs
from harness.model.dtypes import dtype_for_array
from harness.wire.arrays import is_float
from harness.wire.changes import Change
from harness.wire.errors import Failure

# Tiny values that pass are reported if they differ by more than this share of themselves.
TINY_VALUE_RTOL = 0.01
INTEGERS = "integers"  # what a note calls any dtype that is not a float


def integer_overflow_note(truth: Runs, inputs: Inputs, allowances: Allowances) -> str | None:
    """Return a note if widening the integer inputs to int64 changes the answer, or else None.

    The answer has changed if some element differs by more than `allowances` permit.
    """
    sample = inputs.cast(0, truth.input_precision)  # the operands of the timed input
    wide_sample = with_change(sample, _change_to_int64)
    if wide_sample == list(sample):  # there are no narrow integers
        return None
    with suppress(Failure), truth.function.result(wide_sample) as wide_result:
        difference = compare(wide_result, truth.first_result, allowances).difference
        if difference and not difference.form_mismatch:
            return (
                f"its integers wrap round: element {difference.subscript} is "
                f"{_quote_with_commas(difference.expected)}, "
                f"and from int64 it is {_quote_with_commas(difference.got)}"
            )
    return None


def _change_to_int64(dtype: np.dtype[Any]) -> Change | None:
    is_narrow_integer = dtype.kind in "iu" and dtype.itemsize < 8
    return Change("int64") if is_narrow_integer else None


def _quote_with_commas(value: Any) -> str:
    return f"{value:,}" if isinstance(value, np.integer) else quote(value)


def tiny_values_caveat(truth: Runs, others: Sequence[Runs], accept_template: str) -> str | None:
    """Return a warning if some values agree only because they are tiny beside the rest, or None.

    They may be zeros with some noise. Or they may be probabilities in a tail, of which one function
    has lost every digit. Only the user knows which. Only runs in float64 are looked at.

    `accept_template` is how this user writes an `accept` rule, such as "accept={}".
    """
    if truth.precision != DOUBLE:
        return None
    float64_runs = [runs for runs in others if runs.precision == DOUBLE]
    tallies = [_count_unlike_values(runs.first_result, truth.first_result) for runs in float64_runs]
    count, largest = max(tallies, default=(0, 0.0))
    if count == 0:
        return None
    rule = accept_template.format(f'"rtol={TINY_VALUE_RTOL:g}"')
    return (
        f"{count:,} of the values are tiny, {largest:.2g} at most, and differ by over "
        f"{TINY_VALUE_RTOL:.0%} of themselves. They may be zeros with noise. If they matter, as a "
        f"tail's probabilities do, give {rule}"
    )


def _count_unlike_values(got: Result, truth: Result) -> tuple[int, float]:
    """Return how many values differ by over TINY_VALUE_RTOL, and the size of the largest one."""
    count = 0
    largest = 0.0
    for name, part in align_result(got, truth).items():
        if part.is_text:
            continue
        for pair in piece_pairs(part, truth[name]):
            gaps = differences(pair.got, pair.truth)
            is_unlike = gaps > TINY_VALUE_RTOL * finite_sizes(pair.truth)
            if is_unlike.any():
                count += int(is_unlike.sum())
                largest_got = finite_sizes(pair.got[is_unlike]).max()
                largest_true = finite_sizes(pair.truth[is_unlike]).max()
                largest = max(largest, largest_got, largest_true)
    return count, largest


def output_dtype_note(runs: Runs, rivals: Sequence[Runs], inputs: Inputs) -> str | None:
    """Return a note if a function returns another dtype than it takes, or than its rivals return.

    It may then compute in another precision, which makes its time unfair to compare. `rivals` are
    the other functions that were found right. None means that there is nothing to note.
    """
    input_types = {_type_name(operand.dtype) for operand in float_arrays(inputs.samples[0])}
    output_dtypes = _timed_output_dtypes(runs)
    float_outputs = {name: dtype for name, dtype in output_dtypes.items() if is_float(dtype)}
    # A single number may be a Python float, which is float64 whatever computed it.
    array_names = {name for name, part in runs.first_result.items() if part.shape != ()}

    array_types = {
        _type_name(dtype) for name, dtype in float_outputs.items() if name in array_names
    }
    unexpected_types = array_types - input_types
    if input_types and unexpected_types:
        return (
            f"it returns {' and '.join(sorted(unexpected_types))} for "
            f"{inputs.dtype.stored_as} inputs, and may compute in that"
        )

    rival_dtypes = [_timed_output_dtypes(rival) for rival in rivals]
    for name, dtype in float_outputs.items():
        rival_types = {_type_name(dtypes[name]) for dtypes in rival_dtypes if name in dtypes}
        rival_types.discard(_type_name(dtype))
        # Where no input is a float, only the rivals show what precision to expect.
        rival_is_wider = not input_types and name in array_names and DOUBLE.name in rival_types
        if INTEGERS in rival_types or rival_is_wider:
            return f"it returns {dtype.name} where another returns {min(rival_types)}"
    return None


def _timed_output_dtypes(runs: Runs) -> dict[str, np.dtype[Any]]:
    """Return the dtype of each non-empty numeric output that a function gives the timed input."""
    if not runs.timed_outputs:
        return {}
    result = read_result(runs.timed_outputs[0])
    return {name: part.dtype for name, part in result.items() if part.size and not part.is_text}


def _type_name(dtype: np.dtype[Any]) -> str:
    """Return the name of a real or complex float's precision, or INTEGERS for any other dtype."""
    return dtype_for_array(dtype).name if is_float(dtype) else INTEGERS
