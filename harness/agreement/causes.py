"""Naming the likely cause of a wrong output.

An element of a matrix product is a sum, and its *terms* are the products that it adds up. A
*half* type is float16 or bfloat16, and an *accumulator* is the type in which a kernel keeps sums.

The main method is to repeat, in float64, each mistake that kernels are known to make, such as
dropping the last term of every sum. If the output is much nearer to the result of a mistake than
to the reference, that mistake is named. Other causes are recognised by the pattern of the wrong
elements. A cause only explains a failure. It never decides whether an output passes.

In this module `got` holds the output's values, `reference` the true ones, and `wrong` is a boolean
mask of the elements that are outside their tolerance. All three have the same shape.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from harness.agreement.outcome import Evidence
from harness.agreement.products import Product, unchanged
from harness.model.dtypes import Dtype
from harness.wire.arrays import Array, Stored

Cause = tuple[str | None, Evidence]
"""A description for the user, or None if no cause is known, and the strength of the evidence."""
Mistakes = Iterable[tuple[str, Array]]
"""Pairs of a mistake's description and the values that the mistake would give."""

DIAGNOSED_ROWS = 16  # the mistakes are repeated on at most this many wrong rows
TILE_SIZES = (4, 8, 16, 32, 64)  # numbers of terms that a kernel may process in one step
MATCH_FACTOR = 10  # a mistake matches if it is this many times nearer than the reference
MIN_COSINE_SPREAD = 0.1  # "1 − similarity" is tried only if the true cosines span more than this
MIN_PATTERN_ELEMENTS = 3  # fewer infinities or zeros than this are not taken for a pattern
# An epsilon in the norm is blamed only if the largest error is over this many times that of the
# cosines which involve no tiny row.
NORM_EPSILON_FACTOR = 4
# Wrong elements are isolated if they are at most this share of all the elements, and their errors
# are over this many times those of the others.
ISOLATED_SHARE = 0.01
ISOLATED_FACTOR = 10

LAST_TERM_MISSING = "the last term of each sum is missing"
HALF_ACCUMULATOR = "as in a half-precision accumulator"
NORM_EPSILON = "rows with small norms come out too small: an epsilon guards the norm"


def diagnose_product(
    product: Product, dtype: Dtype, row_indices: Array, got: Array, reference: Array, wrong: Array
) -> Cause:
    """Return the likely cause of the wrong elements in the rows `row_indices` of a product."""
    if dtype.is_half and np.isinf(got[wrong]).sum() >= MIN_PATTERN_ELEMENTS:
        return f"sums overflow on the way to a finite result, {HALF_ACCUMULATOR}", Evidence.PATTERN
    if not np.isfinite(got[wrong]).all():
        kind = "NaN" if np.isnan(got[wrong]).any() else "infinity"
        return f"{kind} in the output of finite inputs", Evidence.MATCH
    if _are_isolated(np.abs(got - reference), wrong):
        return "an isolated element is wrong", Evidence.PATTERN

    wrong_rows = np.flatnonzero(wrong.any(axis=1))[:DIAGNOSED_ROWS]
    mistakes = _product_mistakes(product, row_indices[wrong_rows], reference[wrong_rows])
    mistake = find_matching_mistake(got[wrong_rows], reference[wrong_rows], mistakes)
    if mistake:
        return mistake, Evidence.MATCH

    if wrong.sum() >= MIN_PATTERN_ELEMENTS and not got[wrong].any():
        return "the wrong elements are all zero, as if never written", Evidence.GUESS
    if dtype.is_half:
        return f"sums lose their low bits, {HALF_ACCUMULATOR}", Evidence.GUESS
    return None, Evidence.NONE


