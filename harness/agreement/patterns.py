"""The operands of the probes, which are extra inputs made to expose one kind of fault.

An element of a matrix product is a sum, and its *terms* are the products that it adds up. There
are three kinds of probe, and this module has a section for each:

- An exact probe keeps every partial sum exact, in any order. A correct kernel then makes no error
  at all, so a single lost term shows however long the sums are.
- A precision probe multiplies values that need every significand bit by 1. The output shows
  whether the kernel dropped their last bits.
- A long-sums probe adds many tiny terms to a 1. A running sum that is kept in a half-precision
  type (float16 or bfloat16) loses them all.

With *split sums* (`dtype.split`), a kernel may round partial sums to the half-precision type, so
an exact probe must keep them small enough for that type. An *accumulator* is the type in which a
kernel keeps its sums, and an *ulp* is one unit in the last place of a number. A dtype's
`storage_bits` are the bits of its significand, counting the implicit one, and its `tiny` is its
smallest normal number. docs/agreement.md describes each probe.
"""

import math
from collections.abc import Callable

import numpy as np

from harness.model.dtypes import Dtype
from harness.wire.arrays import Array, blocks

Shape = tuple[int, ...]

# float32 holds every integer up to 2²⁴. One bit is left for accumulators that align and truncate.
EXACT_SUM_BITS = 23
MAX_EXACT_SUM = 2**EXACT_SUM_BITS
MAX_AMPLITUDE = 8  # the largest integer in an exact probe's operands
# The terms at an end of a sum that `exact_factor` does not cancel, and `sparse_signs` never zeroes.
EDGE_TERMS = 16
WINDOW_STARTS = 2**16 + 1  # the number of different rows that `_random_rows` can make
SHARED_COLUMNS = 4  # `sparse_rows` puts all its values in this many columns
# The sizes of the tiny values in the long-sums probe, as multiples of the root of half an ulp.
# With the scales 1/2, 1/4 and 1/8, it takes 4, 16 and 64 products to add up to one product at the
# scale 1. The scales 3/8, 3/16 and 3/32 are three quarters of those.
TINY_VALUE_SCALES = (1, 1 / 4, 3 / 16, 1 / 2, 1 / 8, 3 / 8, 3 / 32)


def _random_rows(shape: Shape, rng: np.random.Generator, draw: Callable[[int], Array]) -> Array:
    """Return an array whose rows are random windows on one random sequence.

    `draw(n)` returns n random values. Copying windows is much quicker than drawing every element.
    """
    width = shape[-1]
    sequence = draw(WINDOW_STARTS + width)
    windows = np.lib.stride_tricks.sliding_window_view(sequence, width)
    starts = rng.integers(0, WINDOW_STARTS, shape[:-1])
    return np.asarray(windows[starts])


def _cycle(values: list[int] | Array, count: int) -> Array:
    """Return `count` elements that repeat `values` in order."""
    return np.asarray(values)[np.arange(count) % len(values)]


# Exact probes of products


