"""The checks that every matrix passes, wherever it came from."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from harness.data import limits
from harness.data.matrix import Contents, position, stored_values
from harness.data.options import ReadOptions
from harness.model.units import counted
from harness.wire.errors import InputError

MISSING_REMEDY = "--missing zero or --missing drop settles it"


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the narrowest ordinary float type that holds `dtype`, in native byte order."""
    if dtype.kind == "f" and dtype.itemsize in (2, 4, 8):
        return dtype.newbyteorder("=")
    if dtype.names is None and np.can_cast(dtype, np.float32):
        return np.dtype(np.float32)
    if dtype.kind in "iuf":
        return np.dtype(np.float64)
    raise InputError(f"holds values of type {dtype.name}, not real numbers")


def array_contents(array: Any, options: ReadOptions) -> Contents:
    """Turn a dense or sparse array into a matrix of floats, without writing to the array.

    An array of over two dimensions is flattened to a row for each index of its first axis. The
    result keeps the true shape of such an array, or of a scalar, for a workload file to restore.
    Such an array is refused if it is sparse, or under --missing drop, which would change its shape.
    """
    is_sparse = sparse.issparse(array)
    true_shape = None if array.ndim in (1, 2) else array.shape
    if true_shape is not None and (is_sparse or options.missing == "drop"):
        raise InputError(f"has {array.ndim} dimensions, shape {true_shape}; a matrix has 2")
    notes = ["a 1-D array taken as one row"] if array.ndim == 1 else []
    dtype = float_type(array.dtype)
    if is_sparse:
        limits.require_sparse(array.shape)
    else:
        limits.require_dense(array.shape)

    if array.ndim < 2:
        array = array.reshape(1, math.prod(array.shape))
    elif array.ndim > 2:
        array = array.reshape(array.shape[0], math.prod(array.shape[1:]))
    # A workload file may take integers, such as token ids, as they were stored.
    integers = array if type(array) is np.ndarray and array.dtype.kind in "iub" else None
    if is_sparse:
        # Widened first, so that repeated entries of a small integer type cannot wrap around.
        values = sparse.csr_array(array.astype(np.promote_types(dtype, np.float32)))
        values.sum_duplicates()
    else:
        with np.errstate(over="ignore"):
            values = np.ascontiguousarray(np.ma.filled(array.astype(dtype, copy=False), np.nan))
    return settle_missing(
        Contents(values, notes=notes, shape=true_shape, integers=integers),
        options,
        lambda row, column: f"row {row + 1}, column {column + 1} is {values[row, column]}",
    )


def settle_missing(
    contents: Contents, options: ReadOptions, describe_cell: Callable[[int, int], str]
) -> Contents:
    """Refuse, zero or drop whatever is not finite, as --missing says.

    `describe_cell` words the refusal, given a row and a column of the matrix. Only a dense
    matrix loses rows to "drop". In a sparse one the missing entries are set to 0 instead.
    """
    values = contents.values
    stored = stored_values(values)
    # The extremes show NaN and infinity without a mask as large as the matrix.
    if not stored.size or np.isfinite([stored.min(), stored.max()]).all():
        return contents
    missing = ~np.isfinite(stored)
    if options.missing is None:
        row, column = position(values, int(missing.argmax()))
        raise InputError(f"{describe_cell(row, column)}; {MISSING_REMEDY}")
    if options.missing == "drop" and not sparse.issparse(values):
        return _drop_rows(contents, missing.reshape(values.shape).any(axis=1))
    values = values.copy()
    stored_values(values)[missing] = 0
    note = f"{counted(int(missing.sum()), 'missing value')} set to 0"
    return replace(contents, values=values, notes=[*contents.notes, note])


def _drop_rows(contents: Contents, dropped: Any) -> Contents:
    """Remove from a dense matrix the rows that a mask selects."""
    kept = np.flatnonzero(~dropped)
    if contents.row_labels:
        labels = [contents.row_labels[i] for i in kept.tolist()]
    else:
        # Without labels, the numbers of the rows are the only way back to the file.
        labels = [str(i + 1) for i in kept.tolist()]
    notes = [*contents.notes, f"{counted(int(dropped.sum()), 'row')} dropped"]
    return replace(contents, values=contents.values[kept], row_labels=labels, notes=notes)
