"""Making the .onnx files that a model's variants run, once for the whole run.

A *variant* is one way to run a model. Its file may take two steps to make: the model's framework
*exports* it, and then ONNX Runtime's tools *convert* that file to a lower precision. A file that
the user gave needs at most the second step.
"""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness.planning.contenders import DiscoveredContender
from harness.run.file_names import safe_file_name
from harness.run.remote_cell import RemoteCell
from harness.run.worker_handle import Worker, WorkerKey
from harness.wire.errors import Failure, WriteFailed
from harness.wire.models import ConvertModel, ExportModel, Written
from harness.workloads.examples import free_axes
from harness.workloads.models import FILE_HALF_TYPE, INT8, Model, ModelWorkload, Variant

SLOW_STEP_FACTOR = 5  # exporting or converting may take this many times as long as an import
SAVED_FOLDER = "models"


@dataclass(frozen=True)
class VariantFile:
    """The file that a variant runs."""

    path: str
    steps: list[Written] = field(default_factory=list)
    """What was written to make it, in order. Empty for a file of the user's own."""


def worker_of(remote: RemoteCell, model: Model, device: str = "cpu") -> Worker:
    """Return the worker that runs a model as it was given, for work that is not timed."""
    pool = remote.run.pool
    contender = _contender_of(remote, model)
    if contender.failure:
        raise contender.failure
    return pool.worker_for(WorkerKey(contender.spec, device, pool.threads), model.name)


def _contender_of(remote: RemoteCell, model: Model) -> DiscoveredContender:
    for contender in remote.run.contenders:
        lineage = contender.adapter.lineage if contender.adapter else [contender.spec.adapter]
        if model.adapter in lineage:
            return contender
    raise Failure("unavailable", f"it needs {model.adapter} among the frameworks")


def file_for(remote: RemoteCell, variant: Variant) -> VariantFile:
    """Return a variant's file, making it if no earlier cell has. Raises Failure if it cannot."""
    model = variant.model
    if model.path:
        file = VariantFile(model.path)
    else:
        exported = _once(remote, (model.name, None), lambda: _export(remote, model))
        file = VariantFile(exported.files[0], [exported])
    precision = INT8 if variant.is_quantised else variant.cast_to
    if not precision:
        return file
    if precision not in (INT8, FILE_HALF_TYPE):
        raise Failure("unsupported", f"ONNX Runtime has no tool to convert a model to {precision}")
    converted = _once(remote, (model.name, precision), lambda: _convert(remote, file, precision))
    return VariantFile(converted.files[0], [*file.steps, converted])


def _once(
    remote: RemoteCell, key: tuple[str | None, str | None], make: Callable[[], Written]
) -> Written:
    """Return what `make` writes, calling it once in a run for each key. A failure is kept too."""
    written = remote.run.written_models
    if key not in written:
        try:
            written[key] = make()
        except Failure as failure:
            written[key] = failure
    result = written[key]
    if isinstance(result, Failure):
        raise result
    return result


def _new_path(remote: RemoteCell, stem: str) -> str:
    """Return a path in a folder of its own, since external weights lie beside their file.

    The report's lines write a file of the same name, so it must not be one that the user has.
    """
    workload = remote.case.workload
    assert isinstance(workload, ModelWorkload)
    given = {Path(model.path).name for model in workload.models if model.path}
    while f"{stem}.onnx" in given or Path(f"{stem}.onnx").exists():
        stem += "_new"
    folder = tempfile.mkdtemp(prefix="model-", dir=remote.run.pool.scratch)
    return str(Path(folder, f"{stem}.onnx"))


def _limit_s(remote: RemoteCell) -> float:
    return SLOW_STEP_FACTOR * remote.run.pool.start_limit_s


def _export(remote: RemoteCell, model: Model) -> Written:
    workload = remote.case.workload
    assert isinstance(workload, ModelWorkload)
    # An exporter fixes any axis of length 1, so it is shown the largest batch.
    every_batch = [batch for batches in workload.batches.values() for batch in batches.judged]
    traced = max(every_batch, key=lambda batch: batch.size)
    request = ExportModel(
        workload.task_of(model),
        remote.reference.store_batch(traced),
        free_axes(traced, every_batch),
        _new_path(remote, "model"),
    )
    try:
        return worker_of(remote, model).request(request, _limit_s(remote))
    except Failure as failure:
        raise Failure("unsupported", f"it could not be exported: {failure.reason}") from None


def _convert(remote: RemoteCell, file: VariantFile, precision: str) -> Written:
    path = _new_path(remote, f"{Path(file.path).stem}_{precision}")
    pool = remote.run.pool
    worker = pool.worker_for(WorkerKey(remote.planned.spec, "cpu", pool.threads), "converting")
    try:
        return worker.request(ConvertModel(file.path, path, precision), _limit_s(remote))
    except Failure as failure:
        reason = f"it could not be converted to {precision}: {failure.reason}"
        raise Failure("unsupported", reason) from None


def save(file: VariantFile, model: Model, outputs: Path) -> str | None:
    """Copy a file that the run made into `outputs`, and return its path from the run's folder."""
    if not file.steps:
        return None
    folder = outputs / SAVED_FOLDER
    if model.name:
        folder /= safe_file_name(model.name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for source in map(Path, file.steps[-1].files):
            target = folder / source.name
            # Every case of a run saves the same file.
            if not (target.exists() and target.stat().st_mtime_ns == source.stat().st_mtime_ns):
                shutil.copy2(source, target)
    except OSError as error:
        raise WriteFailed(f"cannot write {folder}: {error.strerror}") from None
    return (folder / Path(file.path).name).relative_to(outputs.parent).as_posix()
