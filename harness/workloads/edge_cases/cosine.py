"""Pairs of vectors whose cosine goes wrong in the frameworks' built-in functions.

A cosine does not depend on the vectors' lengths, but its computation does: a norm is a sum of
squares, which can overflow or underflow, and many libraries put a floor under it. So most pairs
here are (3, 4) and (4, 3), whose cosine is 24/25 = 0.96, at some extreme scale.

An adapter, which is one framework's plugin, can give cosines in three ways. The `from_...`
functions wrap each as a `Cosines`, so that the same pairs can be put to all three. Their `call` has
the adapter compute a task on some arrays, and returns the output.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from harness.agreement.bounds import cosine_bound
from harness.agreement.products import unit_rows
from harness.model.dtypes import Dtype
from harness.model.units import format_value
from harness.wire.arrays import Array
from harness.wire.tasks import MethodTask, SearchTask
from harness.workloads.edge_cases.judging import (
    Call,
    KnownAnswer,
    Observed,
    matches_truth,
    require_shape,
)

Cosines = Callable[[Array, Array], Array]
"""A function that returns the cosine of each row of one matrix with the matching row of another."""
Vector = list[float]

PAIRS_PER_CALL = 64  # limits the all-pairs matrix, of which only one diagonal is used
SCALES_TO_CHECK = 24  # how many norms the "every scale" edge case tries
MIN_DIGITS, MAX_DIGITS = 4, 17  # of a cosine in a report; 17 tell any two float64 values apart
# Two unit vectors whose cosine is 0.96.
UNIT_X, UNIT_Y = (0.6, 0.8, 0), (0.8, 0.6, 0)
SMALLEST_COMPONENT = 0.6  # of those two, apart from the zero


def from_built_in(call: Call) -> Cosines:
    """Get cosines from the framework's built-in function."""
    return lambda x, y: call(MethodTask("builtin_cosine"), x, y)


def from_all_pairs(call: Call) -> Cosines:
    """Get cosines from the adapter's `cosine`, which compares all the rows of one matrix."""

    def cosines_of_batch(x: Array, y: Array) -> Array:
        # With y stacked under x, the cosine of x[i] and y[i] is at [i, len(x) + i].
        matrix = require_shape(
            call(MethodTask("cosine"), np.concatenate([x, y])), (2 * len(x),) * 2
        )
        return matrix.diagonal(len(x))

    def cosines(x: Array, y: Array) -> Array:
        cuts = range(PAIRS_PER_CALL, len(x), PAIRS_PER_CALL)
        batches = zip(np.split(x, cuts), np.split(y, cuts), strict=True)
        return np.concatenate([cosines_of_batch(x_rows, y_rows) for x_rows, y_rows in batches])

    return cosines


def from_search(call: Call) -> Cosines:
    """Get cosines from the adapter's search: each is a query's score in a corpus of one row."""

    def score(query: Array, row: Array) -> Array:
        return call(SearchTask(k=1), query, row).ravel()  # `call` gives the last output: the scores

    def cosines(x: Array, y: Array) -> Array:
        one_row_matrices = zip(x[:, None], y[:, None], strict=True)
        return np.concatenate([score(query, row) for query, row in one_row_matrices])

    return cosines


def true_cosines(x: Array, y: Array, dtype: Dtype) -> tuple[Array, Array]:
    """Return the float64 cosines of matching rows, and the error that `dtype` allows in each."""
    bound = cosine_bound(x.shape[1], dtype)
    unit_x = unit_rows(x.astype(np.float64))
    unit_y = unit_rows(y.astype(np.float64))
    # The error allowed in a sum grows with the sum of the absolute values of its terms.
    magnitude = (bound.magnitudes(unit_x) * bound.magnitudes(unit_y)).sum(axis=1)
    return (unit_x * unit_y).sum(axis=1), bound.tolerance(magnitude)


@dataclass(frozen=True)
class Pair:
    """Two vectors whose cosine is asked for, each as a matrix of one row."""

    kind: str
    """What the pair tests, such as "tiny norms". It is the same in every dtype."""
    name: str
    """The kind, followed by the vectors' values."""
    x: Array
    y: Array
    dtype: Dtype
    at_most_one: bool = False
    """Whether an answer over 1 is wrong, even within the error bound."""

    @property
    def expected(self) -> str:
        truth, _ = true_cosines(self.x, self.y, self.dtype)
        return format_value(truth[0])

    def ask(self, cosines: Cosines) -> Observed:
        """Compute the pair's cosine with `cosines`, and judge it."""
        got = cosines(self.x, self.y)
        truth, tolerance = true_cosines(self.x, self.y, self.dtype)
        right = bool(matches_truth(got, truth, tolerance)[0])
        if self.at_most_one and got[0] > 1:
            right = False
        digits = MIN_DIGITS if right else _digits_to_tell_apart(got[0], truth[0])
        return Observed(format_value(got[0], digits), right)


def _digits_to_tell_apart(got: float, truth: float) -> int:
    """Return the fewest significant digits at which a wrong value reads unlike the true one."""
    for digits in range(MIN_DIGITS, MAX_DIGITS):
        if format_value(got, digits) != format_value(truth, digits):
            return digits
    return MAX_DIGITS


