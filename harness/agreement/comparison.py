"""Comparing a user's result with the truth, each element within its allowance.

Throughout, `got` is the result under test, and `truth` is the one that is taken to be right. An
*output*, or `Part`, is one named array of a result. An element's *allowance* is the largest
absolute difference that it may have. To *align* `got` is to put its values in the truth's order
(see `alignment.py`). Large outputs are compared a piece at a time, so that memory stays bounded.

A dense part stores all of its elements. The *stored values* of a sparse part are only those that
are not zero.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from harness.agreement.alignment import FormMismatch, align_part, regroup
from harness.agreement.allowances import Allowance, are_integers
from harness.agreement.outcome import error_over_tolerance
from harness.agreement.quoting import quote
from harness.agreement.result_parts import Part, Result
from harness.wire.arrays import Array
from harness.wire.changes import widened

Allowances = Mapping[str, Allowance]
"""An allowance for each output, by the output's name."""

# A quoted text starts this many characters before the first one that differs.
CONTEXT_CHARACTERS = 20


def differences(got: Array, truth: Array) -> Array:
    """Return the absolute difference of each pair of elements, in float64.

    Equal elements differ by 0, and so do two NaNs or two like infinities. Unequal texts differ by
    infinity, and a NaN differs from a number by NaN.
    """
    if truth.dtype == object:
        return np.where(got == truth, 0.0, np.inf)
    if are_integers(got, truth):
        return _integer_differences(got, truth)
    got, truth = widened(got), widened(truth)
    with np.errstate(all="ignore"):
        are_equal = (got == truth) | (np.isnan(got) & np.isnan(truth))
        return np.where(are_equal, 0.0, abs(got - truth))


def _integer_differences(got: Array, truth: Array) -> Array:
    """Return absolute differences, subtracting first because float64 would round large integers."""
    # In uint64, the larger minus the smaller is right even where they are negative.
    got_unsigned = got.astype(np.uint64)
    true_unsigned = truth.astype(np.uint64)
    gaps = np.where(
        got > truth,
        np.subtract(got_unsigned, true_unsigned),
        np.subtract(true_unsigned, got_unsigned),
    )
    # Unequal integers differ by at least 1, even −1 and 2⁶⁴ − 1, which are the same in uint64.
    return np.asarray(np.maximum(gaps, got != truth), np.float64)


@dataclass(frozen=True)
class Difference:
    """How one output fails a comparison: in its form, or else at its worst element."""

    output: str
    """The output's name. It is empty for a lone array, or if the outputs' names are what differ."""
    form_mismatch: str | None = None
    """How the names, shapes or labels differ. If this is set, the fields below mean nothing."""
    subscript: str = ""
    """Where the worst element is, such as "[2, 0]"."""
    got: Any = None
    """The worst element's value."""
    expected: Any = None
    """The worst element's true value."""
    allowed: float = 0.0
    """The absolute difference that the worst element was allowed."""
    failing_count: int = 0
    element_count: int = 0
    excess: float = math.inf
    """The worst element's error as a multiple of its allowance."""

    @property
    def output_clause(self) -> str:
        """A clause that names the output, to append to a message. It is empty if it has no name."""
        if not self.output:
            return ""
        return f"; the first output that diverges is {quote(self.output)}"

    @property
    def text(self) -> str:
        """A message that says what the output holds, and what was expected."""
        if self.form_mismatch:
            return self.form_mismatch
        got, expected = self._quote_values()
        within = "" if isinstance(self.got, str) else f" within {self.allowed:.2g}"
        verb = "fails" if self.failing_count == 1 else "fail"
        return (
            f"{self._element_name} is {got}, expected {expected}{within}; "
            f"{self.failing_count:,} of {self.element_count:,} elements {verb}"
        )

    def neutral_text(self, got_name: str, truth_name: str) -> str:
        """Return a message that gives both functions' values, and calls neither of them right."""
        if self.form_mismatch:
            return f"in {got_name}, against {truth_name}, {self.form_mismatch}"
        got, expected = self._quote_values()
        return (
            f"{self._element_name} is {got} in {got_name} and {expected} in {truth_name}; "
            f"{self.failing_count:,} of {self.element_count:,} differ"
        )

    @property
    def _element_name(self) -> str:
        is_scalar = self.subscript == "[]"
        return "the value" if is_scalar else f"element {self.subscript}"

    def _quote_values(self) -> tuple[str, str]:
        """Return `got` and `expected` for a message. Long texts are shown where they diverge."""
        start = 0
        if isinstance(self.got, str):
            start = max(_first_unequal_index(self.got, self.expected) - CONTEXT_CHARACTERS, 0)
        return quote(self.got, start), quote(self.expected, start)


def _first_unequal_index(text: str, other_text: str) -> int:
    """Return the index of the first character at which two texts differ, or 0 if they are equal."""
    for index, (character, other_character) in enumerate(zip_longest(text, other_text)):
        if character != other_character:
            return index
    return 0


