"""Reducing an output to a few numbers, so that it can be compared with another machine's.

Outputs are too large to store with the results. A *sketch* multiplies each element by a random
sign, which is the same on every machine, and adds the elements up into 16 sums. The Euclidean
distance between two outputs' sums estimates the distance between the outputs themselves.

A sketch also has a *leeway*: how far rounding alone may have moved its sums. Two outputs agree if
their sums are no further apart than their two leeways together.

ε is a dtype's machine epsilon, the relative size of one rounding.
"""

import math
import zlib
from contextlib import suppress

import numpy as np

from harness.agreement.alignment import FormMismatch, align_result
from harness.agreement.outcome import Check, Outcome
from harness.agreement.result_check import ResultCheck
from harness.agreement.result_parts import Part, read_result
from harness.model.dtypes import DTYPES, Dtype
from harness.model.results import Sketch
from harness.wire.arrays import Array, Outputs, blocks, is_float
from harness.wire.changes import widened

SUM_COUNT = 16
# With 16 sums, a distance is overestimated by this factor less than once in 10²⁰.
SAFETY_FACTOR = 3
# The relative error that every leeway allows, in units of float32's ε, or of float64's for
# integers. Each of two outputs is allowed this much, as between two ports of a function.
ROUNDING_UNITS = 128
# An output whose error could not be measured is assumed to be off by this many of its dtype's ε.
UNCHECKED_UNITS = 16


def sketch_outputs(check: Check, outputs: Outputs, outcome: Outcome, dtype: Dtype) -> list[Sketch]:
    """Return the sketches of one call's outputs, for which `check` gave `outcome`.

    A built-in workload gets one sketch. A user's function gets one for each array, because each
    has its own scale and error. The list is empty if any sketch overflows.
    """
    relative_error = UNCHECKED_UNITS * dtype.eps if outcome.unchecked else 0.0
    if isinstance(check, ResultCheck):
        all_sketches = _sketch_each_array(outputs, check.truth, relative_error)
    else:
        all_sketches = [sketch(check.comparable(outputs), outcome.error or 0.0, relative_error)]
    if all(math.isfinite(array_sketch.leeway) for array_sketch in all_sketches):
        return all_sketches
    return []


@np.errstate(all="ignore")
def sketch(values: Array, error: float, relative_error: float = 0.0) -> Sketch:
    """Return the sketch of one array.

    `error` is the measured absolute error of an element. `relative_error` is a further error,
    assumed for floats that could not be checked. Both widen the leeway.
    """
    # Unlike a Generator's, a RandomState's stream is promised to stay the same in every NumPy.
    sign_source = np.random.RandomState(0)
    sums = np.zeros(SUM_COUNT)
    sum_of_squares = 0.0
    checksum = 0
    for block in blocks(values.size, width=1):
        reals = _read_reals(values, block)
        # Values that are not finite are left out of the sums, and go into a checksum instead.
        # An element's code is 1 for NaN, 2 for +inf, 3 for -inf, and 0 if it is finite.
        codes = np.select([np.isnan(reals), reals == np.inf, reals == -np.inf], [1, 2, 3])
        checksum = zlib.crc32(codes.astype(np.int8).tobytes(), checksum)
        padding = -reals.size % SUM_COUNT  # the zeros that make the size a multiple of SUM_COUNT
        reals = np.pad(np.where(codes, 0, reals), (0, padding))
        reals *= sign_source.randint(0, 2, reals.size, np.int8) * 2 - 1  # random signs, ±1
        sums += reals.reshape(-1, SUM_COUNT).sum(axis=0)
        sum_of_squares += np.square(reals).sum()

    if is_float(values.dtype):
        rounding = ROUNDING_UNITS * DTYPES["float32"].eps + SAFETY_FACTOR * relative_error
    else:
        rounding = ROUNDING_UNITS * DTYPES["float64"].eps
    # The two square roots turn errors per element into Euclidean distances over the whole array.
    leeway = SAFETY_FACTOR * error * math.sqrt(values.size) + rounding * math.sqrt(sum_of_squares)
    return Sketch(shape=list(values.shape), sums=sums.tolist(), not_finite=checksum, leeway=leeway)


def _sketch_each_array(
    outputs: Outputs, true_outputs: Outputs, relative_error: float
) -> list[Sketch]:
    """Return a sketch of each array that a user's function returned, in order of name.

    Each array's error is measured against its counterpart in `true_outputs`.
    """
    got = read_result(outputs)
    # The user's `accept` rule can pass an output whose form differs from the true output's. Such an
    # output is compared with itself, so its measured error is zero.
    truth = got
    with suppress(FormMismatch):
        true_result = read_result(true_outputs)
        got = align_result(got, true_result)
        truth = true_result

    array_sketches = []
    for name in sorted(truth):
        values = _as_numbers(got[name])
        error = _rms_difference(values, _as_numbers(truth[name]))
        array_sketches.append(sketch(values, error, relative_error))
    return array_sketches


def _as_numbers(part: Part) -> Array:
    """Return the values of one array of a result, with each string replaced by its checksum."""
    if not part.is_text:
        return part.values
    return np.array([zlib.crc32(text.encode(errors="replace")) for text in part.values.flat])


def _read_reals(array: Array, block: slice) -> Array:
    """Return a slice of the flattened array in float64. A complex number becomes two reals."""
    return widened(array.reshape(-1)[block]).view(np.float64)


@np.errstate(all="ignore")
def _rms_difference(got: Array, truth: Array) -> float:
    """Return the root mean square of the differences. One that is not finite counts as zero."""
    sum_of_squares = 0.0
    for block in blocks(got.size, width=1):
        differences = _read_reals(got, block) - _read_reals(truth, block)
        sum_of_squares += np.square(differences[np.isfinite(differences)]).sum()
    return math.sqrt(sum_of_squares / max(got.size, 1))
