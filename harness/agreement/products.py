"""The float64 reference for a product, a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from harness.wire.arrays import BLOCK, Array, Stored, StoredCsr, blocks

Transform = Callable[[Array], Array]
CACHED = 2**18  # elements read at once: a larger block is fresh memory, and a page fault a page
STRIP = 256  # columns read at once: 48 of 10,000 numbers each took 1.6 times as long


def csr_array(*arguments: Any, **options: Any) -> Any:
    return import_module("scipy.sparse").csr_array(*arguments, **options)  # slow to import


def scipy_matrix(stored: StoredCsr) -> Any:
    parts = stored.data.mapped().astype(np.float64), stored.indices.mapped(), stored.indptr.mapped()
    return csr_array(parts, shape=tuple(stored.shape))


def unchanged(rows: Array) -> Array:
    return rows


def unit_rows(rows: Array) -> Array:
    """Rows of length 1, at any scale. A zero row stays zero."""
    _, exponents = np.frexp(np.abs(rows).max(axis=1, keepdims=True, initial=0))
    # Scaling by a power of two is exact, so it is left out where no square needs it.
    scaled = np.ldexp(rows, -exponents) if np.abs(exponents).max(initial=0) > 200 else rows
    norms = np.sqrt(np.einsum("ij,ij->i", scaled, scaled))[:, None]
    return np.asarray(scaled / np.where(norms == 0, 1, norms))


def subnormal_share(matrix: Stored, tiny: float) -> Array:
    """For each row, the part of its length that flushing subnormal values would take away."""
    count, width = matrix.mapped().shape
    shares = np.zeros(count)
    for part in blocks(count, width, CACHED):
        rows = matrix.rows(part)
        subnormal = (np.abs(rows) < tiny) & (rows != 0)
        if subnormal.any():
            shares[part] = np.linalg.norm(unit_rows(rows) * subnormal, axis=1)
    return shares


@dataclass(frozen=True)
class Product:
    """left·right, or without `right` left·leftᵀ. Rows of a batch are counted straight through."""

    left: Any
    """Stored, or a SciPy CSR array."""
    right: Stored | None = None
    transform: Transform = unchanged
    """Applied to the rows of `left` and the columns of `right`."""
    swapped: bool = False

    def sides(self) -> tuple[Any, Any]:
        """Two stacks of matrices, whose rows are multiplied with each other."""
        if isinstance(self.left, Stored):
            left: Any = self.left.mapped()
            right = self.right.mapped().swapaxes(-1, -2) if self.right else left
            if self.swapped:
                left, right = right, left
            return (left, right) if left.ndim == 3 else ([left], [right])
        assert self.right
        return [self.left], [self.right.mapped().T]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        lefts, rights = self.sides()
        batch = (len(lefts),) if isinstance(lefts, np.ndarray) else ()
        return (*batch, lefts[0].shape[0], rights[0].shape[0])

    @cached_property
    def terms(self) -> int:
        """The most terms in one element's sum."""
        if isinstance(self.left, Stored):
            return int(self.left.mapped().shape[-1])
        return int(np.diff(self.left.indptr).max())

    def wide(self, rows: Any) -> Any:
        return self.transform(rows.astype(np.float64))

    def _factors(self, index: Array) -> Iterator[tuple[slice, slice, Any, Array]]:
        """Places in the sorted rows `index` of the product, and the two blocks that fill each."""
        lefts, rights = self.sides()
        height, (width, terms) = lefts[0].shape[0], rights[0].shape
        held = terms if isinstance(self.left, Stored) else self.terms
        batches, starts = np.unique(index // height, return_index=True)
        for batch, start, stop in zip(batches, starts, [*starts[1:], len(index)], strict=True):
            for some in blocks(stop - start, held):
                at = slice(start + some.start, start + some.stop)
                left = self.wide(lefts[batch][index[at] % height])
                if self.right is None and left.shape[0] == height:
                    yield at, slice(None), left, left  # NumPy does half the work for these
                    continue
                room = min(max(CACHED, max(2 * left.shape[0], STRIP) * held), BLOCK)
                for columns in blocks(width, terms, room):
                    yield at, columns, left, self.wide(rights[batch][columns])

    def rows(self, index: Array) -> Array:
        result = np.empty((len(index), self.shape[-1]))
        for at, columns, left, right in self._factors(index):
            result[at, columns] = left @ right.T
        return result

    def rows_and_sizes(self, index: Array, size: Transform) -> tuple[Array, Array]:
        """These rows of the product, and of the product with `size` applied to both operands."""
        result, sizes = (np.empty((len(index), self.shape[-1])) for _ in range(2))
        for at, columns, left, right in self._factors(index):
            if not columns.start:
                of_left = size(left) if isinstance(left, np.ndarray) else _sized(left, size)
            of_right = of_left if right is left else size(right)
            result[at, columns] = block = left @ right.T
            same = of_left is left and of_right is right
            sizes[at, columns] = block if same else of_left @ of_right.T
        return result, sizes

    def project(self, vectors: Array) -> Array:
        """The whole product times `vectors`, without forming it."""
        parts = []
        for left, right in zip(*self.sides(), strict=True):
            width, terms = right.shape
            if self.right is not None:  # its memory runs the other way, and nothing transforms it
                pieces = blocks(terms, width, CACHED)
                inner = np.concatenate([self.wide(right.T[p]) @ vectors for p in pieces])
            else:
                inner = np.zeros((terms, vectors.shape[1]))
                for p in blocks(width, terms, CACHED):
                    inner += self.wide(right[p]).T @ vectors[p]
            parts += [self.wide(left[p]) @ inner for p in blocks(left.shape[0], self.terms, CACHED)]
        return np.concatenate(parts)


def _sized(sparse: Any, size: Transform) -> Any:
    sized = sparse.copy()
    sized.data = size(sized.data)
    return sized