def amplitude(terms: int) -> int:
    """Return the largest integer entry, from 1 to 8, that keeps a sum of `terms` products exact."""
    largest = math.isqrt(MAX_EXACT_SUM // max(terms, 1))
    return min(max(largest, 1), MAX_AMPLITUDE)


def overflow_safe_scale(terms: int, dtype: Dtype) -> float:
    """Return a power of two by which to scale both operands so that their product cannot overflow.

    It is for integers up to `amplitude(terms)`, and is 1 if they need no scaling.
    """
    largest_sum = terms * amplitude(terms) ** 2
    excess = max(largest_sum / (dtype.largest / 2), 1)
    # Both operands are scaled, so each takes the square root of the excess.
    return 2.0 ** -math.ceil(math.log2(excess) / 2)


def integers(shape: Shape, largest: int, dtype: Dtype, rng: np.random.Generator) -> Array:
    """Return random integers from −`largest` to `largest`, but never 0, so every term counts."""
    choices = np.r_[-largest:0, 1 : largest + 1].astype(dtype.storage)
    return _random_rows(shape, rng, lambda count: rng.choice(choices, count))


def exact_factor(shape: Shape, dtype: Dtype, rng: np.random.Generator, axis: int = -1) -> Array:
    """Return one operand of a matrix product's exact probe.

    `axis` is the axis that is summed over: −1 for the left operand, and −2 for the right one.

    In a half-precision type, the sums also expose a half-precision accumulator. The first half of
    the terms are positive, and climb past what such a type can count. The second half cancel them
    exactly. What is left is a tail of at most 16 terms, each at most 3·3, whose sum even bfloat16
    holds exactly.
    """
    terms = shape[axis]
    operand = integers(shape, amplitude(terms), dtype, rng)
    if not dtype.is_half:
        return operand

    # Adding 1 rounds up, so that the tail never has more than EDGE_TERMS terms.
    rising_count = max(terms - EDGE_TERMS + 1, 0) // 2
    # These are views, so writing to them changes `operand`.
    rising, falling, tail = np.split(
        np.moveaxis(operand, axis, 0), [rising_count, 2 * rising_count]
    )
    mirrored = falling[::-1]
    is_left_operand = axis == -1
    for block in blocks(rising_count, operand.size // terms):
        rising[block] = np.abs(rising[block])
        # Only one of the two operands is negated, so that the terms change sign.
        mirrored[block] = rising[block] if is_left_operand else -rising[block]
    tail[...] = integers(tail.shape, largest=3, dtype=dtype, rng=rng)
    return operand


def short_walks(shape: Shape, dtype: Dtype, rng: np.random.Generator) -> Array:
    """Return rows of non-zero integers in which any consecutive values add up to at most ±4.

    They are for split sums, which cut a row into at most 64 chunks. Even that many chunks of such a
    row add up exactly in a half-precision type.
    """

    def draw_steps(count: int) -> Array:
        # A random walk on the positions 0 to 4, which never stays where it is. Consecutive steps
        # add up to the difference between two positions.
        positions = np.cumsum(rng.integers(1, 5, count + 1)) % 5
        return np.diff(positions).astype(dtype.storage)

    return _random_rows(shape, rng, draw_steps)


def sparse_signs(shape: Shape, dtype: Dtype, rng: np.random.Generator) -> Array:
    """Return rows of ±1 and 0, with so few non-zeros that `dtype` holds every partial sum.

    A long row keeps its first and last `EDGE_TERMS` entries, and every nth entry between them.
    Successive rows keep different entries.
    """
    operand = integers(shape, 1, dtype, rng)
    terms = shape[-1]
    if terms <= dtype.countable:  # the dtype holds every whole number up to this
        return operand

    rows = operand.reshape(-1, terms)
    middle = rows[:, EDGE_TERMS:-EDGE_TERMS]  # a view, so writing to it changes `operand`
    step = math.ceil(terms / (dtype.countable - 2 * EDGE_TERMS))
    for offset in range(min(step, len(rows))):
        is_dropped = np.arange(terms - 2 * EDGE_TERMS) % step != offset
        middle[offset::step, is_dropped] = 0
    return operand


# The exact probe of cosines


def signed_rows(
    shape: Shape, dtype: Dtype, rng: np.random.Generator, norms: tuple[float, float] | None = None
) -> Array:
    """Return rows of ±1 and 0, each scaled by a power of two.

    The number of non-zero entries in a row is a power of four. Its norm is therefore a power of
    two, and the cosines are exact. The rows cycle through three numbers of entries and four scales.

    If `norms` is None, some scales are tiny and some huge. Otherwise the rows' norms span that
    (smallest, largest) range, and exceed it by at most a factor of two.
    """
    row_count, width = shape
    # The most entries that fit in a row and can still be counted exactly, as a power of four.
    exact_bits = dtype.storage_bits if dtype.split else EXACT_SUM_BITS
    log2_width = width.bit_length() - 1  # rounded down
    max_entries = 4 ** (min(log2_width, exact_bits) // 2)
    entry_cycle = [max_entries, max(max_entries // 4, 1), min(max_entries, 4)]
    entry_counts = _cycle(entry_cycle, row_count)
    if norms:
        exponents = _exponents_spanning_norms(norms, entry_counts, dtype)
    else:
        exponents = _extreme_exponents(row_count, max_entries, dtype)

    # Every row has an entry in the last column, so every cosine changes if its last term is lost.
    # A row's other entries are consecutive from a random start, and wrap around the other columns.
    operand = integers(shape, 1, dtype, rng)
    other_columns = np.arange(width - 1, dtype=np.int32)
    period = max(width - 1, 1)
    shifts = rng.integers(0, period, (row_count, 1), dtype=np.int32)
    for block in blocks(row_count, width):
        is_dropped = (other_columns + shifts[block]) % period >= entry_counts[block, None] - 1
        operand[block, :-1][is_dropped] = 0
        operand[block] *= (2.0 ** exponents[block, None]).astype(dtype.storage)
    return operand


def _extreme_exponents(row_count: int, max_entries: int, dtype: Dtype) -> Array:
    """Return the base-2 exponent of each row's scale. The scales cycle through tiny, 1, huge, 1.

    The scales are far enough from 1 to expose an epsilon of 1e-12 in the norm, which is the usual
    default. They are near enough to 1 for the squares neither to underflow nor to overflow.
    """
    # The wanted scale is 2⁻⁴⁴ if sums are kept in float32, and 2⁻⁸⁸ in float64. Both are under
    # 1e-12. The dtype's range may not allow that much.
    wanted = 11 * dtype.accumulator.itemsize
    before_underflow = int(-math.log2(dtype.tiny)) // 2
    before_overflow = max(int(math.log2(dtype.largest / max_entries)) // 2, 0)
    down = min(wanted, before_underflow)
    up = min(down, before_overflow)
    return _cycle([-down, 0, up, 0], row_count)


def _exponents_spanning_norms(
    norms: tuple[float, float], entry_counts: Array, dtype: Dtype
) -> Array:
    """Return the base-2 exponent of each row's scale, such that the rows' norms span `norms`."""
    lowest = math.floor(math.log2(norms[0]))
    highest = math.ceil(math.log2(norms[1]))
    # These say how far up the range a row's norm is. `tiny_row_mask` expects the smallest first.
    fractions = np.array([0, 1 / 3, 1, 2 / 3])
    norm_cycle = np.rint(lowest + (highest - lowest) * fractions)
    norm_exponents = _cycle(norm_cycle, len(entry_counts))
    # A row of n entries of ±1 has the norm √n before it is scaled.
    exponents = norm_exponents - np.log2(entry_counts) / 2
    min_exponent = math.log2(dtype.tiny)
    max_exponent = math.floor(math.log2(dtype.largest / 2))
    return np.asarray(np.clip(exponents, min_exponent, max_exponent))


def tiny_row_mask(row_count: int) -> Array:
    """Return a mask of the rows to which `signed_rows` gives the smallest scale: every fourth."""
    return np.asarray(np.arange(row_count) % 4 == 0)


# Precision probes


def full_significands(shape: Shape, dtype: Dtype, rng: np.random.Generator) -> Array:
    """Return random values between 1 and 2 whose last significand bit is set."""

    def draw_values(count: int) -> Array:
        # The values between 1 and 2 are 1 + n·eps, for n below 2**fraction_bits. Half have odd n.
        fraction_bits = dtype.storage_bits - 1
        odd_integers = 2 * rng.integers(0, 2 ** (fraction_bits - 1), count) + 1
        return np.asarray(1 + odd_integers * dtype.eps).astype(dtype.storage)

    return _random_rows(shape, rng, draw_values)


def selector(shape: Shape, dtype: Dtype, rng: np.random.Generator, axis: int = -1) -> Array:
    """Return zeros with a single 1 in each row, or in each column if `axis` is −2.

    Multiplying by it selects values from the other operand. A square one is a permutation matrix.
    """
    operand = np.zeros(shape, dtype.storage)
    index_shape = list(shape)
    index_shape[axis] = 1
    indices_of_ones = np.resize(rng.permutation(shape[axis]), index_shape)
    np.put_along_axis(operand, indices_of_ones, 1, axis)
    return operand


def sparse_rows(shape: Shape, value_counts: Array, dtype: Dtype, rng: np.random.Generator) -> Array:
    """Return rows that are zero except for one or two entries.

    `value_counts[i]` is 0, 1 or 2. Row i has that many values from `full_significands`, except that
    0 gives it a lone 1. All the entries lie in a few columns, so that most pairs of rows overlap.
    """
    row_count, width = shape
    columns = np.linspace(width - 1, 0, min(width, SHARED_COLUMNS)).astype(int)
    rows = np.arange(row_count)
    column_choice = rows // 2 % len(columns)  # rows 2i and 2i + 1 always overlap
    first_columns = columns[column_choice]
    second_columns = columns[column_choice - 1]

    values = full_significands((row_count, 2), dtype, rng)
    operand = np.zeros(shape, dtype.storage)
    has_two = value_counts == 2
    operand[rows[has_two], second_columns[has_two]] = values[has_two, 1]
    operand[rows, first_columns] = np.where(value_counts == 0, 1, values[:, 0].astype(np.float64))
    return operand


# The long-sums probe


def one_then_tiny_values(shape: Shape, dtype: Dtype) -> Array:
    """Return rows that start with a 1, followed by one tiny value repeated.

    The product of two tiny values is at most half an ulp of 1, so a half-precision running sum
    drops every one. The rows cycle through `TINY_VALUE_SCALES`, so that some of them also catch a
    kernel that adds up 4, 16 or 64 terms accurately before it adds them to such a running sum.
    """
    root_of_half_ulp = 2.0 ** math.floor(-dtype.storage_bits / 2)
    row_scales = np.resize(TINY_VALUE_SCALES, (*shape[:-1], 1))
    tiny_values = (row_scales * root_of_half_ulp).astype(dtype.storage)
    operand = np.broadcast_to(tiny_values, shape).copy()
    operand[..., 0] = 1
    return operand


def separate_row_groups(rows: Array, rng: np.random.Generator) -> Array:
    """Adapt the rows of `one_then_tiny_values` for a search, in place, and return them.

    A search returns only the nearest rows' scores, so each row must be near only the rows with the
    same tiny value. Each such group gets its own random signs, and its own column for the 1.
    """
    group_count = len(TINY_VALUE_SCALES)
    width = rows.shape[1]
    for group in range(min(group_count, width)):
        group_rows = rows[group::group_count]
        group_rows *= rng.choice([-1, 1], width).astype(rows.dtype)
        group_rows[:, :group_count] = 0
        group_rows[:, group] = 1
    return rows
