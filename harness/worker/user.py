"""A user's workload file. Like a plugin, it is only ever imported in a worker."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from frameworks import Adapter, Unsupported
from harness.worker.adapters import import_file
from harness.worker.arrays import Array, Stored
from harness.worker.protocol import Failure
from harness.worker.server import State, explain


def user_function(adapter: Adapter, file: str) -> Callable[..., Any]:
    """The function under the adapter's name, or under the name of an adapter that it extends."""
    functions: dict[str, Callable[..., Any]] = import_file(file).FUNCTIONS
    for cls in type(adapter).__mro__:
        if getattr(cls, "name", None) in functions:
            return functions[cls.name]  # type: ignore[attr-defined]
    raise Unsupported(
        f"the workload's FUNCTIONS has no entry for {adapter.name}, only for {', '.join(functions)}"
    )


@contextmanager
def _located(state: State, file: str) -> Iterator[None]:
    """Put the file's own line in front of whatever it raises."""
    try:
        yield
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, Exception) else RuntimeError("it called exit()")
        failure = explain(state, cause)
        own = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        line = f"line {own[-1].lineno}: " if own else ""
        raise Failure(failure.status, line + failure.reason) from None


def _real(value: Any, what: str) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" and array.dtype.name != "bfloat16":
        found = array.dtype.name if isinstance(value, np.ndarray) else type(value).__name__
        raise Failure("error", f"{what} must return arrays of real numbers, not {found}")
    return array


def _shapes(listed: Any) -> list[str]:
    if isinstance(listed, (list, tuple)):
        shapes = [shape if isinstance(shape, (list, tuple)) else [shape] for shape in listed]
        sizes = [size for shape in shapes for size in shape]
        if all(shapes) and all(isinstance(n, (int, np.integer)) and n > 0 for n in sizes):
            return ["x".join(map(str, shape)) for shape in shapes]
    raise Failure("error", "SHAPES must be a list of sizes from 1 up, as in [256, (64, 128)]")


def describe(state: State, file: str) -> dict[str, Any]:
    with _located(state, file):
        module = import_file(file)
    if not callable(getattr(module, "inputs", None)):
        raise Failure("error", "it must define inputs(shape, rng)")
    functions = getattr(module, "FUNCTIONS", None)
    entries = functions.items() if isinstance(functions, dict) else ()
    if not entries or not all(isinstance(k, str) and callable(v) for k, v in entries):
        raise Failure("error", "it must define FUNCTIONS, a dict from adapter name to function")
    for name in ("reference", "bound"):
        if not callable(getattr(module, name, describe)):
            raise Failure("error", f"its {name} must be a function")
    return {
        "shapes": _shapes(getattr(module, "SHAPES", [])),
        "adapters": [name for name, _ in entries],
        "has_reference": hasattr(module, "reference"),
        "has_bound": hasattr(module, "bound"),
    }


def source(state: State, file: str) -> str:
    function = user_function(state.adapter, file)
    return inspect.getsource(function) if inspect.isfunction(function) else repr(function)


def _inputs(state: State, file: str, shape: list[int], seed: int) -> list[Array]:
    with _located(state, file):
        made = import_file(file).inputs(tuple(shape), np.random.default_rng(seed))
        if isinstance(made, dict):
            made = tuple(made.values())
        arrays = made if isinstance(made, (tuple, list)) else [made]
        return [_real(array, "inputs") for array in arrays]


def inputs(state: State, file: str, shape: list[int], seed: int, stem: str) -> list[str]:
    arrays = _inputs(state, file, shape, seed)
    return [Stored.write(f"{stem}-{place}.npy", array).path for place, array in enumerate(arrays)]


def _yardstick(state: State, file: str, name: str, arguments: list[Any]) -> dict[str, Array]:
    from harness.worker.program import named  # which imports this module

    with _located(state, file):
        result = getattr(import_file(file), name)(*arguments)
        arrays = {key: _real(part, name) for key, part in named(result).items()}
    if not arrays:
        raise Failure("error", f"{name} returned no arrays")
    if name == "bound" and not all((array >= 0).all() for array in arrays.values()):
        raise Failure("error", "bound returned a negative number or NaN")
    return arrays


def in_float64(
    state: State, file: str, name: str, arguments: list[float], operands: list[str], stem: str
) -> dict[str, str]:
    """The result of the file's `reference` or `bound`."""
    from harness.worker.program import store

    arrays = [Stored(path).mapped().copy() for path in operands]
    return store(_yardstick(state, file, name, [*arguments, *arrays]), stem)


def rehearse(state: State, file: str, shape: list[int], yardsticks: bool) -> int:
    """Run the file's own NumPy code, to show its faults. Returns the numbers in its inputs."""
    arrays = _inputs(state, file, shape, seed=0)
    for name, arguments in (("reference", []), ("bound", [float(np.finfo("f4").eps)])):
        if yardsticks and hasattr(import_file(file), name):
            wide = [a.astype(np.float64 if a.dtype.kind in "fV" else a.dtype) for a in arrays]
            _yardstick(state, file, name, [*arguments, *wide])
    return sum(array.size for array in arrays)
