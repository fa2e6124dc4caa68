"""Handlers for the requests of `wire/models.py`: describing, exporting and converting models."""

import math
import time
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from frameworks import Unsupported
from frameworks._models.calls import leaves, name_of, named_arrays
from harness.wire import models
from harness.wire.arrays import Array, Stored, is_float
from harness.wire.errors import Failure
from harness.wire.tasks import Task
from harness.worker.failures import in_one_line
from harness.worker.models import ModelProgram
from harness.worker.programs import new_program
from harness.worker.state import State

SAMPLED_VALUES = 512  # of each layer's output


def describe_model_file(state: State, request: models.DescribeModelFile) -> models.ModelFile:
    if not find_spec("onnx"):
        raise Failure("unavailable", "reading it needs two packages: pip install onnxruntime onnx")
    from frameworks._models import onnx_files

    model = onnx_files.read_graph(request.path)
    return models.ModelFile(
        inputs=[models.FileInput(**vars(value)) for value in onnx_files.inputs_of(model)],
        files=list(map(str, onnx_files.files_of(request.path, model))),
        dtype=onnx_files.float_dtype(model),
        is_quantised=onnx_files.is_quantised(model),
    )


def _model_program(state: State, task: Task) -> ModelProgram:
    program = new_program(state.adapter, task)
    assert isinstance(program, ModelProgram)
    return program


def export_model(state: State, request: models.ExportModel) -> models.Written:
    program = _model_program(state, request.task)
    exporter = program.served.exporter
    if missing := [package for package in exporter if not find_spec(package)]:
        raise Unsupported(f"its exporter is not installed: pip install {' '.join(missing)}")
    call = program.call_on(request.operands)
    free_axes = dict(zip(call.arrays, request.free_axes, strict=True))
    start = time.perf_counter()
    try:
        lines = program.served.export(call, free_axes, request.path)
    except Exception as error:
        # An exporter wraps the reason in errors of its own, which are mostly general advice.
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise Unsupported(in_one_line(cause)) from error
    return _written(request.path, time.perf_counter() - start, lines, exporter)


def convert_model(state: State, request: models.ConvertModel) -> models.Written:
    from frameworks._models import onnx_files

    start = time.perf_counter()
    lines = onnx_files.convert(request.source, request.path, request.precision)
    return _written(request.path, time.perf_counter() - start, lines, ["onnx"])


def _written(
    path: str, seconds: float, lines: list[str], packages: Sequence[str]
) -> models.Written:
    from frameworks._models import onnx_files

    files = onnx_files.files_of(path, onnx_files.read_graph(path))
    versions = {name: str(import_module(name).__version__) for name in packages}
    return models.Written(list(map(str, files)), seconds, lines, versions)


def describe_serving(state: State, request: models.DescribeServing) -> models.ServingFacts:
    cell = state.cells[request.cell]
    program = cell.program
    assert isinstance(program, ModelProgram)
    call = program.call_on(cell.timer.source.all_files)
    facts = program.served.facts(call)
    notes = list(facts.notes)
    result = program.served.bind(call)()
    checked = [id(array) for array in program.served.outputs(result).values()]
    for place, value in leaves(result):
        if id(value) not in checked:
            output = f"its output {name_of(place)}" if place else "its output"
            notes.append(f"{output} is a {type(value).__name__}, not an array, and is not checked")
    return models.ServingFacts(
        facts.dtypes,
        facts.weight_bytes,
        {state.adapter.name: state.adapter.version()},
        program.load_s,
        program.served.lines(call),
        notes,
    )


def watch_layers(state: State, request: models.WatchLayers) -> models.Layers:
    program = _model_program(state, request.task)
    layers: list[models.Layer] = []
    sizes: list[int] = []
    samples: list[Array] = []
    # Each output by its id, with the position of the first layer that returned it. The output is
    # kept, so that no later array can get the same id.
    producers: dict[int, tuple[Any, int]] = {}

    def on_layer(name: str, inputs: Any, output: Any) -> None:
        given = [id(array) for array in named_arrays(inputs).values()]
        takes = [producers[key][1] for key in given if key in producers]
        layer = models.Layer(name, outputs=[], takes=takes)
        for array in named_arrays(output).values():
            host = program.to_host(array)
            if is_float(host.dtype) and host.size:
                producers.setdefault(id(array), (array, len(layers)))
                for arranged in _in_both_layouts(host):
                    layer.outputs.append(len(samples))
                    sizes.append(host.size)
                    samples.append(_sample(arranged))
        layers.append(layer)

    program.served.watch_layers(program.call_on(request.operands), on_layer)
    matrix = np.array(samples, np.float64).reshape(len(samples), SAMPLED_VALUES)
    return models.Layers(layers, sizes, Stored.write(f"{request.stem}.npy", matrix))


def _in_both_layouts(array: Array) -> list[Array]:
    """Return an output as it is, and with its channels last, since exporters move those."""
    return [array, np.moveaxis(array, 1, -1)] if array.ndim > 2 else [array]


def _sample(array: Array) -> Array:
    # Steps of the golden ratio spread the places over rows and columns, whatever the shape is.
    fractions = np.arange(SAMPLED_VALUES) * (math.sqrt(5) - 1) / 2 % 1
    return np.asarray(array.flat[(fractions * array.size).astype(np.int64)], np.float64)
