"""Deciding whether two of the user's functions compute the same thing.

Both are run in float64, where rounding cannot hide a mistake, and must then be within 8 of
float32's roundings of each other. That leaves room for a constant held in float32, and for nothing
that a user could see. How sensitive they are to their inputs excuses nothing here, so a step such
as `>` against `>=` is a difference.

Where one of them does not compute in float64, they are compared in its precision, with the
allowance of `rounding.py`. Sensitivity then excuses a small difference, and a large one may be
either a mistake or rounding.

A `Runs` holds what one function returned, and its `first_result` is that for the timed input. An
*allowance* is how far an element may be from the `truth`, the result that `got` is compared with.
A *step* is a point at which a function's output jumps. To *move* an input is to change its floats a
little, at random. `SINGLE` and `DOUBLE` are float32 and float64.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from harness.agreement.allowances import Allowance, SameValues, finite_sizes, typical_size_of
from harness.agreement.comparison import Difference, compare
from harness.agreement.operands import as_decimals, float_arrays
from harness.agreement.result_parts import Result, read_result
from harness.agreement.rounding import UNITS, Sensitivity
from harness.agreement.runs import DOUBLE, SINGLE, Inputs, Runs, coarsest
from harness.wire.arrays import Array, is_float
from harness.wire.errors import Failure

# Two functions are the same if their float64 results are this close. In `benchmarks/ports`, which
# has functions ported between frameworks, right ports differed by at most 0.16 of one float32
# rounding, and wrong ones by 276 or more.
SAME_FUNCTION_RTOL = 8 * SINGLE.eps
# float64's own rounding stays under this, unless a function loses six digits.
FLOAT64_RTOL = 2.0**-33
# A larger difference between float32 results is taken for a jump across a step, and not rounding.
STEP_RTOL = 1e-3

# These are moves of the input, as shares of each value.
TINY_MOVE = 2.0**-40  # too small to show in float32
NOISE_MOVE = TINY_MOVE / 16  # it changes only a float64's last digits
OFF_STEP_MOVE = 2.0**-30  # after it, no input lies on a step

# A function ignores a move if less than this share of its values change.
IGNORES_MOVE_SHARE = 0.01
# It answers to the move, that is, it is affected by it, if more than this share do.
ANSWERS_TO_MOVE_SHARE = 0.5


@dataclass(frozen=True)
class Disagreement:
    """How two functions differ."""

    input_index: int
    """The first input on which they differ."""
    difference: Difference
    is_certain: bool
    """Whether it shows in float64 or in the results' forms, so that it cannot be mere rounding."""


def _float64_noise(runs: Runs, name: str, summarise: Callable[[Array], float]) -> float:
    """Return how far float64's rounding may move an output, judging by how far float32's does.

    `summarise` reduces the elements' errors to one figure. The result is 0 if none were measured.
    """
    errors = runs.float32_errors.get(name)
    if errors is None:
        return 0.0
    # The errors are multiples of float32's ε. UNITS is the margin that normal rounding is allowed.
    return UNITS * DOUBLE.eps * summarise(errors)


def _largest_size(values: Array) -> float:
    return float(finite_sizes(values).max(initial=0))


def is_zero_but_for_rounding(all_runs: Sequence[Runs], name: str) -> bool:
    """Return whether, in every function, an output is no larger than its float64 rounding error."""
    for runs in all_runs:
        part = runs.first_result.get(name)
        if part is None or not is_float(part.dtype):
            return False
        if _largest_size(part.sample) > _float64_noise(runs, name, _largest_size):
            return False
    return True


def same_value_allowances(
    results: Sequence[Result], rtol: float, all_runs: Sequence[Runs] = ()
) -> dict[str, Allowance]:
    """Return a `SameValues` allowance for each output of `results[0]`, which is the truth.

    The other results help to set each output's typical size. `all_runs` are the functions that made
    the results in float64. Their rounding errors set the *floor*, the absolute error that any
    element is allowed. Without them the floor is 0.
    """
    allowances: dict[str, Allowance] = {}
    for name in results[0]:
        typical_size = max(
            typical_size_of(result[name].sample) for result in results if name in result
        )
        if is_zero_but_for_rounding(all_runs, name):
            # The output is all noise, so the floor must cover the noisiest function.
            noises = [_float64_noise(runs, name, _largest_size) for runs in all_runs]
            floor = max(noises, default=0.0)
        else:
            # The most exact function sets the floor, so one that loses digits cannot excuse itself.
            floor = min(_float64_noise(runs, name, typical_size_of) for runs in all_runs)
        allowances[name] = SameValues(rtol, typical_size, floor)
    return allowances


def find_difference(
    got: Result, truth: Result, rtol: float, all_runs: Sequence[Runs] = ()
) -> Difference | None:
    """Return how two results differ beyond `same_value_allowances`, or None if they do not."""
    allowances = same_value_allowances([truth, got], rtol, all_runs)
    return compare(got, truth, allowances).difference


