"""How far a correct kernel can be from the true value. docs/agreement.md has the derivations."""

import math
from dataclasses import dataclass

import numpy as np

from harness.model.dtypes import DTYPES, Dtype
from harness.wire.arrays import Array

REFERENCE = DTYPES["float64"]
NORM_STEPS = 6  # scaling, squaring, root, reciprocal and product, with one to spare
# A split sum has a chunk for every 64 terms at most, so that a running sum in steps of 16, as on
# tensor cores, rounds four times as often.
CHUNK_TERMS, CHUNKS = 64, (4, 64)


def gamma(terms: int, eps: float) -> float:
    """The relative error of a sum of products in any order. Infinite where it says nothing."""
    return terms * eps / (1 - terms * eps) if terms * eps < 0.5 else math.inf


def _compound(*errors: float) -> float:
    """(1 + a)(1 + b)... − 1, without losing errors as small as float64's own."""
    return math.expm1(sum(map(math.log1p, errors)))


@dataclass(frozen=True)
class Bound:
    """An element may be off by `relative` × (|A|·|B|) + `absolute`."""

    relative: float
    absolute: float
    flushed_below: float

    def size(self, operand: Array) -> Array:
        """|operand|, with each value that may be flushed to zero weighted so as to allow that.

        Where that changes nothing it is `operand` itself, which saves a product.
        """
        size = np.abs(operand) if operand.min(initial=0) < 0 else operand
        small = (size < self.flushed_below) & (size != 0)
        return np.where(small, size * (1 + 1 / self.relative), size) if small.any() else size

    def tolerance(self, magnitude: Array) -> Array:
        if math.isinf(self.relative):
            return np.full_like(magnitude, math.inf)
        return self.relative * magnitude + self.absolute


def _chunks(terms: int, dtype: Dtype) -> int:
    return min(max(terms // CHUNK_TERMS, CHUNKS[0]), CHUNKS[1]) if dtype.split else 0


def _splitting(terms: int, dtype: Dtype) -> float:
    """A term is rounded to nearest with its chunk, and then with each chunk that is added."""
    return _compound(*[dtype.eps / 2] * _chunks(terms, dtype))


def _underflow(terms: int, dtype: Dtype) -> float:
    stored = 1 + _chunks(terms, dtype)
    return 2 * terms * float(np.finfo(dtype.accumulator).tiny) + stored * dtype.tiny


def _input_rounding(dtype: Dtype) -> float:
    return dtype.operand_eps if dtype.precision == "tf32" else 0.0


def product_bound(terms: int, dtype: Dtype, length: int | None = None) -> Bound:
    """`length` counts the zeros too, where the sums are longer than their `terms`."""
    terms = max(terms, 1)
    rounding = _input_rounding(dtype)
    summed = gamma(terms, dtype.accumulator_eps), _splitting(length or terms, dtype)
    kernel = _compound(rounding, rounding, *summed, dtype.eps)
    reference = gamma(terms, REFERENCE.eps / 2)
    return Bound(kernel + reference, _underflow(terms, dtype), dtype.tiny)


def cosine_bound(terms: int, dtype: Dtype) -> Bound:
    """A product's bound, on unit rows that carry the error of their own making."""

    def relative(of: Dtype) -> float:
        summed = gamma(terms, of.accumulator_eps)
        norm = summed / 2 + NORM_STEPS * of.accumulator_eps
        row = _compound(norm, of.eps, of.eps, _input_rounding(of))
        return _compound(row, row, summed, _splitting(terms, of), of.eps)

    # Twice the smallest normal: a unit value just above it can be computed just below it.
    return Bound(
        relative(dtype) + relative(REFERENCE) / 2, _underflow(terms, dtype), 2 * dtype.tiny
    )


def exact_tolerance(reference: Array, dtype: Dtype) -> Array:
    """Nothing, where the output can hold the exact sum. One rounding elsewhere."""
    held = reference.astype(dtype.storage).astype(np.float64) == reference
    return np.where(held, 0.0, dtype.eps * np.abs(reference))


def selected_tolerance(reference: Array, dtype: Dtype) -> Array:
    """For a value times 1, plus zeros."""
    return _input_rounding(dtype) * np.abs(reference)


def cosine_probe_tolerance(reference: Array, dtype: Dtype) -> Array:
    """For rows of one or two positive values: two roundings a row, and one for the output."""
    return (5 * dtype.operand_eps + 4 * dtype.accumulator_eps) * np.abs(reference)


def cosine_exact_tolerance(reference: Array, terms: int, dtype: Dtype) -> Array:
    """For rows of ±1 whose norms are powers of two: a few ulp, however many terms there are."""
    summing = min(gamma(terms, dtype.accumulator_eps), 5 * dtype.operand_eps)
    slack = summing + 8 * dtype.accumulator_eps + dtype.tiny
    return cosine_probe_tolerance(reference, dtype) + slack
