"""Naming the cause of a wrong output, by trying the mistakes that kernels are known to make."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from harness.agreement.outcome import Evidence
from harness.agreement.products import Product, unchanged
from harness.model.dtypes import Dtype
from harness.wire.arrays import Array, Stored

Cause = tuple[str | None, Evidence]
Mistakes = Iterable[tuple[str, Array]]
"""What to tell the user, and the values that the mistake would give."""

TRIED_ROWS = 16
TILES = (4, 8, 16, 32, 64)
SHORT_SUM = "the last term of each sum is missing"
HALF_SUMS = "as in a half-precision accumulator"
EPSILON = "rows with small norms come out too small: an epsilon guards the norm"


def conventions(truth: Array, is_cosine: bool) -> Mistakes:
    yield "the result is negated", -truth
    if is_cosine and np.ptp(truth) > 0.1:  # else any output near zero would look like it
        yield "it is cosine distance, 1 − similarity", 1 - truth
    yield "the signs are lost", np.abs(truth)


def _over_terms(product: Product, terms: slice) -> Product:
    return replace(product, transform=lambda x: product.transform(x)[:, terms])


def _miscalculations(product: Product, index: Array, truth: Array) -> Mistakes:
    transform = product.transform
    yield from conventions(truth, transform is not unchanged)
    yield SHORT_SUM, _over_terms(product, slice(-1)).rows(index)
    if transform is not unchanged:
        yield SHORT_SUM, replace(product, transform=lambda x: transform(x[:, :-1])).rows(index)
        yield "the rows are not normalised", replace(product, transform=unchanged).rows(index)
    square = product.shape[-1] == product.shape[-2]
    if square and product.right and isinstance(product.left, Stored):
        yield "the result is transposed", replace(product, swapped=True).rows(index)
        if product.terms == product.shape[-1]:
            turned = Product(product.right, product.left)
            yield "the operands are swapped: it is B·A", turned.rows(index)
    if isinstance(product.left, Stored):
        yield (
            "the first term of each sum is missing",
            _over_terms(product, slice(1, None)).rows(index),
        )
        for left_over in sorted({product.terms % tile for tile in TILES} - {0, 1, product.terms}):
            cause = f"the last {left_over} terms of each sum, which fill no whole tile, are missing"
            yield cause, _over_terms(product, slice(-left_over)).rows(index)


def matching(got: Array, truth: Array, mistakes: Mistakes) -> str | None:
    """The first mistake that is ten times nearer to `got` than the truth is."""
    near = np.abs(got - truth).max() / 10
    return next((cause for cause, values in mistakes if np.abs(got - values).max() < near), None)


def epsilon(got: Array, truth: Array, wrong: Array, small: Array) -> Cause:
    """`small` marks the cosines that involve a row of tiny norm."""
    errors = np.abs(got - truth)
    shrunk = (np.abs(got) < np.abs(truth))[wrong].all()
    if not (shrunk and errors[~small].max(initial=0) < errors.max() / 4):
        return None, Evidence.NONE
    return EPSILON, Evidence.GUESS if small.all() else Evidence.MATCH


def _isolated(errors: Array, wrong: Array) -> bool:
    """A few gross errors, and not merely the tail of many that straddle the bound."""
    return bool(wrong.mean() <= 0.01 and errors[wrong].min() > 10 * errors[~wrong].max())


def of_product(
    product: Product, dtype: Dtype, index: Array, got: Array, truth: Array, wrong: Array
) -> Cause:
    if dtype.is_half and np.isinf(got[wrong]).sum() > 2:
        return f"sums overflow on the way to a finite result, {HALF_SUMS}", Evidence.PATTERN
    if not np.isfinite(got[wrong]).all():
        kind = "NaN" if np.isnan(got[wrong]).any() else "infinity"
        return f"{kind} in the output of finite inputs", Evidence.MATCH
    if _isolated(np.abs(got - truth), wrong):
        return "an isolated element is wrong", Evidence.PATTERN
    rows = np.flatnonzero(wrong.any(axis=1))[:TRIED_ROWS]
    if cause := matching(
        got[rows], truth[rows], _miscalculations(product, index[rows], truth[rows])
    ):
        return cause, Evidence.MATCH
    if wrong.sum() > 2 and not got[wrong].any():
        return "the wrong elements are all zero, as if never written", Evidence.GUESS
    if dtype.is_half:
        return f"sums lose their low bits, {HALF_SUMS}", Evidence.GUESS
    return None, Evidence.NONE
