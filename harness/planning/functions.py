"""Adding the functions that were passed to `harness.compare`, and their arguments, to a request."""

import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.model.accept import FUNCTION
from harness.planning.contenders import ALL, split_contender
from harness.planning.request import CompareRequest
from harness.wire.errors import InputError
from harness.workloads.callables import (
    EVERY_CONTENDER,
    CallableWorkload,
    Functions,
    draw_arguments,
    name_functions,
    name_of,
)
from harness.workloads.sending import Outbox, SentFunction

TENSOR_PACKAGES = Path(__file__).parents[2] / "frameworks" / "tensor_packages.toml"


@dataclass(frozen=True)
class ArgumentOptions:
    """The keywords of `harness.compare` that say what its functions are called with."""

    args: Any
    kwargs: Any
    inputs: Callable[..., Any] | None
    shapes: Any

    @property
    def any_given(self) -> bool:
        return any(each is not None for each in (self.args, self.kwargs, self.inputs, self.shapes))


def with_accept_function(
    request: CompareRequest, function: Callable[..., Any], outbox: Outbox
) -> CompareRequest:
    """Return the request with a function as its `accept`. The settings get only its name."""
    options = {**request.options, "accept": FUNCTION + name_of(function)}
    sent = SentFunction(outbox, "that you gave as accept", function)
    return replace(request, options=options, accept_function=sent)


def with_functions(
    request: CompareRequest, functions: Sequence[Any], arguments: ArgumentOptions, outbox: Outbox
) -> CompareRequest:
    """Return the request with functions to compare.

    The arguments decide the framework, the device and the dtype, unless options name those.
    """
    options = request.options
    _check_arguments(arguments, has_preset="preset" in options)
    by_contender = _by_contender(functions, options.get("frameworks", []))
    adapter_of_package = tomllib.loads(TENSOR_PACKAGES.read_text("utf-8"))
    workload = CallableWorkload(
        outbox,
        libraries=adapter_of_package,
        keeps_dtypes="dtypes" not in options,
        converts="dtypes" in options or "frameworks" in options,
    )
    _add_cases(workload, arguments, options.get("seed", 0))
    workload.add_functions(by_contender)

    implied = {
        "frameworks": [adapter_of_package[workload.first.library]],
        "devices": [workload.first.device],
    }
    if workload.dtype:
        implied["dtypes"] = [workload.dtype]
    return replace(request, options={**implied, **options}, functions=workload)


def _check_arguments(arguments: ArgumentOptions, has_preset: bool) -> None:
    """Raise InputError unless the arguments are either given, or made by `inputs` for `shapes`."""
    if arguments.inputs is None:
        has_arguments = arguments.args is not None or arguments.kwargs is not None
        is_complete = has_arguments and arguments.shapes is None
    else:
        is_complete = arguments.args is None and arguments.shapes is not None
    if has_preset or not is_complete:
        raise InputError("functions take args=(...), or else inputs= with shapes=, and no preset")
    if arguments.inputs is not None and not callable(arguments.inputs):
        raise InputError("inputs takes a function of (shape, rng): give arrays as args=")
    check_kwargs(arguments.kwargs)


def check_kwargs(kwargs: Any) -> None:
    """Raise InputError unless `kwargs` is None, or a mapping whose keys are names."""
    if kwargs is None:
        return
    if not (isinstance(kwargs, Mapping) and all(isinstance(key, str) for key in kwargs)):
        raise InputError('kwargs takes a dict of arguments by name, as in kwargs={"axis": 0}')


def _add_cases(workload: CallableWorkload, arguments: ArgumentOptions, seed: int) -> None:
    """Add one case for the given arguments, or else one for each shape."""
    kwargs = arguments.kwargs or {}
    if arguments.inputs is None:
        args = () if arguments.args is None else arguments.args
        workload.add_case(None, [args], kwargs)
        return
    shapes = arguments.shapes if isinstance(arguments.shapes, Iterable) else [arguments.shapes]
    for shape in shapes:
        sides, calls = draw_arguments(arguments.inputs, shape, seed)
        workload.add_case(sides, calls, kwargs)
    if not workload.cases:
        raise InputError("shapes is empty")


def _by_contender(functions: Sequence[Any], frameworks: Sequence[str]) -> Mapping[str, Functions]:
    """Return each contender's functions by name, or everyone's under EVERY_CONTENDER.

    `functions` holds callables, or one dict. If the dict's keys are the labels of `frameworks`,
    each contender gets its own entry, as in a workload file. Other keys are the functions' names.
    """
    if functions and all(callable(function) for function in functions):
        return {EVERY_CONTENDER: name_functions(functions)}
    if len(functions) == 1 and isinstance(functions[0], Mapping):
        table = functions[0]
        labels = {split_contender(text).label for text in frameworks if text != ALL}
        if labels and table.keys() == labels:
            entries = {
                label: name_functions([entry]) if callable(entry) else entry
                for label, entry in table.items()
            }
            if all(_is_functions_by_name(entry) for entry in entries.values()):
                return entries
        elif labels & table.keys():
            raise InputError(
                f"the keys {list(table)} name some of the frameworks {sorted(labels)}: give each "
                "framework a function, or name the functions otherwise"
            )
        elif _is_functions_by_name(table):
            return {EVERY_CONTENDER: table}
    raise InputError("give functions, or one dict of them by name, as in compare(f, g, args=(x,))")


def _is_functions_by_name(value: Any) -> bool:
    if not (isinstance(value, Mapping) and value):
        return False
    return all(isinstance(name, str) and name and callable(f) for name, f in value.items())
