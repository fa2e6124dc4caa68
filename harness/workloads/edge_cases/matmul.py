"""Products whose answers show the precision really used, and the handling of odd operands."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from harness.agreement.bounds import product_bound
from harness.model.dtypes import Dtype
from harness.model.units import written
from harness.wire.arrays import LAYOUTS, Array
from harness.wire.tasks import MethodTask
from harness.workloads.edge_cases.judging import Call, KnownAnswer, Observed, right_places

THIN_SHAPES = ((1, 4099, 1), (257, 1, 129), (601, 3, 601))
EXACT_DIGITS = 9


@dataclass(frozen=True)
class KnownProduct:
    name: str
    a: Array
    b: Array
    expected: str
    bounded_as: Dtype | None = None
    """The dtype whose error bound applies. Without one, the answer is exact."""
    layout: str = "plain"

    def ask(self, call: Call) -> Observed:
        got = call(MethodTask("matmul"), self.a, self.b, layout=self.layout)
        a, b = self.a.astype(np.float64), self.b.astype(np.float64)
        truth, tolerance = np.einsum("ik,kj->ij", a, b), np.zeros(())
        if self.bounded_as:
            bound = product_bound(len(b), self.bounded_as)
            tolerance = bound.tolerance(bound.size(a) @ bound.size(b))
        wrong = ~right_places(got, truth, tolerance)
        returned = "" if got.dtype.name == self.a.dtype.name else f", as {got.dtype.name}"
        if not wrong.any():
            return Observed(self.expected + returned, right=not returned)
        if (got == got.flat[0]).all() or got.size == 1:
            return Observed(written(float(got.flat[0]), EXACT_DIGITS) + returned, right=False)
        return Observed(f"{wrong.sum():,} of {wrong.size:,} elements off{returned}", right=False)


def precision_products(dtype: Dtype) -> list[KnownProduct]:
    """Each is exact in the dtype, and not in the narrower one that may be standing in for it."""
    if dtype.precision == "tf32":
        return []
    if dtype.is_half:
        a, bounded = np.ones((8, 8192), dtype.storage), dtype if dtype.split else None
        return [KnownProduct("a sum of 8192 ones", a, a.T.copy(), "8192", bounded)]
    if dtype.storage.itemsize == 8:
        a = np.array([[2.0**25 + 1]])
        return [KnownProduct("2²⁵ + 1 times 1", a, np.ones((1, 1)), "33554433")]
    value, side = 1 + 2**-12, 512  # libraries keep their reduced-precision kernels for large shapes
    a, b = np.full((side, side), value, dtype.storage), np.eye(side, dtype=dtype.storage)
    return [KnownProduct("1 + 2⁻¹² times the identity", a, b, written(value, EXACT_DIGITS))]


def _held(dtype: Dtype, left: ArrayLike, right: ArrayLike) -> tuple[Array, Array]:
    return np.asarray(left).astype(dtype.storage), np.asarray(right).astype(dtype.storage)


def _small_integers(dtype: Dtype) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    return _held(dtype, rng.integers(1, 5, (5, 7)), rng.integers(-4, 5, (7, 3)))


def special_products(dtype: Dtype) -> list[KnownProduct]:
    """Operands with infinities, a NaN, or nothing at all."""
    with_nan, b = _small_integers(dtype)
    with_nan[2, 3] = np.nan
    infinite = _held(dtype, [[np.inf, 0, -np.inf]], [[0.5], [0.25], [-0.125]])
    return [
        KnownProduct("(inf, 0, -inf) times (0.5, 0.25, -0.125)", *infinite, "inf"),
        KnownProduct("one NaN in A", with_nan, b, "NaN in one row"),
        KnownProduct("3×0 times 0×2", *_held(dtype, np.ones((3, 0)), np.ones((0, 2))), "3×2 zeros"),
    ]


def shape_products(dtype: Dtype) -> list[KnownProduct]:
    """Ordinary numbers, in each layout and in thin shapes."""
    rng, (a, b), products = np.random.default_rng(0), _small_integers(dtype), []
    # NumPy cannot describe a bfloat16 array in the other byte order.
    skipped = {"plain", "big-endian"} if dtype.name == "bfloat16" else {"plain"}
    for layout in (layout for layout in LAYOUTS if layout not in skipped):
        products.append(KnownProduct(f"{layout} arrays", a, b, "the same product", layout=layout))
    for m, k, n in THIN_SHAPES:
        left, right = _held(dtype, rng.standard_normal((m, k)), rng.standard_normal((k, n)))
        products.append(KnownProduct(f"{m}×{k}×{n}", left, right, "within the bound", dtype))
    return products


def known_answers(dtype: Dtype, call: Call) -> Iterator[KnownAnswer]:
    for product in precision_products(dtype) + special_products(dtype) + shape_products(dtype):
        yield product.name, product.expected, partial(product.ask, call)