@dataclass
class Comparison:
    """What comparing a result, or one output of it, with the truth has shown."""

    difference: Difference | None = None
    """The first output that fails. It is None if they all pass."""
    error: float = 0.0
    """The largest absolute difference. It is NaN if some output could not be aligned."""
    allowance_used: float = 0.0
    """The largest ratio of an element's error to its allowance, so that over 1 is a failure. It too
    is NaN if some output could not be aligned."""
    aligned: Result = field(default_factory=dict)
    """The outputs that could be aligned with the truth, as they are after aligning."""


@dataclass(frozen=True)
class PiecePair:
    """The same stretch of elements from two aligned parts, as flat arrays."""

    got: Array
    truth: Array
    truth_slice: slice | None
    """Which of the truth's stored values these are. It is None for a sparse truth's zeros."""
    indexed_part: Part
    """The part whose `subscript` method can say where these elements are."""
    start: int
    """The index of the first of these elements among the stored values of `indexed_part`."""


def piece_pairs(got: Part, truth: Part) -> Iterator[PiecePair]:
    """Yield the elements of two aligned parts, a piece at a time."""
    for piece in truth.pieces:
        yield PiecePair(got.piece(piece), truth.piece(piece), piece, truth, piece.start)
    if got.extra_values:  # where a sparse truth is zero and `got` is not
        for piece in got.extra_values.pieces:
            values = got.extra_values.piece(piece)
            zeros = np.zeros(len(values), truth.dtype)
            yield PiecePair(values, zeros, None, got.extra_values, piece.start)


def compare(got: Result, truth: Result, allowances: Allowances) -> Comparison:
    """Align `got` with the truth, and compare every element. Texts must always be equal."""
    try:
        got = regroup(got, truth)  # stacks or splits its outputs, to give them the truth's names
    except FormMismatch as error:
        return _form_failure("", error)
    total = Comparison()
    for name, true_part in truth.items():
        try:
            total.aligned[name] = align_part(got[name], true_part)
            comparison = _compare_part(name, total.aligned[name], true_part, allowances[name])
        except FormMismatch as error:
            comparison = _form_failure(name, error)
        if total.difference is None:
            total.difference = comparison.difference
        # Unlike `max`, `np.maximum` always keeps a NaN.
        total.error = float(np.maximum(total.error, comparison.error))
        total.allowance_used = float(np.maximum(total.allowance_used, comparison.allowance_used))
    return total


def _form_failure(name: str, error: FormMismatch) -> Comparison:
    difference = Difference(name, form_mismatch=str(error))
    return Comparison(difference, error=math.nan, allowance_used=math.nan)


def _compare_part(name: str, got: Part, truth: Part, allowance: Allowance) -> Comparison:
    """Compare one output, which has been aligned with the truth."""
    comparison = Comparison()
    failing_count = 0
    worst: Difference | None = None
    for pair in piece_pairs(got, truth):
        gaps = differences(pair.got, pair.truth)
        if truth.is_text:
            limits = np.zeros(())
        else:
            limits = allowance(pair.got, pair.truth, pair.truth_slice)
        limits = np.broadcast_to(limits, gaps.shape)
        # An infinite allowance passes anything, even a NaN.
        used = np.where(np.isinf(limits), 0, error_over_tolerance(gaps, limits))
        comparison.error = float(np.maximum(comparison.error, gaps.max()))
        failing_count += int((used > 1).sum())
        if used.max() > comparison.allowance_used:
            comparison.allowance_used = float(used.max())
            index = _index_of_largest_gap(gaps, candidates=used == comparison.allowance_used)
            worst = Difference(
                name,
                subscript=pair.indexed_part.subscript(pair.start + index),
                got=pair.got[index],
                expected=pair.truth[index],
                allowed=float(limits[index]),
                element_count=math.prod(truth.shape),
                excess=comparison.allowance_used,
            )
    if failing_count and worst:
        comparison.difference = replace(worst, failing_count=failing_count)
    return comparison


def _index_of_largest_gap(gaps: Array, candidates: Array) -> int:
    """Return the index of the largest gap where the mask is true. NaN counts as the largest."""
    return int(np.argmax(np.where(candidates, np.nan_to_num(gaps, nan=np.inf), -1)))


def share_changed(got: Result, original: Result) -> float:
    """Return the share of values, from 0 to 1, that differ at all. It is 1 if the forms differ."""
    changed_count = 0
    total_count = 0
    try:
        got = regroup(got, original)
        for name, part in original.items():
            for pair in piece_pairs(align_part(got[name], part), part):
                changed_count += int((differences(pair.got, pair.truth) != 0).sum())
                total_count += len(pair.got)
    except FormMismatch:
        return 1.0
    return changed_count / max(total_count, 1)
