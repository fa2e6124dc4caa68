"""The dtypes, with the numbers that error bounds are made of."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Dtype:
    name: str
    stored_as: str
    accumulator: np.dtype[Any]
    bits: int
    """The significand bits that a product takes from each operand."""
    split: bool = False
    """Whether a sum may be cut into chunks, which are then stored and added in this type."""

    @cached_property
    def _finfo(self) -> Any:
        # NumPy lacks bfloat16, and the library that has it takes most of a second to import.
        library = import_module("ml_dtypes") if self.stored_as == "bfloat16" else np
        return library.finfo(getattr(library, self.stored_as))

    @cached_property
    def storage(self) -> np.dtype[Any]:
        stored: np.dtype[Any] = self._finfo.dtype
        return stored

    @property
    def complex(self) -> np.dtype[Any]:
        """The complex type that goes with it. The half types have none, and take float32's."""
        return np.promote_types(self.accumulator, np.complex64)

    @property
    def storage_bits(self) -> int:
        return int(self._finfo.nmant) + 1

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
        return float(self._finfo.tiny)

    @property
    def largest(self) -> float:
        return float(self._finfo.max)

    @property
    def countable(self) -> int:
        """Every whole number up to this is exact."""
        return 1 << self.storage_bits

    @property
    def is_half(self) -> bool:
        return self.storage.itemsize == 2

    @property
    def precision(self) -> str:
        """The worker setting that it needs."""
        return "tf32" if self.name != self.stored_as else "strict"


_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
DTYPES = {
    dtype.name: dtype
    for dtype in (
        Dtype("float64", "float64", _DOUBLE, 53),
        Dtype("float32", "float32", _SINGLE, 24),
        Dtype("tf32", "float32", _SINGLE, 11),
        Dtype("float16", "float16", _SINGLE, 11),
        Dtype("bfloat16", "bfloat16", _SINGLE, 8),
    )
}


def of_array(dtype: np.dtype[Any]) -> Dtype:
    """The precision of a real or complex float type. One wider than float64 counts as that."""
    return DTYPES.get(
        np.finfo(dtype).dtype.name if dtype.kind == "c" else dtype.name, DTYPES["float64"]
    )
