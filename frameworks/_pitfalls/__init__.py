"""The slow ways in which people write all-pairs cosine, for `--preset pitfalls`.

All-pairs cosine is the cosine similarity of every row of a matrix with every other. An *adapter* is
the plugin for one framework, and a `Host` is a NumPy array.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from frameworks._adapter import Adapter, Host
from frameworks._pitfalls import loops, pairs


@dataclass(frozen=True)
class SlowWay:
    """One slow way to compute all the cosines: a loop, and the function that it calls."""

    name: str
    loop: Callable[..., None]
    """Fills the output. It takes the matrix, the output and, if there is one, `pair`."""
    pair: Callable[[Adapter, Host, Host], float] | None = None
    """The function that gives the cosine of two rows. None means that the loop needs none."""
    symmetric: bool = False
    """Whether it computes only the pairs with i ≤ j."""
    grows: bool = False
    """Whether each pair leaves something behind that slows the next, such as nodes in a graph."""

    @property
    def code(self) -> str:
        """The source of the loop and of its function, for the report."""
        return "\n\n".join(inspect.getsource(part) for part in (self.loop, self.pair) if part)

    def run(self, adapter: Adapter, x: Host, out: Any) -> None:
        """Set `out[i, j]` to the cosine of rows i and j of `x`, for every pair."""
        if self.pair:
            self.loop(x, out, partial(self.pair, adapter))
        else:
            self.loop(x, out)


PURE_PYTHON = SlowWay("pure Python", loops.pure_python)
_PAIR_FUNCTIONS = {
    "numpy": pairs.numpy_cosine,
    "torch": pairs.torch_cosine,
    "tensorflow": pairs.tensorflow_cosine,
    "paddle": pairs.paddle_cosine,
}
# The mistakes that only one framework allows.
_EXTRA_WAYS = {
    "tensorflow": [SlowWay("graph rebuilt for every pair", loops.rebuilt_graph, grows=True)]
}


def slow_ways(adapter: str | None) -> list[SlowWay]:
    """Return the slow ways for the adapter of this name. None gives the one in pure Python."""
    if adapter is None:
        return [PURE_PYTHON]
    pair = _PAIR_FUNCTIONS.get(adapter, pairs.adapter_cosine)
    return [
        *_EXTRA_WAYS.get(adapter, []),
        SlowWay("one call a pair", loops.every_pair, pair),
        SlowWay("one call a pair, using symmetry", loops.half_the_pairs, pair, symmetric=True),
    ]
