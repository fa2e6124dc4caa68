"""Holding a function's named arrays against the truth, each element within its own allowance."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness.agreement.outcome import (
    Evidence,
    Outcome,
    finite_max,
    number,
    share,
    worst_of,
    wrong_form,
)
from harness.model.dtypes import Dtype
from harness.wire.arrays import BLOCK, Array, Outputs, blocks, is_float

Arrays = dict[str, Array]
SMALL_BYTES = 2**20  # read, since every mapping holds a file open and a model has hundreds
JUMP = 2.0**-6  # of a value: more than rounding to any dtype moves it
NUMBERS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]


def loaded(outputs: Outputs, like: Arrays | None = None) -> Arrays:
    """With `like`, a list of rows and the array that they would make count as the same."""
    maps = ((name, output.mapped()) for name, output in outputs.items())
    arrays = {name: array.copy() if array.nbytes < SMALL_BYTES else array for name, array in maps}
    if not like or arrays.keys() == like.keys():
        return arrays
    rows = [str(place) for place in range(max(len(arrays), len(like)))]
    if [*like] == [""] and [*arrays] == rows and len({a.shape for a in arrays.values()}) == 1:
        lone = len(rows) == 1 and arrays["0"].shape == like[""].shape
        return {"": arrays["0"] if lone else np.stack([*arrays.values()])}
    if [*arrays] == [""] and [*like] == rows:
        whole = arrays[""]
        if len(rows) == 1 and whole.shape == like["0"].shape:
            return {"0": whole}
        if whole.shape[:1] == (len(rows),):
            return {row: whole[int(row), ...] for row in rows}
    return arrays


def widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def differences(got: Array, truth: Array) -> Array:
    """Integers are subtracted as integers. NaN and infinity are right where the truth has them."""
    if not (is_float(got.dtype) or is_float(truth.dtype)):
        ours, theirs = got.astype(np.uint64), truth.astype(np.uint64)
        gaps = np.where(got > truth, np.subtract(ours, theirs), np.subtract(theirs, ours))
        return np.asarray(np.maximum(gaps, got != truth), np.float64)
    got, truth = widened(got), widened(truth)
    with np.errstate(all="ignore"):
        return np.where((got == truth) | (np.isnan(got) & np.isnan(truth)), 0.0, abs(got - truth))


@dataclass(frozen=True)
class Divergence:
    """The first output that is not as it should be, and its worst element."""

    output: str
    form: Outcome | None = None
    """If it is its shape, its dtype or the names of the outputs that are wrong."""
    place: Sequence[int] = ()
    got: Any = None
    expected: Any = None
    allowed: float = 0.0
    failing: int = 0
    size: int = 0
    excess: float = math.inf

    @property
    def where(self) -> str:
        return f"; the first output that diverges is {self.output!r}" if self.output else ""

    @property
    def text(self) -> str:
        if self.form:
            return self.form.failure or ""
        figures = self.got, self.expected, self.allowed
        return worst_of(self.failing, self.size, self.size, self.place, *figures)

    def between(self, ours: str, theirs: str) -> str:
        """Taking neither for the truth."""
        if self.form:
            return f"in {ours}, {self.text} as in {theirs}"
        got, expected = (repr(number(x)).replace("nan", "NaN") for x in (self.got, self.expected))
        return (
            f"element {list(self.place)} is {got} in {ours} and {expected} in {theirs}; "
            f"{self.failing:,} of {self.size:,} differ"
        )


def _compare_one(name: str, got: Array, truth: Array, allowed: Array) -> tuple[float, Divergence]:
    """The largest error, and the worst element whether it fails or not."""
    limits, flat, true = np.broadcast_to(allowed, got.shape), got.reshape(-1), truth.reshape(-1)
    errors, worst, at, failing = [0.0], 0.0, 0, 0
    for part in blocks(got.size, 1):
        gaps, limit = differences(flat[part], true[part]), limits.flat[part]
        used = np.where(np.isinf(limit), 0, share(gaps, limit))
        errors.append(gaps.max())
        failing += int((used > 1).sum())
        if used.max() > worst:
            worst, at = float(used.max()), part.start + int(used.argmax())
    if not failing:
        return float(np.max(errors)), Divergence(name, excess=worst)
    place = tuple(map(int, np.unravel_index(at, got.shape)))
    figures = got[place], truth[place], float(limits[place])
    return float(np.max(errors)), Divergence(name, None, place, *figures, failing, got.size, worst)


def compare(got: Arrays, truth: Arrays, allowed: Arrays) -> tuple[Outcome, Divergence | None]:
    """The outcome has the figures alone, and none unless every output has the right shape."""
    if got.keys() != truth.keys():
        form = Outcome(f"it returned the arrays {list(got)}, expected {list(truth)}")
        return Outcome(), Divergence("", form)
    found = []
    for name, true in truth.items():
        kinds = {
            "c" if each.kind == "c" else is_float(each) for each in (got[name].dtype, true.dtype)
        }
        if wrong := wrong_form(
            got[name], true.shape, (got[name] if len(kinds) == 1 else true).dtype
        ):
            found.append((math.nan, Divergence(name, wrong)))
        else:
            found.append(_compare_one(name, got[name], true, allowed[name]))
    errors, excesses = np.array([(error, each.excess) for error, each in found]).T
    outcome = Outcome(error=finite_max(errors), bound_used=finite_max(excesses))
    return outcome, next((each for _, each in found if each.excess > 1), None)


def has_numbers(truth: Array) -> bool:
    return not (truth.size and is_float(truth.dtype) and np.isnan(widened(truth)).all())


def _jumps(got: Array, truth: Array) -> int:
    """How many elements are another whole number than the truth's, by more than a last digit."""
    count, flat, true = 0, got.reshape(-1), truth.reshape(-1)
    for part in blocks(got.size, 1):
        ours, theirs = widened(flat[part]), widened(true[part])
        whole = (ours == ours.round()) & (theirs == theirs.round())
        least = JUMP * abs(theirs) if is_float(got.dtype) else 0
        count += int((whole & (differences(flat[part], true[part]) > least)).sum())
    return count


