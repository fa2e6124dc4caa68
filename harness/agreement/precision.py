"""Reading the significand bits that a kernel really used from a precision probe's output."""

import math

import numpy as np

from harness.model.dtypes import Dtype
from harness.wire.arrays import Array

FORMATS = {8: "bfloat16", 11: "TF32 or float16", 24: "float32"}
ROUNDINGS = 9  # the most that a cosine probe allows a full-precision kernel
ENOUGH_VALUES = 32  # for their last bits not to be all zero by chance
FEWEST_BITS = 6  # below this an output is wrong, not imprecise


def _width(values: Array) -> int:
    """The significand bits that the widest of these values needs."""
    significands = np.ldexp(np.frexp(np.abs(values))[0], 53).astype(np.int64)
    union = int(np.bitwise_or.reduce(significands))
    return 54 - (union & -union).bit_length() if union else 0


def bits_used(got: Array, reference: Array, dtype: Dtype, tolerated: bool) -> int | None:
    """From values that each passed through one multiplication by 1. None if they cannot show it.

    Values that are `tolerated` read as too few bits only if many of them all end in zeros.
    """
    got, reference = got[reference != 0], reference[reference != 0]
    if _width(reference) < FEWEST_BITS or not np.isfinite(got).all():
        return None
    error = float(np.max(np.abs(got - reference) / np.abs(reference)))
    width, full = _width(got), dtype.storage_bits
    enough = len(np.unique(reference)) >= ENOUGH_VALUES
    narrow = enough and width < full and error > dtype.eps
    if error <= ROUNDINGS * dtype.eps:
        return width if narrow else full
    if not enough:
        width = min((known for known in FORMATS if known >= width), default=width)
    by_error = max(math.floor(-math.log2(error)), 0)
    # Truncation errs twice as much as rounding does, and a few values can be near by chance.
    # The output's own width settles both.
    bits = width if width <= by_error + 1 else by_error
    return max(bits, dtype.bits) if tolerated and not (narrow and bits == width) else bits


def explain_bits(bits: int | None, dtype: Dtype) -> str | None:
    if bits is None or not FEWEST_BITS <= bits < dtype.bits:
        return None
    like = [name for known, name in FORMATS.items() if abs(known - bits) <= 1]
    as_if = f", as if computed in {like[0]}" if like else ""
    return f"only {bits} significand bits of {dtype.name}'s {dtype.bits} are used{as_if}"
