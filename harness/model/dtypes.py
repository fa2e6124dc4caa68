"""The dtypes, with the numbers that error bounds are made of.

An *operand* is an input array of a product. TF32 is a GPU's way of multiplying float32 operands
with only 11 of their 24 significand bits.
"""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Dtype:
    """A precision in which a case can run.

    It is more than a NumPy dtype: tf32 is stored as float32 but multiplied with fewer bits, and
    the half types are summed in float32.
    """

    name: str
    stored_as: str
    """The name of the type in which inputs and outputs are stored."""
    accumulator: np.dtype[Any]
    """The type in which sums are accumulated."""
    bits: int
    """The number of significand bits that a product takes from each operand."""
    split: bool = False
    """Whether the checks allow for a library that sums in chunks, and rounds each chunk's sum to
    the stored type. It is False throughout `DTYPES`, and is set on a copy for such a library."""

    @cached_property
    def _finfo(self) -> Any:
        """The `numpy.finfo` of the stored type."""
        # NumPy lacks bfloat16, and the library that has it takes most of a second to import.
        library = import_module("ml_dtypes") if self.stored_as == "bfloat16" else np
        return library.finfo(getattr(library, self.stored_as))

    @cached_property
    def storage(self) -> np.dtype[Any]:
        """The NumPy dtype in which inputs and outputs are stored."""
        stored: np.dtype[Any] = self._finfo.dtype
        return stored

    @property
    def complex(self) -> np.dtype[Any]:
        """The complex type of the same precision. The half types have none, and use complex64."""
        return np.promote_types(self.accumulator, np.complex64)

    @property
    def storage_bits(self) -> int:
        """The number of significand bits in the stored type, including the implicit one."""
        return int(self._finfo.nmant) + 1

    @property
    def eps(self) -> float:
        """The stored type's machine epsilon: the gap between 1 and the next larger number."""
        return 2.0 ** (1 - self.storage_bits)

    @property
    def operand_eps(self) -> float:
        """The machine epsilon of an operand as it is multiplied. Only tf32's exceeds `eps`."""
        return 2.0 ** (1 - self.bits)

    @property
    def accumulator_eps(self) -> float:
        """The machine epsilon of the type in which sums are accumulated."""
        return float(np.finfo(self.accumulator).eps)

    @property
    def tiny(self) -> float:
        """The smallest positive normal number of the stored type."""
        return float(self._finfo.tiny)

    @property
    def largest(self) -> float:
        """The largest finite number of the stored type."""
        return float(self._finfo.max)

    @property
    def countable(self) -> int:
        """The limit up to which the stored type holds every whole number exactly."""
        return 1 << self.storage_bits

    @property
    def is_half(self) -> bool:
        """Whether this is one of the 16-bit types, float16 and bfloat16."""
        return self.storage.itemsize == 2

    @property
    def precision(self) -> str:
        """The setting for the framework that runs it: "tf32" allows TF32, "strict" does not."""
        return "tf32" if self.name != self.stored_as else "strict"


_SINGLE = np.dtype(np.float32)
_DOUBLE = np.dtype(np.float64)
_ALL = (
    Dtype("float64", stored_as="float64", accumulator=_DOUBLE, bits=53),
    Dtype("float32", stored_as="float32", accumulator=_SINGLE, bits=24),
    Dtype("tf32", stored_as="float32", accumulator=_SINGLE, bits=11),
    Dtype("float16", stored_as="float16", accumulator=_SINGLE, bits=11),
    Dtype("bfloat16", stored_as="bfloat16", accumulator=_SINGLE, bits=8),
)
DTYPES = {dtype.name: dtype for dtype in _ALL}


def dtype_for_array(dtype: np.dtype[Any]) -> Dtype:
    """Return the Dtype for a NumPy float type, or for the real part of a complex type.

    Any other type, such as one wider than float64, counts as float64.
    """
    real_type = np.finfo(dtype).dtype if dtype.kind == "c" else dtype
    return DTYPES.get(real_type.name, DTYPES["float64"])