def _rough(found: Divergence) -> str:
    return (
        "it agrees to float32's precision, and not to float64's, so it or the truth holds a "
        "constant or takes a step in float32, or loses digits: "
        f"{found.between('it', 'the truth')}"
    )


@dataclass(frozen=True)
class ArraysCheck:
    truth: Outputs
    allowed: Arrays
    dtype: Dtype
    criterion: str
    """Against what, and within what."""
    other_dtypes: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For each output, those that it may have beside the working one."""
    known: Outcome = field(default_factory=Outcome)
    """What was found of the function before its cell's output is seen."""
    units: int | None = None
    """What the allowance is in units of normal rounding, if the function is known to be right."""
    ideal: Arrays | None = None
    """A narrower allowance, which it is only warned for exceeding."""

    @property
    def method(self) -> str:
        return f"every element {self.criterion}"

    def comparable(self, outputs: Outputs) -> Array:
        truth = loaded(self.truth)
        got, some = loaded(outputs, truth), slice(BLOCK // len(truth))
        flats = (widened(got[name].reshape(-1)[some]) for name in truth)
        return np.concatenate([flat.view(np.float64) for flat in flats])

    def judge(self, outputs: Outputs) -> Outcome:
        truth = loaded(self.truth)
        got = loaded(outputs, truth)
        figures, diverging = compare(got, truth, self.allowed)
        outcome = replace(self.known, error=figures.error, bound_used=figures.bound_used)
        if outcome.failure:
            return outcome
        for name in truth if got.keys() == truth.keys() else ():
            if unfit := self._unfit(name, got[name], truth[name]):
                diverging = Divergence(name, unfit)
            if diverging and diverging.output == name:
                break
        if not diverging:
            if not outcome.unchecked and (ties := sum(_jumps(got[n], truth[n]) for n in truth)):
                why = (
                    f"at a tie or a step, rounding could explain that {ties:,} of its values differ"
                )
                outcome = replace(outcome, unchecked=why)
            rough = compare(got, truth, self.ideal)[1] if self.ideal else None
            return replace(outcome, notes=[*outcome.notes, _rough(rough)]) if rough else outcome
        if diverging.form and diverging.form.unsupported:
            return replace(outcome, unsupported=diverging.form.unsupported)
        cause = (
            (diverging.form and diverging.form.cause) or self._cause(diverging)
        ) + diverging.where
        failure = diverging.text + f" (checked {self.criterion})" * (not diverging.form)
        cause = cause.removeprefix("; ")
        return replace(
            outcome,
            failure=failure,
            cause=cause or None,
            evidence=Evidence.PATTERN,
            unsupported=None,
        )

    def _unfit(self, name: str, got: Array, truth: Array) -> Outcome | None:
        if not (is_float(truth.dtype) and is_float(got.dtype)):
            return None  # frameworks differ in the width of their integers, and that harms nobody
        working = self.dtype.complex if truth.dtype.kind == "c" else self.dtype.storage
        if (
            got.dtype == working
            and abs(truth[np.isfinite(truth)]).max(initial=0) > self.dtype.largest
        ):
            return Outcome(unsupported=f"the true result overflows {self.dtype.name}")
        promoted = (working.name, got.dtype.name) == ("bfloat16", "float32")
        if got.dtype.name in self.other_dtypes.get(name, ()) and not promoted:
            return None
        return wrong_form(got, truth.shape, working)

    def _cause(self, diverging: Divergence) -> str:
        if diverging.form or not self.units:
            return ""
        same = "the same function in float64"
        if not np.isfinite(widened(np.asarray(diverging.got))):
            return f"{same}, but in {self.dtype.name} it overflows or gives NaN"
        if not is_float(np.asarray(diverging.got).dtype) or math.isinf(diverging.excess):
            return f"{same}, but not in {self.dtype.name}"
        held = self.dtype.bits * math.log10(2)
        digits = round(math.log10(diverging.excess * self.units))
        if digits >= held:
            return "the same function, losing every digit"
        count = NUMBERS[digits] if digits < len(NUMBERS) else digits
        return f"the same function, losing {count} digit{'s' * (digits != 1)}"
