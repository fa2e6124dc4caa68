"""The float64 reference for a product, a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.worker.arrays import Array, Stored, blocks

Transform = Callable[[Array], Array]


def unchanged(rows: Array) -> Array:
    return rows


def unit_rows(rows: Array) -> Array:
    """Rows of length 1, at any scale. A zero row stays zero."""
    _, exponents = np.frexp(np.abs(rows).max(axis=1, keepdims=True, initial=0))
    scaled = np.ldexp(rows, -exponents)
    norms = np.sqrt(np.einsum("ij,ij->i", scaled, scaled))[:, None]
    scaled /= np.where(norms == 0, 1, norms)
    return scaled


def subnormal_share(matrix: Stored, tiny: float) -> Array:
    """For each row, the part of its length that flushing subnormal values would take away."""
    count, width = matrix.mapped().shape
    shares = np.zeros(count)
    for part in blocks(count, width):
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

    @property
    def shape(self) -> tuple[int, ...]:
        lefts, rights = self.sides()
        batch = (len(lefts),) if isinstance(lefts, np.ndarray) else ()
        return (*batch, lefts[0].shape[0], rights[0].shape[0])

    @property
    def terms(self) -> int:
        """The most terms in one element's sum."""
        if isinstance(self.left, Stored):
            return int(self.left.mapped().shape[-1])
        return int(np.diff(self.left.indptr).max())

    def wide(self, rows: Any) -> Any:
        return self.transform(rows.astype(np.float64))

    def rows(self, index: Array, size: Transform = unchanged) -> Array:
        """These rows of the product, with `size` applied to both operands' values."""
        lefts, rights = self.sides()
        height, (width, terms) = lefts[0].shape[0], rights[0].shape
        result = np.empty((len(index), width))
        for batch in np.unique(index // height):
            at = np.flatnonzero(index // height == batch)
            left = self.wide(lefts[batch][index[at] % height])
            if isinstance(left, np.ndarray):
                left = size(left)
            else:
                left.data = size(left.data)
            for columns in blocks(width, terms):
                result[at, columns] = left @ size(self.wide(rights[batch][columns])).T
        return result

    def project(self, vectors: Array) -> Array:
        """The whole product times `vectors`, without forming it."""
        parts = []
        for left, right in zip(*self.sides(), strict=True):
            terms = right.shape[1]
            inner = sum(self.wide(right[p]).T @ vectors[p] for p in blocks(len(right), terms))
            parts += [self.wide(left[p]) @ inner for p in blocks(left.shape[0], terms)]
        return np.concatenate(parts)

    def miscalculations(self) -> list[tuple[str, "Product"]]:
        """Wrong products that kernels are known to compute, each with what to tell the user."""
        short = "the last term of each sum is missing"
        wrong = [(short, replace(self, transform=lambda rows: self.transform(rows)[:, :-1]))]
        if self.transform is not unchanged:
            wrong.append((short, replace(self, transform=lambda x: self.transform(x[:, :-1]))))
        if self.right and isinstance(self.left, Stored) and self.shape[-1] == self.shape[-2]:
            wrong.append(("the result is transposed", replace(self, swapped=True)))
        return wrong
