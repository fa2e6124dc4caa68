"""Running the original model on every example, which gives the outputs that variants must match.

The *original* is the first model, just as the user gave it, and its outputs are the *truth*. They
are computed once for a case, in a worker that is never timed.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from harness.agreement.accuracy import Accuracy, line_up
from harness.run.exports import worker_of
from harness.run.remote_cell import RemoteCell
from harness.run.worker_handle import Worker
from harness.wire.arrays import Outputs, Stored, is_float
from harness.wire.errors import Failure
from harness.wire.messages import Evaluate, Operands
from harness.workloads.examples import Batch
from harness.workloads.models import ModelWorkload

MOST_FLOAT64_BYTES = 2**30  # a model with more weights than this is not also run in float64


@dataclass(frozen=True)
class TrueBatch:
    """One batch of examples, stored, with the original's outputs."""

    batch: Batch
    operands: Operands
    outputs: Outputs


@dataclass(frozen=True)
class Truths:
    """The original's outputs for all of a case's examples."""

    batches: list[TrueBatch]
    worker: Worker
    """The worker that computed them."""
    noise: float | None
    """The original's relative error against a float64 run of itself. None if there was none."""


def truths_for(remote: RemoteCell) -> Truths:
    """Return the truths of a cell's case, computing them if no other cell has."""
    return remote.reference.cached("truths", lambda: _compute(remote))


def _compute(remote: RemoteCell) -> Truths:
    workload, reference = remote.case.workload, remote.reference
    assert isinstance(workload, ModelWorkload)
    original = workload.original
    task = workload.task_of(original)
    # The CPU is used unless the user has left it out.
    devices = [cell.key.device for cell, _ in reference.cells if cell.is_original]
    device = min(devices, default="cpu")  # "cpu" < "gpu:0"
    batches = workload.batches[remote.case.shape].judged
    operands = [reference.store_batch(batch) for batch in batches]
    advice = ""
    if workload.is_generated:
        advice = ". Its inputs were generated: give real ones with --data, or another SHAPE"
    try:
        worker = worker_of(remote, original, device)
        # This comes first, because a worker keeps only the model that it ran last.
        in_float64 = None
        if _can_run_in_float64(remote, workload):
            with suppress(Failure):
                request = Evaluate(
                    replace(task, dtype="float64"), operands[0], reference.new_stem()
                )
                in_float64 = worker.request(request)
        true_batches = [
            TrueBatch(batch, files, worker.request(Evaluate(task, files, reference.new_stem())))
            for batch, files in zip(batches, operands, strict=True)
        ]
    except Failure as failure:
        raise Failure(
            failure.status, f"the original does not run: {failure.reason}{advice}"
        ) from None
    if not true_batches[0].outputs:
        raise Failure("error", "the original returns no array, so nothing can be checked")
    for name in true_batches[0].outputs:
        if all(_is_all_nan(batch.outputs[name]) for batch in true_batches):
            output = f"output {name}" if name else "output"
            reason = f"the original's {output} is all NaN, so nothing can be checked{advice}"
            raise Failure("unsupported", reason)
    return Truths(true_batches, worker, _noise(true_batches[0], in_float64))


def _is_all_nan(output: Stored) -> bool:
    if output.is_text or not (is_float(output.dtype) and output.nbytes):
        return False
    return all(np.isnan(values).all() for _, values in output.pieces())


def _can_run_in_float64(remote: RemoteCell, workload: ModelWorkload) -> bool:
    """Return whether a float64 run is possible, and needed: a rule of the user's replaces it."""
    original = workload.original
    is_object = original.sent is not None and not original.is_function
    is_small = original.weight_bytes <= MOST_FLOAT64_BYTES
    return is_object and is_small and original.dtype == "float32" and not remote.run.settings.accept


def _noise(first: TrueBatch, in_float64: Outputs | None) -> float | None:
    if not in_float64:
        return None
    accuracy = Accuracy({})
    try:
        accuracy.add(line_up(first.outputs, in_float64), in_float64, first.batch.size)
    except Failure:
        return None
    return accuracy.relative_error
