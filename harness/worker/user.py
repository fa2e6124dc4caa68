"""A workload file's own NumPy code. Like a plugin, the file is only ever imported in a worker."""

import math
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from harness.wire import messages, pickles
from harness.wire.arrays import (
    Array,
    Operand,
    Outputs,
    Pickle,
    Stored,
    StoredCsr,
    is_float,
    is_number,
    store,
    store_operand,
)
from harness.wire.errors import Failure
from harness.wire.nests import Call, Slot
from harness.wire.tasks import Keys
from harness.worker.arguments import Arguments, split
from harness.worker.failures import as_failure
from harness.worker.file_inputs import drawn, is_operand
from harness.worker.results import as_returned
from harness.worker.state import State
from harness.worker.stepper import Stepper, arrays_of_steps
from harness.worker.user_files import import_workload, table, takes, with_keys
from harness.worker.values import about, unfolded


@contextmanager
def _located(state: State, file: str) -> Iterator[None]:
    """Put the file's own line in front of whatever it raises."""
    try:
        yield
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, Exception) else RuntimeError("it called exit()")
        failure = as_failure(state.adapter, cause)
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


def _keys(module: ModuleType) -> Keys:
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
    accept = getattr(module, "ACCEPT", None)
    if not (accept is None or isinstance(accept, str) or callable(accept)):
        raise Failure("error", 'its ACCEPT must be text, such as "cosine=0.99", or a function')
    return messages.WorkloadFile(
        shapes,
        entries,
        _steps(module),
        _keys(module),
        has_reference=hasattr(module, "reference"),
        has_bound=hasattr(module, "bound"),
        has_trains_on=_steps(module) and callable(getattr(module, "trains_on", None)),
        accept=accept if isinstance(accept, str) else None,
        has_accept_function=callable(accept),
    )


def _steps(module: ModuleType) -> bool:
    return not hasattr(module, "FUNCTIONS")


def inputs(state: State, request: messages.MakeInputs) -> list[Operand]:
    operands: list[Operand] = []
    with _located(state, request.file):
        made = drawn(request.file, request.shape, request.keys, request.seed)
    call = Call(dict(enumerate(made)))
    for key, value in enumerate(made):
        if is_operand(value):
            call.arguments[key] = Slot(len(operands))
            call.with_slots.append(key)
            operands.append(store_operand(value, f"{request.stem}-{key}"))
    if len(operands) < len(made):
        operands.append(pickles.write(Path(f"{request.stem}.pickle"), [call]))
    return operands


def _call(
    state: State,
    file: str,
    name: str,
    keys: Keys,
    arguments: list[Any],
    keep: bool = False,
) -> dict[str, Array]:
    """Call the file's `reference` or `bound`. `keep` adds the result as it was returned."""
    with _located(state, file):
        function = with_keys(getattr(module := import_workload(file), name), keys)
        if name == "reference" and _steps(module):
            identity = {"compile": lambda inner: inner} if "compile" in takes(function) else {}
            stepper = Stepper.of(function(*arguments, **identity))
            result = arrays = stepper.first_steps(arrays_of_steps)
        else:
            arrays = unfolded(result := function(*arguments))
    if not arrays:
        raise Failure("error", f"{name} returned no arrays")
    if name == "bound" and not all(is_number(a.dtype) and (a >= 0).all() for a in arrays.values()):
        raise Failure("error", "bound returned a negative number or NaN")
    return arrays | about(result, []) | (as_returned(result) if keep else {})


def _read(operand: Stored | StoredCsr) -> Any:
    if isinstance(operand, Stored):
        return operand.read()
    from scipy.sparse import csr_array

    three = operand.data.read(), operand.indices.read(), operand.indptr.read()
    return csr_array(three, shape=tuple(operand.shape))


def in_float64(state: State, request: messages.CallInFloat64) -> Outputs:
    arrays = [_read(each) for each in request.operands if not isinstance(each, Pickle)]
    others = next((each for each in request.operands if isinstance(each, Pickle)), None)
    given, _ = split(Arguments(others).given(arrays))
    arguments, keep = [*request.arguments, *given], request.keeps_result
    outputs = _call(state, request.file, request.name, request.keys, arguments, keep)
    return store(outputs, request.stem)


def rehearse(state: State, request: messages.Rehearse) -> messages.Rehearsal:
    with _located(state, file := request.file):
        made, operations = drawn(file, request.shape, request.keys, seed=0), None
        if callable(count := getattr(import_workload(file), "operations", None)):
            operations = float(with_keys(count, request.keys)(tuple(request.shape)))
            if not 0 < operations < math.inf:
                raise ValueError("operations must return a number above 0")
    for name, arguments in (("reference", []), ("bound", [float(np.finfo("f4").eps)])):
        if request.with_reference and hasattr(import_workload(file), name):
            wide = [a.astype(_widest(a.dtype)) if is_operand(a) else a for a in made]
            _call(state, file, name, request.keys, [*arguments, *wide])
    arrays = filter(is_operand, made)
    forms = [messages.Form(a.dtype.name, a.ndim, int(a.size), hasattr(a, "tocsr")) for a in arrays]
    return messages.Rehearsal(forms, operations)


def describe_batch(state: State, request: messages.DescribeBatch) -> messages.TrainingBatch:
    with _located(state, request.file):
        trains_on = with_keys(import_workload(request.file).trains_on, request.keys)
        returned = trains_on(tuple(request.shape))
    match returned:
        case (int() | np.integer() as count, str(unit)) if count > 0 and unit.strip():
            return messages.TrainingBatch(int(count), unit.strip())
    raise Failure(
        "error", 'trains_on must return a count from 1 up and what it counts, as in (64, "images")'
    )


def _widest(dtype: np.dtype[Any]) -> Any:
    return dtype if not is_float(dtype) else np.complex128 if dtype.kind == "c" else np.float64
