"""Making the workload of .onnx files that are named as cases: FILE.onnx[:SHAPE,...]."""

from collections.abc import Sequence
from dataclasses import replace

from harness.data.matrix import Matrix
from harness.model.results import Settings
from harness.planning.cases import parse_shape, split_case
from harness.planning.model_kinds import file_adapter, file_model, is_model_file, names_of_files
from harness.wire.arrays import Array
from harness.wire.errors import InputError
from harness.wire.models import FileInput
from harness.workloads import file_examples
from harness.workloads.base import Ask, Shape
from harness.workloads.examples import Batch
from harness.workloads.models import PRESET, ModelWorkload
from harness.workloads.sending import Outbox


def files_workload(
    settings: Settings, data: Sequence[Matrix], outbox: Outbox, ask: Ask
) -> ModelWorkload:
    """Return the workload in which the named files are compared with the first of them."""
    parts = [split_case(text) for text in settings.cases]
    if other := next((name for name, _ in parts if not is_model_file(name)), None):
        raise InputError(f"a run of .onnx files takes no other workload: run {other} by itself")
    if settings.preset not in (None, PRESET):
        raise InputError(f"--preset {settings.preset} is not for models: try --preset {PRESET}")
    paths = list(dict.fromkeys(name for name, _ in parts))
    typed_shapes = [parse_shape(text) for _, rest in parts if rest for text in rest.split(",")]

    workload = ModelWorkload(outbox, libraries=(), file_adapter=file_adapter())
    workload.typed_paths = paths
    workload.is_generated = not data
    described = [
        file_model(name, path, ask) for name, path in zip(names_of_files(paths), paths, strict=True)
    ]
    _, original = described[0]
    if not original.inputs:
        raise InputError(f"{paths[0]} takes no input")
    try:
        for typed in dict.fromkeys(typed_shapes or [()]):
            if data:
                _add_data_case(workload, original.inputs, typed, data)
            else:
                _add_generated_case(workload, original.inputs, typed, settings.seed)
    except InputError as error:
        raise InputError(f"{paths[0]}: {error}") from None
    for model, _ in described:
        workload.add_model(model)
    return workload


def _add_generated_case(
    workload: ModelWorkload, inputs: Sequence[FileInput], typed: Shape, seed: int
) -> None:
    shape = file_examples.full_shape(inputs, typed)
    arrays = file_examples.generated(inputs, shape, seed)
    batches = _in_batches(workload, inputs, arrays, shape[0])
    workload.add_batches(shape, batches[0], batches)


def _add_data_case(
    workload: ModelWorkload, inputs: Sequence[FileInput], typed: Shape, data: Sequence[Matrix]
) -> None:
    fixed = file_examples.fixed_batch(inputs)
    if len(typed) > 1:
        raise InputError("--data gives the examples' shape, so SHAPE is the batch size alone")
    size = typed[0] if typed else fixed or 1
    if fixed and size != fixed:
        raise InputError(f"it has fixed its batch size at {fixed}, so SHAPE cannot be {size}")
    arrays = file_examples.from_data(inputs, data)
    batches = _in_batches(workload, inputs, arrays, size)
    workload.add_batches((size,), batches[0], batches)


def _in_batches(
    workload: ModelWorkload, inputs: Sequence[FileInput], arrays: dict[str, Array], size: int
) -> list[Batch]:
    table = workload.new_batch((), arrays)
    return replace(table, is_one_example=file_examples.takes_one_example(inputs)).regrouped(size)
