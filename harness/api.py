"""`harness.compare`, for scripts and notebooks."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from numbers import Number
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from harness.by_machine import ByMachine
from harness.comparison import run_comparison
from harness.model.results import Results
from harness.planning.functions import ArgumentOptions, with_accept_function, with_functions
from harness.planning.model_calls import has_models, with_models
from harness.planning.options import OPTIONS
from harness.planning.request import CompareRequest
from harness.run.folder import temporary_folder
from harness.run.process import HelperProcess
from harness.wire.errors import InputError
from harness.workloads.sending import Outbox

Names = str | Sequence[str]


@overload
def compare(*cases: Any, cluster: None = None, **options: Any) -> Results: ...
@overload
def compare(*cases: Any, cluster: Any, spread: Literal[True], **options: Any) -> Results: ...
@overload
def compare(*cases: Any, cluster: Any, **options: Any) -> Results | ByMachine: ...
def compare(
    *cases: str | os.PathLike[str] | Sequence[str] | Callable[..., Any] | Mapping[str, Any],
    args: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    inputs: Any = None,
    shapes: Iterable[int | Sequence[int]] | None = None,
    frameworks: Names | None = None,
    devices: Names | None = None,
    dtypes: Names | None = None,
    modes: Names | None = None,
    threads: int | str | Sequence[int] | None = None,
    env: Mapping[str, Mapping[str, str | int | os.PathLike[str]]] | None = None,
    data: Any = None,
    queries: Any = None,
    min_recall: float | None = None,
    accept: str | Callable[[Any, Any], bool] | None = None,
    preset: str | None = None,
    seed: int | None = None,
    budget: float | None = None,
    timeout: float | None = None,
    fail_slower: str | None = None,
    unsure: str | None = None,
    gpu_memory: str | int | None = None,
    explain: bool = False,
    save_outputs: bool = False,
    name: str | None = None,
    cluster: Any = None,
    spread: bool = False,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    **reading: str | int | bool,
) -> Results | ByMachine:
    """Run `python -m harness compare` with these options, and return its results.

    In place of cases it takes functions, or one dict of them by name. They are called with `args`,
    or with what `inputs(shape, rng)` makes for each of `shapes`, and with `kwargs`.

    A model may stand wherever a function does: a PyTorch module, a Keras model, a Paddle layer or
    the path of an .onnx file. Its `inputs` may also be the examples themselves, with `shapes` as
    batch sizes. `preset="inference"` runs it in every runtime and mode that is installed.

    `accept` says what is close enough to the first function: "cosine=0.99", "rtol=1e-3,atol=1e-5",
    "top1=0.99", "any", or a function of (got, expected).

    `env` gives environment variables to a contender or a function, by its label or name.

    `data` is a file or an array, or a list of two. `reading` takes the options that say how to
    read it, such as `transpose=True`. Without `out`, no files are kept. Bad options raise
    InputError. A cell that fails raises nothing: see its `status`, or `Results.exit_status`.

    `cluster` is a Dask Client, address or scheduler file. Without `spread`, the results are then
    a dict of each machine's.
    """
    options = {name: value for name, value in locals().items() if name in OPTIONS} | reading
    if save_outputs and out is None:
        raise InputError("save_outputs needs out, a folder to keep them in")
    arguments = ArgumentOptions(args, kwargs, inputs, shapes)
    texts, functions = _texts_and_functions(cases, arguments, has_data=data is not None)
    options = _with_python_numbers(options) | {"cases": texts, "data": _operands(data)}
    if callable(accept):
        del options["accept"]  # it is no text to parse, and is added below
    request = CompareRequest.parse(options, None if out is None else Path(out), resume)

    with temporary_folder() as temporary, closing(Outbox(temporary)) as outbox:
        if callable(accept):
            request = with_accept_function(request, accept, outbox)
        if has_models(functions):
            with closing(HelperProcess()) as helper:
                request = with_models(request, functions, arguments, outbox, helper)
        elif functions:
            request = with_functions(request, functions, arguments, outbox)
        if out is None and not resume:
            request = replace(request, out=temporary / "out")
        runs, _ = run_comparison(request)
    by_machine = ByMachine({run.machine.name: run for run in runs if run.machine.name})
    return by_machine or runs[0]


def _texts_and_functions(
    cases: Sequence[Any], arguments: ArgumentOptions, has_data: bool
) -> tuple[list[Any], list[Any]]:
    """Return the cases that are named by text, and the functions or models. One is empty."""
    items: list[Any] = []
    for case in cases:
        items += case if isinstance(case, (list, tuple)) else [case]
    has_files_to_call = arguments.any_given and has_models(items)
    if has_files_to_call or any(callable(item) or isinstance(item, Mapping) for item in items):
        if has_data:
            raise InputError("models and functions take their arrays as args=, not as data=")
        return [], items
    if not all(isinstance(item, (str, os.PathLike)) for item in items):
        raise InputError('a case is text, such as "matmul:256", and an array goes in data=')
    if arguments.any_given:
        raise InputError(
            "args, kwargs, inputs and shapes go with functions, as in compare(f, g, args=(x,))"
        )
    return items, []


def _with_python_numbers(options: Mapping[str, Any]) -> dict[str, Any]:
    """Turn NumPy's numbers, such as a loop over `np.arange` gives, into Python's."""
    converted = dict(options)
    for name, value in options.items():
        if isinstance(value, (np.generic, np.ndarray)) and name not in ("data", "queries"):
            converted[name] = value.tolist()
    return converted


def _operands(data: Any) -> list[Any]:
    """Return the files or arrays that `data` holds.

    A list holds several of them, unless it is itself a matrix, written out as rows of numbers.
    """
    if data is None:
        return []
    if not isinstance(data, (list, tuple)):
        return [data]
    first = data[0] if data else 0
    first_element = first[0] if isinstance(first, (list, tuple)) and first else first
    return [data] if isinstance(first_element, Number) else list(data)