def _make_pair(kind: str, x: Vector, y: Vector, dtype: Dtype, at_most_one: bool = False) -> Pair:
    length = max(len(x), len(y))  # the shorter is named with the zero that pads it
    x, y = [*x, 0][:length], [*y, 0][:length]
    name = f"{kind}: {_vector_text(x)} and {_vector_text(y)}"
    return Pair(kind, name, _padded_row(x, dtype), _padded_row(y, dtype), dtype, at_most_one)


def _vector_text(vector: Vector) -> str:
    return "(" + ", ".join(format_value(value) for value in vector) + ")"


def _padded_row(vector: Vector, dtype: Dtype) -> Array:
    """Return a vector of 2 or 3 values as a 1×3 matrix, so that a compiled mode compiles once."""
    padded = [*vector, 0][:3]
    return np.array([padded], dtype.storage)


def _scaled_vectors(scale: float) -> tuple[Vector, Vector]:
    return [3 * scale, 4 * scale], [4 * scale, 3 * scale]


def required_pairs(dtype: Dtype) -> list[Pair]:
    """Return the pairs that every adapter must get right.

    A pair is left out if it has a value that is neither zero nor a normal number of the dtype.
    """
    overflows_if_squared = {"float16": 1e2, "float64": 1e160}.get(dtype.name, 1e20)
    vectors_by_kind: dict[str, tuple[Vector, Vector]] = {
        "ordinary": ([1, 2, 2], [2, 1, 2]),
        "small norms": _scaled_vectors(1e-5),
        "tiny norms": _scaled_vectors(1e-10),
        "one large, one tiny": ([2000, 3000, 6000], [1e-9, 2e-9, 2e-9]),
        "large norms": _scaled_vectors(1e10),
        "squares overflow": _scaled_vectors(overflows_if_squared),
        "norm overflows": ([dtype.largest, dtype.largest], [1, 2, 2]),
        "smallest normals": ([dtype.tiny, dtype.tiny], [1, 2, 2]),
        "zero vector": ([0, 0, 0], [1, 2, 2]),
    }
    pairs = []
    for kind, (x, y) in vectors_by_kind.items():
        if all(value == 0 or dtype.tiny <= abs(value) <= dtype.largest for value in x + y):
            pairs.append(_make_pair(kind, x, y, dtype))
    return pairs


def optional_pairs(dtype: Dtype) -> list[Pair]:
    """Return the pairs that only the `audit` command asks.

    An adapter need not get them right, since that would cost every call another pass over the data.
    """
    return [
        _make_pair("never over 1", [0, 2, 3], [0, 2, 3], dtype, at_most_one=True),
        _make_pair("subnormal", *_scaled_vectors(dtype.tiny / 16), dtype),
    ]


def norms_to_try(dtype: Dtype) -> Array:
    """Return 1, 2 and 5 times each power of ten, in rising order.

    Only those are kept at which UNIT_X and UNIT_Y, scaled to that norm, hold normal numbers.
    """
    norms = []
    for power in range(-308, 309):  # the range of float64
        for step in (1, 2, 5):
            norm = float(f"{step}e{power}")  # parsed, since step * 10.0**power would round twice
            if dtype.tiny / SMALLEST_COMPONENT <= norm <= dtype.largest:
                norms.append(norm)
    return np.array(norms)


def is_right_at_norms(norms: Array, cosines: Cosines, dtype: Dtype) -> Array:
    """Return, for each norm, whether `cosines` is right for UNIT_X and UNIT_Y scaled to it."""
    x = np.outer(norms, UNIT_X).astype(dtype.storage)
    y = np.outer(norms, UNIT_Y).astype(dtype.storage)
    got = cosines(x, y)
    truth, tolerance = true_cosines(x, y, dtype)
    return matches_truth(got, truth, tolerance)


def _check_every_scale(cosines: Cosines, dtype: Dtype) -> Observed:
    """Try norms from across the dtype's range, and report the first that gives a wrong cosine."""
    norms = norms_to_try(dtype)
    evenly_spaced = np.linspace(0, len(norms) - 1, SCALES_TO_CHECK).astype(int)
    # One call for each norm, since an adapter may choose its method by all the norms in a matrix.
    for norm in norms[evenly_spaced]:
        if not is_right_at_norms(np.array([norm]), cosines, dtype)[0]:
            return Observed(f"a wrong cosine for vectors of norm {format_value(norm)}", right=False)
    return Observed("0.96", right=True)


def known_answers(
    make_cosines: Callable[[Call], Cosines], dtype: Dtype, call: Call
) -> Iterator[KnownAnswer]:
    """Yield the edge cases for the `check` command.

    `make_cosines` is `from_all_pairs` or `from_search`.
    """
    cosines = make_cosines(call)
    for pair in required_pairs(dtype):
        yield KnownAnswer(pair.name, pair.expected, partial(pair.ask, cosines))
    yield KnownAnswer("every scale", "0.96", partial(_check_every_scale, cosines, dtype))
