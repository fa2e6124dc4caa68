"""The operands of the probes."""

import math
from collections.abc import Callable

import numpy as np

from harness.model.dtypes import Dtype
from harness.wire.arrays import Array, blocks

Shape = tuple[int, ...]
EXACT_SUM = 2**23  # float32 counts to 2²⁴; a bit is left for accumulators that align and truncate
TAIL = 16
CRUMBS = (1, 1 / 4, 3 / 16, 1 / 2, 1 / 8, 3 / 8, 3 / 32)  # times the root of half an ulp
POOL = 2**16 + 1


def _tiled(shape: Shape, rng: np.random.Generator, draw: Callable[[int], Array]) -> Array:
    """Rows that are random stretches of one random sequence: quick to make at any size."""
    pool = draw(POOL + shape[-1])
    windows = np.lib.stride_tricks.sliding_window_view(pool, shape[-1])
    return np.asarray(windows[rng.integers(0, POOL, shape[:-1])])


def amplitude(terms: int) -> int:
    """The largest entry, up to 8, with which every partial sum is exact."""
    return min(max(math.isqrt(EXACT_SUM // max(terms, 1)), 1), 8)


def integers(shape: Shape, largest: int, dtype: Dtype, rng: np.random.Generator) -> Array:
    """From 1 to `largest` with either sign: no zero, so that every term counts."""
    choices = np.r_[-largest:0, 1 : largest + 1].astype(dtype.storage)
    return _tiled(shape, rng, lambda count: rng.choice(choices, count))


def exact_factor(shape: Shape, dtype: Dtype, rng: np.random.Generator, axis: int = -1) -> Array:
    """An operand whose sums run along `axis`: the left one, or with −2 the right one."""
    terms = shape[axis]
    result = integers(shape, amplitude(terms), dtype, rng)
    if dtype.is_half:
        # The sums climb past what a half type can count and come back to zero, and then a short
        # tail leaves at most 16·3·3, which even bfloat16 holds exactly.
        half = max(terms - TAIL + 1, 0) // 2
        up, down, tail = np.split(np.moveaxis(result, axis, 0), [half, 2 * half])
        for part in blocks(half, result.size // terms):
            up[part] = np.abs(up[part])
            down[::-1][part] = up[part] if axis == -1 else -up[part]
        tail[...] = integers(tail.shape, 3, dtype, rng)
    return result


def short_walks(shape: Shape, dtype: Dtype, rng: np.random.Generator) -> Array:
    """Rows with no zero, in which any stretch adds up to 4 at most, so 64 such sums are exact."""

    def draw(count: int) -> Array:
        return np.diff(np.cumsum(rng.integers(1, 5, count + 1)) % 5).astype(dtype.storage)

    return _tiled(shape, rng, draw)


def few_signs(shape: Shape, dtype: Dtype, rng: np.random.Generator) -> Array:
    """Rows with so few entries of ±1 that a half type holds every partial sum.

    Each has the first and the last terms, and between them every nth from a start of its own.
    """
    result, terms = integers(shape, 1, dtype, rng), shape[-1]
    if terms > dtype.countable:
        step, rows = -(-terms // (dtype.countable - 2 * TAIL)), result.reshape(-1, terms)
        for start in range(min(step, len(rows))):
            rows[start::step, TAIL:-TAIL][:, np.arange(terms - 2 * TAIL) % step != start] = 0
    return result


def one_then_crumbs(shape: Shape, dtype: Dtype) -> Array:
    """Rows of a 1 and then values so small that a half-precision running sum drops every product.

    The rows differ in how small, for sums that take 4, 16 or 64 terms in a step.
    """
    sizes = np.resize(CRUMBS, (*shape[:-1], 1))
    crumbs = sizes * 2.0 ** (-dtype.storage_bits // 2)
    result = np.broadcast_to(crumbs.astype(dtype.storage), shape).copy()
    result[..., 0] = 1
    return result


def set_apart(rows: Array, rng: np.random.Generator) -> Array:
    """`one_then_crumbs`, with each row near its own kind alone, which a search must score."""
    for kind in range(min(len(CRUMBS), rows.shape[1])):
        alike = rows[kind :: len(CRUMBS)]
        alike *= rng.choice([-1, 1], rows.shape[1]).astype(rows.dtype)
        alike[:, : len(CRUMBS)] = 0
        alike[:, kind] = 1
    return rows


def fitting_scale(terms: int, dtype: Dtype) -> float:
    """A power of two that keeps a sum of squares of probe integers inside the dtype's range."""
    excess = terms * amplitude(terms) ** 2 / (dtype.largest / 2)
    return 2.0 ** -math.ceil(math.log2(max(excess, 1)) / 2)


def full_significands(shape: Shape, dtype: Dtype, rng: np.random.Generator) -> Array:
    """Values from 1 to 2 whose last bit is set."""

    def draw(count: int) -> Array:
        odd = 2 * rng.integers(0, 2 ** (dtype.storage_bits - 2), count) + 1
        return np.asarray(1 + odd * dtype.eps).astype(dtype.storage)

    return _tiled(shape, rng, draw)


def selector(shape: Shape, dtype: Dtype, rng: np.random.Generator, axis: int = -1) -> Array:
    """A single 1 along `axis` of a matrix, and zeros. A square one is a permutation."""
    result = np.zeros(shape, dtype.storage)
    places = list(shape)
    places[axis] = 1
    np.put_along_axis(result, np.resize(rng.permutation(shape[axis]), places), 1, axis)
    return result


def sparse_rows(shape: Shape, entries: Array, dtype: Dtype, rng: np.random.Generator) -> Array:
    """Rows with a lone 1 (`entries` 0), or with 1 or 2 full-significand values.

    They share a few columns, so that most pairs of rows meet.
    """
    count, width = shape
    columns = np.linspace(width - 1, 0, min(width, 4)).astype(int)
    rows, first = np.arange(count), np.arange(count) // 2 % len(columns)
    values = full_significands((count, 2), dtype, rng)
    result = np.zeros(shape, dtype.storage)
    two = entries == 2
    result[rows[two], columns[first[two] - 1]] = values[two, 1]
    result[rows, columns[first]] = np.where(entries == 0, 1, values[:, 0].astype(np.float64))
    return result


def signed_rows(
    shape: Shape, dtype: Dtype, rng: np.random.Generator, norms: tuple[float, float] | None = None
) -> Array:
    """Rows with 4ʲ entries of ±1, each times a power of two.

    Their norms are powers of two, so their cosines are exact. The scales are far enough from 1 to
    show an epsilon of 1e-12, the usual default, and near enough for squares to stay normal. With
    `norms`, they span that range and no more than twice it.
    """
    count, width = shape
    longest = 4 ** (min(width.bit_length() - 1, dtype.storage_bits if dtype.split else 23) // 2)
    rows = np.arange(count)
    entries = np.array([longest, max(longest // 4, 1), min(longest, 4)])[rows % 3]
    reach = min(int(-math.log2(dtype.tiny)) // 2, 11 * dtype.accumulator.itemsize)
    up = min(reach, max(int(math.log2(dtype.largest / longest)) // 2, 0))
    exponents = np.array([-reach, 0, up, 0])[rows % 4]
    if norms:
        low, high = math.floor(math.log2(norms[0])), math.ceil(math.log2(norms[1]))
        steps = np.rint(low + (high - low) * np.array([0, 1 / 3, 1, 2 / 3]))[rows % 4]
        limits = math.log2(dtype.tiny), math.floor(math.log2(dtype.largest / 2))
        exponents = np.clip(steps - np.log2(entries) / 2, *limits)
    result = integers(shape, 1, dtype, rng)
    others = np.arange(width - 1, dtype=np.int32)  # the last column is in every row
    starts = rng.integers(0, max(width - 1, 1), (count, 1), dtype=np.int32)
    for part in blocks(count, width):
        result[part, :-1][
            (others + starts[part]) % max(width - 1, 1) >= entries[part, None] - 1
        ] = 0
        result[part] *= (2.0 ** exponents[part, None]).astype(dtype.storage)
    return result


def is_small(count: int) -> Array:
    """Which of the `signed_rows` have a tiny norm."""
    return np.asarray(np.arange(count) % 4 == 0)
