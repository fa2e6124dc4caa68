"""Variants of a user's operands: cast to another precision, or slightly perturbed.

An *operand* is one input of a call, kept in files: a dense array (`Stored`), a sparse matrix, or
pickled objects (`Pickle`). A *sample* is all the operands of one call.

A variant is not written to disk. It refers to the original file, and carries a list of `Change`
objects that are applied whenever the values are read.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.model.dtypes import DTYPES, Dtype
from harness.wire.arrays import Array, Operand, Pickle, Stored, blocks, is_float, values_in
from harness.wire.changes import AsDecimals, Change, Move, are_fractions, widened
from harness.wire.errors import Failure

Store = Callable[[Array], Stored]
"""Writes an array to a new file."""
Sample = Sequence[Operand]
"""The operands of one call."""

SCANNED_AT_ONCE = 2**16  # the number of values that `has_fractions` widens at a time


def _map_arrays(sample: Sample, convert: Callable[[Stored], Stored]) -> list[Operand]:
    """Apply `convert` to each dense array, and to the values of each sparse matrix.

    Pickled objects, and the indices of a sparse matrix, stay as they are.
    """
    operands: list[Operand] = []
    for operand in sample:
        if isinstance(operand, Pickle):
            operands.append(operand)
        elif isinstance(operand, Stored):
            operands.append(convert(operand))
        else:
            operands.append(replace(operand, data=convert(operand.data)))
    return operands


def with_change(
    sample: Sample, change_for: Callable[[np.dtype[Any]], Change | None]
) -> list[Operand]:
    """Return the operands with one more change, to be applied when they are read.

    `change_for` takes an array's dtype, and returns its change, or None to leave it alone.
    """

    def add_change(stored: Stored) -> Stored:
        change = change_for(stored.dtype)
        if change is None:
            return stored
        return replace(stored, changes=[*stored.changes, change])

    return _map_arrays(sample, add_change)


def write_changes(sample: Sample, store: Store) -> list[Operand]:
    """Apply the operands' pending changes and write the results to new files.

    Operands that will be timed need this, because their files must hold their final values.
    """

    def write(stored: Stored) -> Stored:
        if not stored.changes:
            return stored
        return replace(store(stored.mapped()), strides=stored.strides)

    return _map_arrays(sample, write)


def cast(sample: Sample, dtype: Dtype, change_class: type[Change] = Change) -> list[Operand]:
    """Return the operands with their floats in `dtype`. Integers, such as token ids, are kept.

    `change_class` does the conversion. The default rounds each value to the nearest.
    """

    def change_for(current: np.dtype[Any]) -> Change | None:
        is_complex = current.kind == "c"
        if is_complex and dtype.is_half:
            raise Failure("unsupported", f"there are no complex numbers in {dtype.name}")
        target = dtype.complex if is_complex else dtype.storage
        if is_float(current) and current != target:
            return change_class(target.name)
        return None

    return with_change(sample, change_for)


def as_decimals(sample: Sample) -> list[Operand]:
    """Return the operands in float64, with float32's 0.1 widened to 0.1, not to 0.10000000149."""
    return cast(sample, DTYPES["float64"], AsDecimals)


def perturbed(sample: Sample, reach: float, seed: int, whole_numbers: bool) -> list[Operand]:
    """Return the operands with each float perturbed at random, keeping its dtype.

    `reach` is the largest relative change: 0.001 means up to 0.1%. Floats that are whole numbers
    are perturbed only if `whole_numbers` is true. The same `seed` with a negative `reach` moves
    each value the opposite way.
    """

    def change_for(current: np.dtype[Any]) -> Change | None:
        return Move(current.name, reach, seed, whole_numbers) if is_float(current) else None

    return with_change(sample, change_for)


def float_arrays(sample: Sample) -> list[Stored]:
    """Return the real and complex floating-point arrays among the operands."""
    return [stored for stored in values_in(sample) if is_float(stored.dtype)]


def has_fractions(sample: Sample) -> bool:
    """Return whether any finite float among the operands is not a whole number."""
    for stored in float_arrays(sample):
        for _, values in stored.pieces():
            for block in blocks(len(values), width=1, elements=SCANNED_AT_ONCE):
                reals = widened(values[block]).view(np.float64)  # a complex number becomes two
                if are_fractions(reals).any():
                    return True
    return False
