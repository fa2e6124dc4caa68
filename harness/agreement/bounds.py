"""Error bounds: how far a correct kernel's output can be from the true value.

An element of the product A·B is a sum of K terms. In whatever order a kernel adds them, each term
passes through at most K roundings, so the error is at most a small multiple of the sum of the
terms' absolute values. That sum, an element of |A|·|B|, is called the element's *magnitude*. A
`Bound` holds the multiple, and an absolute allowance for underflow.

An *ulp* is one unit in the last place of a number, and a dtype's `eps` is the ulp of 1. A rounding
is allowed a whole ulp, not half, because kernels may truncate. The *accumulator* is the type in
which sums are kept, such as float32 for float16 operands. With *split sums*, a GPU cuts a sum into
chunks, rounds each chunk to the half-precision type, and adds the chunks in that type.

Of a `Dtype`, `tiny` is the smallest normal number, and `operand_eps` is the ulp of 1 in an operand
as it is multiplied. That exceeds `eps` only in tf32, which is stored as float32 but multiplied with
fewer bits. `reference` holds the true values, computed in float64.

The `*_tolerance` functions give the much tighter limits for *probes*: extra inputs whose operands
leave little or nothing to round (see `patterns.py`). docs/agreement.md has the derivations.
"""

import math
from dataclasses import dataclass

import numpy as np

from harness.model.dtypes import DTYPES, Dtype
from harness.wire.arrays import Array

REFERENCE_DTYPE = DTYPES["float64"]
# The roundings in normalising a row: scaling, squaring, root, reciprocal, product and one to spare.
NORM_ROUNDINGS = 6
# A split sum is allowed one chunk for every 64 terms. A running sum that takes 16 terms in a step,
# as on tensor cores, rounds four times as often, so the two can be told apart.
TERMS_PER_CHUNK = 64
MIN_CHUNKS = 4  # the limits on that number of chunks, however short or long the sum is
MAX_CHUNKS = 64


@dataclass(frozen=True)
class Bound:
    """The error allowed in an element of a product: `relative` × magnitude + `absolute`."""

    relative: float
    """Infinite if the sums are too long to be bounded."""
    absolute: float
    """The most that underflow can lose, whatever the magnitude."""
    flushed_below: float
    """A kernel may treat an operand's value as zero if it is smaller than this."""

    def magnitudes(self, operand: Array) -> Array:
        """Return the absolute values of `operand`, from which the magnitudes are computed.

        A value that may be flushed to zero is enlarged by 1 / `relative` times itself, so that the
        tolerance covers the loss of its whole term. If no value changes, `operand` itself is
        returned, which lets the caller skip a matrix product.
        """
        has_negatives = operand.min(initial=0) < 0
        absolute_values = np.abs(operand) if has_negatives else operand
        may_be_flushed = (absolute_values < self.flushed_below) & (absolute_values != 0)
        if not may_be_flushed.any():
            return absolute_values
        return np.where(may_be_flushed, absolute_values * (1 + 1 / self.relative), absolute_values)

    def tolerance(self, magnitude: Array) -> Array:
        """Return the absolute error allowed in elements that have these magnitudes."""
        if math.isinf(self.relative):  # infinity times a magnitude of 0 would be NaN
            return np.full_like(magnitude, math.inf)
        return self.relative * magnitude + self.absolute


def product_bound(terms: int, dtype: Dtype, length: int | None = None) -> Bound:
    """Return the bound for a matrix product whose sums have at most `terms` non-zero terms.

    `length` is the length of a sum with its zeros, which decides how many chunks a split sum may
    have. It differs from `terms` for a sparse operand. None means that it equals `terms`.
    """
    terms = max(terms, 1)
    operand_error = _operand_rounding_error(dtype)
    kernel_error = _compound(
        operand_error,  # of A
        operand_error,  # of B
        _summation_error(terms, dtype.accumulator_eps),
        _split_sum_error(length or terms, dtype),
        dtype.eps,  # storing the output
    )
    # The reference has errors of its own. It rounds to nearest, so a rounding costs half an ulp.
    reference_error = _summation_error(terms, REFERENCE_DTYPE.eps / 2)
    return Bound(kernel_error + reference_error, _underflow_error(terms, dtype), dtype.tiny)


def cosine_bound(terms: int, dtype: Dtype) -> Bound:
    """Return the bound for the cosines of rows that have `terms` values each.

    It is the bound for a product of unit rows, plus the error made in normalising those rows.
    """
    kernel_error = _cosine_error(terms, dtype)
    reference_error = _cosine_error(terms, REFERENCE_DTYPE) / 2  # it rounds to nearest: half an ulp
    # A unit row's value just above the smallest normal number can be computed just below it.
    flushed_below = 2 * dtype.tiny
    return Bound(kernel_error + reference_error, _underflow_error(terms, dtype), flushed_below)


