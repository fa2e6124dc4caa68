"""Handlers that describe a workload file, and run its own NumPy code.

A workload file is a user's Python file that lists what to time: FUNCTIONS, or else SETUPS, which
each return a step to be called repeatedly. The modules `functions` and `steps` run those. This one
runs the file's `inputs`, `reference` (the trusted answer), `bound` (the error allowed),
`operations` and `trains_on`. An "operand" is an argument that is a numeric array or a sparse
matrix.

The file is only ever imported in a worker process, which answers the main process's requests with
these handlers.
"""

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
from harness.worker.arguments import Arguments, split_arguments
from harness.worker.failures import as_failure
from harness.worker.file_inputs import draw_inputs, is_operand
from harness.worker.results import pickled_result
from harness.worker.state import State
from harness.worker.stepper import Stepper, titled_arrays
from harness.worker.user_files import function_table, import_workload, keyword_names, with_keys
from harness.worker.values import result_metadata, unfold


@contextmanager
def _failing_with_line_number(state: State, file: str) -> Iterator[None]:
    """Turn whatever is raised within into a Failure that names the last line run in `file`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, Exception) else RuntimeError("it called exit()")
        failure = as_failure(state.adapter, cause)
        frames = traceback.extract_tb(error.__traceback__)
        frames_in_file = [frame for frame in frames if frame.filename == file]
        prefix = f"line {frames_in_file[-1].lineno}: " if frames_in_file else ""
        raise Failure(failure.status, prefix + failure.reason) from None


def describe_file(state: State, request: messages.DescribeFile) -> messages.WorkloadFile:
    """Import a workload file, check the form of what it defines, and describe it."""
    with _failing_with_line_number(state, request.file):
        module = import_workload(request.file)
    if not callable(getattr(module, "inputs", None)):
        raise Failure("error", "it must define inputs(shape, rng)")
    entries = _read_entries(module)
    shapes = _read_shapes(module)
    for name in ("reference", "bound", "trains_on"):
        if hasattr(module, name) and not callable(getattr(module, name)):
            raise Failure("error", f"its {name} must be a function")
    accept = getattr(module, "ACCEPT", None)
    if not (accept is None or isinstance(accept, str) or callable(accept)):
        raise Failure("error", 'its ACCEPT must be text, such as "cosine=0.99", or a function')
    return messages.WorkloadFile(
        shapes=shapes,
        entries=entries,
        steps=_defines_steps(module),
        keys=_read_keys(module),
        has_reference=hasattr(module, "reference"),
        has_bound=hasattr(module, "bound"),
        has_trains_on=_defines_steps(module) and hasattr(module, "trains_on"),
        accept=accept if isinstance(accept, str) else None,
        has_accept_function=callable(accept),
    )


def _defines_steps(module: ModuleType) -> bool:
    """Return whether a valid workload file lists SETUPS, as opposed to FUNCTIONS."""
    return not hasattr(module, "FUNCTIONS")


def _read_shapes(module: ModuleType) -> list[str]:
    """Return a file's SHAPES as text, such as ["256", "64x128"]."""
    rule = "SHAPES must be a list of sizes from 1 up, as in [256, (64, 128)]"
    shapes = getattr(module, "SHAPES", [])
    if not isinstance(shapes, (list, tuple)):
        raise Failure("error", rule)
    texts = []
    for shape in shapes:
        sizes = shape if isinstance(shape, (list, tuple)) else [shape]
        if not sizes or not all(isinstance(n, (int, np.integer)) and n > 0 for n in sizes):
            raise Failure("error", rule)
        texts.append("x".join(map(str, sizes)))
    return texts


def _read_entries(module: ModuleType) -> dict[str, list[str]]:
    """Return the implementations' names under each key of a file's FUNCTIONS or SETUPS.

    A key that has a lone function gets an empty list.
    """
    table = function_table(module)
    if not _is_valid_table(table):
        form = "a dict from adapter name to a function, or to a dict of functions by name"
        raise Failure("error", f"it must define FUNCTIONS or SETUPS, {form}")
    setups = getattr(module, "SETUPS", None)
    if setups is not table and _is_valid_table(setups):
        raise Failure("error", "it defines both FUNCTIONS and SETUPS: give each its own file")
    return {key: [] if callable(entry) else list(entry) for key, entry in table.items()}


def _is_valid_table(table: Any) -> bool:
    return _is_dict_by_name(table) and all(map(_is_valid_entry, table.values()))


def _is_valid_entry(entry: Any) -> bool:
    return callable(entry) or (_is_dict_by_name(entry) and all(map(callable, entry.values())))


def _is_dict_by_name(value: Any) -> bool:
    """Return whether a value is a dict that is not empty, and whose keys are non-empty strings."""
    if not (isinstance(value, dict) and value):
        return False
    return all(isinstance(key, str) and key for key in value)


def _read_keys(module: ModuleType) -> Keys:
    """Return a file's KEYS, which are its parameters' defaults. Anything but a dict is ignored."""
    keys = getattr(module, "KEYS", None)
    if not isinstance(keys, dict):
        return {}
    for key, value in keys.items():
        if not (isinstance(key, str) and key.isidentifier() and type(value) in (int, float, str)):
            raise Failure("error", "KEYS must give each name a number or text, as in {'heads': 4}")
    return keys


