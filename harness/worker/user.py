"""A user's workload file. Like a plugin, it is only ever imported in a worker."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from frameworks import Adapter, Unsupported
from harness.worker.adapters import import_file
from harness.worker.arrays import Stored
from harness.worker.protocol import Failure
from harness.worker.server import State


def user_function(adapter: Adapter, file: str) -> Callable[..., Any]:
    """The function under the adapter's name, or under the name of an adapter that it extends."""
    functions: dict[str, Callable[..., Any]] = import_file(file).FUNCTIONS
    for cls in type(adapter).__mro__:
        if getattr(cls, "name", None) in functions:
            return functions[cls.name]  # type: ignore[attr-defined]
    raise Unsupported(f"the workload's FUNCTIONS has no entry for {adapter.name}")


def describe(state: State, file: str) -> dict[str, Any]:
    module = import_file(file)
    if not callable(getattr(module, "inputs", None)):
        raise Failure("error", "it must define inputs(shape, rng)")
    functions = getattr(module, "FUNCTIONS", None)
    if not isinstance(functions, dict) or not all(map(callable, functions.values())):
        raise Failure("error", "it must define FUNCTIONS, a dict from adapter name to function")
    shapes = [np.atleast_1d(shape) for shape in getattr(module, "SHAPES", [])]
    return {
        "shapes": ["x".join(map(str, shape)) for shape in shapes],
        "adapters": list(functions),
        "has_reference": hasattr(module, "reference"),
        "has_bound": hasattr(module, "bound"),
    }


def source(state: State, file: str) -> str:
    function = user_function(state.adapter, file)
    return inspect.getsource(function) if inspect.isfunction(function) else repr(function)


def inputs(state: State, file: str, shape: list[int], seed: int, stem: str) -> list[str]:
    made = import_file(file).inputs(tuple(shape), np.random.default_rng(seed))
    if isinstance(made, dict):
        made = tuple(made.values())
    arrays = made if isinstance(made, (tuple, list)) else [made]
    return [Stored.write(f"{stem}-{place}.npy", array).path for place, array in enumerate(arrays)]


def in_float64(
    state: State, file: str, name: str, arguments: list[float], operands: list[str], stem: str
) -> dict[str, str]:
    """The result of the file's `reference` or `bound`."""
    from harness.worker.program import named, store

    arrays = [Stored(path).mapped().copy() for path in operands]
    result = getattr(import_file(file), name)(*arguments, *arrays)
    return store({key: np.asarray(part) for key, part in named(result).items()}, stem)