def exact_tolerance(reference: Array, dtype: Dtype) -> Array:
    """Return the tolerance of a product's exact probe, in which no partial sum needs rounding.

    It is zero where `dtype` can hold the true value, and one rounding elsewhere.
    """
    is_representable = reference.astype(dtype.storage).astype(np.float64) == reference
    return np.where(is_representable, 0.0, dtype.eps * np.abs(reference))


def precision_probe_tolerance(reference: Array, dtype: Dtype) -> Array:
    """Return the tolerance of a product's precision probe, whose elements are a value times 1.

    It is zero except in tf32, which rounds the value first.
    """
    return _operand_rounding_error(dtype) * np.abs(reference)


def cosine_precision_tolerance(reference: Array, dtype: Dtype) -> Array:
    """Return the tolerance of the cosine's precision probe, whose rows have one or two values.

    It allows five roundings in the dtype, two for each row and one for the output, and four in the
    accumulator for the norms.
    """
    return (5 * dtype.operand_eps + 4 * dtype.accumulator_eps) * np.abs(reference)


def cosine_exact_tolerance(reference: Array, terms: int, dtype: Dtype) -> Array:
    """Return the tolerance of the cosine's exact probe: a few ulp, however long the rows are.

    The rows hold ±1 and their norms are powers of two. The tolerance is still not zero, because a
    kernel's reciprocal square root need not be exact. To the precision probe's tolerance it adds
    the error of a sum of `terms` products, capped at five roundings of an operand, and then eight
    roundings in the accumulator and an allowance for underflow.
    """
    summation_error = min(_summation_error(terms, dtype.accumulator_eps), 5 * dtype.operand_eps)
    absolute_error = summation_error + 8 * dtype.accumulator_eps + dtype.tiny
    return cosine_precision_tolerance(reference, dtype) + absolute_error


def _compound(*errors: float) -> float:
    """Return the combined effect of relative errors a, b, ...: (1 + a)(1 + b)... − 1.

    It works in logarithms, because adding 1 would lose an error as small as float64's own.
    """
    return math.expm1(sum(map(math.log1p, errors)))


def _summation_error(terms: int, eps: float) -> float:
    """Return γ = K·ε / (1 − K·ε), the largest relative error of a sum of K products in any order.

    From K·ε = 0.5 on, γ would allow any value, and infinity is returned.
    """
    if terms * eps < 0.5:
        return terms * eps / (1 - terms * eps)
    return math.inf


def _cosine_error(terms: int, dtype: Dtype) -> float:
    """Return the largest error of a cosine computed in `dtype`, relative to its magnitude."""
    summation_error = _summation_error(terms, dtype.accumulator_eps)
    # The square root halves the relative error of the sum of squares.
    norm_error = summation_error / 2 + NORM_ROUNDINGS * dtype.accumulator_eps
    # The norm and the unit row may each be stored in the dtype.
    row_error = _compound(norm_error, dtype.eps, dtype.eps, _operand_rounding_error(dtype))
    return _compound(
        row_error, row_error, summation_error, _split_sum_error(terms, dtype), dtype.eps
    )


def _operand_rounding_error(dtype: Dtype) -> float:
    """Return the relative error from rounding an operand before it is multiplied, as tf32 does."""
    return dtype.operand_eps if dtype.precision == "tf32" else 0.0


def _chunk_count(terms: int, dtype: Dtype) -> int:
    """Return how many chunks a sum may be split into, or 0 if `dtype` does not split its sums."""
    if not dtype.split:
        return 0
    return min(max(terms // TERMS_PER_CHUNK, MIN_CHUNKS), MAX_CHUNKS)


def _split_sum_error(terms: int, dtype: Dtype) -> float:
    """Return the further relative error of a split sum: half an ulp for each chunk.

    A term is rounded to nearest with its own chunk, and again whenever another chunk is added.
    """
    roundings = [dtype.eps / 2] * _chunk_count(terms, dtype)
    return _compound(*roundings)


def _underflow_error(terms: int, dtype: Dtype) -> float:
    """Return the absolute error if every intermediate value of a sum underflows to zero."""
    values_in_accumulator = 2 * terms  # each product, and each partial sum
    values_in_dtype = 1 + _chunk_count(terms, dtype)  # the output, and each chunk
    accumulator_tiny = float(np.finfo(dtype.accumulator).tiny)
    return values_in_accumulator * accumulator_tiny + values_in_dtype * dtype.tiny
