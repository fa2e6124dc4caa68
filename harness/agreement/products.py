"""The float64 reference for a matrix product, computed a block at a time to limit memory.

The operands stay in their files, in the timed dtype. A `Product` reads one block of them, converts
it to float64 and multiplies it, so it can give any rows of a product that is too large to hold.

A `Stored` is an array in a file: `mapped()` memory-maps it, and `rows()` reads rows in float64.
`blocks(rows, width, elements)` gives slices of rows that each span at most that many elements,
which is `BLOCK` by default.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from harness.wire.arrays import BLOCK, Array, Stored, StoredCsr, blocks

Transform = Callable[[Array], Array]
"""A function that is applied to a block of float64 rows."""

# The number of elements read at once. A larger block would be fresh memory each time, and would
# cost a page fault for every page.
READ_AT_ONCE = 2**18
# The fewest columns to read at once, memory permitting. Reading 48 columns at a time, of 10,000
# numbers each, took 1.6 times as long.
MIN_COLUMNS_AT_ONCE = 256
# Values between about 2⁻²⁰⁰ and 2²⁰⁰ can be squared and summed in float64 without rescaling.
MAX_UNSCALED_EXPONENT = 200


def csr_array(*arguments: Any, **options: Any) -> Any:
    """Call `scipy.sparse.csr_array`. SciPy is slow to import, so that waits until it is needed."""
    return import_module("scipy.sparse").csr_array(*arguments, **options)


def scipy_matrix(stored: StoredCsr) -> Any:
    """Load a stored sparse matrix as a SciPy CSR array of float64."""
    values = stored.data.mapped().astype(np.float64)
    indices, indptr = stored.indices.mapped(), stored.indptr.mapped()
    return csr_array((values, indices, indptr), shape=tuple(stored.shape))


def unchanged(rows: Array) -> Array:
    """Return `rows`. This is the transform of a plain product."""
    return rows


def unit_rows(rows: Array) -> Array:
    """Return each row divided by its norm, however large or small that is. A zero row stays so."""
    _, exponents = np.frexp(np.abs(rows).max(axis=1, keepdims=True, initial=0))
    # Bring each row near 1 if its squares could overflow or underflow. Scaling by a power of two is
    # exact, so skipping it otherwise changes nothing.
    if np.abs(exponents).max(initial=0) > MAX_UNSCALED_EXPONENT:
        rows = np.ldexp(rows, -exponents)
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return np.asarray(rows / np.where(norms == 0, 1, norms))


def subnormal_share(matrix: Stored, smallest_normal: float) -> Array:
    """Return, for each row, the norm of its subnormal values divided by the whole row's norm.

    That is how much of the row a kernel loses if it flushes subnormal values to zero.
    """
    row_count, width = matrix.mapped().shape
    shares = np.zeros(row_count)
    for block in blocks(row_count, width, READ_AT_ONCE):
        rows = matrix.rows(block)
        is_subnormal = (np.abs(rows) < smallest_normal) & (rows != 0)
        if is_subnormal.any():
            shares[block] = np.linalg.norm(unit_rows(rows) * is_subnormal, axis=1)
    return shares


@dataclass(frozen=True)
class _Tile:
    """A rectangle of the requested rows of a product, which equals `left @ right.T`."""

    rows: slice
    """Where the tile lies among the requested rows, not among all the product's rows."""
    columns: slice
    left: Any
    """Rows of the left operand, in float64. They may be a SciPy CSR array."""
    right: Array
    """Columns of the right operand, in float64, laid out as rows."""


