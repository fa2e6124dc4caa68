"""Changes to an input's floats, made while it is read, so that no changed copy is ever stored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.wire.errors import Failure

MIXERS = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB  # the multipliers of the SplitMix64 hash
DECIMAL_DIGITS = 6  # no two decimals with this many significant digits round to one float32


def dtype_named(name: str) -> np.dtype[Any]:
    """Return the dtype of this name, which may be "bfloat16" though NumPy lacks that."""
    if name == "bfloat16":
        from ml_dtypes import bfloat16

        dtype: np.dtype[Any] = np.dtype(bfloat16)
        return dtype
    return np.dtype(name)


def widened(values: NDArray[Any]) -> NDArray[Any]:
    """Return a copy in float64, or in complex128."""
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def are_fractions(values: NDArray[Any]) -> NDArray[Any]:
    """Return a mask of the values that are finite and not whole numbers."""
    return np.asarray(np.isfinite(values) & (values != np.rint(values)))


@dataclass(frozen=True)
class Change:
    """A change that only rounds floats to `dtype`. Subclasses alter them in float64 first."""

    dtype: str

    def applied(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return a changed copy of `values`."""
        try:
            with np.errstate(over="raise"):
                return values.astype(dtype_named(self.dtype))
        except FloatingPointError:
            raise Failure("unsupported", f"an input is too large for {self.dtype}") from None


@dataclass(frozen=True)
class Move(Change):
    """A change that multiplies each float by 1 + relative_size·r, with r between −1 and 1.

    r is a hash of the value's magnitude and the seed, so equal values stay equal and a symmetric
    matrix stays symmetric.
    """

    relative_size: float
    """The largest relative change: 0.001 moves a value by up to 0.1%."""
    seed: int
    whole_numbers: bool
    """Whether whole numbers move too. Otherwise they stay, since they may be labels or masks.

    If they do move, every r lies between 0 and 1.
    """

    def applied(self, values: NDArray[Any]) -> NDArray[Any]:
        wide = widened(values)
        reals = wide.view(np.float64)  # a complex number is two of these
        # Hash each magnitude's 64 bits with the seed, by shifts and multiplications as SplitMix64
        # does.
        bits = np.abs(reals).view(np.uint64) + np.uint64(self.seed * MIXERS[0] % 2**64)
        for mixer in MIXERS:
            bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(mixer)
        steps = bits / 2.0**63 - 1  # r: 64 bits, scaled to lie between −1 and 1
        steps = np.abs(steps) if self.whole_numbers else steps * are_fractions(reals)
        with np.errstate(over="ignore", invalid="ignore"):
            reals *= 1 + self.relative_size * steps
            return wide.astype(dtype_named(self.dtype))


@dataclass(frozen=True)
class AsDecimals(Change):
    """A change that widens float32's 0.1 to float64's 0.1, and not to 0.10000000149.

    A value becomes the nearest decimal of DECIMAL_DIGITS digits if that decimal rounds back to it
    in float32. Other values are widened exactly.
    """

    @np.errstate(all="ignore")
    def applied(self, values: NDArray[Any]) -> NDArray[Any]:
        wide = widened(values)
        reals = wide.view(np.float64)
        scale = 10.0 ** (DECIMAL_DIGITS - 1 - np.floor(np.log10(np.abs(reals))))
        decimals = np.rint(reals * scale) / scale
        np.copyto(reals, decimals, where=decimals.astype(np.float32) == reals)
        return wide
