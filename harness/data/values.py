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
    """The narrowest ordinary float type that holds `dtype`."""
    if dtype.kind == "f" and dtype.itemsize in (2, 4, 8):
        return dtype.newbyteorder("=")
    if dtype.names is None and np.can_cast(dtype, np.float32):
        return np.dtype(np.float32)
    if dtype.kind in "iuf":
        return np.dtype(np.float64)
    raise InputError(f"holds values of type {dtype.name}, not real numbers")


def array_contents(array: Any, options: ReadOptions) -> Contents:
    """A dense or sparse array as a matrix. The caller's array is never written to."""
    shape = None if array.ndim in (1, 2) else array.shape
    if shape is not None and (sparse.issparse(array) or options.missing == "drop"):
        raise InputError(f"has {array.ndim} dimensions, shape {shape}; a matrix has 2")
    notes = ["a 1-D array taken as one row"] if array.ndim == 1 else []
    dtype = float_type(array.dtype)
    (limits.require_sparse if sparse.issparse(array) else limits.require_dense)(array.shape)
    if array.ndim != 2:
        rows = array.shape[0] if array.ndim > 2 else 1
        array = array.reshape(rows, math.prod(array.shape[array.ndim > 2 :]))
    integers = array if type(array) is np.ndarray and array.dtype.kind in "iub" else None
    if sparse.issparse(array):
        # Widened first, so that repeated entries of a small integer type cannot wrap around.
        values = sparse.csr_array(array.astype(np.promote_types(dtype, np.float32)))
        values.sum_duplicates()
    else:
        with np.errstate(over="ignore"):
            values = np.ascontiguousarray(np.ma.filled(array.astype(dtype, copy=False), np.nan))
    return settle_missing(
        Contents(values, notes=notes, shape=shape, integers=integers),
        options,
        lambda row, column: f"row {row + 1}, column {column + 1} is {values[row, column]}",
    )


def settle_missing(
    contents: Contents, options: ReadOptions, describe: Callable[[int, int], str]
) -> Contents:
    """Refuse, zero or drop whatever is not finite, as --missing says."""
    values, labels = contents.values, contents.row_labels
    stored = stored_values(values)
    # The extremes show NaN and infinity without a mask as large as the matrix.
    if not stored.size or np.isfinite([stored.min(), stored.max()]).all():
        return contents
    bad = ~np.isfinite(stored)
    if options.missing is None:
        raise InputError(f"{describe(*position(values, int(bad.argmax())))}; {MISSING_REMEDY}")
    note = f"{counted(int(bad.sum()), 'missing value')} set to 0"
    if options.missing == "drop" and not sparse.issparse(values):
        kept = np.flatnonzero(~bad.reshape(values.shape).any(axis=1))
        note = f"{counted(len(values) - len(kept), 'row')} dropped"
        # Without labels, the numbers of the rows are the only way back to the file.
        values, labels = values[kept], [labels[i] if labels else str(i + 1) for i in kept.tolist()]
    else:
        values = values.copy()
        stored_values(values)[bad] = 0
    return replace(contents, values=values, row_labels=labels, notes=[*contents.notes, note])
