"""A user's workload file. Like a plugin, it is only ever imported in a worker."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from harness.wire import messages
from harness.wire.arrays import Array, Outputs, Stored, store
from harness.wire.errors import Failure
from harness.worker.adapters import import_file
from harness.worker.program import named
from harness.worker.state import State, explain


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


def describe(state: State, request: messages.DescribeFile) -> messages.WorkloadFile:
    with _located(state, request.file):
        module = import_file(request.file)
    if not callable(getattr(module, "inputs", None)):
        raise Failure("error", "it must define inputs(shape, rng)")
    functions = getattr(module, "FUNCTIONS", None)
    entries = functions.items() if isinstance(functions, dict) else ()
    if not entries or not all(isinstance(k, str) and callable(v) for k, v in entries):
        raise Failure("error", "it must define FUNCTIONS, a dict from adapter name to function")
    for name in ("reference", "bound"):
        if not callable(getattr(module, name, describe)):
            raise Failure("error", f"its {name} must be a function")
    shapes, adapters = _shapes(getattr(module, "SHAPES", [])), [name for name, _ in entries]
    has_reference, has_bound = hasattr(module, "reference"), hasattr(module, "bound")
    return messages.WorkloadFile(shapes, adapters, has_reference, has_bound)


def drawn(file: str, shape: Sequence[int], seed: int) -> list[Array]:
    made = import_file(file).inputs(tuple(shape), np.random.default_rng(seed))
    if isinstance(made, dict):
        made = tuple(made.values())
    return [
        _real(array, "inputs") for array in (made if isinstance(made, (tuple, list)) else [made])
    ]


def inputs(state: State, request: messages.MakeInputs) -> list[Stored]:
    with _located(state, request.file):
        arrays = drawn(request.file, request.shape, request.seed)
    return list(store(named(tuple(arrays)), request.stem).values())


def _call(state: State, file: str, name: str, arguments: list[Any]) -> dict[str, Array]:
    with _located(state, file):
        result = getattr(import_file(file), name)(*arguments)
        arrays = {key: _real(part, name) for key, part in named(result).items()}
    if not arrays:
        raise Failure("error", f"{name} returned no arrays")
    if name == "bound" and not all((array >= 0).all() for array in arrays.values()):
        raise Failure("error", "bound returned a negative number or NaN")
    return arrays


def in_float64(state: State, request: messages.CallInFloat64) -> Outputs:
    arguments = [*request.arguments, *(operand.read() for operand in request.operands)]
    return store(_call(state, request.file, request.name, arguments), request.stem)


def rehearse(state: State, request: messages.Rehearse) -> int:
    with _located(state, file := request.file):
        arrays = drawn(file, request.shape, seed=0)
    for name, arguments in (("reference", []), ("bound", [float(np.finfo("f4").eps)])):
        if request.with_reference and hasattr(import_file(file), name):
            wide = [a.astype(np.float64 if a.dtype.kind in "fV" else a.dtype) for a in arrays]
            _call(state, file, name, [*arguments, *wide])
    return sum(array.size for array in arrays)
