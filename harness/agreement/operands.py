"""A user's operands with other values: in another precision, or moved a little."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from harness.agreement.arrays import widened
from harness.model.dtypes import Dtype
from harness.wire.arrays import Array, Operand, Stored, blocks, is_float, values_of
from harness.wire.errors import Failure

Store = Callable[[Array], Stored]
Sample = Sequence[Operand]
MIXERS = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB  # those of SplitMix64


def changed(sample: Sample, change: Callable[[Array], Array], store: Store) -> list[Operand]:
    """Each keeps its strides or its pattern, and its file if `change` hands its values back."""

    def one(operand: Operand) -> Operand:
        if (new := change(old := values_of(operand))) is old:
            return operand
        if isinstance(operand, Stored):
            return replace(store(new), strides=operand.strides)
        return replace(operand, data=store(new))

    return list(map(one, sample))


def rounded_to(values: Array, dtype: Dtype) -> Array:
    """Floats in `dtype`. Integers, such as token ids, stay as they are."""
    if not is_float(values.dtype):
        return values
    if values.dtype.kind == "c" and dtype.is_half:
        raise Failure("unsupported", f"there are no complex numbers in {dtype.name}")
    try:
        with np.errstate(over="raise"):
            return values.astype(
                dtype.complex if values.dtype.kind == "c" else dtype.storage, copy=False
            )
    except FloatingPointError:
        raise Failure("unsupported", f"an input is too large for {dtype.name}") from None


def cast(sample: Sample, dtype: Dtype, store: Store) -> list[Operand]:
    return changed(sample, lambda values: rounded_to(values, dtype), store)


def floats(sample: Sample) -> list[Array]:
    return [values for values in map(values_of, sample) if is_float(values.dtype)]


def _fractions(values: Array) -> Array:
    return np.asarray(np.isfinite(values) & (values != np.rint(values)))


def has_fractions(sample: Sample) -> bool:
    flats = (values.reshape(-1) for values in floats(sample))
    parts = (flat[part] for flat in flats for part in blocks(flat.size, 1))
    return any(_fractions(widened(part).view(np.float64)).any() for part in parts)


def moved(sample: Sample, reach: float, seed: int, store: Store) -> list[Operand]:
    """Each float times 1 + reach·r, with r between −1 and 1. Each keeps its dtype.

    r follows from the value, so equal values stay equal and a symmetric matrix symmetric. Whole
    numbers may be labels or masks. They move only if there is nothing else, and then away from 0.
    """
    whole = not has_fractions(sample)

    def move(values: Array) -> Array:
        if not is_float(values.dtype):
            return values
        wide = widened(values).reshape(-1)
        flat = wide.view(np.float64)
        for part in blocks(flat.size, 1):
            bits = np.abs(flat[part]).view(np.uint64) + np.uint64(seed * MIXERS[0] % 2**64)
            for mixer in MIXERS:
                bits = (bits ^ bits >> np.uint64(30)) * np.uint64(mixer)
            steps = reach * (bits / 2.0**63 - 1)
            flat[part] *= 1 + (np.abs(steps) if whole else steps * _fractions(flat[part]))
        with np.errstate(over="ignore"):
            return wide.reshape(values.shape).astype(values.dtype)

    return changed(sample, move, store)