@dataclass(frozen=True)
class Product:
    """The matrix product left·right, which is computed only when some of its rows are requested.

    Operands with three dimensions are a batch of matrices. The product's rows are then numbered
    straight through the batch, as if its matrices were stacked one under another.
    """

    left: Any
    """A `Stored` array, or a SciPy CSR array."""
    right: Stored | None = None
    """None means the transpose of `left`."""
    transform: Transform = unchanged
    """Applied first to the rows of `left` and the columns of `right`. `unit_rows` gives cosines."""
    transposed: bool = False
    """Whether to compute the transpose of the product instead. Both operands must be dense."""

    def _operand_stacks(self) -> tuple[Any, Any]:
        """Return `lefts` and `rights`, such that matrix i of the product is lefts[i]·rights[i]ᵀ.

        Both are 3-D arrays for a batch, and otherwise lists of one matrix.
        """
        if not isinstance(self.left, Stored):
            assert self.right
            return [self.left], [self.right.mapped().T]
        left = self.left.mapped()
        right = self.right.mapped().swapaxes(-1, -2) if self.right else left
        if self.transposed:
            left, right = right, left
        if left.ndim == 3:
            return left, right
        return [left], [right]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The product's shape: (rows, columns), or (batch, rows, columns)."""
        lefts, rights = self._operand_stacks()
        height, width = lefts[0].shape[0], rights[0].shape[0]
        is_batch = isinstance(lefts, np.ndarray)
        return (len(lefts), height, width) if is_batch else (height, width)

    @cached_property
    def terms(self) -> int:
        """The most terms in one element's sum. A sparse operand's zeros do not count."""
        if isinstance(self.left, Stored):
            return int(self.left.mapped().shape[-1])
        values_per_row = np.diff(self.left.indptr)
        return int(values_per_row.max())

    def rows(self, row_indices: Array) -> Array:
        """Compute these rows of the product. The indices must be in ascending order."""
        result = np.empty((len(row_indices), self.shape[-1]))
        for tile in self._tiles(row_indices):
            result[tile.rows, tile.columns] = tile.left @ tile.right.T
        return result

    def rows_and_magnitudes(self, row_indices: Array, absolute: Transform) -> tuple[Array, Array]:
        """Compute these rows of left·right and of |left|·|right|, in one pass.

        An error bound is a multiple of the second product. `absolute` gives the absolute values of
        a block. It may return a block that has no negative values as it is, without a copy. If it
        does so for both operands, the two products are equal and only one is computed.
        """
        result = np.empty((len(row_indices), self.shape[-1]))
        magnitudes = np.empty((len(row_indices), self.shape[-1]))
        for tile in self._tiles(row_indices):
            if tile.columns.start == 0:  # the following tiles of these rows have the same `left`
                abs_left = _apply_to_values(absolute, tile.left)
            abs_right = abs_left if tile.right is tile.left else absolute(tile.right)
            values = tile.left @ tile.right.T
            result[tile.rows, tile.columns] = values
            if abs_left is tile.left and abs_right is tile.right:
                magnitudes[tile.rows, tile.columns] = values
            else:
                magnitudes[tile.rows, tile.columns] = abs_left @ abs_right.T
        return result, magnitudes

    def project(self, vectors: Array) -> Array:
        """Return the whole product times `vectors`, computed cheaply as left·(right·vectors)."""
        result_blocks = []
        lefts, rights = self._operand_stacks()
        for left, right in zip(lefts, rights, strict=True):
            right_times_vectors = self._multiply_right(right, vectors)
            for block in blocks(left.shape[0], self.terms, READ_AT_ONCE):
                result_blocks.append(self._prepare(left[block]) @ right_times_vectors)
        return np.concatenate(result_blocks)

    def _multiply_right(self, right_transposed: Array, vectors: Array) -> Array:
        """Return right·`vectors` for one matrix of the batch, reading its file in order."""
        width, sum_length = right_transposed.shape
        if self.right is None:
            # The file holds the right operand's columns one after another.
            result = np.zeros((sum_length, vectors.shape[1]))
            for block in blocks(width, sum_length, READ_AT_ONCE):
                result += self._prepare(right_transposed[block]).T @ vectors[block]
            return result
        # The file holds the right operand's rows. A transform is meant for its columns, so it would
        # be misapplied here. That is safe only because `project` is never called on a product that
        # has both a transform and a separate right operand.
        right = right_transposed.T
        row_blocks = blocks(sum_length, width, READ_AT_ONCE)
        return np.concatenate([self._prepare(right[block]) @ vectors for block in row_blocks])

    def _prepare(self, rows: Any) -> Any:
        """Convert a block of an operand to float64, and apply the transform."""
        return self.transform(rows.astype(np.float64))

    def _tiles(self, row_indices: Array) -> Iterator[_Tile]:
        """Yield tiles that cover these rows of the product, from left to right and then down."""
        lefts, rights = self._operand_stacks()
        height = lefts[0].shape[0]
        width, sum_length = rights[0].shape
        for matrix, rows in self._row_blocks(row_indices, height):
            left = self._prepare(lefts[matrix][row_indices[rows] % height])
            has_every_row = left.shape[0] == height
            if self.right is None and has_every_row:
                # NumPy does half the work when it multiplies an array by its own transpose.
                yield _Tile(rows, slice(0, width), left, left)
                continue
            # Aim for a tile at least twice as wide as it is tall, reading no more than `BLOCK`.
            wanted_columns = max(2 * left.shape[0], MIN_COLUMNS_AT_ONCE)
            elements_at_once = min(max(READ_AT_ONCE, wanted_columns * self.terms), BLOCK)
            for columns in blocks(width, sum_length, elements_at_once):
                yield _Tile(rows, columns, left, self._prepare(rights[matrix][columns]))

    def _row_blocks(self, row_indices: Array, height: int) -> Iterator[tuple[int, slice]]:
        """Cut `row_indices` into slices that fit in a block and lie within one matrix of the batch.

        Yield pairs of the matrix's index and the slice. Every matrix has `height` rows.
        """
        matrices, starts = np.unique(row_indices // height, return_index=True)
        stops = [*starts[1:], len(row_indices)]
        for matrix, start, stop in zip(matrices, starts, stops, strict=True):
            for block in blocks(stop - start, self.terms):
                yield matrix, slice(start + block.start, start + block.stop)


def _apply_to_values(function: Transform, matrix: Any) -> Any:
    """Apply an elementwise function to a dense matrix, or to the stored values of a sparse one."""
    if isinstance(matrix, np.ndarray):
        return function(matrix)
    result = matrix.copy()
    result.data = function(result.data)
    return result
