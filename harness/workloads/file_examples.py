"""The examples for an .onnx file that is named on the command line: from --data, or generated.

A file declares each input's name, dtype and axes. An axis is *free* if the file leaves its length
open. The first axis runs over the examples. SHAPE, as typed after the file's name, gives the batch
size and then the lengths of the other free axes.
"""

from collections.abc import Sequence

import numpy as np

from harness.data.matrix import Matrix
from harness.wire.arrays import Array
from harness.wire.changes import dtype_named
from harness.wire.errors import InputError
from harness.wire.models import FileInput
from harness.workloads.base import Shape, all_sides

USUAL_LENGTH = 128  # for a free axis that SHAPE does not give: a short paragraph's tokens
GENERATED_EXAMPLES = 64


def takes_one_example(inputs: Sequence[FileInput]) -> bool:
    """Return whether every input is a number or a vector of fixed length, with no batch axis."""
    axes = [axis for value in inputs for axis in value.axes]
    return all(len(value.axes) < 2 for value in inputs) and all(isinstance(n, int) for n in axes)


def fixed_batch(inputs: Sequence[FileInput]) -> int | None:
    """Return the batch size if the file has fixed it, and otherwise None."""
    first_axes = [value.axes[0] for value in inputs if value.axes]
    if takes_one_example(inputs):
        return 1
    return first_axes[0] if isinstance(first_axes[0], int) else None


def _inner_free_axes(inputs: Sequence[FileInput]) -> list[str]:
    """Return the name of each free axis but the batch's. Unnamed ones go by their position."""
    names = []
    for value in inputs:
        names += [_axis_name(value, axis) for axis in range(1, len(value.axes))]
    return [name for name in dict.fromkeys(names) if name]


def _axis_name(value: FileInput, axis: int) -> str:
    """Return a free axis's name, or "" for a fixed axis."""
    length = value.axes[axis]
    return "" if isinstance(length, int) else length or f"axis {axis}"


def full_shape(inputs: Sequence[FileInput], typed: Shape) -> Shape:
    """Return the batch size and the other free lengths, from the numbers that were typed.

    The numbers fill the free axes in order. An axis that is left over takes the length of the one
    before it, since exporters often give two names to the same length.
    """
    numbers = list(typed)
    names = _inner_free_axes(inputs)
    batch = fixed_batch(inputs)
    if batch is None:
        batch = numbers.pop(0) if numbers else 1
    elif len(numbers) > len(names) and numbers[0] == batch:
        del numbers[0]
    if len(numbers) > len(names):
        free = names if fixed_batch(inputs) else ["the batch", *names]
        axes = f"its free axes are {', '.join(free)}" if free else "it has no free axis"
        if fixed_batch(inputs):
            axes = f"its batch size is fixed at {batch}, and {axes}"
        raise InputError(f"the shape {all_sides(typed)} does not fit: {axes}")
    while len(numbers) < len(names):
        numbers.append(numbers[-1] if numbers else USUAL_LENGTH)
    return (batch, *numbers)


def generated(inputs: Sequence[FileInput], shape: Shape, seed: int) -> dict[str, Array]:
    """Return random examples for each input by name, enough for a whole number of batches.

    Floats are drawn from the normal distribution, and integers that index a table from its rows.
    Any other input, such as a mask, is all ones.
    """
    batch, *lengths = shape
    length_of = dict(zip(_inner_free_axes(inputs), lengths, strict=True))
    count = -(-GENERATED_EXAMPLES // batch) * batch  # rounded up
    rng = np.random.default_rng([seed, 0])
    arrays = {}
    for value in inputs:
        sides = [length_of.get(_axis_name(value, n), side) for n, side in enumerate(value.axes)]
        if _has_rows(value, inputs):
            sides[0] = count
        size = [int(side) for side in sides]
        dtype = _number_type(value)
        if dtype.kind == "f":
            arrays[value.name] = np.asarray(rng.standard_normal(size), dtype)
        elif value.table_rows:
            arrays[value.name] = np.asarray(rng.integers(0, value.table_rows, size), dtype)
        else:
            arrays[value.name] = np.ones(size, dtype)
    return arrays


def _has_rows(value: FileInput, inputs: Sequence[FileInput]) -> bool:
    """Return whether an input has a row for each example, and is not shared by all of them."""
    if not value.axes or takes_one_example(inputs):
        return False
    return not isinstance(value.axes[0], int) or value.axes[0] == fixed_batch(inputs)


def _number_type(value: FileInput) -> np.dtype[np.generic]:
    dtype = dtype_named(value.dtype)
    if dtype.kind not in "fiub":
        raise InputError(
            f"its input {value.name} takes {value.dtype}, and only numbers can be given"
        )
    return dtype


def from_data(inputs: Sequence[FileInput], data: Sequence[Matrix]) -> dict[str, Array]:
    """Return the user's examples for each input by name. `data` is in the order of `inputs`."""
    if len(data) != len(inputs):
        names = ", ".join(value.name for value in inputs)
        raise InputError(
            f"give --data once for each of its inputs, in this order: {names}. "
            f"It was given {len(data)}"
        )
    pairs = list(zip(inputs, data, strict=True))
    arrays = {value.name: _as_input(value, matrix) for value, matrix in pairs}
    rows = {m.name: len(arrays[v.name]) for v, m in pairs if _has_rows(v, inputs)}
    if len(set(rows.values())) > 1:
        counts = ", ".join(f"{name} has {count}" for name, count in rows.items())
        raise InputError(f"each --data needs a row for each example, but {counts}")
    return arrays


def _as_input(value: FileInput, matrix: Matrix) -> Array:
    """Return a matrix in the shape and dtype of an input, or raise InputError if it cannot be."""
    array = matrix.values if matrix.integers is None else matrix.integers
    array = array if isinstance(array, np.ndarray) else array.toarray()
    array = array.reshape(array.shape if matrix.shape is None else matrix.shape)
    inner = value.axes[1:]
    fixed_inner = [side for side in inner if isinstance(side, int)]
    if not value.axes and array.size == 1:
        array = array.reshape(())
    elif len(value.axes) == 1 and array.ndim == 2 and 1 in array.shape:
        array = array.reshape(-1)
    elif array.ndim == 2 and fixed_inner == inner and np.prod(fixed_inner) == array.shape[1]:
        array = array.reshape(len(array), *fixed_inner)  # a table has each example in one row

    sides = zip(inner, array.shape[1:], strict=False)
    fits = all(wanted == side for wanted, side in sides if isinstance(wanted, int))
    if array.ndim != len(value.axes) or not fits:
        wanted_shape = " × ".join(str(side or "any") for side in value.axes) or "one number"
        given_shape = " × ".join(map(str, array.shape))
        raise InputError(
            f"its input {value.name} takes {wanted_shape}, and {matrix.name} is {given_shape}"
        )

    dtype = _number_type(value)
    with np.errstate(over="ignore", invalid="ignore"):
        cast: Array = array.astype(dtype)
    is_kept = np.isfinite(cast).all() if dtype.kind == "f" else np.array_equal(cast, array)
    if not is_kept:
        raise InputError(
            f"its input {value.name} takes {value.dtype}, which cannot hold the values of "
            f"{matrix.name}"
        )
    return cast
