"""Measuring how close a variant of a model is to the original, over all the examples.

The *original* is the model as the user gave it, and its outputs are the *truth*. A *variant* is the
same model in another runtime, dtype or mode. The examples go through both in batches, and
`Accuracy` takes one batch at a time, since all the outputs together may not fit in memory.

An output is read as *rows* along its last axis, such as one embedding or one token's logits. An
output with a single number for each example makes one row of all the examples. Whole numbers and
text are taken for classes, which are either equal or not, and have no cosine.

With no rule of the user's, a variant may differ only by rounding. An element's *relative error* is
its error over its true size plus the root mean square of its output, so that elements near zero are
not held to more digits than their neighbours have.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from harness.agreement.distances import least_cosine
from harness.agreement.result_parts import Part
from harness.model.accept import COSINE, LARGEST_DIFFERENCE, TOP1, rounded_down
from harness.model.dtypes import Dtype
from harness.wire.arrays import Array, Outputs, blocks, is_float
from harness.wire.errors import Failure

# The relative error that rounding may explain, in multiples of the dtype's machine epsilon.
LEAST_ROUNDINGS = 64
# That is raised to this many times the original's own distance from a run in float64.
NOISE_MARGIN = 16
UNMEASURED_ROUNDINGS = 1024  # where the original cannot run in float64
HALF_ROUNDINGS = 32  # for the types of 11 bits or fewer, in which 1024 would allow anything
MOST_HALF_ERROR = 1 / 16  # even 32 of bfloat16's would let an error of a quarter pass
MOST_RELATIVE_ERROR = 2.0**-10  # a model that is noisier than this does not repeat itself
SLACK = 1e-12  # a row's cosine with itself may fall this far short of 1
BLOCK_ELEMENTS = 2**18


def rounding_allowance(dtype: Dtype, original: Dtype, noise: float | None) -> float:
    """Return the relative error that rounding may explain in a variant of this dtype.

    `noise` is the original's relative error against a float64 run, or None if there was none.
    """
    eps = max(dtype.operand_eps, original.eps)
    if eps >= MOST_RELATIVE_ERROR:
        return min(HALF_ROUNDINGS * eps, MOST_HALF_ERROR)
    if noise is None or eps > original.eps:
        return UNMEASURED_ROUNDINGS * eps
    return min(max(LEAST_ROUNDINGS * eps, NOISE_MARGIN * noise), MOST_RELATIVE_ERROR)


def line_up(got: Outputs, truth: Outputs) -> Outputs:
    """Return a variant's outputs under the truth's names. Raise Failure if they are not alike.

    They are matched by name if all have names that the truth has, and otherwise by order, since a
    file's outputs may be called anything. A variant may lack some of the truth's.
    """
    if not got or len(got) > len(truth):
        if not truth.keys() <= got.keys():
            counts = f"{len(got)} arrays, where the original returns {len(truth)}"
            raise Failure("mismatch", f"it returns {counts}")
        got = {name: got[name] for name in truth}
    if not got.keys() <= truth.keys():
        got = dict(zip(truth, got.values(), strict=False))
    for name, output in got.items():
        if output.shape != truth[name].shape:
            raise Failure(
                "mismatch",
                f"{_output_text(name)} has the shape {output.shape}, where the original's has "
                f"{truth[name].shape}",
            )
    return got


def _output_text(name: str) -> str:
    return f"its output “{name}”" if name else "its output"


@dataclass
class _Tally:
    """The measures of one output, over the batches so far."""

    cosine: float = 1.0
    rows: int = 0
    rows_with_same_top: int = 0
    largest_difference: float = 0.0
    relative_error: float = 0.0
    outside_tolerances: int = 0
    """The number of elements that are further off than the rule's rtol and atol allow."""
    classes: int = 0
    equal_classes: int = 0
    """For an output of whole numbers or text: how many there are, and how many are the truth's."""
    numbers: list[tuple[Array, Array]] = field(default_factory=list)
    """For an output with one number for each example: the variant's and the truth's, by batch."""


