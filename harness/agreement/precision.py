"""Reading from a precision probe's output how many significand bits a kernel really used.

The probe is an input made so that each element of the output is one value times 1, plus zeros. The
values need every bit of their dtype. A kernel that secretly computes in a narrower format, such as
TF32 in place of float32, leaves two traces. Its relative error is about 2^−bits, and its outputs
end in zero bits. The number of bits up to a value's last non-zero bit is called its *width*.
`bits_used` combines the two traces.

A dtype's `storage_bits` are those that it stores, and its `bits` are those that a kernel must use.
They differ only for tf32, which stores 24 and must use 11.
"""

import math

import numpy as np

from harness.model.dtypes import Dtype
from harness.wire.arrays import Array

FORMATS_BY_BITS = {8: "bfloat16", 11: "TF32 or float16", 24: "float32"}
FLOAT64_BITS = 53
# The largest relative error, in epsilons, that a full-precision kernel may show. It is the 5 + 4 of
# `bounds.cosine_precision_tolerance`: the cosine workload rounds as it normalises its rows.
MAX_ROUNDINGS = 9
MIN_DISTINCT_VALUES = 32  # with this many, the last bits will not all be zero by chance
MIN_PLAUSIBLE_BITS = 6  # below this an output is wrong, not imprecise


def bits_used(got: Array, reference: Array, dtype: Dtype, within_tolerance: bool) -> int | None:
    """Return the significand bits that a kernel used, or None if these values cannot show it.

    `got` holds elements of the kernel's output for the probe, and `reference` their true values.
    `within_tolerance` says whether they all passed the probe's tolerance. If so, the answer is
    below `dtype.bits` only when many distinct values all end in zero bits.
    """
    is_nonzero = reference != 0
    got, reference = got[is_nonzero], reference[is_nonzero]
    if _max_width(reference) < MIN_PLAUSIBLE_BITS or not np.isfinite(got).all():
        return None

    relative_error = float(np.max(np.abs(got - reference) / np.abs(reference)))
    width = _max_width(got)
    has_enough_values = len(np.unique(reference)) >= MIN_DISTINCT_VALUES
    ends_in_zeros = has_enough_values and width < dtype.storage_bits and relative_error > dtype.eps
    if relative_error <= MAX_ROUNDINGS * dtype.eps:
        # Ordinary rounding could explain so small an error, so only the width can show lost bits.
        return width if ends_in_zeros else dtype.storage_bits

    if not has_enough_values:
        # A few values can end in zeros by chance, so round the width up to that of a real format.
        width = min((bits for bits in FORMATS_BY_BITS if bits >= width), default=width)
    bits_from_error = max(math.floor(-math.log2(relative_error)), 0)
    # The error is only a rough guide: truncation errs twice as much as rounding, and a few values
    # can be close by chance. The width is exact, so it is used unless the error contradicts it by
    # more than the one bit that truncation explains.
    bits = width if width <= bits_from_error + 1 else bits_from_error

    is_shown_by_width = ends_in_zeros and bits == width
    if within_tolerance and not is_shown_by_width:
        # The error alone is too rough a reason to report lost bits of a kernel that passed.
        return max(bits, dtype.bits)
    return bits


def explain_lost_bits(bits: int | None, dtype: Dtype) -> str | None:
    """Return the cause to report if a kernel used only `bits` bits of `dtype`.

    Return None if `bits` is unknown, is enough, or is too few for a narrow format to be the cause.
    """
    if bits is None or not MIN_PLAUSIBLE_BITS <= bits < dtype.bits:
        return None
    cause = f"only {bits} bits of precision are used where {dtype.name} has {dtype.bits}"
    for format_bits, format_name in FORMATS_BY_BITS.items():
        if abs(format_bits - bits) <= 1:  # a count that was read from the error may be off by one
            return f"{cause}, as if computed in {format_name}"
    return cause


def _max_width(values: Array) -> int:
    """Return the fewest significand bits that can hold every one of these float64 values."""
    fractions = np.frexp(np.abs(values))[0]
    significands = np.ldexp(fractions, FLOAT64_BITS).astype(np.int64)
    bits_set_in_any = int(np.bitwise_or.reduce(significands))
    if not bits_set_in_any:
        return 0
    lowest_set_bit = bits_set_in_any & -bits_set_in_any
    trailing_zeros = lowest_set_bit.bit_length() - 1
    return FLOAT64_BITS - trailing_zeros
