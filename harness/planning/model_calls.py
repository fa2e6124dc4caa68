"""Adding the models that were passed to `harness.compare`, and their examples, to a request.

The examples come in one of three ways:

- `args` and `kwargs` alone are one batch, which is both timed and judged.
- With `shapes`, they or `inputs` are a table with a row for each example, and each shape is a batch
  size. The first rows are timed, and all are judged.
- `inputs` may be a function that draws a batch for a shape. The first draw is timed. Several are
  made for each shape, and every case is judged on all of them.
"""

import os
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from harness.planning import model_kinds
from harness.planning.contenders import ALL, split_contender
from harness.planning.functions import TENSOR_PACKAGES, ArgumentOptions, check_kwargs
from harness.planning.request import CompareRequest
from harness.wire.errors import InputError
from harness.workloads.base import Ask, Shape
from harness.workloads.callables import draw, name_of, sides_of
from harness.workloads.examples import Batch
from harness.workloads.models import PRESET, Model, ModelWorkload
from harness.workloads.sending import Outbox, SentFunction

DRAWN_EXAMPLES = 32  # `inputs` is called for each shape until it has given this many
LEAST_DRAWS = 2


def has_models(items: Sequence[Any]) -> bool:
    """Return whether there is a model among the things to compare, or in a dict of them."""
    return any(
        has_models(list(item.values())) if isinstance(item, Mapping) else model_kinds.is_model(item)
        for item in items
    )


def with_models(
    request: CompareRequest,
    items: Sequence[Any],
    arguments: ArgumentOptions,
    outbox: Outbox,
    ask: Ask,
) -> CompareRequest:
    """Return the request with models to compare. `ask` reaches a process that reads files."""
    options = request.options
    if options.get("preset") not in (None, PRESET):
        raise InputError(f'preset="{options["preset"]}" is not for models: try "{PRESET}"')
    adapter_of_package = tomllib.loads(TENSOR_PACKAGES.read_text("utf-8"))
    workload = ModelWorkload(outbox, adapter_of_package, model_kinds.file_adapter())
    _add_cases(workload, arguments, options.get("seed", 0))

    specs = [split_contender(text) for text in options.get("frameworks", []) if text != ALL]
    adapter_of_label = {spec.label: spec.adapter for spec in specs}
    for name, item, label in _entries(items, adapter_of_label):
        if model_kinds.is_model_file(item):
            assert name
            model, _ = model_kinds.file_model(name, os.fspath(item), ask)
        elif model_kinds.is_model(item):
            model = model_kinds.object_model(name, item, outbox)
        else:  # a plain function runs in the contender that it is listed under, or its arguments'
            assert name
            usual_adapter = adapter_of_package[workload.first.library]
            model = _function_model(
                name, item, adapter_of_label.get(label, usual_adapter), workload
            )
        workload.add_model(replace(model, only_in=label or None))
    # With no dtype named, each model runs in its own.
    return replace(request, options={"dtypes": [], **options}, functions=workload)


def _function_model(name: str, function: Any, adapter: str, workload: ModelWorkload) -> Model:
    sent = SentFunction(workload.outbox, name, function, workload.code_in_arguments)
    dtype = workload.models[0].dtype if workload.models else "float32"
    return Model(name, adapter, dtype, 0, identity=name, sent=sent, is_function=True)


class _Entry(NamedTuple):
    """One model or function that the user gave."""

    name: str | None
    item: Any
    label: str = ""
    """The contender under whose label it was listed, or "" if it was not."""


def _entries(items: Sequence[Any], labels: Collection[str]) -> list[_Entry]:
    """Return the models and functions with their names. A lone object has none."""
    if len(items) == 1 and isinstance(items[0], Mapping):
        entries = []
        for key, value in items[0].items():
            label = key if key in labels else ""
            members = value if label and isinstance(value, Mapping) else {key: value}
            entries += [_Entry(name, item, label) for name, item in members.items()]
    elif len(items) == 1 and not model_kinds.is_model_file(items[0]):
        return [_Entry(None, items[0])]
    else:
        entries = list(map(_Entry, _names_of(items), items))
    names = [entry.name for entry in entries]
    for name, item, _ in entries:
        if not (isinstance(name, str) and name) or names.count(name) > 1:
            raise InputError(f"a dict of models takes a name of its own for each, not {name!r}")
        if not (callable(item) or model_kinds.is_model_file(item)):
            raise InputError(f"{name} is not a model, a function or the path of an .onnx file")
    return entries


