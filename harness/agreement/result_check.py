"""The check that judges a cell's output, where the function is the user's.

A `ResultCheck` is built before any cell runs, by `cross_check.py`, `bounded.py` or `accepting.py`.
It holds the truth for one input, an allowance for each output, and what has already been learnt
about the function. Its `judge` method compares a cell's output with that truth.

A *cell* is one function as it is timed with one choice of device, dtype and other settings. The
*truth* is the result that is taken to be right, and `got` is the one under test. An *output*, or
`Part`, is one named array of a result, and a lone array's name is "". An *allowance* is how far
each element may be from the truth. A *remedy* is advice on an `accept` rule, by which the user can
declare a failing output close enough.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final

import numpy as np

from harness.agreement.alignment import align_result
from harness.agreement.allowances import are_integers, finite_sizes, typical_size_of
from harness.agreement.comparison import (
    Allowances,
    Comparison,
    Difference,
    compare,
    differences,
    piece_pairs,
)
from harness.agreement.outcome import Evidence, Outcome
from harness.agreement.remedies import Remedy
from harness.agreement.result_parts import Part, Result, read_result
from harness.agreement.runs import SINGLE
from harness.model.dtypes import Dtype
from harness.wire.arrays import OPAQUE, Array, Outputs, is_float
from harness.wire.changes import widened

# A relative difference over this is a jump: it is more than rounding to any dtype moves a value.
JUMP_RTOL = 2.0**-6
# The most values by which two cells' outputs are compared with each other.
MAX_COMPARABLE_VALUES = 2**20

NUMBER_WORDS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
REORDERED_NOTE = "it gives the same values under the same labels, but in another order"


def finite_or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None


def untestable_outcome(truth: Result, loose_outputs: Collection[str] = ()) -> Outcome:
    """Return an outcome that says which outputs no check against this truth can test, and why.

    `loose_outputs` names the outputs whose allowance is as large as their values. If every output
    can be tested, the outcome is a plain pass.
    """
    if not truth:
        reason = "it returns nothing that can be compared, and changes no argument"
        return Outcome(unchecked=reason, nothing_checked=True)
    if all(math.prod(part.shape) == 0 for part in truth.values()):
        return Outcome(
            unchecked="the output is empty, so nothing was checked", nothing_checked=True
        )

    nan_outputs = [name for name, part in truth.items() if _is_all_nan(part)]
    opaque_outputs = [name for name, part in truth.items() if _has_opaque_object(part)]
    noisy_outputs = [name for name in loose_outputs if name not in nan_outputs]
    outputs_by_reason = {
        "every true value is NaN": nan_outputs,
        "there is a function or an object whose contents cannot be compared": opaque_outputs,
        "rounding alone is as large as the values": noisy_outputs,
    }
    clauses = []
    for reason, names in outputs_by_reason.items():
        if names == [""]:
            clauses.append(reason)
        elif names:
            clauses.append(f"in {', '.join(map(repr, names))}, {reason}")

    outcome = Outcome(unchecked="; ".join(clauses) or None)
    untestable_count = len(nan_outputs) + len(opaque_outputs) + len(noisy_outputs)
    outcome.nothing_checked = untestable_count == len(truth)
    if len(nan_outputs) == len(truth):
        outcome.unsupported = f"nothing could be checked: {outcome.unchecked}"
    return outcome


def _is_all_nan(part: Part) -> bool:
    if part.size == 0 or part.flat_indices is not None or not is_float(part.dtype):
        return False
    return all(np.isnan(widened(part.piece(piece))).all() for piece in part.pieces)


def _has_opaque_object(part: Part) -> bool:
    """Return whether a part holds the text that stands for an object with unreadable contents."""
    return part.is_text and any(text.startswith(OPAQUE) for text in part.values.flat)


def _count_jumps(got: Part, truth: Part, count_fractions: bool) -> int:
    """Return how many elements are far from the truth's, which is called a jump.

    A jump happens when rounding tips a value across a threshold, or breaks a tie the other way. Two
    different whole numbers count, as from an `argmax` or a `floor`. Other values count only with
    `count_fractions`, since a 16-bit type's ordinary rounding may move them that far.
    """
    if truth.is_text:
        return 0
    count = 0
    typical_size = typical_size_of(truth.sample)
    for pair in piece_pairs(got, truth):
        gaps = differences(pair.got, pair.truth)
        if are_integers(pair.got, pair.truth):
            count += int((gaps > 0).sum())
            continue
        is_far = gaps > JUMP_RTOL * finite_sizes(pair.truth)
        if not is_far.any():
            continue
        got_values = widened(pair.got[is_far])
        true_values = widened(pair.truth[is_far])
        is_jump = (got_values == got_values.round()) & (true_values == true_values.round())
        if count_fractions:
            # A value near zero may be far off relative to itself, so the typical size counts too.
            is_jump |= gaps[is_far] > JUMP_RTOL * typical_size
        count += int(is_jump.sum())
    return count


@dataclass(frozen=True)
class ResultCheck:
    """Judges a function's outputs for one input, element by element."""

    truth: Outputs
    allowances: Allowances
    dtype: Dtype
    """The dtype of the cells that it judges."""
    criterion: str
    """A phrase for the user, such as "against the file's float64 reference, within ..."."""
    prior_outcome: Outcome = field(default_factory=Outcome)
    """What was learnt about the function before its cell ran. Every verdict starts as a copy of
    this, so a failure here fails the cell whatever its output is."""
    remedy: Callable[[Outputs], Remedy] | None = None
    """Suggests an `accept` rule for outputs that fail. None means that none is suggested."""
    fallback_cause: str = ""
    """The cause to report for wrong values, if `rounding_units` is None."""
    rounding_units: int | None = None
    """The allowances as a multiple of normal rounding (see `rounding.py`), from which a failure's
    lost digits are counted. It is set only if a run in a wider precision has shown the function to
    be right, so that any error here comes from rounding."""
    float64_allowances: Allowances | None = None
    """Narrower allowances for a float64 cell. Exceeding them earns only a warning."""
    is_advisory: bool = False
    """Whether a failure is only a warning, as on an input that the harness invented."""

    @property
    def method(self) -> str:
        """How outputs are checked, in words for the report."""
        return f"every element {self.criterion}"

    def comparable(self, outputs: Outputs) -> Array:
        """Return the first numbers of each output, in the truth's order, as one float64 vector.

        Two cells' outputs are compared with each other by these vectors.
        """
        parts = align_result(read_result(outputs), read_result(self.truth)).values()
        head = slice(MAX_COMPARABLE_VALUES // max(len(parts), 1))
        vectors = [np.zeros(0)]
        for part in parts:
            if not part.is_text:
                # The view makes two real numbers of each complex one.
                vectors.append(widened(part.piece(head)).view(np.float64))
        return np.concatenate(vectors)

    def judge(self, outputs: Outputs) -> Outcome:
        """Return the verdict on a cell's outputs, with a remedy if they fail."""
        truth, got = read_result(self.truth), read_result(outputs)
        comparison = compare(got, truth, self.allowances)
        outcome = replace(
            self.prior_outcome,
            error=finite_or_none(comparison.error),
            bound_used=finite_or_none(comparison.allowance_used),
        )
        if outcome.failure:
            return self._with_remedy(outcome, outputs)
        unsupported = self._unsupported_reason(comparison.aligned, truth)
        if unsupported:
            return replace(outcome, unsupported=unsupported)
        if comparison.difference:
            return self._with_remedy(self._as_failure(outcome, comparison.difference), outputs)
        return self._with_caveats(outcome, comparison, got, truth)

    def _with_remedy(self, outcome: Outcome, outputs: Outputs) -> Outcome:
        """Return a failed outcome with a suggested `accept` rule, where that would help."""
        if self.remedy is None or outcome.remedy or outcome.is_advisory or outcome.is_stale:
            return outcome
        remedy = self.remedy(outputs)
        return replace(outcome, remedy=remedy.advice, cause=remedy.cause or outcome.cause)

    def _with_caveats(
        self, outcome: Outcome, comparison: Comparison, got: Result, truth: Result
    ) -> Outcome:
        """Return the outcome of outputs that have passed, with what the user should still know."""
        if self.is_advisory:  # the notes on the user's own input are enough
            return replace(outcome, notes=())
        notes = list(outcome.notes)
        unchecked_reason = outcome.unchecked

        names_are_reordered = got.keys() == truth.keys() and list(got) != list(truth)
        rows_are_reordered = any(part.is_reordered for part in comparison.aligned.values())
        if names_are_reordered or rows_are_reordered:
            notes.append(REORDERED_NOTE)

        if self.float64_allowances:
            difference = compare(comparison.aligned, truth, self.float64_allowances).difference
            if difference:
                notes.append(
                    "it agrees to float32's precision, and not to float64's, so it or the truth "
                    "holds a constant or takes a step in float32, or loses digits: "
                    + difference.neutral_text("it", "the truth")
                )
                unchecked_reason = unchecked_reason or "it agrees to only about seven digits"

        count_fractions = self.rounding_units is not None and self.dtype.bits >= SINGLE.bits
        jumps = 0
        for name, true_part in truth.items():
            jumps += _count_jumps(comparison.aligned[name], true_part, count_fractions)
        if jumps and not unchecked_reason:
            unchecked_reason = (
                f"at a tie or a step, rounding could explain that {jumps:,} of its values differ"
            )
        return replace(outcome, notes=notes, unchecked=unchecked_reason)

    def _as_failure(self, outcome: Outcome, difference: Difference) -> Outcome:
        """Return the outcome of outputs that differ from the truth."""
        if self.is_advisory:
            failure = difference.neutral_text("it", "the others")
        elif difference.form_mismatch:
            failure = difference.text
        else:
            failure = f"{difference.text} (checked {self.criterion})"
        cause = "" if difference.form_mismatch else self._likely_cause(difference)
        # Without a cause before it, the clause must not start with its separator.
        cause = (cause + difference.output_clause).removeprefix("; ")
        return replace(
            outcome,
            failure=failure,
            cause=cause or None,
            evidence=Evidence.PATTERN,
            unsupported=None,
            is_advisory=self.is_advisory,
        )

    def _unsupported_reason(self, got: Result, truth: Result) -> str | None:
        """Return why the function cannot be judged in this dtype, or None if it can."""
        if self.is_advisory:
            return None
        for name, part in got.items():
            true_part = truth[name]
            if not (is_float(part.dtype) and is_float(true_part.dtype)):
                continue
            if self.dtype.stored_as == "bfloat16" and part.dtype.name == "float32":
                return "it computes bfloat16 arrays in float32, and returns float32"
            is_in_timed_dtype = part.dtype in (self.dtype.storage, self.dtype.complex)
            if is_in_timed_dtype and _largest_finite_size(true_part) > self.dtype.largest:
                return f"the true result overflows {self.dtype.name}"
        return None

    def _likely_cause(self, difference: Difference) -> str:
        """Return why an element is wrong. If the function is right in float64, it is rounding."""
        if not self.rounding_units:
            return self.fallback_cause
        got = np.asarray(difference.got)
        dtype_name = self.dtype.name
        if is_float(got.dtype) and not np.isfinite(widened(got)):
            return f"the same function in float64, but in {dtype_name} it overflows or gives NaN"
        if not is_float(got.dtype) or math.isinf(difference.excess):
            return f"the same function in float64, but not in {dtype_name}"

        error_in_units = difference.excess * self.rounding_units
        # Each factor of ten beyond normal rounding is one decimal digit lost.
        digits_lost = round(math.log10(error_in_units))
        digits_in_dtype = self.dtype.bits * math.log10(2)
        if digits_lost >= digits_in_dtype:
            return "the same function, losing every digit"
        count = NUMBER_WORDS[digits_lost] if digits_lost < len(NUMBER_WORDS) else str(digits_lost)
        noun = "digit" if digits_lost == 1 else "digits"
        return f"the same function, losing {count} {noun}"


def _largest_finite_size(part: Part) -> float:
    return float(max((finite_sizes(part.piece(piece)).max() for piece in part.pieces), default=0))


Checks = Sequence[Mapping[str | None, ResultCheck]]
"""For each input, the checks for its cells. A key is a function's name, `mode_key(name, mode)`
for one mode of it, or `ANY_FUNCTION`. A cell takes the most specific one that there is."""

ANY_FUNCTION: Final = None
"""The key of the check for every function that has no check of its own."""


def mode_key(function: str, mode: str) -> str:
    """Return the key in `Checks` for one function in one mode, such as eager or compiled."""
    return f"{function}/{mode}"