class Accuracy:
    """How close one variant is to the original."""

    def __init__(self, limits: Mapping[str, float]) -> None:
        """`limits` are those of the user's rule, such as {"cosine": 0.99}. There may be none."""
        self.limits = limits
        self.examples = 0
        self.missing: list[str] = []
        """The original's outputs that the variant does not return."""
        self._tallies: dict[str, _Tally] = {}

    def add(self, got: Outputs, truth: Outputs, batch_size: int, repeats: int = 0) -> None:
        """Add one batch's outputs, which are lined up. Its last `repeats` examples are left out."""
        self.examples += batch_size - repeats
        self.missing = [name for name in truth if name not in got]
        for name, output in got.items():
            values, true_values = output.mapped(), truth[name].mapped()
            if output.is_text or truth[name].is_text:
                values, true_values = _numbered(values, true_values)
            has_rows = true_values.ndim > 0 and len(true_values) == batch_size
            if has_rows:
                values, true_values = (a[: batch_size - repeats] for a in (values, true_values))
            if not true_values.size:
                continue
            tally = self._tallies.setdefault(name, _Tally())
            self._add_elements(tally, values.reshape(-1), true_values.reshape(-1))
            if not is_float(true_values.dtype):
                tally.classes += true_values.size
                tally.equal_classes += int(np.sum(values == true_values))
            elif true_values.size == (len(true_values) if has_rows else 1):
                tally.numbers.append((np.array(values).ravel(), np.array(true_values).ravel()))
            else:
                self._add_rows(tally, values, true_values, has_rows)

    @np.errstate(all="ignore")
    def _add_elements(self, tally: _Tally, values: Array, true_values: Array) -> None:
        parts = list(blocks(len(values), width=1, elements=BLOCK_ELEMENTS))
        squares = sum(float(np.sum(_finite_sizes(true_values[part]) ** 2)) for part in parts)
        typical = math.sqrt(squares / len(values)) if is_float(true_values.dtype) else 0.0
        for part in parts:
            got, truth = _widened(values[part]), _widened(true_values[part])
            are_same = (got == truth) | (np.isnan(got) & np.isnan(truth))
            errors = np.where(
                are_same, 0.0, np.nan_to_num(abs(got - truth), nan=np.inf, posinf=np.inf)
            )
            sizes = _finite_sizes(truth)
            scales = sizes + typical if is_float(true_values.dtype) else np.zeros_like(sizes)
            relative = np.where(are_same, 0.0, errors / scales)
            tally.largest_difference = max(tally.largest_difference, float(errors.max()))
            tally.relative_error = max(tally.relative_error, float(relative.max()))
            if "rtol" in self.limits or "atol" in self.limits:
                allowed = self.limits.get("atol", 0) + self.limits.get("rtol", 0) * sizes
                tally.outside_tolerances += int((errors > allowed).sum())

    def _add_rows(self, tally: _Tally, values: Array, true_values: Array, has_rows: bool) -> None:
        inner_axes = true_values.shape[1:] if has_rows else true_values.shape
        row_length = next(length for length in reversed(inner_axes) if length > 1)
        got, truth = (array.reshape(-1, row_length) for array in (values, true_values))
        tally.cosine = min(tally.cosine, least_cosine(Part(got), Part(truth)))
        if TOP1 not in self.limits:
            return
        same_tops = _same_tops(got, truth)
        tally.rows += len(same_tops)
        tally.rows_with_same_top += int(same_tops.sum())

    def _figures(self, tally: _Tally) -> dict[str, float]:
        """Return the measures that say something of one output, by name."""
        if tally.classes:
            return {TOP1: tally.equal_classes / tally.classes}
        if not tally.numbers:
            figures = {COSINE: tally.cosine}
            if tally.rows:
                figures[TOP1] = tally.rows_with_same_top / tally.rows
            return figures
        got, truth = (np.concatenate(side) for side in zip(*tally.numbers, strict=True))
        return {COSINE: least_cosine(Part(got), Part(truth))} if len(truth) > 1 else {}

    @property
    def measured(self) -> dict[str, float]:
        """Each measure at the output where it is worst. One that is not finite is left out."""
        worst: dict[str, float] = {}
        for tally in self._tallies.values():
            for measure, value in self._figures(tally).items():
                worst[measure] = min(worst.get(measure, 1.0), value)
        largest = max((tally.largest_difference for tally in self._tallies.values()), default=0.0)
        if math.isfinite(largest):
            worst[LARGEST_DIFFERENCE] = largest
        return worst

    @property
    def relative_error(self) -> float:
        """The largest relative error of any element."""
        return max((tally.relative_error for tally in self._tallies.values()), default=0.0)

    def unjudged_outputs(self) -> list[str]:
        """Return the outputs of which the rule's limits say nothing, as top1 does of a score."""
        if not self.limits or "rtol" in self.limits or "atol" in self.limits:
            return []
        return [
            name
            for name, tally in self._tallies.items()
            if not tally.classes and self.limits.keys().isdisjoint(self._figures(tally))
        ]

    @property
    def judges_nothing(self) -> bool:
        """Whether the rule's limits say nothing of any output."""
        return 0 < len(self.unjudged_outputs()) == len(self._tallies)

    def shortfall(self) -> str | None:
        """Return how the variant misses the rule's limits, or None if it meets them."""
        figures = {name: self._figures(tally) for name, tally in self._tallies.items()}
        for measure, worst in self.measured.items():
            limit = self.limits.get(measure)
            if limit is not None and worst < limit - SLACK:
                name = next(name for name in figures if figures[name].get(measure) == worst)
                return self._too_low(measure, worst, name)
        for name, tally in self._tallies.items():
            different = tally.classes - tally.equal_classes
            if different and self.limits.keys() == {COSINE}:
                return (
                    f"{different:,} of its {tally.classes:,} whole numbers{self._in(name)} differ, "
                    "which only a rule of top1 allows"
                )
            if tally.outside_tolerances:
                return (
                    f"{tally.outside_tolerances:,} of its elements{self._in(name)} are outside the "
                    f"tolerances, and the worst is off by {tally.largest_difference:.2g}"
                )
        return None

    def _too_low(self, measure: str, worst: float, name: str) -> str:
        """Say that a measure of one output is under the rule's limit."""
        figure, limit = rounded_down(worst), self.limits[measure]
        output = _output_text(name) if len(self._tallies) > 1 else "its output"
        if measure == TOP1:
            kept = f"the original's top answer only {100 * figure:.5g}% of the time"
            return f"{output} has {kept}, and you asked for {100 * limit:g}%"
        kept = f"a cosine of only {figure:g} with the original's"
        return f"{output} has {kept}, and you asked for {limit:g}"

    def _in(self, name: str) -> str:
        """Return the words that say which output is meant, if there are several."""
        return f" in “{name}”" if len(self._tallies) > 1 else ""

    def beyond_rounding(self, allowance: float) -> str | None:
        """Return how the variant differs by more than a relative error, or None if it does not."""
        for name, tally in self._tallies.items():
            if tally.relative_error > allowance:
                output, largest = _output_text(name), tally.largest_difference
                if math.isinf(largest):
                    return f"{output} differs in a NaN or an infinity"
                return f"{output} is off by up to {largest:.2g}, more than rounding explains"
        return None


def _numbered(got: Array, truth: Array) -> tuple[Array, Array]:
    """Return two arrays of text as numbers, which are equal where the texts are."""
    _, numbers = np.unique(np.stack([got.astype(str), truth.astype(str)]), return_inverse=True)
    got_numbers, true_numbers = numbers.reshape(2, *truth.shape)
    return np.asarray(got_numbers), np.asarray(true_numbers)


def _widened(values: Array) -> Array:
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def _finite_sizes(values: Array) -> Array:
    """Return the magnitudes in float64, with 0 for NaN and infinity."""
    return np.asarray(np.nan_to_num(abs(_widened(values)), nan=0.0, posinf=0.0))


def _same_tops(got: Array, truth: Array) -> Array:
    """Return, for each row, whether its largest element and its NaNs are where the truth's are."""
    same = []
    for rows in blocks(len(truth), truth.shape[1], BLOCK_ELEMENTS):
        ours, theirs = _widened(got[rows]).real, _widened(truth[rows]).real
        have_same_nans = (np.isnan(ours) == np.isnan(theirs)).all(axis=1)
        same.append((ours.argmax(axis=1) == theirs.argmax(axis=1)) & have_same_nans)
    return np.concatenate(same)