def largest_error(got: Result, truth: Result) -> float:
    """Return the largest absolute difference of two results, or NaN if their forms differ."""
    return compare(got, truth, same_value_allowances([truth], rtol=0)).error


def _are_equal_in_float64(first: Runs, other: Runs) -> bool:
    """Return whether two functions agree on the first input to within float64's own rounding."""
    return (
        find_difference(other.first_result, first.first_result, FLOAT64_RTOL, [first, other])
        is None
    )


class Sameness:
    """Compares functions on one case's inputs, and caches what takes further calls to find out."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.sensitivity = cache(self._sensitivity)
        """Takes a function's `Runs`, and returns what derives its allowances for rounding."""
        self.disagreement = cache(self._disagreement)
        """Takes two functions' `Runs`, and returns how they differ, or None if they do not."""

    def _sensitivity(self, runs: Runs) -> Sensitivity:
        return Sensitivity(runs, self.inputs)

    def _disagreement(self, first: Runs, other: Runs) -> Disagreement | None:
        """Return how `other` differs from `first` on the user's inputs, or None if it does not."""
        precision = coarsest(first.precision, other.precision)
        both = [first, other]
        for input_index in self.inputs.user_indices:
            got, truth = other.result(input_index), first.result(input_index)
            if precision == DOUBLE:
                difference = find_difference(got, truth, SAME_FUNCTION_RTOL, both)
            else:
                allowances = self.sensitivity(first).allowances(
                    input_index, precision, both, is_same_function=False
                )
                difference = compare(got, truth, allowances).difference
            if difference:
                is_certain = precision == DOUBLE or bool(difference.form_mismatch)
                return Disagreement(input_index, difference, is_certain)
        if precision == DOUBLE and self.inputs.stored_as == SINGLE:
            return self._disagreement_at_a_decimal(first, other)
        return None

    def _disagreement_at_a_decimal(self, first: Runs, other: Runs) -> Disagreement | None:
        """Look for a difference such as `x > 0.1` against `x >= 0.1`, which widening has hidden.

        A float32 0.1, once widened, is no longer float64's 0.1, so it misses the step. If the timed
        results are far apart, both functions are therefore run in float64 again, on the decimals
        that the float32 inputs stand for.
        """
        for input_index, got_outputs, true_outputs in zip(
            self.inputs.user_indices, other.timed_outputs, first.timed_outputs, strict=False
        ):
            timed_difference = find_difference(
                read_result(got_outputs), read_result(true_outputs), STEP_RTOL
            )
            if timed_difference is None:
                continue
            decimals = as_decimals(self.inputs.samples[input_index])
            with (
                suppress(Failure),
                first.function.result(decimals) as truth,
                other.function.result(decimals) as got,
            ):
                if find_difference(got, truth, SAME_FUNCTION_RTOL, [first, other]):
                    return Disagreement(input_index, timed_difference, is_certain=True)
        return None

    def mark_hidden_float32(self, all_runs: Sequence[Runs]) -> None:
        """Set `precision` to float32 for a function that returns float64, but rounds its inputs.

        Such a function differs a little from another one, and ignores a move of the input that is
        too small for float32 to hold, which the other one answers to.
        """
        if not float_arrays(self.inputs.samples[0]):
            return
        candidates = [runs for runs in all_runs if runs.precision == DOUBLE]
        if all(_are_equal_in_float64(candidates[0], runs) for runs in candidates[1:]):
            return
        # For each function, this is the share of its values that change, or None if it fails.
        shares = {runs: runs.share_changed_by_move(self.inputs, TINY_MOVE) for runs in candidates}
        most_responsive = max(candidates, key=lambda runs: shares[runs] or 0.0)
        if (shares[most_responsive] or 0.0) <= ANSWERS_TO_MOVE_SHARE:
            return
        for runs, share in shares.items():
            if share is None or share >= IGNORES_MOVE_SHARE:
                continue
            is_near = (
                find_difference(runs.first_result, most_responsive.first_result, STEP_RTOL) is None
            )
            if is_near and not _are_equal_in_float64(most_responsive, runs):
                runs.precision = SINGLE

    def measure_noise(self, runs: Runs) -> float | None:
        """Return how far a function's float64 output jumps when its input's last digits change.

        The input is moved off any step first, so what still jumps is rounding, as when large terms
        cancel. The result is the largest absolute change over two random moves. None means that the
        function failed on a moved input.
        """
        start = self.inputs.moved(self.inputs.cast(0, DOUBLE), OFF_STEP_MOVE, seed=1)
        jumps = []
        try:
            with runs.function.result(start) as before:
                for seed in (2, 3):
                    with runs.function.result(self.inputs.moved(start, NOISE_MOVE, seed)) as after:
                        jumps.append(largest_error(after, before))
        except Failure:
            return None
        return max(jumps)
