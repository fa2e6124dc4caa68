"""The row-by-row measures of the `accept` rules "cosine" and "top1".

An `accept` rule is the user's statement of how close is close enough. `got` is the output under
test, and `truth` is the one that it is held to. Every function here takes outputs that have been
*aligned*: they have the same shape, and their values are in the same order. A `Part` is one array
of a result, and is sparse if it has `flat_indices`.

An output is read as a matrix, whose rows lie along its last axis that is longer than 1. So a vector
is one row, and so is a single column.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.agreement.alignment import stack_members
from harness.agreement.result_parts import Part, Result, is_table
from harness.wire.arrays import Array, blocks, is_float
from harness.wire.changes import are_fractions, widened

# How much of a matrix is worked on at once.
DENSE_BLOCK_ELEMENTS = 2**18
SPARSE_BLOCK_ROWS = 128

PartPairs = dict[str, tuple[Part, Part]]
"""By an output's name, the part under test and the true part."""


def numeric_pairs(got: Result, truth: Result) -> PartPairs:
    """Pair the numeric outputs of two results. A table's numeric columns make one matrix."""
    got_numbers = {name: part for name, part in got.items() if not part.is_text}
    true_numbers = {name: part for name, part in truth.items() if not part.is_text}
    true_matrix = stack_members(true_numbers) if is_table(true_numbers) else None
    if true_matrix:
        got_matrix = Part(np.stack([part.values for part in got_numbers.values()], axis=1))
        return {"": (got_matrix, true_matrix)}
    return {name: (got_numbers[name], true_part) for name, true_part in true_numbers.items()}


@np.errstate(all="ignore")
def least_cosine(got: Part, truth: Part) -> float:
    """Return the smallest cosine similarity between a row of `got` and the same row of the truth.

    Equal rows count as 1, even if they are zero. A NaN or an infinity that both rows have is
    ignored. A row whose cosine is still undefined counts as −1.
    """
    least = 1.0
    for got_block, true_block in _row_blocks(got, truth):
        got_rows, true_rows = widened(got_block), widened(true_block)
        are_equal = (got_rows == true_rows) | (np.isnan(got_rows) & np.isnan(true_rows))
        are_ignored = are_equal & ~np.isfinite(got_rows)
        for rows in (got_rows, true_rows):
            rows[are_ignored] = 0
            # Scaling first keeps the squares in the norm from overflowing or underflowing.
            rows /= abs(rows).max(axis=1, keepdims=True)
            rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        cosines = np.nan_to_num(np.vecdot(got_rows, true_rows).real, nan=-1.0)
        cosines = np.where(are_equal.all(axis=1), 1.0, cosines)
        least = min(least, float(cosines.min()))
    return least


def top1_agreement(got: Part, truth: Part) -> float:
    """Return the share of rows, from 0 to 1, whose largest element is where the truth's is.

    A row must also have its NaNs where the truth has them. If the output holds predicted classes
    and not scores, return the share of those that are equal.
    """
    if holds_classes(truth):
        return float(np.mean(got.values == truth.values))
    wrong_rows = 0
    for got_block, true_block in _row_blocks(got, truth):
        got_rows, true_rows = widened(got_block).real, widened(true_block).real
        nans_differ = (np.isnan(got_rows) != np.isnan(true_rows)).any(axis=1)
        tops_differ = got_rows.argmax(axis=1) != true_rows.argmax(axis=1)
        wrong_rows += int((tops_differ | nans_differ).sum())
    row_count = math.prod(truth.shape) // _row_length(truth)
    return (row_count - wrong_rows) / row_count


def is_one_row(part: Part) -> bool:
    """Return whether at most one of a part's axes is longer than 1."""
    long_axes = [length for length in part.shape if length > 1]
    return len(long_axes) <= 1


def holds_classes(part: Part) -> bool:
    """Return whether a part looks like predicted classes: text, or a dense row of whole numbers."""
    if part.is_text:
        return True
    if part.flat_indices is not None or not is_one_row(part):
        return False
    if not is_float(part.dtype):
        return True
    return not are_fractions(widened(part.values).real).any()


def _row_length(part: Part) -> int:
    """Return the length of the last axis that is longer than 1, or 1 if there is none."""
    for length in reversed(part.shape):
        if length > 1:
            return length
    return 1


def _as_matrix(part: Part) -> Any:
    """Return a part as a NumPy matrix if it is dense, and as a SciPy CSR array if it is sparse."""
    row_length = _row_length(part)
    if part.flat_indices is None:
        return part.values.reshape(-1, row_length)
    from scipy.sparse import csr_array

    sources = [part]
    if part.extra_values:  # the non-zero values at indices where the truth is zero
        sources.append(part.extra_values)
    values = np.concatenate([widened(source.values) for source in sources])
    flat_indices = np.concatenate([np.asarray(source.flat_indices) for source in sources])
    rows, columns = np.divmod(flat_indices, row_length)
    row_count = math.prod(part.shape) // row_length
    return csr_array((values, (rows, columns)), (row_count, row_length))


def _row_blocks(got: Part, truth: Part) -> Iterator[tuple[Array, Array]]:
    """Yield the same rows of both parts as dense matrices, a block at a time.

    Of sparse parts, the rows that are empty in both are left out. So are the columns that are empty
    in both within a block, except that one column of zeros stands for them.
    """
    got_matrix, true_matrix = _as_matrix(got), _as_matrix(truth)
    if truth.flat_indices is None:
        for rows in blocks(len(true_matrix), true_matrix.shape[1], DENSE_BLOCK_ELEMENTS):
            yield got_matrix[rows], true_matrix[rows]
        return
    nonempty_rows = np.flatnonzero(np.diff(got_matrix.indptr) + np.diff(true_matrix.indptr))
    for block in blocks(len(nonempty_rows), width=1, elements=SPARSE_BLOCK_ROWS):
        got_rows = got_matrix[nonempty_rows[block]]
        true_rows = true_matrix[nonempty_rows[block]]
        columns = np.union1d(got_rows.indices, true_rows.indices)
        yield _dense_columns(got_rows, columns), _dense_columns(true_rows, columns)


def _dense_columns(matrix: Any, columns: Array) -> Array:
    """Return the given columns of a sparse matrix as a dense array.

    `columns` must be in ascending order, and include every column that holds a value. If any are
    left out, one column of zeros stands for them, since the largest element of a row may be a zero.
    """
    width = min(len(columns) + 1, matrix.shape[1])
    array = np.zeros((matrix.shape[0], width), matrix.dtype)
    entries = matrix.tocoo()
    array[entries.row, np.searchsorted(columns, entries.col)] = entries.data
    return array
