"""A user's model, loaded in one framework and made ready to serve."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from frameworks._models.calls import ModelCall, named_arrays

if TYPE_CHECKING:
    from frameworks._adapter import Adapter

FreeAxes = Mapping[str, Sequence[int]]
"""For each input's name, the axes whose lengths an exported file must leave open."""
OnLayer = Callable[[str, Any, Any], None]
"""Takes a layer's description, the arguments that it was given, and what it returned."""


@dataclass
class Facts:
    """What really runs when a model is called."""

    dtypes: list[str]
    """The dtypes in which it computes, from the commonest."""
    weight_bytes: int | None
    """The size of its weights, or of its files. None if it has none that can be seen."""
    notes: list[str] = field(default_factory=list)


def facts_of_weights(weights: Iterable[tuple[str, int]]) -> Facts:
    """Return the facts of a model whose weights have these dtypes and sizes in bytes."""
    sizes: Counter[str] = Counter()
    for dtype, size in weights:
        sizes[dtype] += size
    floats = [dtype for dtype, _ in sizes.most_common() if "float" in dtype]
    return Facts(floats, sizes.total())


class ServedModel:
    """A model in evaluation mode, in one dtype, on its adapter's device.

    This base class serves a plain function that is compared with models. The function is called
    just as it is written, and cannot be cast or exported.
    """

    exporter: tuple[str, ...] = ()
    """The packages that `export` needs, beside the framework."""

    def __init__(self, adapter: Adapter, model: Any, dtype: str | None, mode: str) -> None:
        """Take over `model`, which may be changed. A `dtype` of None leaves its weights' dtypes."""
        self.adapter: Any = adapter
        self.dtype = dtype
        self.mode = mode
        self.model = self.prepare(model)
        self.compiled = self.model if mode == "eager" else self.compile()

    def prepare(self, model: Any) -> Any:
        """Return the model in evaluation mode, with its weights cast and moved."""
        return model

    def compile(self) -> Callable[..., Any]:
        """Return the model compiled in its `mode`."""
        return self.adapter.compile(self.model, self.mode)  # type: ignore[no-any-return]

    def cast_input(self, array: Any) -> Any:
        """Return an input in the model's dtype if it holds floats, and otherwise unchanged."""
        return array

    def serving(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return a function that calls the model, compiled or not, as a service would."""
        return function

    def bind(self, call: ModelCall, compiled: bool = True) -> Callable[[], Any]:
        """Return a function of no arguments that makes the call. It is what gets timed."""
        args, kwargs = call.arrange([self.cast_input(array) for array in call.arrays.values()])
        return partial(self.serving(self.compiled if compiled else self.model), *args, **kwargs)

    def outputs(self, result: Any) -> dict[str, Any]:
        """Return the arrays in a result by name, in order."""
        return named_arrays(result)

    def facts(self, call: ModelCall) -> Facts:
        return Facts([], None)

    def lines(self, call: ModelCall) -> list[str]:
        """Return the source code with which a user serves `model` in the same way."""
        compiling = [] if self.mode == "eager" else [self.compiling_line()]
        return [*compiling, f"output = model({call.text()})"]

    def compiling_line(self) -> str:
        """Return the source code that compiles `model` in its mode."""
        return re.sub(r"\bf\b", "model", self.adapter.how_to_compile.get(self.mode, ""))

    def export(self, call: ModelCall, free_axes: FreeAxes, path: str) -> list[str]:
        """Write the model to an .onnx file, and return the source code that does the same.

        The file's inputs have the names of the call's arrays. Its outputs are the arrays in the
        model's result, in order.
        """
        raise NotImplementedError("a plain function cannot be exported")

    def watch_layers(self, call: ModelCall, on_layer: OnLayer) -> None:
        """Make the call uncompiled, and report each layer as it finishes."""
