"""Products whose answers show the precision really used, and the handling of odd operands.

An adapter, which is one framework's plugin, is asked for each product through `call`. A "half" type
is a 16-bit one. TF32 is a GPU's way of multiplying float32 values with only 11 bits of each.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from harness.agreement.bounds import product_bound
from harness.model.dtypes import Dtype
from harness.model.units import format_value
from harness.wire.arrays import LAYOUTS, Array
from harness.wire.tasks import MethodTask
from harness.workloads.edge_cases.judging import Call, KnownAnswer, Observed, matches_truth

# Each is (m, k, n), for an m×k matrix times a k×n one.
THIN_SHAPES = ((1, 4099, 1), (257, 1, 129), (601, 3, 601))
EXACT_DIGITS = 9  # enough to tell any two float32 values apart


@dataclass(frozen=True)
class KnownProduct:
    """The operands of a product a·b, and how to judge an adapter's answer."""

    name: str
    a: Array
    b: Array
    expected: str
    """The true answer, as a report shows it."""
    bounded_as: Dtype | None = None
    """The dtype whose error bound applies. None means that the answer must be exact."""
    layout: str = "plain"
    """The memory layout, from `LAYOUTS`, in which the adapter gets the operands."""

    def ask(self, call: Call) -> Observed:
        """Have the adapter compute the product. Both its values and its dtype must be right."""
        got = call(MethodTask("matmul"), self.a, self.b, layout=self.layout)
        wrong = ~matches_truth(got, *self._truth_and_tolerance())
        same_dtype = got.dtype.name == self.a.dtype.name
        dtype_note = "" if same_dtype else f", as {got.dtype.name}"
        if not wrong.any():
            return Observed(self.expected + dtype_note, right=same_dtype)
        # One value says it all if the elements are equal. A lone NaN does not equal itself.
        if got.size == 1 or (got == got.flat[0]).all():
            return Observed(
                format_value(float(got.flat[0]), EXACT_DIGITS) + dtype_note, right=False
            )
        return Observed(f"{wrong.sum():,} of {wrong.size:,} elements off{dtype_note}", right=False)

    def _truth_and_tolerance(self) -> tuple[Array, Array]:
        a, b = self.a.astype(np.float64), self.b.astype(np.float64)
        truth = np.einsum("ik,kj->ij", a, b)
        if self.bounded_as is None:
            return truth, np.zeros(())
        bound = product_bound(len(b), self.bounded_as)
        return truth, bound.tolerance(bound.magnitudes(a) @ bound.magnitudes(b))


def precision_products(dtype: Dtype) -> list[KnownProduct]:
    """Return products that are exact in `dtype`, but wrong if narrower arithmetic stands in."""
    if dtype.precision == "tf32":
        return []
    if dtype.is_half:
        # A sum that is kept in a half type stops growing long before 8192.
        ones = np.ones((8, 8192), dtype.storage)
        # `split` means that a GPU may cut a sum into chunks, and add those up in the half type. The
        # answer then need only be within the error bound of that method.
        bounded_as = dtype if dtype.split else None
        return [KnownProduct("a sum of 8192 ones", ones, ones.T.copy(), "8192", bounded_as)]
    if dtype.storage.itemsize == 8:  # float64
        # float32 would round this number to 2²⁵.
        a = np.array([[2.0**25 + 1]])
        return [KnownProduct("2²⁵ + 1 times 1", a, np.ones((1, 1)), "33554433")]
    value = 1 + 2**-12  # TF32 would round it to 1
    side = 512  # libraries keep their reduced-precision kernels for large shapes
    a = np.full((side, side), value, dtype.storage)
    identity = np.eye(side, dtype=dtype.storage)
    return [
        KnownProduct("1 + 2⁻¹² times the identity", a, identity, format_value(value, EXACT_DIGITS))
    ]


def _operands(dtype: Dtype, a: ArrayLike, b: ArrayLike) -> tuple[Array, Array]:
    return np.asarray(a).astype(dtype.storage), np.asarray(b).astype(dtype.storage)


def _small_integer_operands(dtype: Dtype) -> tuple[Array, Array]:
    """Return a 5×7 and a 7×3 matrix, whose product is exact in every dtype."""
    rng = np.random.default_rng(0)
    return _operands(dtype, rng.integers(1, 5, (5, 7)), rng.integers(-4, 5, (7, 3)))


def special_products(dtype: Dtype) -> list[KnownProduct]:
    """Return products whose operands hold infinities, a NaN, or no elements at all."""
    infinite = _operands(dtype, [[np.inf, 0, -np.inf]], [[0.5], [0.25], [-0.125]])
    a_with_nan, b = _small_integer_operands(dtype)
    a_with_nan[2, 3] = np.nan
    empty = _operands(dtype, np.ones((3, 0)), np.ones((0, 2)))
    return [
        KnownProduct("(inf, 0, -inf) times (0.5, 0.25, -0.125)", *infinite, "inf"),
        KnownProduct("one NaN in A", a_with_nan, b, "NaN in one row"),
        KnownProduct("3×0 times 0×2", *empty, "3×2 zeros"),
    ]


def shape_products(dtype: Dtype) -> list[KnownProduct]:
    """Return products of ordinary numbers, in each unusual memory layout and in thin shapes."""
    products = []
    a, b = _small_integer_operands(dtype)
    # NumPy cannot describe a bfloat16 array in the other byte order.
    skipped = {"plain", "big-endian"} if dtype.name == "bfloat16" else {"plain"}
    for layout in LAYOUTS:
        if layout not in skipped:
            name = f"{layout} arrays"
            products.append(KnownProduct(name, a, b, "the same product", layout=layout))

    rng = np.random.default_rng(0)
    for m, k, n in THIN_SHAPES:
        a, b = _operands(dtype, rng.standard_normal((m, k)), rng.standard_normal((k, n)))
        products.append(KnownProduct(f"{m}×{k}×{n}", a, b, "within the bound", bounded_as=dtype))
    return products


def known_answers(dtype: Dtype, call: Call) -> Iterator[KnownAnswer]:
    """Yield the edge cases for the `check` command."""
    for product in precision_products(dtype) + special_products(dtype) + shape_products(dtype):
        yield KnownAnswer(product.name, product.expected, partial(product.ask, call))
