"""The slow ways in which people write all-pairs cosine, for `--preset pitfalls`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from frameworks._adapter import Adapter, Host
from frameworks._pitfalls import loops, pairs


@dataclass(frozen=True)
class SlowWay:
    name: str
    loop: Callable[..., None]
    pair: Callable[[Adapter, Host, Host], float] | None = None
    """The `cosine` that the loop calls, if it takes one."""
    symmetric: bool = False
    """Whether it computes only the pairs with i ≤ j."""
    grows: bool = False
    """Whether each pair leaves something behind that slows the next."""

    @property
    def code(self) -> str:
        return "\n\n".join(inspect.getsource(part) for part in (self.loop, self.pair) if part)

    def run(self, adapter: Adapter, x: Host, out: Any) -> None:
        if self.pair:
            self.loop(x, out, partial(self.pair, adapter))
        else:
            self.loop(x, out)


PURE_PYTHON = SlowWay("pure Python", loops.pure_python)
_PAIRS = {
    "numpy": pairs.numpy_cosine,
    "torch": pairs.torch_cosine,
    "tensorflow": pairs.tensorflow_cosine,
    "paddle": pairs.paddle_cosine,
}
_OWN = {"tensorflow": [SlowWay("graph rebuilt for every pair", loops.rebuilt_graph, grows=True)]}


def slow_ways(adapter: str | None) -> list[SlowWay]:
    """Those of the adapter with this name, or with None the one that needs no framework."""
    if adapter is None:
        return [PURE_PYTHON]
    pair = _PAIRS.get(adapter, pairs.adapter_cosine)
    return [
        *_OWN.get(adapter, []),
        SlowWay("one call a pair", loops.every_pair, pair),
        SlowWay("one call a pair, using symmetry", loops.half_the_pairs, pair, symmetric=True),
    ]
