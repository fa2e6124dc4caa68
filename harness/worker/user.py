"""A workload file's own NumPy code. Like a plugin, the file is only ever imported in a worker."""

import math
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np

from harness.wire import messages
from harness.wire.arrays import (
    Array,
    Operand,
    Outputs,
    Stored,
    is_float,
    store,
    store_operand,
)
from harness.wire.errors import Failure
from harness.worker.functions import as_array, parts
from harness.worker.state import State, explain
from harness.worker.stepper import Stepper
from harness.worker.user_files import import_workload, table, takes, with_keys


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


def _shapes(listed: Any) -> list[str]:
    if isinstance(listed, (list, tuple)):
        shapes = [shape if isinstance(shape, (list, tuple)) else [shape] for shape in listed]
        sizes = [size for shape in shapes for size in shape]
        if all(shapes) and all(isinstance(n, (int, np.integer)) and n > 0 for n in sizes):
            return ["x".join(map(str, shape)) for shape in shapes]
    raise Failure("error", "SHAPES must be a list of sizes from 1 up, as in [256, (64, 128)]")


def _entries(module: ModuleType) -> dict[str, list[str]]:
    def by_name(value: Any) -> bool:
        return (
            isinstance(value, dict) and bool(value) and all(isinstance(k, str) and k for k in value)
        )

    def is_entry(value: Any) -> bool:
        return callable(value) or (by_name(value) and all(map(callable, value.values())))

    if not (by_name(entries := table(module)) and all(map(is_entry, entries.values()))):
        form = "a dict from adapter name to a function, or to a dict of functions by name"
        raise Failure("error", f"it must define FUNCTIONS or SETUPS, {form}")
    if (
        entries is not (setups := getattr(module, "SETUPS", entries))
        and by_name(setups)
        and all(map(is_entry, setups.values()))
    ):
        raise Failure("error", "it defines both FUNCTIONS and SETUPS: give each its own file")
    return {key: [] if callable(value) else list(value) for key, value in entries.items()}


def _keys(module: ModuleType) -> messages.Keys:
    keys = getattr(module, "KEYS", None)
    if not isinstance(keys, dict):
        return {}
    for key, value in keys.items():
        if not (isinstance(key, str) and key.isidentifier() and type(value) in (int, float, str)):
            raise Failure("error", "KEYS must give each name a number or text, as in {'heads': 4}")
    return keys


def describe(state: State, request: messages.DescribeFile) -> messages.WorkloadFile:
    with _located(state, request.file):
        module = import_workload(request.file)
    if not callable(getattr(module, "inputs", None)):
        raise Failure("error", "it must define inputs(shape, rng)")
    entries, shapes = _entries(module), _shapes(getattr(module, "SHAPES", []))
    for name in ("reference", "bound"):
        if not callable(getattr(module, name, describe)):
            raise Failure("error", f"its {name} must be a function")
    has = hasattr(module, "reference"), hasattr(module, "bound")
    return messages.WorkloadFile(shapes, entries, _steps(module), _keys(module), *has)


def _steps(module: ModuleType) -> bool:
    return not hasattr(module, "FUNCTIONS")


def drawn(file: str, shape: Sequence[int], keys: messages.Keys, seed: int) -> list[Any]:
    """NumPy arrays and SciPy sparse matrices."""
    made = with_keys(import_workload(file).inputs, keys)(tuple(shape), np.random.default_rng(seed))
    if isinstance(made, dict):
        made = tuple(made.values())
    arrays = made if isinstance(made, (tuple, list)) else [made]
    return [array if hasattr(array, "tocsr") else as_array(array, "inputs") for array in arrays]


def inputs(state: State, request: messages.MakeInputs) -> list[Operand]:
    with _located(state, request.file):
        arrays = drawn(request.file, request.shape, request.keys, request.seed)
    return [store_operand(array, f"{request.stem}-{n}") for n, array in enumerate(arrays)]


def _call(
    state: State, file: str, name: str, keys: messages.Keys, arguments: list[Any]
) -> dict[str, Array]:
    def arrays_of(result: Any) -> dict[str, Array]:
        return {key: as_array(part, name) for key, part in parts(result)}

    with _located(state, file):
        function = with_keys(getattr(module := import_workload(file), name), keys)
        if name == "reference" and _steps(module):
            identity = {"compile": lambda inner: inner} if "compile" in takes(function) else {}
            return Stepper.of(function(*arguments, **identity)).first_steps(arrays_of)
        arrays = arrays_of(function(*arguments))
    if not arrays:
        raise Failure("error", f"{name} returned no arrays")
    if name == "bound" and not all((array >= 0).all() for array in arrays.values()):
        raise Failure("error", "bound returned a negative number or NaN")
    return arrays


def _read(operand: Operand) -> Any:
    if isinstance(operand, Stored):
        return operand.read()
    from scipy.sparse import csr_array

    three = operand.data.read(), operand.indices.read(), operand.indptr.read()
    return csr_array(three, shape=tuple(operand.shape))


def in_float64(state: State, request: messages.CallInFloat64) -> Outputs:
    arguments = [*request.arguments, *map(_read, request.operands)]
    return store(_call(state, request.file, request.name, request.keys, arguments), request.stem)


def rehearse(state: State, request: messages.Rehearse) -> messages.Rehearsal:
    with _located(state, file := request.file):
        arrays, operations = drawn(file, request.shape, request.keys, seed=0), None
        if callable(count := getattr(import_workload(file), "operations", None)):
            operations = float(with_keys(count, request.keys)(tuple(request.shape)))
            if not 0 < operations < math.inf:
                raise ValueError("operations must return a number above 0")
    for name, arguments in (("reference", []), ("bound", [float(np.finfo("f4").eps)])):
        if request.with_reference and hasattr(import_workload(file), name):
            wide = [a.astype(_widest(a.dtype)) for a in arrays]
            _call(state, file, name, request.keys, [*arguments, *wide])
    forms = [messages.Form(a.dtype.name, a.ndim, int(a.size), hasattr(a, "tocsr")) for a in arrays]
    return messages.Rehearsal(forms, operations)


def _widest(dtype: np.dtype[Any]) -> Any:
    return dtype if not is_float(dtype) else np.complex128 if dtype.kind == "c" else np.float64