def diagnose_norm_epsilon(
    got: Array, reference: Array, wrong: Array, involves_tiny_row: Array
) -> Cause:
    """Recognise a kernel that adds an epsilon to each norm, to avoid dividing by zero.

    That shrinks the cosines of rows whose norm is tiny, and hardly changes the others.
    `involves_tiny_row` is a mask of the cosines in which either row has a tiny norm.
    """
    errors = np.abs(got - reference)
    wrong_ones_shrank = (np.abs(got) < np.abs(reference))[wrong].all()
    largest_other_error = errors[~involves_tiny_row].max(initial=0)
    others_are_closer = largest_other_error < errors.max() / NORM_EPSILON_FACTOR
    if not (wrong_ones_shrank and others_are_closer):
        return None, Evidence.NONE
    if involves_tiny_row.all():  # there are no other cosines to compare with
        return NORM_EPSILON, Evidence.GUESS
    return NORM_EPSILON, Evidence.MATCH


def find_matching_mistake(got: Array, reference: Array, mistakes: Mistakes) -> str | None:
    """Return the description of the first mistake whose values match `got`, or None."""
    max_distance = np.abs(got - reference).max() / MATCH_FACTOR
    for description, values in mistakes:
        if np.abs(got - values).max() < max_distance:
            return description
    return None


def convention_mistakes(reference: Array, is_cosine: bool) -> Mistakes:
    """Yield the mistakes that compute the right numbers, but return them in another form."""
    yield "the result is negated", -reference
    # If the cosines are all about equal, any output near zero could be taken for their distances.
    if is_cosine and np.ptp(reference) > MIN_COSINE_SPREAD:
        yield "it is cosine distance, 1 − similarity", 1 - reference
    yield "the signs are lost", np.abs(reference)


def _product_mistakes(product: Product, row_indices: Array, reference: Array) -> Mistakes:
    """Yield the known mistakes in a product, each computed only when the caller asks for it."""
    is_cosine = product.transform is not unchanged  # a cosine's transform normalises the rows
    is_dense = isinstance(product.left, Stored)  # otherwise it is a SciPy sparse matrix

    yield from convention_mistakes(reference, is_cosine)
    yield LAST_TERM_MISSING, _keep_terms(product, slice(-1)).rows(row_indices)
    if is_cosine:
        # The last term may be missing from the norms too.
        shortened = replace(product, transform=lambda rows: product.transform(rows[:, :-1]))
        yield LAST_TERM_MISSING, shortened.rows(row_indices)
        unnormalised = replace(product, transform=unchanged)
        yield "the rows are not normalised", unnormalised.rows(row_indices)
    if not is_dense:
        return

    is_square = product.shape[-1] == product.shape[-2]
    if is_square and product.right:  # with no right operand it is A·Aᵀ, which is symmetric
        yield "the result is transposed", replace(product, transposed=True).rows(row_indices)
        if product.terms == product.shape[-1]:  # the operands are square too
            swapped = Product(product.right, product.left)
            yield "the operands are swapped: it is B·A", swapped.rows(row_indices)

    without_first_term = _keep_terms(product, slice(1, None))
    yield "the first term of each sum is missing", without_first_term.rows(row_indices)

    # A kernel that takes a tile of terms at a time may forget those that are left over. A remainder
    # of 1 is the missing last term, which was tried above.
    remainders = {product.terms % tile for tile in TILE_SIZES} - {0, 1, product.terms}
    for count in sorted(remainders):
        description = f"the last {count} terms of each sum, which fill no whole tile, are missing"
        yield description, _keep_terms(product, slice(-count)).rows(row_indices)


def _keep_terms(product: Product, terms: slice) -> Product:
    """Return a product in which every sum has only this slice of its terms."""
    return replace(product, transform=lambda rows: product.transform(rows)[:, terms])


def _are_isolated(errors: Array, wrong: Array) -> bool:
    """Return whether there are a few gross errors, rather than many errors close to the bound."""
    are_few = wrong.mean() <= ISOLATED_SHARE
    return bool(are_few and errors[wrong].min() > ISOLATED_FACTOR * errors[~wrong].max())
