"""The dtypes, with the numbers that error bounds are made of."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np


@dataclass(frozen=True)
class Dtype:
    name: str
    storage: np.dtype[Any]
    accumulator: np.dtype[Any]
    bits: int
    """The significand bits that a product takes from each operand."""

    @property
    def storage_bits(self) -> int:
        return int(ml_dtypes.finfo(self.storage).nmant) + 1

    @property
    def eps(self) -> float:
        """One unit in the last place of an input or output, at 1."""
        return 2.0 ** (1 - self.storage_bits)

    @property
    def operand_eps(self) -> float:
        """The same for an operand as it is multiplied: larger than `eps` only for tf32."""
        return 2.0 ** (1 - self.bits)

    @property
    def accumulator_eps(self) -> float:
        return float(np.finfo(self.accumulator).eps)

    @property
    def tiny(self) -> float:
        """The smallest normal number."""
        return float(ml_dtypes.finfo(self.storage).tiny)

    @property
    def largest(self) -> float:
        return float(ml_dtypes.finfo(self.storage).max)

    @property
    def is_half(self) -> bool:
        return self.storage.itemsize == 2

    @property
    def precision(self) -> str:
        """The worker setting that it needs."""
        return "tf32" if self.bits < self.storage_bits else "strict"


_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
DTYPES = {
    dtype.name: dtype
    for dtype in (
        Dtype("float64", _DOUBLE, _DOUBLE, 53),
        Dtype("float32", _SINGLE, _SINGLE, 24),
        Dtype("tf32", _SINGLE, _SINGLE, 11),
        Dtype("float16", np.dtype(np.float16), _SINGLE, 11),
        Dtype("bfloat16", np.dtype(ml_dtypes.bfloat16), _SINGLE, 8),
    )
}