def make_inputs(state: State, request: messages.MakeInputs) -> list[Operand]:
    """Call the file's `inputs`, and store each array that it returns.

    If it returns other arguments too, a pickle comes last. That holds the whole list of arguments,
    with a Slot in the place of each array, which gives its position among the operands.
    """
    with _failing_with_line_number(state, request.file):
        arguments = draw_inputs(request.file, request.shape, request.keys, request.seed)
    operands: list[Operand] = []
    call = Call(dict(enumerate(arguments)))
    for position, value in enumerate(arguments):
        if is_operand(value):
            call.arguments[position] = Slot(len(operands))
            call.with_slots.append(position)
            operands.append(store_operand(value, f"{request.stem}-{position}"))
    if len(operands) < len(arguments):
        operands.append(pickles.write(Path(f"{request.stem}.pickle"), [call]))
    return operands


def call_in_float64(state: State, request: messages.CallInFloat64) -> Outputs:
    """Call the file's `reference` or `bound`, and store its outputs.

    Nothing is converted here: the operands are read in the dtypes in which the request has them.
    """
    arrays = [_read_operand(file) for file in request.operands if not isinstance(file, Pickle)]
    other_arguments = next((file for file in request.operands if isinstance(file, Pickle)), None)
    # Put the arrays back among the other arguments, as `make_inputs` took them out.
    inputs, _ = split_arguments(Arguments(other_arguments).for_call(arrays))
    arguments = [*request.arguments, *inputs]  # `bound` takes an epsilon before the inputs
    outputs = _call_reference_or_bound(
        state, request.file, request.name, request.keys, arguments, request.keeps_result
    )
    return store(outputs, request.stem)


def _read_operand(operand: Stored | StoredCsr) -> Any:
    """Return an operand as a NumPy array, or as a SciPy one if it is sparse."""
    if isinstance(operand, Stored):
        return operand.read()
    from scipy.sparse import csr_array

    parts = operand.data.read(), operand.indices.read(), operand.indptr.read()
    return csr_array(parts, shape=tuple(operand.shape))


def _call_reference_or_bound(
    state: State,
    file: str,
    name: str,
    keys: Keys,
    arguments: list[Any],
    keeps_result: bool = False,
) -> dict[str, Array]:
    """Call the file's function `name`, which is "reference" or "bound", and return its outputs.

    With `keeps_result` they include the whole result, pickled. That is for a user's `accept`
    function, which judges results as they were returned.
    """
    with _failing_with_line_number(state, file):
        module = import_workload(file)
        function = with_keys(getattr(module, name), keys)
        if name == "reference" and _defines_steps(module):
            # This reference is a set-up too. If it takes `compile`, it gets one that does nothing.
            options = {}
            if "compile" in keyword_names(function):
                options["compile"] = lambda uncompiled: uncompiled
            stepper = Stepper.from_returned(function(*arguments, **options))
            arrays = stepper.take_checked_steps(titled_arrays)
            result = arrays
        else:
            result = function(*arguments)
            arrays = unfold(result)
    if not arrays:
        raise Failure("error", f"{name} returned no arrays")
    if name == "bound" and not all(map(_is_non_negative, arrays.values())):
        raise Failure("error", "bound returned a negative number or NaN")
    outputs = arrays | result_metadata(result, changed=[])
    if keeps_result:
        outputs |= pickled_result(result)
    return outputs


def _is_non_negative(array: Array) -> bool:
    return is_number(array.dtype) and bool((array >= 0).all())


def rehearse(state: State, request: messages.Rehearse) -> messages.Rehearsal:
    """Run the file's own NumPy code once, to show its faults early, and describe its operands."""
    with _failing_with_line_number(state, request.file):
        inputs = draw_inputs(request.file, request.shape, request.keys, seed=0)
        operations = _count_operations(request)
    if request.with_reference:
        # Before the inputs, `bound` takes the machine epsilon of the dtype that is judged.
        leading_arguments = {"reference": [], "bound": [float(np.finfo(np.float32).eps)]}
        for name, leading in leading_arguments.items():
            if hasattr(import_workload(request.file), name):
                wide_inputs = [_in_double_precision(value) for value in inputs]
                arguments = [*leading, *wide_inputs]
                _call_reference_or_bound(state, request.file, name, request.keys, arguments)
    forms = [_describe_operand(value) for value in inputs if is_operand(value)]
    return messages.Rehearsal(forms, operations)


def _count_operations(request: messages.Rehearse) -> float | None:
    """Return the floating-point operations in one call, or None if the file does not count them."""
    count = getattr(import_workload(request.file), "operations", None)
    if not callable(count):
        return None
    operations = float(with_keys(count, request.keys)(tuple(request.shape)))
    if not 0 < operations < math.inf:
        raise ValueError("operations must return a number above 0")
    return operations


def _in_double_precision(value: Any) -> Any:
    """Return a copy of an operand, with floats widened. Any other argument is returned as it is."""
    if not is_operand(value):
        return value
    if not is_float(value.dtype):
        return value.astype(value.dtype)
    return value.astype(np.complex128 if value.dtype.kind == "c" else np.float64)


def _describe_operand(array: Any) -> messages.Form:
    is_sparse = hasattr(array, "tocsr")
    return messages.Form(array.dtype.name, array.ndim, int(array.size), is_sparse)


def describe_batch(state: State, request: messages.DescribeBatch) -> messages.TrainingBatch:
    """Call the file's `trains_on`, which says what one step trains on, such as 64 images."""
    with _failing_with_line_number(state, request.file):
        trains_on = with_keys(import_workload(request.file).trains_on, request.keys)
        returned = trains_on(tuple(request.shape))
    match returned:
        case (int() | np.integer() as count, str(unit)) if count > 0 and unit.strip():
            return messages.TrainingBatch(int(count), unit.strip())
    raise Failure(
        "error", 'trains_on must return a count from 1 up and what it counts, as in (64, "images")'
    )
