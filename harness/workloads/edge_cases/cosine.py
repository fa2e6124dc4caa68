"""Pairs of vectors whose cosine goes wrong in the frameworks' own functions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from harness.agreement.bounds import cosine_bound
from harness.agreement.products import unit_rows
from harness.model.dtypes import Dtype
from harness.model.units import written
from harness.wire.arrays import Array
from harness.wire.tasks import MethodTask, SearchTask
from harness.workloads.edge_cases.judging import Call, KnownAnswer, Observed, right_places, shaped

Cosines = Callable[[Array, Array], Array]
"""The cosine of each row of one matrix with the matching row of another."""
PAIRS_A_CALL = 64
SCALES = 24


def built_in(call: Call) -> Cosines:
    return lambda x, y: call(MethodTask("builtin_cosine"), x, y)


def from_all_pairs(call: Call) -> Cosines:
    def some(x: Array, y: Array) -> Array:
        matrix = shaped(call(MethodTask("cosine"), np.concatenate([x, y])), (2 * len(x),) * 2)
        return matrix.diagonal(len(x))

    def cosines(x: Array, y: Array) -> Array:
        cuts = range(PAIRS_A_CALL, len(x), PAIRS_A_CALL)
        return np.concatenate(list(map(some, np.split(x, cuts), np.split(y, cuts))))

    return cosines


def from_search(call: Call) -> Cosines:
    def score(query: Array, row: Array) -> Array:
        return call(SearchTask(k=1), query, row).ravel()

    return lambda x, y: np.concatenate(list(map(score, x[:, None], y[:, None])))


def true_cosines(x: Array, y: Array, dtype: Dtype) -> tuple[Array, Array]:
    """For matching rows: the cosine, and how far from it a correct function can be."""
    bound = cosine_bound(x.shape[1], dtype)
    left, right = (unit_rows(rows.astype(np.float64)) for rows in (x, y))
    magnitude = (bound.size(left) * bound.size(right)).sum(axis=1)
    return (left * right).sum(axis=1), bound.tolerance(magnitude)


@dataclass(frozen=True)
class Pair:
    kind: str
    name: str
    x: Array
    y: Array
    dtype: Dtype
    at_most_one: bool = False

    @property
    def expected(self) -> str:
        return written(true_cosines(self.x, self.y, self.dtype)[0][0])

    def ask(self, cosines: Cosines) -> Observed:
        got, (truth, tolerance) = cosines(self.x, self.y), true_cosines(self.x, self.y, self.dtype)
        right = right_places(got, truth, tolerance)[0] and not (self.at_most_one and got[0] > 1)
        # A wrong value gets the digits that it takes to see that it is wrong.
        digits = (d for d in range(4, 17) if right or written(got[0], d) != written(truth[0], d))
        return Observed(written(got[0], next(digits, 17)), bool(right))


def _pair(kind: str, x: list[float], y: list[float], dtype: Dtype, capped: bool = False) -> Pair:
    name = f"{kind}: " + " and ".join(f"({', '.join(map(written, row))})" for row in (x, y))
    # Padded to one shape, so that a compiled mode compiles once.
    left, right = (np.array([[*row, 0][:3]], dtype.storage) for row in (x, y))
    return Pair(kind, name, left, right, dtype, capped)


def _scaled(scale: float) -> tuple[list[float], list[float]]:
    return [3 * scale, 4 * scale], [4 * scale, 3 * scale]


def pairs(dtype: Dtype) -> list[Pair]:
    """Those that every adapter must get right, as far as the dtype's normal numbers hold them."""
    overflowing = {"float16": 1e2, "float64": 1e160}.get(dtype.name, 1e20)
    kinds: dict[str, tuple[list[float], list[float]]] = {
        "ordinary": ([1, 2, 2], [2, 1, 2]),
        "small norms": _scaled(1e-5),
        "tiny norms": _scaled(1e-10),
        "one large, one tiny": ([2000, 3000, 6000], [1e-9, 2e-9, 2e-9]),
        "large norms": _scaled(1e10),
        "squares overflow": _scaled(overflowing),
        "norm overflows": ([dtype.largest] * 2, [1, 2, 2]),
        "smallest normals": ([dtype.tiny] * 2, [1, 2, 2]),
        "zero vector": ([0, 0, 0], [1, 2, 2]),
    }
    return [
        _pair(kind, x, y, dtype)
        for kind, (x, y) in kinds.items()
        if all(dtype.tiny <= abs(value) <= dtype.largest for value in x + y if value)
    ]


def unpromised_pairs(dtype: Dtype) -> list[Pair]:
    """Those that an adapter need not get right: that would cost every call a pass."""
    return [
        _pair("never over 1", [0, 2, 3], [0, 2, 3], dtype, capped=True),
        _pair("subnormal", *_scaled(dtype.tiny / 16), dtype),
    ]


def norms(dtype: Dtype) -> Array:
    """1, 2 and 5 times each power of ten, wherever `pairs_of_norm` holds only normal numbers."""
    steps = [float(f"{step}e{power}") for power in range(-308, 309) for step in (1, 2, 5)]
    return np.array([norm for norm in steps if dtype.tiny / 0.6 <= norm <= dtype.largest])


def right_at(lengths: Array, cosines: Cosines, dtype: Dtype) -> Array:
    """For each length, whether two vectors of that length with a cosine of 0.96 come out right."""
    x, y = (np.outer(lengths, u).astype(dtype.storage) for u in ([0.6, 0.8, 0], [0.8, 0.6, 0]))
    return right_places(cosines(x, y), *true_cosines(x, y, dtype))


def _at_every_scale(cosines: Cosines, dtype: Dtype) -> Observed:
    """A call for each, since an adapter may choose its recipe by the norms in the whole matrix."""
    lengths = norms(dtype)
    for norm in lengths[np.linspace(0, len(lengths) - 1, SCALES).astype(int)]:
        if not right_at(np.array([norm]), cosines, dtype)[0]:
            return Observed(f"a wrong cosine for vectors of norm {written(norm)}", right=False)
    return Observed("0.96", right=True)


def known_answers(
    route: Callable[[Call], Cosines], dtype: Dtype, call: Call
) -> Iterator[KnownAnswer]:
    cosines = route(call)
    for pair in pairs(dtype):
        yield pair.name, pair.expected, partial(pair.ask, cosines)
    yield "every scale", "0.96", partial(_at_every_scale, cosines, dtype)