def _names_of(items: Sequence[Any]) -> list[str]:
    """Return a name for each item. Those that share one get their position added, from 1."""
    paths = [os.fspath(item) for item in items if model_kinds.is_model_file(item)]
    file_names = iter(model_kinds.names_of_files(paths))
    names = [next(file_names) if model_kinds.is_model_file(i) else name_of(i) for i in items]
    return [
        f"{name} {position}" if names.count(name) > 1 else name
        for position, name in enumerate(names, start=1)
    ]


def _add_cases(workload: ModelWorkload, arguments: ArgumentOptions, seed: int) -> None:
    check_kwargs(arguments.kwargs)
    kwargs = arguments.kwargs or {}
    if arguments.inputs is not None and arguments.args is not None:
        raise InputError("a model takes its examples as args= or as inputs=, and not as both")
    if arguments.inputs is None and arguments.args is None and not kwargs:
        raise InputError("a model needs examples: give args=(...), kwargs={...} or inputs=")
    shapes = _shapes(arguments.shapes)

    if callable(arguments.inputs):
        if not shapes:
            raise InputError("a function of inputs= needs shapes=, such as the batch sizes [1, 16]")
        drawn = {
            sides: _draws(workload, arguments.inputs, typed, kwargs, seed)
            for sides, typed in shapes.items()
        }
        every_draw = [batch for batches in drawn.values() for batch in batches]
        for sides, batches in drawn.items():
            workload.add_batches(sides, batches[0], every_draw)
        return

    if arguments.inputs is not None:
        table = _batch_of(workload, arguments.inputs, kwargs)
    else:
        table = workload.new_batch(_with_plain_dicts(arguments.args), kwargs)
    if not shapes:
        table = replace(table, is_one_example=all(array.ndim < 2 for array in table.arrays))
        workload.add_batches(tuple(table.arrays[0].shape) or (1,), table, [table])
    for sides in shapes:
        if len(sides) > 1:
            raise InputError(f"with examples given, each of shapes= is a batch size, not {sides}")
        batches = table.regrouped(sides[0])
        workload.add_batches(sides, batches[0], batches)


def _shapes(shapes: Any) -> dict[Shape, Any]:
    """Return each shape as it was given, under its sides."""
    if shapes is None:
        return {}
    given = list(shapes) if isinstance(shapes, Iterable) else [shapes]
    if not given:
        raise InputError("shapes is empty")
    return {sides_of(shape): shape for shape in given}


def _with_plain_dicts(args: Any) -> tuple[Any, ...]:
    """Return the positional arguments, with any mapping, such as a tokeniser's, as a dict."""
    if args is None:
        return ()
    positional = args if isinstance(args, (tuple, list)) else [args]
    return tuple(dict(value) if isinstance(value, Mapping) else value for value in positional)


def _batch_of(workload: ModelWorkload, inputs: Any, kwargs: Mapping[str, Any]) -> Batch:
    """Return the batch for a value of `inputs`, whose entries go by name if it is a mapping."""
    if isinstance(inputs, Mapping):
        check_kwargs(inputs)
        return workload.new_batch((), {**inputs, **kwargs})
    return workload.new_batch(_with_plain_dicts(inputs), kwargs)


def _draws(
    workload: ModelWorkload,
    make: Callable[..., Any],
    shape: Any,
    kwargs: Mapping[str, Any],
    seed: int,
) -> list[Batch]:
    """Return different batches that `make` draws for a shape, until it repeats itself."""
    batches: dict[str, Batch] = {}
    while len(batches) < LEAST_DRAWS or sum(b.size for b in batches.values()) < DRAWN_EXAMPLES:
        batch = _batch_of(workload, draw(make, shape, seed, len(batches)), kwargs)
        value_hash = workload.examples[-1].value_hash
        if value_hash in batches:
            break
        batches[value_hash] = batch
    return list(batches.values())
